package main

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/hadoop/clientconf"
	"github.com/bobbin/bobbin/internal/kerberos"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/internal/spark/dynalloc"
	"github.com/bobbin/bobbin/internal/spark/sparkdriver"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
)

// These commands are for the settings that `bobbin env` writes.

func init() {
	var libraries []cli.Flag
	for _, name := range slices.Concat(dynalloc.PythonFlags, dynalloc.JarFlags) {
		libraries = append(libraries, cmdline.ListFlag(name, "as for spark-submit: `A,B`"))
	}
	register("", &cli.Command{
		Name: sparkenv.WatchDriverCommand, Hidden: true, Usage: "Run a client-mode driver's JVM, and tell the cluster how it ends", ArgsUsage: "COMMAND...",
		Flags: []cli.Flag{profileFlag(), &cli.StringFlag{Name: "program", Usage: "the `FILE` that it runs"}}, Action: watchDriver,
	}, &cli.Command{
		Name: sparkenv.CheckDynamicCommand, Hidden: true, Usage: "Fail if a Spark program may need fixed executors", ArgsUsage: "PROGRAM",
		Flags: libraries, Action: checkDynamic,
	}, &cli.Command{
		Name: clientconf.CheckTicketCommand, Hidden: true, Usage: "Fail if the Kerberos ticket has expired",
		Action: func(*cli.Context) error { return kerberos.CacheExpired() },
	}, &cli.Command{
		Name: spark.EventsCommand, Hidden: true, Usage: "Send on the event logs that Spark writes in a folder, until standard input ends",
		ArgsUsage: "DIR", Flags: []cli.Flag{profileFlag()}, Action: sendSparkEvents,
	}, &cli.Command{
		Name: sparkenv.ClassDataCommand, Hidden: true, Usage: "Build the class-data archive of this machine's Spark",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "for-nodes", Usage: "also pack one with the jars"}}, Action: interruptible(buildClassData),
	})
}

func watchDriver(c *cli.Context) error {
	command := c.Args().Slice()
	if slices.Index(command, sparkdriver.MainClass) < 1 {
		return cmdline.Usagef("give the command that spark-class would run")
	}
	cluster, err := connectBesideDriver(c)
	if err != nil {
		console.Notef("warning: the cluster won't learn how this driver ends: %v", err)
		return sparkdriver.RunUnwatched(command)
	}
	status, err := sparkdriver.New(cluster.Applications, c.String("program")).Watch(command, func(err error) { console.Notef("warning: %v", err) })
	if err == nil {
		os.Exit(status)
	}
	return err
}

func checkDynamic(c *cli.Context) error {
	program, flags := c.Args().First(), dynalloc.PythonFlags
	if strings.HasSuffix(program, ".jar") {
		flags = dynalloc.JarFlags
	}
	var libraries []string
	for _, name := range flags {
		libraries = append(libraries, conf.CommaList(c.StringSlice(name)...)...)
	}
	err := dynalloc.Check(program, libraries)
	if err != nil && !errors.Is(err, dynalloc.ErrChoosesExecutors) {
		console.Notef("dynamic allocation is off for this program, as on YARN: %v. "+
			"Choose with --num-executors N, or --conf spark.dynamicAllocation.enabled=true", err)
	}
	if err != nil {
		os.Exit(1)
	}
	return nil
}

// sendSparkEvents runs beside a driver, which holds the other end of its standard input.
func sendSparkEvents(c *cli.Context) error {
	sparkdriver.OutliveDriver(!c.IsSet("profile"))
	dir := c.Args().First()
	finish := func() error { return os.RemoveAll(dir) }
	if cluster, err := connectBesideDriver(c); err != nil {
		console.Notef("warning: this job's stages won't be recorded: %v", err)
	} else {
		defer cluster.Close()
		finish = sparkdriver.SendEvents(dir, cluster.Applications)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // Any end will do.
	return finish()
}

// connectBesideDriver is in the driver's container unless it is given a profile.
func connectBesideDriver(c *cli.Context) (*client.Client, error) {
	if c.IsSet("profile") {
		profile, err := client.ReadProfile(c.String("profile"))
		if err != nil {
			return nil, err
		}
		return client.Connect(profile)
	}
	credentials, err := client.AttemptCredentials()
	if err != nil {
		return nil, err
	}
	return client.Connect(client.NewProfile(credentials.Cluster, "", credentials.Token))
}

func buildClassData(c *cli.Context) error {
	home, err := sparkenv.FindHome(c.Context)
	if err != nil {
		return err
	}
	archive, err := home.ClassData(c.Bool("for-nodes"))
	if err != nil {
		return err
	}
	return archive.Build(c.Context, false)
}

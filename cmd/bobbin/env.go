package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/launch"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/target"
	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/hadoop/site"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
)

func init() {
	register("", &cli.Command{
		Name: "env", Category: forJobs, Usage: "Print the exports with which spark-submit and yarn find this cluster", Action: interruptible(printEnv),
		Description: `It writes a copy of your Hadoop and Spark settings with this cluster's laid over them, and leaves
yours as they are. spark-submit renews a copy that is half an hour old. Run it again to have a change
sooner, or to use another Spark.

It also puts a yarn command first on PATH. That serves logs, and application -list, -status and -kill,
and passes the rest to Hadoop's own yarn, from PATH or $HADOOP_HOME/bin.

  eval "$(bobbin env)"
  spark-submit --master yarn --deploy-mode cluster job.py
  yarn application -list`,
		Flags: append(sparkSetupFlags(), profileFlag()),
	})
}

func sparkSetupFlags() []cli.Flag {
	classData := cmdline.ChoiceFlag("class-data", sparkenv.ClassDataBackground, "build the archive that starts Spark's JVMs sooner, if it is missing: `background|wait|off`")
	classData.EnvVars = []string{"BOBBIN_CLASS_DATA"}
	return []cli.Flag{
		&cli.BoolFlag{Name: "spark-on-nodes", Usage: "every node has this Spark at the same path, so don't send its jars"},
		cmdline.ListFlag("token-from", "let Spark's token work from `NETWORK` too, such as 10.1.0.0/16, if this machine's address varies"),
		classData,
	}
}

func sparkSetup(c *cli.Context) sparkenv.Options {
	options := sparkenv.Options{TokenFrom: c.StringSlice("token-from"), ClassData: c.String("class-data")}
	if c.IsSet("spark-on-nodes") {
		options.OnNodes = new(c.Bool("spark-on-nodes"))
	}
	return options
}

func printEnv(c *cli.Context) error {
	profile, err := client.ReadProfile(c.String("profile"))
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	home, err := sparkenv.FindHome(c.Context)
	if err != nil && !errors.Is(err, sparkenv.ErrNoSpark) {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	for _, name := range []string{"HADOOP_CONF_DIR", "YARN_CONF_DIR"} {
		if _, err := os.Stat(os.Getenv(name)); err != nil && os.Getenv(name) != "" {
			console.Notef("warning: no settings are taken from %s: %v", name, err)
		}
	}
	// Hadoop's commands find their settings without these, and mustn't lose them to the copy.
	if os.Getenv("HADOOP_CONF_DIR")+os.Getenv("YARN_CONF_DIR") == "" {
		if err := os.Setenv("HADOOP_CONF_DIR", site.Folder()); err != nil {
			return err
		}
	}
	named := cmp.Or(c.String("profile"), os.Getenv(client.ProfileVariable)) != ""
	setup, err := sparkenv.ForShell(home, sparkenv.Profile{Path: profile.Path, CA: profile.CA, User: profile.User, Named: named}, sparkSetup(c))
	if err != nil {
		return err
	}
	return target.Connect(console, profile, func(cluster *client.Client) error {
		env, err := launch.ConfigureSpark(c.Context, console, cluster, setup, sparkSetup(c))
		for _, name := range slices.Sorted(maps.Keys(env)) {
			if err == nil {
				_, err = fmt.Fprintf(console.Stdout, "export %s=%s\n", name, child.ShellWord(env[name]))
			}
		}
		return err
	})
}

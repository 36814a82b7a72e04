package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/spark"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	defaultShufflePort = "7337"
	// sealingFormat is the first in which every node opens sealed secrets and speaks Spark's encryption.
	sealingFormat = 2
)

func init() {
	register("", &cli.Command{
		Name: "env", Category: forJobs, Usage: "Print the exports with which spark-submit and yarn find this cluster", Action: interruptible(printEnv),
		Description: `It writes a copy of your Hadoop and Spark settings with this cluster's laid over them, and leaves
yours as they are. spark-submit renews a copy that is half an hour old. Run it again to have a change
sooner, or to use another Spark.

  eval "$(bobbin env)"
  spark-submit --master yarn --deploy-mode cluster job.py
  yarn application -list`,
		Flags: append(sparkSetupFlags(), profileFlag()),
	})
}

func sparkSetupFlags() []cli.Flag {
	classData := cmdline.ChoiceFlag("class-data", "background", "build the archive that starts Spark's JVMs sooner, if it is missing: `background|wait|off`")
	classData.EnvVars = []string{"BOBBIN_CLASS_DATA"}
	return []cli.Flag{
		&cli.BoolFlag{Name: "spark-on-nodes", Usage: "every node has this Spark at the same path, so don't send its jars"},
		cmdline.ListFlag("token-from", "let Spark's token work from `NETWORK` too, such as 10.1.0.0/16, if this machine's address varies"),
		classData,
	}
}

// sparkSetupArgs returns those of sparkSetupFlags that change what is written, as they would be typed.
func sparkSetupArgs(c *cli.Context) (args []string) {
	if c.IsSet("spark-on-nodes") {
		args = append(args, fmt.Sprint("--spark-on-nodes=", c.Bool("spark-on-nodes")))
	}
	if c.String("class-data") == "off" {
		args = append(args, "--class-data=off")
	}
	for _, network := range c.StringSlice("token-from") {
		args = append(args, "--token-from="+network)
	}
	return args
}

func printEnv(c *cli.Context) error {
	profile, err := client.ReadProfile(c.String("profile"))
	if err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	var setup sparkenv.Environment
	if setup.Home, err = sparkenv.FindHome(c.Context); err != nil && !errors.Is(err, sparkenv.ErrNoSpark) {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	if path := cmp.Or(c.String("profile"), os.Getenv(client.ProfileVariable)); path != "" {
		if setup.Profile, err = filepath.Abs(path); err != nil {
			return err
		}
	}
	profilePath, err := filepath.Abs(profile.Path)
	if err != nil {
		return err
	}
	setup.EventsSender = []string{spark.EventsCommand, "--profile=" + profilePath}
	setup.DriverWatcher = []string{watchDriverCommand, "--profile=" + profilePath}
	flags := sparkSetupArgs(c)
	setup.Renewal = append([]string{"env", "--profile=" + setup.Profile}, flags...)
	if setup.Dir, err = sparkenv.CacheDir("env", slices.Concat(setup.Home.Origins(), []string{profile.CA, profile.User}, flags)...); err != nil {
		return err
	}
	return withProfile(profile, func(cluster *client.Client) error {
		env, err := writeSparkEnvironment(c, setup, profile, cluster)
		for _, name := range slices.Sorted(maps.Keys(env)) {
			if err == nil {
				_, err = fmt.Fprintf(console.Stdout, "export %s=%s\n", name, sparkenv.Quote(env[name]))
			}
		}
		return err
	})
}

// writeSparkEnvironment fills in what setup must know of the cluster, and writes it.
func writeSparkEnvironment(c *cli.Context, setup sparkenv.Environment, profile client.Profile, cluster *client.Client) (map[string]string, error) {
	status, err := cluster.Admin.Status(c.Context, &pb.Empty{})
	if err != nil {
		return nil, err
	}
	setup.Cluster = sparkenv.Cluster{Managers: status.Managers, CA: profile.CA, Finalized: status.Format >= sealingFormat}
	setup.DynamicCheck = []string{checkDynamicCommand}
	setup.Seal = func(secrets *pb.LaunchSecrets) (string, error) {
		sealed, err := cluster.Applications.SealSecrets(c.Context, secrets)
		return sealed.GetText(), err
	}
	if setup.Token, err = cluster.HadoopToken(c.Context, c.StringSlice("token-from")...); err != nil {
		return nil, err
	}
	if setup.ShufflePort, err = shufflePort(c.Context, cluster); err != nil {
		return nil, err
	}
	if setup.Bobbin, err = os.Executable(); err != nil {
		return nil, err
	}
	if setup.Home != nil {
		if err := prepareJars(c, &setup, cluster); err != nil {
			return nil, err
		}
	}
	env, err := setup.Write()
	return env, cmdline.WithStatus(cmdline.Refused, err)
}

// shufflePort is the one that most nodes use. Spark takes one port for all.
func shufflePort(ctx context.Context, cluster *client.Client) (string, error) {
	nodes, err := cluster.Nodes(ctx)
	commonest, counts := defaultShufflePort, map[string]int{}
	for _, node := range nodes {
		// One that has yet to report has no address.
		if _, port, err := net.SplitHostPort(node.Endpoint.GetShuffleAddress()); err == nil {
			if counts[port]++; counts[port] > counts[commonest] {
				commonest = port
			}
		}
	}
	if len(counts) > 1 {
		console.Notef("warning: the nodes' shufflePort differs, and Spark's executors will start only on those where it is %s", commonest)
	}
	return commonest, err
}

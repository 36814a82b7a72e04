package main

import (
	"math"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/launch"
)

// The flags of every command that submits an application.

func launchFlags() []cli.Flag {
	return []cli.Flag{
		cmdline.ChoiceFlag("deploy-mode", launch.ClientMode, "run the app master here or on a node: `client|cluster`"),
		&cli.BoolFlag{Name: "detach", Usage: "print the application's id once it is stored, and return; implies cluster mode"},
		&cli.StringFlag{Name: "name", Usage: "list the application as `NAME`"},
		&cli.StringFlag{Name: "queue", Usage: "run in queue `Q`, and not where the cluster's rules place it"},
		cmdline.CountFlag("priority", 0, math.MinInt32, math.MaxInt32, "go before applications of the same queue with a lower `N`"),
		cmdline.ListFlag("files", "put the files `A,B` in each container's private folder; PATH#NAME renames one"),
		cmdline.ListFlag("archives", "unpack the archives `A,B` in each container's private folder"),
		cmdline.ChoiceFlag("master", "", "use a throwaway cluster, or insist on the profile's: `local|yarn`"),
		profileFlag(),
	}
}

func launcher(c *cli.Context) launch.Launcher {
	l := launch.Launcher{Console: console, Profile: c.String("profile"), Master: c.String("master"), Detach: c.Bool("detach"), Spark: sparkSetup(c)}
	if c.IsSet("priority") {
		l.Priority = new(int32(c.Int("priority")))
	}
	return l
}

// deployMode settles --deploy-mode and --detach. configured is the mode that a setting gives.
func deployMode(c *cli.Context, configured string) (string, error) {
	switch {
	case c.Bool("detach") && c.IsSet("deploy-mode") && c.String("deploy-mode") == launch.ClientMode:
		return "", cmdline.Usagef("--detach needs cluster mode, since in client mode the app master is this command; leave one out")
	case c.Bool("detach"):
		return launch.ClusterMode, nil
	case c.IsSet("deploy-mode"):
		return c.String("deploy-mode"), nil
	case configured != launch.ClientMode && configured != launch.ClusterMode:
		return "", cmdline.Usagef("the deploy mode %q is not one of client, cluster", configured)
	}
	return configured, nil
}

package main

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/local"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/supervisor"
	"github.com/bobbin/bobbin/internal/child"
)

func init() {
	register("", &cli.Command{
		Name: "local", Category: forClusters, Usage: "Run a whole cluster on this machine, in the foreground", Action: interruptible(runLocal),
		Description: `It prints a line with "ready" once DIR/profile.yaml works. Each daemon is a process of its own on a
loopback address, with its id in DIR/run/NAME.pid and its log in DIR/logs, and is restarted when it
dies. Ctrl-C or SIGTERM stops everything. The same DIR starts again with its state and its size.

  bobbin local --dir /tmp/cluster --nodes 3 --cores 4 --memory 8g &
  export BOBBIN_PROFILE=/tmp/cluster/profile.yaml`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "dir", Usage: "keep the cluster's state in `DIR`", DefaultText: "~/.local/state/bobbin/local"},
			cmdline.CountFlag("nodes", local.DefaultNodes, 0, local.MaxNodes, "run `N` nodes"),
			cmdline.CountFlag("cores", 0, 1, math.MaxInt32, "give each node `N` cores; by default its share of the machine, or 4 if that is more"),
			cmdline.SizeFlag("memory", "", "give each node `SIZE` of memory; by default its share of the machine, or 8g if that is more"),
			cmdline.CountFlag("managers", 1, 1, local.MaxManagers, "run `N` managers"),
			setFlag(),
			&cli.BoolFlag{Name: "throwaway", Hidden: true},
		},
	})
}

func runLocal(c *cli.Context) (err error) {
	cluster := local.Cluster{Overrides: c.StringSlice("set"), Throwaway: c.Bool("throwaway"), Note: console.Notef}
	if _, err := readConfig(nil, cluster.Overrides); err != nil {
		return err
	}
	if cluster.Dir, err = local.ChooseDir(c.String("dir"), cluster.Throwaway); err != nil {
		return err
	}
	if cluster.Throwaway {
		defer func() { err = errors.Join(err, local.RemoveDir(cluster.Dir)) }()
	}
	if cluster.Layout, err = local.PlanLayout(cluster.Dir, localSize(c)); err != nil {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	ctx, tellParent := supervisor.Inherited(c.Context)
	err = cluster.Run(ctx, func(profile string) {
		tellParent(profile)
		_, _ = fmt.Fprintf(console.Stdout, "ready: export %s=%s\n", client.ProfileVariable, quoteIfNeeded(profile))
	})
	if errors.Is(err, local.ErrInUse) {
		return cmdline.WithStatus(cmdline.Refused, err)
	}
	return cmdline.WithStatus(cmdline.Failed, err)
}

func localSize(c *cli.Context) local.Size {
	size := local.Size{Cores: int64(c.Int("cores")), Memory: cmdline.Size(c, "memory")}
	if c.IsSet("managers") {
		size.Managers = c.Int("managers")
	}
	if c.IsSet("nodes") {
		size.Nodes = new(c.Int("nodes"))
	}
	return size
}

func quoteIfNeeded(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-", r)
	}) {
		return child.ShellWord(text)
	}
	return text
}

// Command bobbin is the whole product: the client commands, the operator's commands and the daemons.
//
// Each group of commands is a file that calls register from its init function.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	terminal "github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/version"
)

// The headings under which `bobbin --help` lists commands, in this order.
const (
	forJobs     = "Run and follow jobs"
	forClusters = "Operate a cluster"
	forDaemons  = "Daemons"
	forOther    = "Other"
)

var console = terminal.New(os.Stdout, os.Stderr)

var root = &cli.Command{
	Usage: "A cluster manager: it shares machines among DataFrame jobs, Spark jobs and plain commands",
	Description: `A profile is one file with a cluster's addresses, its CA and your token. Commands take it from
--profile FILE, else $BOBBIN_PROFILE, else ~/.config/bobbin/profile.yaml. With no profile,
submit, run, sql and session start a throwaway cluster on this machine:

  bobbin submit ./examples/revenue examples/revenue/orders.csv
  bobbin run --tasks 4 -- sh -c 'echo task $BOBBIN_TASK'

Results and a job's own output go to standard output, progress and messages to standard error.
Sizes read 512m, 4g or 4GiB; times read 500ms, 60s or 2min. The exit status is 0 for success,
1 if the application failed or was killed, 2 for wrong usage or a refusal, and 3 if the cluster
is unreachable.`,
	Subcommands: []*cli.Command{
		{Name: "app", Category: forJobs, Usage: "List, inspect and stop applications"},
		{Name: "admin", Category: forClusters, Usage: "Set up and administer a cluster"},
	},
}

// register adds commands to a group: "" for the top, "app" or "admin".
func register(group string, commands ...*cli.Command) {
	parent := root
	if group != "" {
		parent = root.Command(group)
	}
	parent.Subcommands = append(parent.Subcommands, commands...)
	headings := []string{forJobs, forClusters, forDaemons, forOther}
	slices.SortFunc(parent.Subcommands, func(a, b *cli.Command) int {
		return cmp.Or(slices.Index(headings, a.Category)-slices.Index(headings, b.Category), strings.Compare(a.Name, b.Name))
	})
}

func init() {
	register("", &cli.Command{
		Name: "version", Category: forOther, Usage: "Print the version",
		Action: func(*cli.Context) error {
			_, err := fmt.Fprintf(console.Stdout, "bobbin %s %s/%s\n", version.Version, runtime.GOOS, runtime.GOARCH)
			return err
		},
	})
}

func main() {
	err := cmdline.Run(context.Background(), root, os.Args[1:], namesInCluster, console.Stdout)
	console.Progress("")
	if err != nil {
		console.Notef("%v", err)
	}
	os.Exit(cmdline.ExitStatus(err))
}

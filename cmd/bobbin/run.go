package main

import (
	"cmp"
	"errors"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/appmaster/batch"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/launch"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/shipping"
	"github.com/bobbin/bobbin/internal/child"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
)

func init() {
	register("", &cli.Command{
		Name: "run", Category: forJobs, Usage: "Run any command as one task or many", ArgsUsage: "-- COMMAND [ARG]...", Action: interruptible(run),
		Description: `Each task gets a container, with BOBBIN_TASK (from 0), BOBBIN_TASKS, BOBBIN_ATTEMPT (from 1) and
BOBBIN_NODE set. Tasks start in the directory that you run this from, and their output comes to
your terminal in whole lines. Ctrl-C kills the application.

A task that is lost or preempted runs again without using a retry, so under faults a task runs
at least once: make it safe to repeat, or give --at-most-once. Before a preemption or a drain's
deadline it gets SIGTERM, and up to 30 s to save its work; it then runs again, however it exits.

With --gang all tasks start together, with RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT set;
when one fails, all are stopped and retried.

  bobbin run --tasks 100 --retries 2 -- sh -c 'gzip part-$BOBBIN_TASK.csv'
  bobbin run --gang --tasks 8 --resource gpu=1 --memory 32g --detach -- python train.py`,
		Flags: append([]cli.Flag{
			cmdline.CountFlag("tasks", 1, 1, batch.MaxTasks, "run the command `N` times"),
			cmdline.CountFlag("cores", 1, 1, math.MaxInt32, "give each task `N` cores"),
			cmdline.SizeFlag("memory", "1g", "give each task `SIZE` of memory"),
			cmdline.SizeFlag("disk", "", "keep `SIZE` of local disk for each task's $BOBBIN_SCRATCH and $BOBBIN_LOCAL_DIRS, and fail one that uses more"),
			cmdline.ListFlag("resource", "give each task a named resource, such as gpu=1: `NAME=N`"),
			cmdline.ListFlag("label", "run only on nodes with the label `K=V`"),
			&cli.BoolFlag{Name: "gang", Usage: "start all tasks at once, or none"},
			cmdline.CountFlag("retries", 0, 0, math.MaxInt32, "run a task that fails up to `N` more times"),
			&cli.BoolFlag{Name: "at-most-once", Usage: "fail a task that is lost, preempted or drained, rather than run it again"},
			cmdline.TimeFlag("timeout", "", "fail a task that runs for longer than `TIME`"),
			cmdline.ListFlag("env", "set the variable `K=V` in each task"),
			&cli.BoolFlag{Name: "scratch", Usage: "start each task in its private folder, $BOBBIN_SCRATCH"},
		}, launchFlags()...),
	}, &cli.Command{
		Name: launch.BatchMasterCommand, Hidden: true, Usage: "Be the app master of a run in cluster mode", ArgsUsage: "FILE",
		Action: func(c *cli.Context) error { return launch.MasterBatch(c.Context, c.Args().First()) },
	})
}

func readBatchJob(c *cli.Context) (batch.Job, error) {
	room := resource.Amount{Cores: int64(c.Int("cores")), MemoryMiB: cmdline.Size(c, "memory").MiB()}.Add(resource.OfDisk(cmdline.Size(c, "disk")))
	if c.IsSet("resource") {
		named, err := resource.Parse(strings.Join(c.StringSlice("resource"), ","))
		if err == nil && named.Cores+named.MemoryMiB != 0 {
			err = errors.New("give cores with --cores, and memory with --memory")
		}
		if err != nil {
			return batch.Job{}, cmdline.Usagef("--resource: %w", err)
		}
		room = room.Add(named)
	}
	labels, labelErr := cmdline.Pairs(c, "label")
	env, envErr := cmdline.Pairs(c, "env")
	job := batch.Job{
		Tasks: c.Int("tasks"), Retries: c.Int("retries"), AtMostOnce: c.Bool("at-most-once"),
		Shape: &pb.Ask{
			Id: 1, Change: 1, Resources: room.Proto(), Labels: labels, Gang: c.Bool("gang"),
			TimeLimitMs: (cmdline.Time(c, "timeout") + time.Millisecond - 1).Milliseconds(),
		},
		Launch: &pb.LaunchSpec{Command: client.Bytes(c.Args().Slice()...), Env: client.Bytes(child.Environ(env)...)},
	}
	if job.Shape.Gang {
		job.Shape.Change = int64(job.Tasks)
	}
	var dirErr error
	if !c.Bool("scratch") {
		job.Launch.Directory, dirErr = launch.WorkingDirectory()
	}
	return job, cmp.Or(labelErr, envErr, dirErr)
}

func run(c *cli.Context) error {
	job, jobErr := readBatchJob(c)
	mode, modeErr := deployMode(c, launch.ClientMode)
	files, filesErr := shipping.Plan(conf.CommaList(c.StringSlice("files")...), conf.CommaList(c.StringSlice("archives")...))
	if err := cmp.Or(jobErr, modeErr, filesErr); err != nil {
		return err
	}
	name := cmp.Or(c.String("name"), strings.ToValidUTF8(filepath.Base(c.Args().First()), "?"))
	return launcher(c).Batch(c.Context, launch.Batch{Job: job, Name: name, Queue: c.String("queue"), DeployMode: mode, Files: files})
}

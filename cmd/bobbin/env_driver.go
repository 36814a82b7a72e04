package main

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/spark/dynalloc"
	"github.com/bobbin/bobbin/internal/spark/sparkdriver"
)

// These are for the spark-env.sh that `bobbin env` writes.

const watchDriverCommand, checkDynamicCommand = "spark-driver", "spark-check-dynamic"

var jarFlags = []string{"jars", "packages", "driver-class-path"}

func init() {
	libraries := []cli.Flag{cmdline.ListFlag("py-files", "as for spark-submit: `A,B`")}
	for _, name := range jarFlags {
		libraries = append(libraries, cmdline.ListFlag(name, "as for spark-submit: `A,B`"))
	}
	register("", &cli.Command{
		Name: watchDriverCommand, Hidden: true, Usage: "Run a client-mode driver's JVM, and tell the cluster how it ends", ArgsUsage: "COMMAND...",
		Flags: []cli.Flag{profileFlag(), &cli.StringFlag{Name: "program", Usage: "the `FILE` that it runs"}}, Action: watchDriver,
	}, &cli.Command{
		Name: checkDynamicCommand, Hidden: true, Usage: "Fail if a Spark program may need fixed executors", ArgsUsage: "PROGRAM",
		Flags: libraries, Action: checkDynamic,
	})
}

func checkDynamic(c *cli.Context) error {
	program, flags := c.Args().First(), []string{"py-files"}
	if strings.HasSuffix(program, ".jar") {
		flags = jarFlags
	}
	var libraries []string
	for _, name := range flags {
		libraries = append(libraries, strings.FieldsFunc(strings.Join(c.StringSlice(name), ","), func(c rune) bool { return c == ',' })...)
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

// watchDriver stands where the JVM would, so it takes the JVM's signals and gives its exit status.
func watchDriver(c *cli.Context) error {
	args := c.Args().Slice()
	mainClass := slices.Index(args, "org.apache.spark.deploy.SparkSubmit")
	if mainClass < 1 {
		return cmdline.Usagef("give the command that spark-class would run")
	}
	cluster, err := connectBesideDriver(c)
	if err != nil {
		console.Notef("warning: the cluster won't learn how this driver ends: %v", err)
		path, err := exec.LookPath(args[0])
		if err != nil {
			return err
		}
		return syscall.Exec(path, args, os.Environ())
	}
	driver := sparkdriver.New(cluster.Applications, c.String("program"))
	args = slices.Insert(args, mainClass, "-D"+sparkdriver.Setting+"="+driver.ID)
	cmd := exec.Command(args[0], args[1:]...) //nolint:noctx // Only signals end it.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := driver.Run(cmd, signalsForChild()); cmd.ProcessState == nil {
		return err
	}
	signal.Reset(syscall.SIGINT, syscall.SIGTERM)
	if err := driver.Report(cmd.ProcessState); err != nil {
		console.Notef("warning: %v", err)
	}
	os.Exit(sparkdriver.ExitStatus(cmd.ProcessState))
	return nil
}

// signalsForChild takes this process's signals, and returns those that a child in its group wouldn't get anyway.
func signalsForChild() <-chan os.Signal {
	taken, passed := make(chan os.Signal, 8), make(chan os.Signal)
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGPIPE} {
		// As under nohup. The child inherits that.
		if !signal.Ignored(s) {
			signal.Notify(taken, s)
		}
	}
	go func() {
		for s := range taken {
			if typed := (s == syscall.SIGINT || s == syscall.SIGQUIT) && inForeground(); !typed && s != syscall.SIGPIPE {
				passed <- s
			}
		}
	}()
	return passed
}

// inForeground reports whether a terminal's Ctrl-C goes to this process's group.
func inForeground() bool {
	group, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}

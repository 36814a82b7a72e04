package sparkdriver

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// MainClass is in the command of every driver's JVM that spark-submit starts.
const MainClass = "org.apache.spark.deploy.SparkSubmit"

// Watch runs such a command in the JVM's place, so it takes the JVM's signals and returns its exit status.
// It fails only if that didn't start; warn is told if the cluster didn't learn how it ended.
func (d *Driver) Watch(command []string, warn func(error)) (int, error) {
	command = slices.Insert(slices.Clone(command), slices.Index(command, MainClass), "-D"+Setting+"="+d.ID)
	cmd := exec.Command(command[0], command[1:]...) //nolint:noctx // Only signals end it.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := d.Run(cmd, signalsForChild()); cmd.ProcessState == nil {
		return 0, err
	}
	signal.Reset(syscall.SIGINT, syscall.SIGTERM)
	if err := d.Report(cmd.ProcessState); err != nil {
		warn(err)
	}
	return exitStatus(cmd.ProcessState), nil
}

// RunUnwatched replaces this process with the command.
func RunUnwatched(command []string) error {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	return syscall.Exec(path, command, os.Environ())
}

// OutliveDriver keeps what stops a driver from stopping this process, which has the log's end to send and the folder to
// remove. On a user's machine it also leaves their terminal's session.
func OutliveDriver(inContainer bool) {
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	if !inContainer {
		_, _ = syscall.Setsid() // It fails only in a process that has a group of its own already.
	}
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

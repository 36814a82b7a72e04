// Package child has what is common to the processes that run a user's driver or script.
package child

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// HowItEnded rewords the error of running a command to follow its name, as in "exited with status 3".
func HowItEnded(err error) error {
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return nil
	case !exited:
		return fmt.Errorf("could not run: %w", err)
	case exit.Exited():
		return fmt.Errorf("exited with status %d", exit.ExitCode())
	}
	waited, _ := exit.Sys().(syscall.WaitStatus)
	return fmt.Errorf("was killed by %s", unix.SignalName(waited.Signal()))
}

// Process is a child that dies with this one.
type Process struct {
	// Exited is closed once it has, and Err then says how, as HowItEnded does.
	Exited chan struct{}
	Err    error
	// Stop sends it a signal, and kills it if that isn't enough. It doesn't wait.
	Stop func()
}

// Start starts cmd. stop is the signal that asks it to end, for which it then has grace.
func Start(cmd *exec.Cmd, stop os.Signal, grace time.Duration) (*Process, error) {
	p := &Process{Exited: make(chan struct{}), Stop: sync.OnceFunc(func() {
		if cmd.Process.Signal(stop) == nil {
			time.AfterFunc(grace, func() { _ = cmd.Process.Kill() }) // It fails once the child has exited.
		}
	})}
	cmd.SysProcAttr = DiesWithParent()
	started := make(chan error)
	go func() {
		defer close(p.Exited)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			p.Err = HowItEnded(cmd.Wait())
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

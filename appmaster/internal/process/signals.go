package process

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/appmaster/task"
	pb "github.com/bobbin/bobbin/proto"
)

// StopGrace is how long a job whose context has ended gets to tidy up.
const StopGrace = 2 * time.Second

// Supervise runs the job, and returns even if that panics, or ignores the end of its context. On SIGINT or SIGTERM the
// process dies of that signal once the job has tidied up: whoever sent it knows why, and reports it.
func (a *Attempt) Supervise(ctx context.Context, job func(context.Context) error) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done, outcome := make(chan struct{}), errors.New("the job called runtime.Goexit")
	go func() {
		defer close(done)
		defer func() {
			if value := recover(); value != nil {
				outcome = task.Panicked(value)
			}
		}()
		outcome = job(ctx)
	}()

	grace := StopGrace
	select {
	case <-done:
		// A job that catches the signal too may have returned early for it. Stop waits for one that is being delivered.
		if signal.Stop(signals); len(signals) > 0 {
			a.user.ShowProgress(nil)
			die((<-signals).(syscall.Signal))
		}
		return outcome
	case <-ctx.Done():
	case received := <-signals:
		cancel()
		// In a container, SIGKILL comes when the time that the cluster gave is up.
		if !a.Master.Registered.Application.GetClientMode() {
			grace = pb.LongestNotice
		}
		defer die(received.(syscall.Signal))
	}
	select {
	case <-done:
	case <-signals:
	case <-time.After(grace):
	}
	a.user.ShowProgress(nil)
	return context.Cause(ctx)
}

func die(of syscall.Signal) {
	signal.Reset(of)
	_ = syscall.Kill(os.Getpid(), of)
	time.Sleep(time.Second) // The signal may go to another thread, or have been ignored from the start.
	os.Exit(128 + int(of))
}

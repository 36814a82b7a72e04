package appmaster

import (
	"context"
	"errors"
	"os"

	"github.com/bobbin/bobbin/appmaster/internal/process"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/console"
	pb "github.com/bobbin/bobbin/proto"
)

// TaskJob is the driver's part of a program that builds its stages itself.
type TaskJob func(ctx context.Context, runner task.Runner, args []string) error

// MainTasks is Main for a program that works with stages and tasks rather than DataFrames. It never returns.
func MainTasks(program task.Program, job TaskJob) {
	user := console.New(os.Stdout, os.Stderr)
	var err error
	if IsExecutor() {
		err = process.RunExecutor(program)
	} else {
		err = runDriver(user, job)
	}
	switch {
	case err == nil:
		os.Exit(0)
	case errors.Is(err, client.ErrNotSubmitted):
		user.Notef("this is a bobbin job; run it with: bobbin submit %s [ARG]...", os.Args[0])
		os.Exit(2)
	case !errors.Is(err, process.ErrReported):
		user.Notef("%v", err)
	}
	os.Exit(1)
}

func runDriver(user *console.Console, job TaskJob) error {
	credentials, err := client.AttemptCredentials()
	if err != nil {
		return err
	}
	return process.RunAttempt(context.Background(), credentials, 0, user, func(ctx context.Context, attempt *process.Attempt) error {
		files := attempt.Master.Registered.Files
		if len(files) == 0 {
			return errors.New("the submission doesn't name this program among its files; start it with `bobbin submit`")
		}
		executor := &pb.LaunchSpec{Command: client.Bytes(append([]string{files[0].Name}, os.Args[1:]...)...)}
		runner, err := attempt.StartDriver(ctx, attempt.Settings, executor)
		if err != nil {
			return err
		}
		return attempt.Supervise(ctx, func(ctx context.Context) error { return job(ctx, runner, os.Args[1:]) })
	})
}

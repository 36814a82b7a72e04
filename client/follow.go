package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/loglines"
	pb "github.com/bobbin/bobbin/proto"
)

// killedMasterGrace is how long an app master on this machine has to stop by itself once its application is killed.
const killedMasterGrace = 5 * time.Second

// FollowOptions say what Follow does while it waits. Any may be left out.
type FollowOptions struct {
	// Relay says whose output goes to Stdout and Stderr, in whole lines. The submission should say the same.
	Relay pb.Submission_Relay
	// Stdout and Stderr are by default the process's.
	Stdout, Stderr io.Writer
	// Master runs the app master on this machine, for a submission that has none. It returns how that ended, and
	// must stop it when its context ends.
	Master func(context.Context, *pb.AttemptCredentials) error
	// Beside runs until its context ends with Follow. An error before then kills the application.
	Beside func(context.Context) error
	// Changed is given the application as it changes, and last as it has ended.
	Changed func(*pb.Application)
	// Notef is told what the user should know, such as that some output is missing.
	Notef func(format string, args ...any)
}

// Follow sees an application to its end, as `bobbin submit` does, and returns it. When ctx ends, or Stdout is a pipe
// that has closed, it kills the application, and still waits for that end.
//
// If it returns both an application and an error, the application has ended but not all its output came through.
func (c *Client) Follow(ctx context.Context, submitted *pb.Submitted, options FollowOptions) (*pb.Application, error) {
	f := &follower{FollowOptions: options.withDefaults(), cluster: c, id: submitted.Application}
	life, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	kill := func(reason string) {
		if _, err := c.Applications.Kill(life, &pb.KillApplication{Application: f.id, Reason: reason}); err != nil {
			f.Notef("could not kill %s: %v", f.id, err)
			giveUp()
		}
	}
	defer context.AfterFunc(ctx, func() { kill("its submitter was interrupted") })()

	relayed, ended := make(chan error, 1), make(chan struct{})
	go func() {
		err := f.relay(life, ended)
		if errors.Is(err, syscall.EPIPE) {
			kill("nothing reads its output any more")
		} else if _, unwritten := errors.AsType[*os.PathError](err); unwritten {
			f.Notef("%v; the job goes on, and `bobbin app logs %s` has its output", err, f.id)
		}
		relayed <- err
	}()
	if f.Beside != nil {
		go func() {
			if err := f.Beside(life); err != nil && life.Err() == nil {
				kill(err.Error())
			}
		}()
	}
	app, err := f.wait(life, submitted.Credentials)
	if err != nil {
		return nil, fmt.Errorf("lost track of %s, which may still run: %w", f.id, err)
	}
	close(ended)
	return app, <-relayed
}

func (o FollowOptions) withDefaults() FollowOptions {
	o.Stdout, o.Stderr = cmp.Or[io.Writer](o.Stdout, os.Stdout), cmp.Or[io.Writer](o.Stderr, os.Stderr)
	if o.Changed == nil {
		o.Changed = func(*pb.Application) {}
	}
	if o.Notef == nil {
		o.Notef = func(string, ...any) {}
	}
	return o
}

type follower struct {
	FollowOptions
	cluster *Client
	id      string
}

func (f *follower) relay(ctx context.Context, ended <-chan struct{}) error {
	if f.Relay == pb.Submission_RELAY_NOTHING {
		return nil
	}
	out := loglines.New(f.Stdout, f.Stderr, func(notice string) { f.Notef("%s", notice) })
	return cmp.Or(f.cluster.Relay(ctx, f.id, f.Relay == pb.Submission_RELAY_MASTER, ended, out.Add), out.Close())
}

func (f *follower) wait(ctx context.Context, credentials *pb.AttemptCredentials) (*pb.Application, error) {
	if f.Master == nil {
		return f.cluster.Watch(ctx, f.id, f.Changed)
	}
	app, err := f.finishAttempt(ctx, credentials, f.runMaster(ctx, credentials))
	if err == nil {
		f.Changed(app)
	}
	return app, err
}

// runMaster stops an app master whose application is killed, as a node would.
func (f *follower) runMaster(ctx context.Context, credentials *pb.AttemptCredentials) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	running, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() {
		for running.Err() == nil {
			app, err := f.cluster.Watch(running, f.id, f.Changed)
			if status.Code(err) == codes.Unavailable {
				f.Notef("%v; the job goes on meanwhile", err)
				continue
			}
			// A program may have more to do after its job, unless it was killed.
			if app.GetState() == pb.Application_KILLED {
				time.AfterFunc(killedMasterGrace, stop)
			}
			return
		}
	})
	return f.Master(running, credentials)
}

// finishAttempt reports a death that the app master could not, as a node would.
func (f *follower) finishAttempt(ctx context.Context, credentials *pb.AttemptCredentials, howItEnded error) (*pb.Application, error) {
	app, err := f.cluster.Applications.Get(ctx, &pb.ApplicationRef{Application: f.id})
	if err != nil || app.State.Ended() {
		return app, err
	}
	cause := cmp.Or(howItEnded, errors.New("the app master ended without reporting a result"))
	err = f.cluster.FinishAttempt(ctx, credentials, &pb.FinishAttempt{State: pb.Application_FAILED, Diagnostics: cause.Error()})
	// The application may have ended meanwhile.
	if err != nil && status.Code(err) != codes.FailedPrecondition {
		return nil, err
	}
	return f.cluster.Wait(ctx, f.id)
}

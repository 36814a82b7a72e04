package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	pb "github.com/bobbin/bobbin/proto"
)

// What `submit` and `run` share: submitting, and following the application to its end.

const (
	clientMode  = "client"
	clusterMode = "cluster"
)

func launchFlags() []cli.Flag {
	return []cli.Flag{
		cmdline.ChoiceFlag("deploy-mode", clientMode, "run the app master here or on a node: `client|cluster`"),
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

// deployMode settles --deploy-mode and --detach. configured is the mode that a setting gives.
func deployMode(c *cli.Context, configured string) (string, error) {
	switch {
	case c.Bool("detach") && c.IsSet("deploy-mode") && c.String("deploy-mode") == clientMode:
		return "", cmdline.Usagef("--detach needs cluster mode, since in client mode the app master is this command; leave one out")
	case c.Bool("detach"):
		return clusterMode, nil
	case c.IsSet("deploy-mode"):
		return c.String("deploy-mode"), nil
	case configured != clientMode && configured != clusterMode:
		return "", cmdline.Usagef("the deploy mode %q is not one of client, cluster", configured)
	}
	return configured, nil
}

// interruptible lets an action clean up after Ctrl-C or SIGTERM. A second signal ends the process at once.
func interruptible(action cli.ActionFunc) cli.ActionFunc {
	return interruptibleBy(action, syscall.SIGINT, syscall.SIGTERM)
}

func interruptibleBy(action cli.ActionFunc, signals ...os.Signal) cli.ActionFunc {
	return func(c *cli.Context) error {
		ctx, stop := signal.NotifyContext(c.Context, signals...)
		defer stop()
		context.AfterFunc(ctx, stop)
		// A write to a closed pipe must fail, and not end the process before it has cleaned up.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		c.Context = ctx
		return action(c)
	}
}

// launch is an application to submit and follow.
type launch struct {
	submission *pb.Submission
	// master runs the app master in client mode, and stops it when its context ends. It returns how the app master ended.
	master func(context.Context, *pb.AttemptCredentials) error
	// tasksSpeak relays every container's output, and not only the app master's.
	tasksSpeak bool
	// finishOutput, if set, is that of jobStreams.
	finishOutput func() error
	// beside, if set, runs here while a cluster-mode app master does. Its error kills the application.
	beside func(ctx context.Context, cluster *client.Client, id string) error
}

// lastWords is how long an app master on this machine has to stop by itself.
const lastWords = 5 * time.Second

func (l launch) run(c *cli.Context, cluster *client.Client) error {
	// A submission that Ctrl-C cut short might be stored all the same, with nobody left to kill it.
	if c.Context.Err() != nil {
		return context.Cause(c.Context)
	}
	switch {
	case c.Bool("detach"):
	case l.tasksSpeak:
		l.submission.Relay = pb.Submission_RELAY_ALL
	case l.submission.Master != nil:
		l.submission.Relay = pb.Submission_RELAY_MASTER
	}
	submitted, err := cluster.Submit(context.WithoutCancel(c.Context), l.submission)
	if err != nil {
		return err
	}
	return l.follow(c, cluster, submitted)
}

func (l launch) follow(c *cli.Context, cluster *client.Client, submitted *pb.Submitted) (err error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(c.Context))
	defer cancel()
	id := submitted.Application
	if c.Bool("detach") {
		_, err := fmt.Fprintln(console.Stdout, id)
		return err
	}
	console.Notef("submitted %s", id)
	kill := func(reason string) {
		if _, err := cluster.Applications.Kill(ctx, &pb.KillApplication{Application: id, Reason: reason}); err != nil {
			console.Notef("could not kill %s: %v", id, err)
			cancel()
		}
	}
	defer context.AfterFunc(c.Context, func() { kill("its submitter was interrupted") })()

	relayed, ended := make(chan error, 1), make(chan struct{})
	if l.submission.Master != nil || l.tasksSpeak {
		go func() {
			err := relayOutput(ctx, cluster, id, !l.tasksSpeak, ended)
			if errors.Is(err, syscall.EPIPE) {
				kill("nothing reads its output any more")
			} else if _, unwritten := errors.AsType[*os.PathError](err); unwritten {
				console.Notef("%v; the job goes on, and `bobbin app logs %s` has its output", err, id)
			}
			relayed <- err
		}()
	} else {
		relayed <- nil
	}
	var app *pb.Application
	var unwritten error
	if l.submission.Master != nil {
		if l.beside != nil {
			go func() {
				if err := l.beside(ctx, cluster, id); err != nil && ctx.Err() == nil {
					kill(err.Error())
				}
			}()
		}
		app, err = watch(ctx, cluster, id, true)
	} else {
		if app, err = l.superviseMaster(ctx, cluster, submitted); l.finishOutput != nil {
			unwritten = l.finishOutput()
		}
	}
	if err != nil {
		return fmt.Errorf("lost track of %s, which may still run: %w", id, err)
	}
	close(ended)
	lost := cmp.Or(<-relayed, unwritten)
	if err = outcome(app); err == nil {
		return notAllOutput(id+", which succeeded,", lost)
	} else if lost != nil && !errors.Is(lost, syscall.EPIPE) {
		console.Notef("%v", notAllOutput(id, lost))
	}
	return err
}

// superviseMaster does for an app master on this machine what the cluster does for one in a container:
// it reports a death that the app master could not, and stops one whose application has ended.
func (l launch) superviseMaster(ctx context.Context, cluster *client.Client, submitted *pb.Submitted) (*pb.Application, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for running.Err() == nil {
			// A Go job's driver draws its own progress.
			app, err := watch(running, cluster, submitted.Application, l.tasksSpeak)
			if status.Code(err) == codes.Unavailable {
				console.Notef("%v; the job goes on meanwhile", err)
				continue
			}
			// A program may have more to do after its job, unless it was killed.
			if app.GetState() == pb.Application_KILLED {
				time.AfterFunc(lastWords, stop)
			}
			return
		}
	}()
	ended := l.master(running, submitted.Credentials)
	stop()

	ref := &pb.ApplicationRef{Application: submitted.Application}
	app, err := cluster.Applications.Get(ctx, ref)
	if err != nil || app.State.Ended() {
		return app, err
	}
	cause := cmp.Or(ended, errors.New("the app master ended without reporting a result"))
	err = cluster.FinishAttempt(ctx, submitted.Credentials, &pb.FinishAttempt{State: pb.Application_FAILED, Diagnostics: cause.Error()})
	// The application may have ended meanwhile.
	if err != nil && status.Code(err) != codes.FailedPrecondition {
		return nil, err
	}
	return cluster.Wait(ctx, submitted.Application)
}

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
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/display"
	"github.com/bobbin/bobbin/internal/tap"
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
	// finishOutput, if set, is that of tap.Streams.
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

func (l launch) follow(c *cli.Context, cluster *client.Client, submitted *pb.Submitted) error {
	id := submitted.Application
	if c.Bool("detach") {
		_, err := fmt.Fprintln(console.Stdout, id)
		return err
	}
	console.Notef("submitted %s", id)
	// A job's driver on this machine draws its own bars.
	progress := display.NewProgress(console, l.submission.Relay != pb.Submission_RELAY_NOTHING)
	defer progress.Close()
	options := client.FollowOptions{
		Relay: l.submission.Relay, Stdout: console.Stdout, Stderr: console.Stderr, Changed: progress.Update, Notef: console.Notef,
	}
	if l.submission.Master == nil {
		options.Master = l.master
	} else if l.beside != nil {
		options.Beside = func(ctx context.Context) error { return l.beside(ctx, cluster, id) }
	}
	app, lost := cluster.Follow(c.Context, submitted, options)
	if l.finishOutput != nil {
		lost = cmp.Or(lost, l.finishOutput())
	}
	switch {
	case app == nil:
		return lost
	case app.State == pb.Application_SUCCEEDED:
		return tap.Incomplete(id+", which succeeded,", lost)
	case lost != nil && !errors.Is(lost, syscall.EPIPE):
		console.Notef("%v", tap.Incomplete(id, lost))
	}
	return outcome(app)
}

// outcome is the error, if any, that a command ends with when the application that it followed has ended.
func outcome(app *pb.Application) error {
	if app.State == pb.Application_SUCCEEDED {
		return nil
	}
	return cmdline.WithStatus(cmdline.Failed, fmt.Errorf("%s %s", app.Id, display.HowItEnded(app)))
}

// workingDirectory is where containers start.
func workingDirectory() (string, error) {
	dir, err := os.Getwd()
	if err == nil && !utf8.ValidString(dir) {
		err = fmt.Errorf("the name of this directory, %q, is not UTF-8; run from another", dir)
	}
	return dir, cmdline.WithStatus(cmdline.Refused, err)
}

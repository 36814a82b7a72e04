// Package launch turns what a user asks to run into an application, submits it, and follows it on their terminal.
//
// Each kind has a file: a Go job, a batch of tasks, a program for Apache Spark, and the native engine's script, SQL and
// session. Where a node's own bobbin is the app master, that file also has the half that runs there.
// Errors carry the exit status that they should end the command with.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"unicode/utf8"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/display"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/local"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/target"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/spark/sparkenv"
	"github.com/bobbin/bobbin/internal/tap"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
)

// The deploy modes.
const (
	ClientMode  = "client"
	ClusterMode = "cluster"
)

// Launcher has the flags that every kind of application takes. The end of a method's context kills its application.
type Launcher struct {
	Console *console.Console
	// Profile and Master are as target.Choose takes them.
	Profile, Master string
	// Detach prints the application's id in place of following it.
	Detach bool
	// Priority is nil unless one was given.
	Priority *int32
	// Spark is for Apache Spark, whether it runs a program from the start or takes one over.
	Spark sparkenv.Options
}

func (l Launcher) priority() int32 { return *cmp.Or(l.Priority, new(int32)) }

func (l Launcher) chooseTarget(master string) (target.Target, error) {
	chosen, err := target.Choose(l.Profile, master)
	if err == nil && l.Detach && chosen.Throwaway() {
		err = cmdline.Usagef("--detach needs a cluster that outlives this command; start one with `bobbin local`, and use its profile")
	}
	return chosen, err
}

// use calls submit with the cluster. It first refuses a promise to run at most once on a cluster that may have, or go
// back to, a release that would ignore it.
func (l Launcher) use(ctx context.Context, on target.Target, node local.NodeShape, atMostOnce bool, submit func(*client.Client) error) error {
	return on.Use(ctx, l.Console, node, func(cluster *client.Client) error {
		if atMostOnce {
			status, err := cluster.Admin.Status(ctx, &pb.Empty{})
			if err != nil {
				return err
			} else if status.Format < version.Format {
				return cmdline.WithStatus(cmdline.Refused, errors.New(pb.AtMostOnceTooEarly))
			}
		}
		return submit(cluster)
	})
}

// application is one to submit and follow.
type application struct {
	submission *pb.Submission
	hdfs       hdfsAccess
	// master and beside are those of client.FollowOptions: the first for client mode, and the second for cluster mode.
	master func(context.Context, *pb.AttemptCredentials) error
	beside func(ctx context.Context, cluster *client.Client, id string) error
	// relayTasks shows every container's output, and not only the app master's.
	relayTasks bool
	// finishOutput, if set, is that of tap.Streams.
	finishOutput func() error
}

func (l Launcher) submit(ctx context.Context, cluster *client.Client, a application) error {
	// A submission that Ctrl-C cut short might be stored all the same, with nobody left to kill it.
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	switch {
	case l.Detach:
	case a.relayTasks:
		a.submission.Relay = pb.Submission_RELAY_ALL
	case a.submission.Master != nil:
		a.submission.Relay = pb.Submission_RELAY_MASTER
	}
	a.submission.Priority, a.submission.Secrets, a.submission.KeepTokens = l.priority(), a.hdfs.secrets, a.hdfs.borrowed
	submitted, err := cluster.Submit(context.WithoutCancel(ctx), a.submission)
	if err != nil {
		return err
	}
	return l.follow(ctx, cluster, a, submitted)
}

func (l Launcher) follow(ctx context.Context, cluster *client.Client, a application, submitted *pb.Submitted) error {
	id := submitted.Application
	if l.Detach {
		_, err := fmt.Fprintln(l.Console.Stdout, id)
		return err
	}
	l.Console.Notef("submitted %s", id)
	// A job's driver on this machine draws its own bars.
	progress := display.NewProgress(l.Console, a.submission.Relay != pb.Submission_RELAY_NOTHING)
	defer progress.Close()
	options := client.FollowOptions{
		Relay: a.submission.Relay, Stdout: l.Console.Stdout, Stderr: l.Console.Stderr,
		Master: a.master, Changed: progress.Update, Notef: l.Console.Notef,
	}
	if a.beside != nil {
		options.Beside = func(ctx context.Context) error { return a.beside(ctx, cluster, id) }
	}
	app, lost := cluster.Follow(ctx, submitted, options)
	if a.finishOutput != nil {
		lost = cmp.Or(lost, a.finishOutput())
	}
	switch {
	case app == nil:
		return lost
	case app.State == pb.Application_SUCCEEDED:
		return tap.Incomplete(id+", which succeeded,", lost)
	case lost != nil && !errors.Is(lost, syscall.EPIPE):
		l.Console.Notef("%v", tap.Incomplete(id, lost))
	}
	return Outcome(app)
}

// Outcome is the error, if any, that a command ends with when the application that it followed has ended.
func Outcome(app *pb.Application) error {
	if app.State == pb.Application_SUCCEEDED {
		return nil
	}
	return cmdline.WithStatus(cmdline.Failed, fmt.Errorf("%s %s", app.Id, display.HowItEnded(app)))
}

// WorkingDirectory is where containers start.
func WorkingDirectory() (string, error) {
	dir, err := os.Getwd()
	if err == nil && !utf8.ValidString(dir) {
		err = fmt.Errorf("the name of this directory, %q, is not UTF-8; run from another", dir)
	}
	return dir, cmdline.WithStatus(cmdline.Refused, err)
}

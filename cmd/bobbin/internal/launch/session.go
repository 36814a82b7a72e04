package launch

import (
	"context"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/native"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
)

// Session serves Spark Connect until stopped ends. It prints the URL once that works.
func (l Launcher) Session(stopped context.Context, given settings.Values) error {
	values, err := l.withSparkDefaults(given)
	if err != nil {
		return err
	}
	engine := settings.NativeEngine
	if settings.Engine.Get(values) == settings.AutoEngine {
		engine = "native, until a statement needs Apache Spark"
	} else if err := native.CheckSettings(values); err != nil {
		return cmdline.Usagef("%w; use --engine auto", err)
	}
	job, err := l.planNative("session", native.Interactive(values).WithOwnPython())
	if err != nil {
		return err
	}
	served, err := native.NewSession(stopped)
	if err != nil {
		return err
	}
	defer served.Close()

	// Once the URL is out, a signal is how a session ends, and no reason to kill it.
	starting, interrupt := context.WithCancel(context.WithoutCancel(stopped))
	defer interrupt()
	started := context.AfterFunc(stopped, interrupt)
	ready := func() error {
		started()
		_, err := fmt.Fprintln(l.Console.Stdout, served.URL())
		return err
	}
	job.work, job.args = served.Serve(stopped, ready), []string{sessionKind, served.Digest()}
	job.beside = func(ctx context.Context, cluster *client.Client, id string) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(stopped, cancel)()
		return served.Forward(ctx, cluster, id, ready)
	}
	l.Console.Notef("engine: %s", engine)
	return l.runNative(starting, job, engine)
}

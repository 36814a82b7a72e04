// Package native runs PySpark and SQL on bobbin's own engine. The driver and its executors are bobbin itself, so an
// application uploads nothing but a script and its files.
//
// [Drive] is an application's driver, and a [Work] is what it is there for: a [Script], a [Session] or some [SQL]. In
// client mode the command that submits calls Drive; in cluster mode a node runs bobbin's [DriverCommand], which does.
package native

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/appmaster/internal/driver"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/process"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
)

// The commands of bobbin's that nodes run.
const (
	DriverCommand   = "native-driver"
	ExecutorCommand = "native-executor"
)

const appIDKey = "spark.app.id"

// Work is what a driver does. It must return soon after its context ends.
type Work func(context.Context, *Application) error

// Until stops the work as soon as interrupted ends. Whoever interrupts must kill the application, which is then no failure.
func (w Work) Until(interrupted context.Context) Work {
	return func(attempt context.Context, a *Application) error {
		ctx, cancel := context.WithCancel(attempt)
		defer cancel()
		defer context.AfterFunc(interrupted, cancel)()
		err := w(ctx, a)
		if interrupted.Err() != nil {
			<-attempt.Done()
		}
		return err
	}
}

// Application is a registered driver. It asks for no executor until a query needs one.
type Application struct {
	queries    *session.Application
	attempt    *process.Attempt
	life       context.Context
	user       *console.Console
	describing sync.WaitGroup

	mu     sync.Mutex
	driver *driver.Driver
}

// Drive does work as the attempt that credentials name, and reports its result to the cluster. port is where a
// [RemoteSession] serves, or 0. An error says why the result could not be reported.
func Drive(ctx context.Context, credentials *pb.AttemptCredentials, port int, user *console.Console, work Work) error {
	err := process.RunAttempt(ctx, credentials, port, user, func(ctx context.Context, attempt *process.Attempt) error {
		a := &Application{attempt: attempt, life: ctx, user: user}
		app := attempt.Master.Registered.Application
		// Scripts read these, which Spark always has.
		values := attempt.Settings.With(appIDKey, app.Id).With(settings.AppName.Name, app.Name).With(settings.Master.Name, "yarn")
		a.queries = session.NewApplication(values, a.runner)
		defer a.describing.Wait()
		if app.ClientMode {
			return work(ctx, a)
		}
		return attempt.Supervise(ctx, func(ctx context.Context) error { return work(ctx, a) })
	})
	if errors.Is(err, process.ErrReported) {
		return nil
	}
	return err
}

// runner starts the executors on its first call, with what a session has set of their sizes and numbers.
func (a *Application) runner(own settings.Values) (task.Runner, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.driver != nil {
		return a.driver, nil
	}
	values := a.settingsWith(own, "spark.sql.", settings.HadoopPrefix)
	if err := values.Check(); err != nil {
		return nil, err
	}
	started, err := a.attempt.StartDriver(a.life, values, &pb.LaunchSpec{
		NodeBobbin: true, Command: client.Bytes(ExecutorCommand, version.Build()),
		MemorySetting: fmt.Sprintf("%s (or %s, if Python functions took it)", settings.ExecutorMemory.Name, settings.PySparkMemory.Name),
	})
	if err != nil {
		return nil, err
	}
	a.driver = started
	a.rename(values)
	return started, nil
}

// settingsWith lays a session's settings over the application's, but for those with some prefixes, which stay its own.
func (a *Application) settingsWith(own settings.Values, private ...string) settings.Values {
	values := maps.Clone(a.attempt.Settings)
	for key, value := range own {
		// A 3.5 client sends its URL back as spark.remote, with the secret.
		if strings.HasPrefix(key, "spark.") && key != "spark.remote" && !slices.ContainsFunc(private, func(p string) bool { return strings.HasPrefix(key, p) }) {
			values[key] = value
		}
	}
	return values
}

// rename follows a script's appName, unless the application was submitted with a name.
func (a *Application) rename(values settings.Values) {
	name := settings.AppName.Get(values)
	if name != a.attempt.Master.Registered.Application.Name && settings.AppName.Get(a.attempt.Settings) == "" {
		a.describe(&pb.Description{Name: name})
	}
}

func (a *Application) describe(description *pb.Description) {
	a.describing.Go(func() { _ = a.attempt.Master.Describe(a.life, description) }) // The work doesn't depend on it.
}

// failQueries ends the queries that run, and those to come.
func (a *Application) failQueries(cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.driver != nil {
		a.driver.Fail(cause)
	}
}

// RunExecutor works for a driver of the given build. Plans have no version, so that must be this one.
func RunExecutor(build string) error {
	if own := version.Build(); own != build {
		return fmt.Errorf("this node has bobbin %s and the driver has %s, but the native engine needs one build for both; "+
			"use --deploy-mode cluster, or install the nodes' bobbin", own, build)
	}
	return process.RunExecutor(operator.Program)
}

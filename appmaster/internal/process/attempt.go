// Package process is the life of a driver's process and of an executor's, whether they are a Go job's binary or bobbin's own.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/appmaster/internal/driver"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/storage"
	pb "github.com/bobbin/bobbin/proto"
)

// ErrReported stands for a failure that the cluster has been told of, and `bobbin submit` prints.
var ErrReported = errors.New("the failure has been reported")

// attemptOverError says why the cluster ended this attempt, which `bobbin submit` learns from the cluster too.
type attemptOverError string

func (e attemptOverError) Error() string        { return string(e) }
func (e attemptOverError) Is(target error) bool { return target == ErrReported }

// eventLogTimeout keeps a slow manager's disk from holding up the end of a job for long.
const eventLogTimeout = 30 * time.Second

type terminal struct{ *console.Console }

func (t terminal) ShowProgress(progress *pb.Progress) { t.Progress(console.Bars(progress)) }

// Attempt is one run of an application's driver, from its registration to its result.
type Attempt struct {
	Master      *client.Master
	Credentials *pb.AttemptCredentials
	Settings    settings.Values // the submission's, checked

	user terminal

	mu     sync.Mutex
	driver *driver.Driver // nil until started, and again once stopped
}

// RunAttempt registers, runs job and reports its result. job's context ends when the attempt does.
// port is where it serves others than executors, or 0.
func RunAttempt(
	ctx context.Context, credentials *pb.AttemptCredentials, port int, user *console.Console, job func(context.Context, *Attempt) error,
) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	master, err := client.Register(ctx, credentials, &pb.Register{Host: os.Getenv("BOBBIN_HOST"), Port: int32(port)})
	if err != nil {
		return err
	}
	defer master.Close()
	storage.SetOwnTokens(credentials.HadoopCredentials)
	a := &Attempt{Master: master, Credentials: credentials, Settings: master.Registered.Conf, user: terminal{user}}
	if app := master.Registered.Application; !app.GetClientMode() {
		a.Settings = a.Settings.WithAttempt(fmt.Sprint(app.GetId(), "@", app.GetSubmittedMs()), int(credentials.Attempt))
	}
	outcome := a.Settings.Check()
	if outcome == nil {
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(memoryLimit(a.Settings.Driver()))
		}
		go func() { stop(a.follow(ctx)) }()
		if outcome = job(ctx, a); ctx.Err() != nil {
			return context.Cause(ctx)
		}
		a.StopDriver(ctx)
	}

	end := &pb.FinishAttempt{State: pb.Application_SUCCEEDED}
	if outcome != nil {
		end = &pb.FinishAttempt{State: pb.Application_FAILED, Diagnostics: outcome.Error(), Retry: true}
	}
	if err := master.FinishAs(context.WithoutCancel(ctx), end); err != nil {
		return errors.Join(outcome, fmt.Errorf("report the application's end: %s", status.Convert(err).Message()))
	}
	if outcome != nil {
		return ErrReported
	}
	return nil
}

// StartDriver asks for executors, which run the command of program. It may succeed only once.
func (a *Attempt) StartDriver(ctx context.Context, values settings.Values, program *pb.LaunchSpec) (_ *driver.Driver, err error) {
	config := driver.Config{
		Settings: values, Credentials: a.Credentials, Cluster: newCluster(a.Master, values, program), Console: a.user,
		Scratch: os.Getenv("BOBBIN_SCRATCH"), Clock: time.Now,
	}
	if config.Listener, config.Address, err = listen(ctx, values, a.Credentials.Cluster.Managers); err != nil {
		return nil, fmt.Errorf("the driver cannot listen for executors: %w; see %s, %s and %s",
			err, settings.DriverHost.Name, settings.DriverBindAddress.Name, settings.DriverPort.Name)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.driver, err = driver.New(config); err == nil {
		a.driver.Apply(&pb.MasterEvents{Registered: a.Master.Registered})
	}
	return a.driver, err
}

// StopDriver dismisses the executors, if there are any, and stores the rest of the event log.
func (a *Attempt) StopDriver(ctx context.Context) {
	a.mu.Lock()
	d := a.driver
	a.driver = nil
	a.mu.Unlock()
	if d != nil {
		ctx, cancel := context.WithTimeout(ctx, eventLogTimeout)
		defer cancel()
		d.Close(ctx)
	}
}

// follow passes the cluster's events on until the attempt is over, and returns why it is.
func (a *Attempt) follow(ctx context.Context) error {
	for {
		events, err := a.Master.Next(ctx)
		if status.Code(err) == codes.FailedPrecondition {
			return attemptOverError(status.Convert(err).Message())
		} else if err != nil {
			return errors.New(status.Convert(err).Message())
		}
		a.apply(events)
	}
}

func (a *Attempt) apply(events *pb.MasterEvents) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.driver != nil {
		a.driver.Apply(events)
		return
	}
	for _, lease := range events.Leases {
		a.Master.Release(lease.Grant.Container)
	}
}

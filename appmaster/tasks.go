package appmaster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/appmaster/driver"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/console"
	pb "github.com/bobbin/bobbin/proto"
)

// TaskJob is the driver's part of a program that builds its stages itself.
type TaskJob func(ctx context.Context, runner task.Runner, args []string) error

// MainTasks is Main for a program that works with stages and tasks rather than DataFrames. It never returns.
func MainTasks(program task.Program, job TaskJob) {
	user := terminal{console.New(os.Stdout, os.Stderr)}
	var err error
	if isExecutor {
		err = runExecutor(program)
	} else {
		err = runDriver(user, job)
	}
	switch {
	case err == nil:
		os.Exit(0)
	case errors.Is(err, client.ErrNotSubmitted):
		user.Notef("this is a bobbin job; run it with: bobbin submit %s [ARG]...", os.Args[0])
		os.Exit(2)
	case !errors.Is(err, errReported):
		user.Notef("%v", err)
	}
	os.Exit(1)
}

type terminal struct{ *console.Console }

func (t terminal) ShowProgress(progress *pb.Progress) { t.Progress(console.Bars(progress)) }

// errReported stands for a failure that the cluster has been told of, and `bobbin submit` prints.
var errReported = errors.New("the failure has been reported")

// attemptOverError says why the cluster ended this attempt, which `bobbin submit` learns from the cluster too.
type attemptOverError string

func (e attemptOverError) Error() string        { return string(e) }
func (e attemptOverError) Is(target error) bool { return target == errReported }

const (
	// stopGrace is how long a job whose context has ended gets to tidy up.
	stopGrace = 2 * time.Second
	// historyPatience keeps a slow manager's disk from holding up the end of a job for long.
	historyPatience = 30 * time.Second
)

func runDriver(user terminal, job TaskJob) error {
	credentials, err := client.AttemptCredentials()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	master, err := client.Register(ctx, credentials, &pb.Register{Host: os.Getenv("BOBBIN_HOST")})
	if err != nil {
		return err
	}
	d, outcome := startDriver(ctx, master, credentials, user)
	if outcome == nil {
		go func() { stop(follow(ctx, master, d)) }()
		// In a container, SIGKILL comes when the time that the cluster gave is up.
		signalGrace := pb.LongestNotice
		if master.Registered.Application.GetClientMode() {
			signalGrace = stopGrace
		}
		outcome = supervise(ctx, user, signalGrace, func(ctx context.Context) error { return job(ctx, d, os.Args[1:]) })
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		closing, cancel := context.WithTimeout(ctx, historyPatience)
		defer cancel()
		d.Close(closing)
	}

	end := &pb.FinishAttempt{State: pb.Application_SUCCEEDED}
	if outcome != nil {
		end = &pb.FinishAttempt{State: pb.Application_FAILED, Diagnostics: outcome.Error(), Retry: true}
	}
	if err := master.FinishAs(context.WithoutCancel(ctx), end); err != nil {
		return errors.Join(outcome, fmt.Errorf("report the application's end: %s", status.Convert(err).Message()))
	}
	if outcome != nil {
		return errReported
	}
	return nil
}

func startDriver(ctx context.Context, master *client.Master, credentials *pb.AttemptCredentials, user terminal) (*driver.Driver, error) {
	values := settings.Values(master.Registered.Conf)
	if err := values.Check(); err != nil {
		return nil, err
	}
	if app := master.Registered.Application; !app.GetClientMode() {
		values = values.WithAttempt(fmt.Sprint(app.GetId(), "@", app.GetSubmittedMs()), int(credentials.Attempt))
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memoryLimit(values.Driver()))
	}
	cluster, err := newCluster(master, values)
	if err != nil {
		return nil, err
	}
	config := driver.Config{
		Settings: values, Credentials: credentials, Cluster: cluster, Console: user, Scratch: os.Getenv("BOBBIN_SCRATCH"), Clock: time.Now,
	}
	if config.Listener, config.Address, err = listen(ctx, values, credentials.Cluster.Managers); err != nil {
		return nil, fmt.Errorf("the driver cannot listen for executors: %w; see %s, %s and %s",
			err, settings.DriverHost.Name, settings.DriverBindAddress.Name, settings.DriverPort.Name)
	}
	return driver.New(config)
}

// follow passes the cluster's events on until the attempt is over, and returns why it is.
func follow(ctx context.Context, master *client.Master, d *driver.Driver) error {
	d.Apply(&pb.MasterEvents{Registered: master.Registered})
	for {
		events, err := master.Next(ctx)
		if status.Code(err) == codes.FailedPrecondition {
			return attemptOverError(status.Convert(err).Message())
		} else if err != nil {
			return errors.New(status.Convert(err).Message())
		}
		d.Apply(events)
	}
}

// supervise runs the job, and returns even if that panics, or ignores the end of its context. On SIGINT or SIGTERM the
// process dies of that signal once the job has tidied up: whoever sent it knows why, and reports it.
func supervise(ctx context.Context, user terminal, signalGrace time.Duration, job func(context.Context) error) error {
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

	grace := stopGrace
	select {
	case <-done:
		// A job that catches the signal too may have returned early for it. Stop waits for one that is being delivered.
		if signal.Stop(signals); len(signals) > 0 {
			user.ShowProgress(nil)
			die((<-signals).(syscall.Signal))
		}
		return outcome
	case <-ctx.Done():
	case received := <-signals:
		cancel()
		grace = signalGrace
		defer die(received.(syscall.Signal))
	}
	select {
	case <-done:
	case <-signals:
	case <-time.After(grace):
	}
	user.ShowProgress(nil)
	return context.Cause(ctx)
}

func die(of syscall.Signal) {
	signal.Reset(of)
	_ = syscall.Kill(os.Getpid(), of)
	time.Sleep(time.Second) // The signal may go to another thread, or have been ignored from the start.
	os.Exit(128 + int(of))
}

// listen returns the driver's listener, and the address by which executors reach it.
func listen(ctx context.Context, values settings.Values, managers []string) (_ net.Listener, address string, err error) {
	host := os.Getenv("BOBBIN_HOST")
	if named := settings.DriverHost.Get(values); named != "" {
		host = named
	} else if host == "" {
		if host, err = hostTowards(ctx, managers); err != nil {
			return nil, "", err
		}
	}
	bind, set := settings.DriverBindAddress.Lookup(values)
	if !set {
		bind = host
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(bind, strconv.Itoa(settings.DriverPort.Get(values))))
	if err != nil {
		return nil, "", err
	}
	return listener, net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)), nil
}

// hostTowards returns this machine's address on its route to the cluster. Dialling UDP sends nothing.
func hostTowards(ctx context.Context, managers []string) (_ string, err error) {
	for _, manager := range managers {
		var route net.Conn
		if route, err = new(net.Dialer).DialContext(ctx, "udp", manager); err == nil {
			return route.LocalAddr().(*net.UDPAddr).IP.String(), route.Close()
		}
	}
	return "", err
}

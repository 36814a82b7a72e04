package driver

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/bobbin/bobbin/appmaster/internal/executor"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/eventlog"
	pb "github.com/bobbin/bobbin/proto"
)

const loopback = "127.0.0.1"

// Local is a Driver whose executors are goroutines of this process, for tests of jobs and of the engine. All else is
// as on a cluster, down to the connections, which are on loopback.
type Local struct {
	*Driver
	cluster *localCluster
}

// InProcess starts a Local, with spark.executor.instances executors. The caller must call Close.
func InProcess(program task.Program, values settings.Values) (*Local, error) {
	return inProcess(program, values, time.Now)
}

func inProcess(program task.Program, values settings.Values, clock func() time.Time) (_ *Local, err error) {
	values = values.With(settings.ShuffleService.Name, "false")
	if _, set := settings.DynamicAllocation.Lookup(values); !set {
		values[settings.DynamicAllocation.Name] = "false"
	}
	if err := values.Check(); err != nil {
		return nil, err
	}
	c := &localCluster{program: program, started: make(chan struct{}), stop: map[string]func(){}}
	config := Config{Settings: values, Cluster: c, Console: c, Clock: clock}
	if config.Credentials, err = ownCredentials(); err != nil {
		return nil, err
	}
	if config.Listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", loopback+":0"); err != nil {
		return nil, err
	}
	config.Address = config.Listener.Addr().String()
	if c.dir, err = os.MkdirTemp("", "bobbin-"); err == nil {
		c.driver, err = New(config)
	}
	if err != nil {
		_ = config.Listener.Close()
		_ = os.Remove(c.dir)
		return nil, err
	}
	close(c.started)
	return &Local{c.driver, c}, nil
}

func ownCredentials() (*pb.AttemptCredentials, error) {
	authority, err := auth.NewAuthority("local")
	if err != nil {
		return nil, err
	}
	// Output is staged under the application's name, so two at once must differ.
	application := fmt.Sprintf("application_%d_%d", time.Now().UnixNano(), os.Getpid())
	certificate, err := authority.ApplicationCertificate(application)
	return &pb.AttemptCredentials{Cluster: authority.Cluster(nil), Application: application, Attempt: 1, Certificate: certificate}, err
}

// Close stops the executors, waits for their tasks, and removes their files.
func (l *Local) Close() error {
	l.Driver.Close(context.Background())
	l.cluster.running.Wait()
	return os.RemoveAll(l.cluster.dir)
}

// History returns the event log so far.
func (l *Local) History() (*eventlog.History, error) {
	l.log.store(context.Background())
	l.cluster.mu.Lock()
	defer l.cluster.mu.Unlock()
	history := new(eventlog.History)
	_, err := history.Write(l.cluster.events)
	return history, err
}

type localCluster struct {
	program task.Program
	dir     string
	driver  *Driver
	started chan struct{} // once driver is set
	running sync.WaitGroup

	mu      sync.Mutex
	granted int
	stop    map[string]func()
	events  []byte
}

func (c *localCluster) Ask(count int, _ []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	events := new(pb.MasterEvents)
	for range count {
		c.granted++
		events.Leases = append(events.Leases, &pb.Lease{
			Grant: &pb.Grant{Container: fmt.Sprint("container-", c.granted)}, Endpoint: &pb.Endpoint{Node: "local"},
		})
	}
	c.running.Go(func() {
		<-c.started
		c.driver.Apply(events)
	})
}

func (c *localCluster) Start(lease *pb.Lease, start *pb.ExecutorStart) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, stop := context.WithCancel(context.Background())
	c.stop[lease.Grant.Container] = stop
	c.running.Go(func() {
		defer stop()
		wait, err := executor.Run(ctx, executor.Config{
			Start: start, Program: c.program, Node: lease.Endpoint.Node, Host: loopback, LocalDirs: []string{c.dir}, Scratch: c.dir,
		})
		exit := &pb.Exit{Container: lease.Grant.Container}
		if err != nil {
			exit.Code, exit.Message = 1, err.Error()
		}
		c.driver.Apply(&pb.MasterEvents{Exits: []*pb.Exit{exit}})
		wait()
	})
}

func (c *localCluster) Release(container string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stop := c.stop[container]; stop != nil {
		stop()
	}
}

func (c *localCluster) AppendHistory(_ context.Context, _ int64, data []byte) (int64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, data...)
	return int64(len(c.events)), nil
}

// There is one node, one attempt and no operator, and what the user would be told is in the History.

func (*localCluster) DoneWith(string)              {}
func (*localCluster) Report(*pb.Progress)          {}
func (*localCluster) ReportSlow(string, string)    {}
func (*localCluster) Permit(context.Context) error { return nil }
func (*localCluster) Notef(string, ...any)         {}
func (*localCluster) ShowProgress(*pb.Progress)    {}

// Package driver is the shell around package dag: it negotiates containers, talks to executors, hands results to the
// engine and keeps the event log. A [Driver] is a task.Runner.
//
// Whatever happens, from a caller, an executor, the cluster or the clock, goes through one function that holds a lock,
// tells the scheduler, and carries out its decisions by posting messages. Nothing under that lock waits on a peer.
package driver

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/appmaster/internal/dag"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/shuffleservice/blocks"
)

// Cluster is where executors come from. Methods without a context must neither block nor call the Driver back before
// they return. What comes of them is passed to Driver.Apply.
type Cluster interface {
	// Ask sets how many more containers are wanted, and the nodes to avoid.
	Ask(count int, avoid []string)
	// Start starts an executor. A start that fails is an exit.
	Start(lease *pb.Lease, start *pb.ExecutorStart)
	Release(container string)
	// DoneWith says that a draining node holds nothing that is still needed.
	DoneWith(node string)
	Report(progress *pb.Progress)
	ReportSlow(node, message string)
	// Permit succeeds only for the application's current attempt.
	Permit(ctx context.Context) error
	// AppendHistory adds to the stored event log, and returns its size.
	AppendHistory(ctx context.Context, offset int64, data []byte) (int64, error)
}

// Console is how the user is told things.
type Console interface {
	Notef(format string, args ...any)
	// ShowProgress replaces the progress that is shown; nil removes it.
	ShowProgress(progress *pb.Progress)
}

// Config is what a Driver needs.
type Config struct {
	Settings    settings.Values // already checked
	Credentials *pb.AttemptCredentials
	Cluster     Cluster
	Console     Console
	// Executors connect to Address, which leads to Listener. The Driver closes it.
	Listener net.Listener
	Address  string
	// Scratch is a folder for results that wait to be taken; empty means the system's.
	Scratch string
	// Clock is time.Now. Its wall time only dates the event log.
	Clock func() time.Time
}

// Driver runs one application attempt's jobs.
type Driver struct {
	config    Config
	began     time.Time
	keys      *auth.Keyring
	peerToken string
	server    *grpc.Server
	shuffles  *blocks.Client
	spool     *spool
	log       *eventLog
	closing   context.Context // It ends the Driver's own goroutines.
	cancel    context.CancelFunc
	workers   sync.WaitGroup

	mu         sync.Mutex
	now        time.Duration
	closed     bool
	scheduler  *dag.Scheduler
	alarm      *time.Timer
	alarmAt    time.Duration
	jobs       map[dag.JobID]*job
	stages     map[int32]*stage
	attempts   map[dag.AttemptID]*attempt
	executors  map[dag.ExecutorID]*remote
	containers map[string]*remote
	leases     map[string]*pb.Lease // the latest on each node, for its shuffle service
	nextJob    dag.JobID
	nextKey    int64
	nextData   task.Dataset
	addressed  []*remote // have orders that this event has not yet posted
	progress   progress
}

// New starts to serve executors, and asks for the first ones. The caller must call Close.
func New(config Config) (*Driver, error) {
	pair, err := auth.KeyPair(config.Credentials.Certificate)
	if err != nil {
		return nil, fmt.Errorf("read the application's certificate: %w", err)
	}
	trust, err := auth.NewTrust(config.Credentials.GetCluster().GetCa())
	if err != nil {
		return nil, err
	}
	d := &Driver{
		config: config, began: config.Clock(), keys: auth.NewKeyring(auth.NewKey(1)), peerToken: rand.Text(),
		shuffles:  blocks.NewClient(blocks.ClientConfig{TLS: trust.ClientTLS(""), RetryFor: config.Settings.FetchRetryTime()}),
		spool:     &spool{dir: config.Scratch},
		scheduler: dag.New(config.Settings), alarmAt: dag.Never,
		jobs: map[dag.JobID]*job{}, stages: map[int32]*stage{}, attempts: map[dag.AttemptID]*attempt{},
		executors: map[dag.ExecutorID]*remote{}, containers: map[string]*remote{}, leases: map[string]*pb.Lease{},
	}
	d.closing, d.cancel = context.WithCancel(context.Background())
	d.log = newEventLog(config)
	d.alarm = time.AfterFunc(dag.Never, func() { d.do(func() { d.alarmAt = dag.Never }) })
	d.progress.due, d.progress.said = make(chan struct{}, 1), map[string]bool{}
	d.server = rpc.NewServer(auth.ServerTLS(func() *tls.Certificate { return pair }), d.keys.Verify, grpc.MaxRecvMsgSize(maxReport))
	pb.RegisterTasksServer(d.server, &service{driver: d})
	d.do(func() {})
	d.workers.Go(func() {
		if err := d.server.Serve(config.Listener); err != nil {
			d.Fail(fmt.Errorf("serve executors: %w", err))
		}
	})
	d.workers.Go(d.publish)
	return d, nil
}

// do applies an event and carries out what follows from it. Once the Driver is closed it does nothing.
func (d *Driver) do(event func()) (done bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return false
	}
	d.now = d.elapsed()
	d.scheduler.Advance(d.now)
	event()
	for _, effect := range d.scheduler.Decide() {
		d.carryOut(effect)
	}
	d.flushOrders()
	if deadline := d.scheduler.Deadline(); deadline < d.alarmAt {
		d.alarmAt = deadline
		d.alarm.Reset(deadline - d.now)
	}
	d.progress.changed()
	return true
}

// elapsed is on the monotonic clock.
func (d *Driver) elapsed() time.Duration { return d.config.Clock().Sub(d.began) }

func (d *Driver) carryOut(effect dag.Effect) {
	switch e := effect.(type) {
	case dag.Launch:
		d.launch(e)
	case dag.AttemptEnded:
		d.attemptEnded(e)
	case dag.Kill:
		orders := d.ordersFor(e.Executor)
		orders.Kills = append(orders.Kills, int64(e.ID))
	case dag.StageStarted:
		d.stageStarted(e)
	case dag.StageEnded:
		d.stageEnded(e)
	case dag.JobEnded:
		d.jobEnded(e)
	case dag.RemoveShuffle:
		d.removeShuffle(e)
	case dag.DropDataset:
		d.dropDataset(e.Dataset)
	case dag.MoveOutput:
		d.move(e.To, &pb.MoveOrder{Id: int64(e.ID), Server: d.outputServer(e.Server), Stage: e.Stage, Map: int32(e.Map), Attempt: e.Attempt})
	case dag.MoveBlock:
		d.move(e.To, &pb.MoveOrder{Id: int64(e.ID), Block: d.remoteBlock(e.Block, e.From)})
	case dag.Ask:
		d.config.Cluster.Ask(e.Count, e.Avoid)
	case dag.Dismiss:
		d.dismiss(e)
	case dag.Vacated:
		d.config.Cluster.DoneWith(e.Node)
	case dag.SlowNode:
		d.config.Cluster.ReportSlow(e.Node, fmt.Sprintf("%d tasks ran far slower here than their peers did elsewhere, with no more input", e.Stragglers))
	case dag.Notice:
		d.notify(e.Text)
	}
}

// Fail ends every job, now and from now on, with this cause.
func (d *Driver) Fail(cause error) { d.do(func() { d.scheduler.Fail(cause.Error()) }) }

// Close ends the jobs that are left, dismisses the executors, and stores the rest of the event log.
func (d *Driver) Close(ctx context.Context) {
	d.Fail(errClosed)
	if !d.do(func() {
		d.closed = true
		d.log.add(d.now, &pb.Event{What: &pb.Event_End{End: true}})
		for _, r := range d.executors {
			r.hangUp()
		}
	}) {
		return
	}
	d.alarm.Stop()
	d.cancel()
	stopped := make(chan struct{})
	go func() {
		d.server.GracefulStop()
		close(stopped)
	}()
	d.log.store(ctx)
	select {
	case <-stopped:
	case <-time.After(goodbyeTimeout):
		d.server.Stop()
	}
	d.workers.Wait()
	d.log.close()
	d.spool.close()
	d.shuffles.Close()
}

// goodbyeTimeout is how long executors get to hear that the application is over, and so leave without complaint.
const goodbyeTimeout = 50 * time.Millisecond

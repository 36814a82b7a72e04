// Package nodeagent runs containers on one machine for the rm and for app masters.
//
// It holds the grants that the rm pushes, starts each once, fetches its files (package localize), has the keeper run
// it, serves its output (package logs), and reports its exit until the rm acknowledges that. It stores almost nothing: a new agent
// learns its containers from the keeper and its applications from the work disks.
package nodeagent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/localize"
	"github.com/bobbin/bobbin/nodeagent/logs"
	pb "github.com/bobbin/bobbin/proto"
)

// Agent is the core behind the node's front doors.
type Agent struct {
	cfg         Config
	log         *zap.Logger
	life        context.Context //nolint:containedctx // Containers' work outlasts the calls that start it.
	binary      string
	baseEnv     map[string]string
	credentials *auth.NodeFile
	identity    identity
	endpoint    *pb.Endpoint
	host        string
	gpus        []string
	managers    *rpc.Managers
	standbys    *rpc.Standbys
	keeper      *keeperLink
	cache       *localize.Cache
	logs        *logs.Store
	disks       []*disk
	streams     *budget.Pool

	// mu guards the rest, and the changing fields of containers, applications and disks. It is never held across I/O.
	mu           sync.Mutex
	epoch        int64
	capacity     resource.Amount
	used         resource.Amount
	busyGPUs     map[string]bool
	containers   map[string]*container
	exits        map[string]*pb.ContainerExit // not yet acknowledged
	spent        recent[spentGrant]
	applications map[string]*application
	ended        recent[struct{}]
	health       health
	launches     int
	lastStream   uint64
	reports      *mailbox.Box[pb.NodeReport] // nil while no rm is attached
	changed      chan struct{}               // see await
}

// Run serves until ctx ends. Containers go on running after that, unless the machine is shutting down.
func Run(ctx context.Context, cfg Config, log *zap.Logger, ready func()) error {
	if err := cfg.check(); err != nil {
		return err
	}
	lock, err := keeper.LockDir(cfg.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	defer workers.Wait()
	defer end()

	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return fmt.Errorf("%w; set listen to a free address of this machine", err)
	}
	defer func() { _ = listener.Close() }()
	a, err := newAgent(life, cfg, log, listener.Addr().(*net.TCPAddr))
	if err != nil {
		return err
	}
	defer a.managers.Close()
	defer a.standbys.Close()
	a.watchLock()
	unfinished, err := a.scanDisks()
	if err != nil {
		return err
	}
	workers.Go(func() { a.keeper.run(life) })
	if a.await(ctx, func() bool { return a.health.isolation != "" }) != nil {
		return nil
	}
	for _, place := range unfinished {
		workers.Go(func() { a.remove(place) })
	}
	server := rpc.NewServer(a.credentials.ServerTLS(), a.credentials.Verify, rpc.Metered(a.streams, a.monitor().BesideGRPC(a.credentials.ServerTLS())))
	pb.RegisterAgentServer(server, grpcService{agent: a})
	defer server.Stop()
	ownPort, serveYarn := a.sharePort(listener)
	failed := make(chan error, 2)
	go func() { failed <- server.Serve(ownPort) }()
	workers.Go(func() { failed <- serveYarn() })
	log.Info("agent ready", zap.String("address", a.endpoint.GetAgentAddress()), zap.Stringer("capacity", a.capacity))
	ready()

	workers.Go(a.watchDisks)
	workers.Go(a.watchLeaving)
	workers.Go(func() {
		a.logs.Copy(life, a.standbys, func() (int64, bool) {
			a.mu.Lock()
			defer a.mu.Unlock()
			return a.epoch, a.reports != nil
		})
	})
	workers.Go(func() {
		a.awaitSurveys()
		a.runHealthScript()
		workers.Go(a.watchHealthScript)
		a.stayAttached()
	})
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		a.drainIfShuttingDown()
		return nil
	}
}

func newAgent(life context.Context, cfg Config, log *zap.Logger, address *net.TCPAddr) (*Agent, error) {
	a := &Agent{
		cfg: cfg, log: log, life: life, baseEnv: baseEnv(cfg), busyGPUs: map[string]bool{},
		containers: map[string]*container{}, exits: map[string]*pb.ContainerExit{}, applications: map[string]*application{},
		lastStream: rand.Uint64(),
	}
	var err error
	if a.credentials, err = auth.OpenNodeFile(cfg.Credentials); err != nil {
		return nil, err
	}
	node := a.credentials.Current()
	var errs [5]error
	a.binary, errs[0] = os.Executable()
	a.gpus = findGPUs(cfg)
	a.capacity, errs[1] = findCapacity(cfg, len(a.gpus))
	a.host, errs[2] = findHost(cfg, address, node.GetCluster().GetManagers())
	errs[3] = a.loadIdentity()
	a.cache, errs[4] = localize.New(fetcher{a}, localize.Limits{Total: int64(cfg.Cache.Size), Entry: int64(cfg.Cache.LargestEntry)})
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	a.endpoint = &pb.Endpoint{Node: node.GetNode(), Rack: cfg.Rack, AgentAddress: a.address(address.Port), ShuffleAddress: a.address(cfg.ShufflePort)}
	a.keeper, a.streams = newKeeperLink(a), budget.New("the agent of "+node.GetNode(), streamMemory, "", log)
	a.logs = logs.New(logs.Config{
		Node: node.GetNode(), ContainerCap: int64(cfg.Containers.LogCap), ApplicationCap: int64(cfg.Containers.ApplicationLogCap), Log: log,
		Pace: func(pace keeper.Pace) { a.keeper.send(keeper.Request{Pace: &pace}) },
	})
	a.managers, err = rpc.NewManagers(node.GetCluster().GetManagers(), node.Trust.ClientTLS(auth.ManagerServer),
		func() string { return a.credentials.Current().GetToken() })
	a.standbys = rpc.NewStandbys(a.managers)
	return a, err
}

func (a *Agent) address(port int) string { return net.JoinHostPort(a.host, fmt.Sprint(port)) }

// await waits until done, which is called with a.mu held, reports true. Whoever may have made it so calls announce.
func (a *Agent) await(ctx context.Context, done func() bool) error {
	for {
		a.mu.Lock()
		if done() {
			a.mu.Unlock()
			return nil
		}
		if a.changed == nil {
			a.changed = make(chan struct{})
		}
		changed := a.changed
		a.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// announce needs a.mu.
func (a *Agent) announce() {
	if a.changed != nil {
		close(a.changed)
		a.changed = nil
	}
}

// recent remembers each key for at least recentFor, by dropping the older of two generations.
type recent[V any] struct {
	young, old map[string]V
	turned     time.Time
}

const recentFor = time.Minute

func (r *recent[V]) put(key string, value V) {
	if r.age(); r.young == nil {
		r.young = map[string]V{}
	}
	r.young[key] = value
}

func (r *recent[V]) age() {
	if time.Since(r.turned) > recentFor {
		r.young, r.old, r.turned = nil, r.young, time.Now()
	}
}

func (r *recent[V]) get(key string) (V, bool) {
	if value, ok := r.young[key]; ok {
		return value, true
	}
	value, ok := r.old[key]
	return value, ok
}

func (r *recent[V]) has(key string) bool {
	_, ok := r.get(key)
	return ok
}

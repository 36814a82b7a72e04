// Package nodeagent runs containers on one machine for the rm and for app masters.
//
// It holds the grants that the rm pushes, starts each once, fetches its files (package localize), has the keeper run
// it, serves its output (package logs), and reports its exit until the rm acknowledges that. It stores almost nothing:
// a new agent learns its containers from the keeper and its applications from the work disks.
//
// Agent has the containers' and applications' lives. Each other concern has a type: launcher turns a spec into a launch,
// keeperLink carries orders to the keeper, workDisks checks and chooses disks, spaceWatcher decides who pays when one
// is short, and health has what else is wrong with the node.
package nodeagent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/localize"
	"github.com/bobbin/bobbin/nodeagent/logs"
	pb "github.com/bobbin/bobbin/proto"
)

// Agent takes containers through their lives, on the orders of the leader and of app masters. Its parts do the rest.
type Agent struct {
	*daemon
	credentials  *auth.NodeFile
	identity     identity
	host         string
	managers     *rpc.Managers
	standbys     *rpc.Standbys
	streams      *budget.Pool
	toldManagers atomic.Pointer[[]*pb.Manager]

	keeper   *keeperLink
	cache    *localize.Cache
	logs     *logs.Store
	disks    *workDisks
	space    *spaceWatcher
	health   *health
	launcher *launcher

	// mu guards the rest, and the changing fields of containers and applications.
	workload
	// epoch is the highest that a leader has had. It only rises.
	epoch int64
	// exits has those that the leader has yet to acknowledge, and which the keeper therefore still remembers.
	exits      map[string]*pb.ContainerExit
	lastStream uint64
	reports    *mailbox.Box[pb.NodeReport] // nil while no rm is attached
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
		workers.Go(func() { a.disks.remove(place) })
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
	workers.Go(a.health.watchLeaving)
	workers.Go(func() {
		a.logs.Copy(life, a.standbys, func() (int64, bool) {
			a.mu.Lock()
			defer a.mu.Unlock()
			return a.epoch, a.reports != nil
		})
	})
	workers.Go(func() {
		a.space.awaitSurveys()
		a.health.runScript()
		workers.Go(a.health.watchScript)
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
	d := &daemon{cfg: cfg, log: log, life: life}
	a := &Agent{
		daemon: d, workload: workload{containers: map[string]*container{}, applications: map[string]*application{}},
		health: &health{daemon: d}, exits: map[string]*pb.ContainerExit{}, lastStream: rand.Uint64(),
	}
	d.statusChanged, a.keeper = a.reportStatus, newKeeperLink(d, a)
	a.disks = newWorkDisks(d, a.keeper)
	var err error
	if a.credentials, err = auth.OpenNodeFile(cfg.Credentials); err != nil {
		return nil, err
	}
	node := a.credentials.Current()
	var errs [5]error
	a.binary, errs[0] = os.Executable()
	gpus := findGPUs(cfg)
	a.capacity, errs[1] = findCapacity(cfg, len(gpus))
	a.host, errs[2] = findHost(cfg, address, node.GetCluster().GetManagers())
	errs[3] = a.loadIdentity()
	a.cache, errs[4] = localize.New(fetcher{a}, localize.Limits{Total: int64(cfg.Cache.Size), Entry: int64(cfg.Cache.LargestEntry)})
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	a.endpoint = &pb.Endpoint{Node: node.GetNode(), Rack: cfg.Rack, AgentAddress: a.address(address.Port), ShuffleAddress: a.address(cfg.ShufflePort)}
	a.space = &spaceWatcher{daemon: d, disks: a.disks, keeper: a.keeper, cache: a.cache, work: &a.workload, fail: a.fail}
	a.launcher = &launcher{
		daemon: d, keeper: a.keeper, cache: a.cache, host: a.host, baseEnv: baseEnv(cfg), gpus: gpus, busyGPUs: map[string]bool{},
		managers: a.knownManagers, ca: node.GetCluster().GetCa(),
	}
	a.streams = budget.New("the agent of "+node.GetNode(), streamMemory, "", log)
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

// scanDisks finds what an earlier agent left, and returns what of that should be removed.
func (a *Agent) scanDisks() (unfinished []keeper.Place, err error) {
	for _, dir := range a.disks.dirs() {
		// Any other fault only makes the disk bad.
		if _, err := readState(filepath.Join(dir, formatFile)); errors.Is(err, errNewerFormat) {
			return nil, err
		}
		unfinished = append(unfinished, a.cache.Scan(dir)...)
		entries, _ := os.ReadDir(filepath.Join(dir, logs.Dir))
		for _, entry := range entries {
			if _, err := ids.ParseApplication(entry.Name()); err == nil {
				app := a.application(entry.Name())
				app.hasFiles = true
				app.logs.Load(dir)
			}
		}
	}
	a.disks.checkAll()
	return unfinished, nil
}

func (a *Agent) watchDisks() {
	for _, d := range a.disks.all {
		go a.space.watch(d) // not waited for, since a disk may hang
	}
	for pause.For(a.life, a.cfg.Health.DiskInterval.Std()) {
		a.disks.checkAll()
		a.logs.WriteIndexes()
		a.mu.Lock()
		a.spent.age()
		a.ended.age()
		a.mu.Unlock()
	}
}

package rm

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/bobbin/bobbin/internal/budget"
	"github.com/bobbin/bobbin/internal/health"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/store"
)

// manager is what a process has whether or not it leads.
type manager struct {
	credentials
	config Config
	log    *zap.Logger
	store  *store.Store
	blobs  *blobs.Store
	// streamBudget bounds what is held for users' connections, at every door.
	streamBudget *budget.Pool
	agents       agentLinks
	// self is this manager's entry in the directory. Front doors add their addresses before it campaigns.
	self *pb.Manager

	certificate atomic.Pointer[tls.Certificate]
	leader      atomic.Pointer[leader] // nil on a standby
	// elected is closed, and replaced, when leader has been set.
	elected atomic.Pointer[chan struct{}]
	peers   sync.Map // *grpc.ClientConn by address

	changingDirectory sync.Mutex
	heavyUsers        heavyUsers
	tickets           tickets
}

// Run is a manager's life. It calls ready once it leads or knows who does.
func Run(ctx context.Context, config Config, log *zap.Logger, ready func()) error {
	// Most of a large cluster's heap lives long. Go would let it double, and this keeps 10,000 nodes within 2 GiB.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(70)
	}
	if err := config.check(); err != nil {
		return err
	}
	credentials, err := loadCredentials(ctx, config)
	if err != nil {
		return err
	}
	// The port comes before any write: holding it proves that no other process of this manager runs.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Address)
	if err != nil {
		return fmt.Errorf("rm.address: %w", err)
	}
	defer func() { _ = listener.Close() }()
	m, err := open(ctx, config, credentials, log)
	if err != nil {
		return err
	}
	defer m.close()
	m.limitBlobs()
	health.Watch(ctx, m.probeLoop)

	ready = sync.OnceFunc(ready)
	// A manager that waits for its fellows has started too.
	defer time.AfterFunc(10*time.Second, ready).Stop()

	// The lead of etcd is handed over while this manager still leads, so that its successor's first write doesn't stall.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { m.store.HandOver(); stop() })()

	server := m.newServer()
	doors, err := m.openDoors(running)
	if err != nil {
		return err
	}
	group, running := errgroup.WithContext(running)
	ownPort, yarnDoor := m.sharePort(running, listener)
	group.Go(func() error { return server.Serve(ownPort) })
	for _, serve := range append(doors, yarnDoor) {
		group.Go(func() error { return serve(running) })
	}
	group.Go(func() error { return m.store.Run(running) })
	group.Go(func() error { return m.upkeep(running) })
	group.Go(func() error {
		defer server.Stop()
		return m.campaign(running, ready)
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func open(ctx context.Context, config Config, credentials credentials, log *zap.Logger) (*manager, error) {
	m := &manager{credentials: credentials, config: config, log: log, streamBudget: newStreamBudget(config, log), self: &pb.Manager{
		Name: config.Name, Address: config.Advertised(config.Address), Version: version.Version, Format: version.Format,
	}}
	m.elected.Store(new(make(chan struct{})))
	if err := m.openBlobs(); err != nil {
		return nil, err
	}
	if err := m.renewCertificate(); err != nil {
		return nil, err
	}
	return m, m.openStore(ctx)
}

func (m *manager) close() {
	for _, connection := range m.peers.Range {
		_ = connection.(*grpc.ClientConn).Close()
	}
	m.store.Close()
}

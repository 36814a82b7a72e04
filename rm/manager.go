package rm

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/internal/heavy"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/store"
)

// streamMemoryANode lets one reader follow, and fall behind, an application that prints on every node.
const streamMemoryANode = 256 * conf.KiB

// manager is what a process has even while it only restores a snapshot.
type manager struct {
	credentials
	config Config
	log    *zap.Logger
	// self is this manager's entry in the directory. It is complete before the manager campaigns.
	self       *pb.Manager
	store      *store.Store
	blobs      *blobs.Store
	peers      *leader.Peers
	heavyUsers *heavy.Users
	// hdfs is the login of rm.kerberos, if there is one.
	hdfs        storage.Config
	certificate atomic.Pointer[tls.Certificate]
}

// Run is a manager's life. It calls ready once it leads or knows who does.
func Run(ctx context.Context, config Config, log *zap.Logger, ready func()) error {
	if os.Getenv("GOGC") == "" {
		go paceCollector(ctx)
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

	ready = sync.OnceFunc(ready)
	// A manager that waits for its fellows has started too.
	defer time.AfterFunc(10*time.Second, ready).Stop()

	// The lead of etcd is handed over while this manager still leads, so that its successor's first write doesn't stall.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { m.store.HandOver(); stop() })()

	if err := m.serve(running, listener, ready); ctx.Err() == nil {
		return err
	}
	return nil
}

func open(ctx context.Context, config Config, credentials credentials, log *zap.Logger) (*manager, error) {
	m := &manager{credentials: credentials, config: config, log: log, heavyUsers: &heavy.Users{Log: log}, self: &pb.Manager{
		Name: config.Name, Address: config.Advertised(config.Address), Version: version.Version, Format: version.Format,
	}}
	m.peers = &leader.Peers{Trust: m.trust, Token: func() string { return identity.ManagerToken(m.store.Directory().Keys, "") }}
	if err := m.openBlobs(); err != nil {
		return nil, err
	}
	if err := m.renewCertificate(); err != nil {
		return nil, err
	}
	return m, m.openStore(ctx)
}

func (m *manager) close() {
	m.peers.Close()
	m.store.Close()
}

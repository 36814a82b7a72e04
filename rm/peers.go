package rm

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// managerToken is for one call, to whoever checks tokens with keys.
func managerToken(keys *auth.Keyring) string {
	if keys == nil {
		return ""
	}
	return keys.Sign(&pb.Identity{Kind: pb.Identity_KIND_MANAGER, ExpiresMs: time.Now().Add(day).UnixMilli()}).String()
}

func (m *manager) peer(address string) (*grpc.ClientConn, error) {
	if connection, ok := m.peers.Load(address); ok {
		return connection.(*grpc.ClientConn), nil
	}
	connection, err := rpc.Dial(address, m.trust.ClientTLS(auth.ManagerServer), func() string { return managerToken(m.store.Directory().Keys) })
	if err != nil {
		return nil, err
	}
	kept, raced := m.peers.LoadOrStore(address, connection)
	if raced {
		_ = connection.Close()
	}
	return kept.(*grpc.ClientConn), nil
}

// otherManagers are those to copy blobs to and from. With an external etcd any one manager can lead,
// so those that are down don't count towards a majority.
func (m *manager) otherManagers() []pb.PeersClient {
	var others []pb.PeersClient
	for _, other := range m.store.Directory().Managers {
		if other.Name == m.self.Name || !other.Alive && len(m.config.Etcd.Endpoints) > 0 {
			continue
		}
		if connection, err := m.peer(other.Address); err == nil {
			others = append(others, pb.NewPeersClient(connection))
		}
	}
	return others
}

// awaitDeath returns true once nothing listens at a manager's address. Silence proves nothing, since the manager may be
// well and only cut off from this one; its lease settles that case.
func (m *manager) awaitDeath(ctx context.Context, address string) bool {
	connection, err := m.peer(address)
	if err != nil {
		return false
	}
	for ctx.Err() == nil {
		connection.Connect()
		state := connection.GetState()
		if state == connectivity.Ready {
			connection.WaitForStateChange(ctx, state)
			continue
		}
		try, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
		probe, err := new(net.Dialer).DialContext(try, "tcp", address)
		if err == nil {
			_ = probe.Close()
		}
		dead := errors.Is(err, syscall.ECONNREFUSED)
		if !dead {
			connection.WaitForStateChange(try, state)
		}
		cancel()
		if dead {
			return true
		}
	}
	return false
}

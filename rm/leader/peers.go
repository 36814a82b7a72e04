package leader

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
)

// Peers are a manager's connections to the others.
type Peers struct {
	Trust auth.Trust
	Token rpc.Token
	open  sync.Map // *grpc.ClientConn by address
}

// Close ends them all.
func (p *Peers) Close() {
	for _, connection := range p.open.Range {
		_ = connection.(*grpc.ClientConn).Close()
	}
}

// Connect returns the one connection to an address.
func (p *Peers) Connect(address string) (*grpc.ClientConn, error) {
	if connection, ok := p.open.Load(address); ok {
		return connection.(*grpc.ClientConn), nil
	}
	connection, err := rpc.Dial(address, p.Trust.ClientTLS(auth.ManagerServer), p.Token)
	if err != nil {
		return nil, err
	}
	kept, raced := p.open.LoadOrStore(address, connection)
	if raced {
		_ = connection.Close()
	}
	return kept.(*grpc.ClientConn), nil
}

// awaitDeath returns true once nothing listens at a manager's address. Silence proves nothing, since the manager may be
// well and only cut off from this one; its lease settles that case.
func (p *Peers) awaitDeath(ctx context.Context, address string) bool {
	connection, err := p.Connect(address)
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

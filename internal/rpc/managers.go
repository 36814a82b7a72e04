package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
)

// ErrUnreachable is wrapped by the error that Do returns when its patience runs out.
var ErrUnreachable = errors.New("the cluster doesn't answer")

// Forever is the patience of a caller that has nothing else to do.
const Forever = time.Duration(1<<63 - 1)

// NotLeader is a standby's answer. leader is the leader's address, or empty if there is none.
func NotLeader(leader string) error {
	answer := status.New(codes.Unavailable, "no manager leads: etcd is down or has no majority, or an election is under way")
	if leader != "" {
		answer, _ = status.New(codes.Unavailable, "this manager doesn't lead; "+leader+" does").WithDetails(&pb.Manager{Address: leader})
	}
	return answer.Err()
}

// Managers finds a cluster's leader, and follows it through failovers. It is safe for concurrent use.
type Managers struct {
	config *tls.Config
	token  Token

	mu          sync.Mutex
	addresses   []string
	leader      string // The best guess.
	connections map[string]*grpc.ClientConn
}

// NewManagers connects to nothing yet.
func NewManagers(addresses []string, config *tls.Config, token Token) (*Managers, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no manager's address is given")
	}
	return &Managers{
		config: config, token: token,
		addresses: addresses, leader: addresses[0], connections: map[string]*grpc.ClientConn{},
	}, nil
}

// SetAddresses takes up a newer list of the managers. An empty one is ignored.
func (m *Managers) SetAddresses(addresses []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(addresses) > 0 {
		m.addresses = addresses
	}
}

// Close ends every call.
func (m *Managers) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, connection := range m.connections {
		_ = connection.Close()
	}
	m.connections = nil
}

// Do runs call against the leader, and again for as long as it fails with UNAVAILABLE, so call must be safe to repeat.
// It gives up when no leader has answered for patience. A call may hold a stream for hours: patience starts anew
// when one that lasted breaks.
func (m *Managers) Do(ctx context.Context, patience time.Duration, call func(*grpc.ClientConn) error) error {
	const lasted = connectTimeout + 2*time.Second
	since, failures := time.Now(), 0
	// Someone is waiting. Daemons aren't hurried, since 10,000 of them trying every manager would only slow a failover.
	if patience != Forever {
		m.skipSilent(ctx)
	}
	for {
		address, connection, err := m.guess()
		if err != nil {
			return err
		}
		began := time.Now()
		err = call(connection)
		if status.Code(err) != codes.Unavailable || ctx.Err() != nil {
			return err
		}
		if time.Since(began) > lasted {
			since, failures = time.Now(), 0
		}
		failures++
		addresses := m.moveOn(address, err)
		// Every manager gets its turn, however short the patience.
		if failures <= len(addresses) {
			continue
		}
		waited := time.Since(since)
		if waited > patience {
			return fmt.Errorf("%w at %s: %s", ErrUnreachable, strings.Join(addresses, ", "), Describe(err))
		}
		pause := min(5*time.Millisecond+waited/10, time.Second)
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Describe drops gRPC's wrapping from the reason that a connection failed.
func Describe(err error) string {
	message := status.Convert(err).Message()
	if _, cause, ok := strings.Cut(message, `desc = "transport: `); ok {
		return strings.TrimPrefix(strings.TrimSuffix(cause, `"`), "Error while dialing: ")
	}
	return message
}

func (m *Managers) guess() (string, *grpc.ClientConn, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.connections == nil {
		return "", nil, status.Error(codes.Canceled, "the client is closed")
	}
	connection := m.connections[m.leader]
	if connection == nil {
		var err error
		if connection, err = Dial(m.leader, m.config, m.token); err != nil {
			return "", nil, err
		}
		m.connections[m.leader] = connection
	}
	return m.leader, connection, nil
}

// skipSilent moves on from managers that are slow to connect, so that a machine that is off
// doesn't cost every command a whole connectTimeout.
func (m *Managers) skipSilent(ctx context.Context) {
	const slow = 300 * time.Millisecond
	m.mu.Lock()
	others := len(m.addresses) - 1
	m.mu.Unlock()
	for range others {
		address, connection, err := m.guess()
		if err != nil || connection.GetState() == connectivity.Ready {
			return
		}
		connection.Connect()
		wait, cancel := context.WithTimeout(ctx, slow)
		inTime := connection.WaitForStateChange(wait, connectivity.Idle) && connection.WaitForStateChange(wait, connectivity.Connecting)
		cancel()
		if inTime {
			return
		}
		m.moveOn(address, nil)
	}
}

// moveOn picks the manager to try after failed, and returns them all.
func (m *Managers) moveOn(failed string, cause error) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.leader != failed {
		return m.addresses
	}
	m.leader = m.addresses[(slices.Index(m.addresses, failed)+1)%len(m.addresses)]
	for _, detail := range status.Convert(cause).Details() {
		if leader, ok := detail.(*pb.Manager); ok {
			m.leader = leader.Address
		}
	}
	return m.addresses
}

// Call is Do for a call with one answer.
func Call[T any](ctx context.Context, m *Managers, patience time.Duration, call func(*grpc.ClientConn) (T, error)) (T, error) {
	var answer T
	err := m.Do(ctx, patience, func(connection *grpc.ClientConn) (err error) {
		answer, err = call(connection)
		return err
	})
	return answer, err
}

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
	"sync/atomic"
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

// A call that lasts this long has found its manager.
const settled = 250 * time.Millisecond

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
	connections map[string]*connection
}

type connection struct {
	*grpc.ClientConn
	calls atomic.Int32
}

// NewManagers connects to nothing yet.
func NewManagers(addresses []string, config *tls.Config, token Token) (*Managers, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no manager's address is given")
	}
	return &Managers{
		config: config, token: token,
		addresses: addresses, leader: addresses[0], connections: map[string]*connection{},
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
	const (
		lasted = connectTimeout + 2*time.Second
		// A manager that answers but knows no leader is given this long to learn of one, which saves a handshake.
		electionTakes = 2 * time.Second
	)
	// Someone is waiting. Daemons aren't hurried, since 10,000 of them trying every manager would only slow a failover.
	hurried := patience != Forever
	if hurried {
		m.skipSilent(ctx, true)
	}
	// Patience counts from since, and turns. Pace counts from the last call that worked for a while: broke, and failures.
	since, turns := time.Now(), 0
	for broke, failures := since, 0; ; {
		began := time.Now()
		address, state, err := m.try(call)
		if status.Code(err) != codes.Unavailable || ctx.Err() != nil {
			return err
		}
		if time.Since(began) > lasted {
			since, turns = time.Now(), 0
		}
		if time.Since(began) > settled && state != connectivity.TransientFailure {
			broke, failures = time.Now(), 0
		}
		failures++
		named, overdue := len(status.Convert(err).Details()) > 0, time.Since(since) > patience
		if failures == 1 && !named && !overdue && state != connectivity.TransientFailure {
			// What broke may be only the stream or the connection, so the same manager is tried first.
			m.skipSilent(ctx, hurried)
			continue
		}
		if named || overdue || state != connectivity.Ready || time.Since(broke) >= min(electionTakes, patience/3) {
			addresses := m.moveOn(address, err)
			// Every manager gets its turn, however short the patience.
			if turns++; overdue && turns > len(addresses) {
				return fmt.Errorf("%w at %s: %s", ErrUnreachable, strings.Join(addresses, ", "), Describe(err))
			}
			if overdue || failures <= len(addresses)+1 {
				continue
			}
		}
		pause := 5*time.Millisecond + time.Since(broke)/10
		if !hurried {
			pause = 20*time.Millisecond + time.Since(broke)/4
		}
		pause = min(pause, time.Second)
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// try runs call against the best guess, and returns the state in which it left the connection.
func (m *Managers) try(call func(*grpc.ClientConn) error) (string, connectivity.State, error) {
	address, used, err := m.guess(1)
	if err != nil {
		return "", connectivity.Shutdown, err
	}
	settle := time.AfterFunc(settled, func() { m.closeUnused(func(other string, _ *connection) bool { return other != m.leader }) })
	err = call(used.ClientConn)
	settle.Stop()
	state := used.GetState()
	used.calls.Add(-1)
	// Left open, a connection that has failed would be redialled for ever.
	m.closeUnused(func(_ string, c *connection) bool { return c.GetState() == connectivity.TransientFailure })
	return address, state, err
}

// closeUnused closes the connections that no call is using and that unwanted picks. That is called under the lock.
func (m *Managers) closeUnused(unwanted func(address string, c *connection) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for address, c := range m.connections {
		if c.calls.Load() == 0 && unwanted(address, c) {
			_ = c.Close()
			delete(m.connections, address)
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

// guess returns the connection to the likely leader, and counts that many more calls on it.
func (m *Managers) guess(calls int32) (string, *connection, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.connections == nil {
		return "", nil, status.Error(codes.Canceled, "the client is closed")
	}
	if m.connections[m.leader] == nil {
		dialled, err := Dial(m.leader, m.config, m.token)
		if err != nil {
			return "", nil, err
		}
		m.connections[m.leader] = &connection{ClientConn: dialled}
	}
	m.connections[m.leader].calls.Add(calls)
	return m.leader, m.connections[m.leader], nil
}

// skipSilent moves on from managers that are slow to connect, so that a machine that is off
// doesn't cost every command a whole connectTimeout. Without all, it moves on at most once.
func (m *Managers) skipSilent(ctx context.Context, all bool) {
	const slow = 300 * time.Millisecond
	m.mu.Lock()
	others := len(m.addresses) - 1
	m.mu.Unlock()
	if !all {
		others = min(others, 1)
	}
	for range others {
		address, connection, err := m.guess(0)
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

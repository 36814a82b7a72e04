package rpc

import (
	"cmp"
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

	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
)

// ErrUnreachable is wrapped by the error that Do returns when its timeout runs out.
var ErrUnreachable = errors.New("the cluster doesn't answer")

// Forever is the timeout of a caller that has nothing else to do.
const Forever = time.Duration(1<<63 - 1)

const (
	// A call that lasts for settled has found its manager, and one that lasts for lasted has been served by it.
	settled = 250 * time.Millisecond
	lasted  = connectTimeout + 2*time.Second
)

// pace is how a caller looks for the leader.
type pace struct {
	// A manager gets connect to take a connection before the next is tried, and backlog more unless it has just gone silent.
	connect, backlog time.Duration
	// One that answers but knows no leader gets stay to learn of one, which saves a handshake.
	stay time.Duration
	// Pauses start at pause, and grow by one part in slowing of the time that the search has taken.
	pause, slowing time.Duration
}

var (
	hurriedPace = pace{connect: 300 * time.Millisecond, stay: 2 * time.Second, pause: 5 * time.Millisecond, slowing: 10}
	// 10,000 daemons that hurried from one manager to the next would only slow a failover.
	daemonPace = pace{connect: time.Second, stay: 3 * time.Second, pause: 20 * time.Millisecond, slowing: 4}
)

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
// It gives up when no leader has answered for timeout. A call may hold a stream for hours: timeout starts anew
// when one that lasted breaks.
func (m *Managers) Do(ctx context.Context, timeout time.Duration, call func(*grpc.ClientConn) error) error {
	pace := hurriedPace
	if timeout == Forever {
		pace = daemonPace
	}
	return m.seek(ctx, timeout, &pace, func(c *connection) error {
		defer m.watchForReplacement(ctx, c)()
		return call(c.ClientConn)
	})
}

// seek is Do at a pace that call may change.
func (m *Managers) seek(ctx context.Context, timeout time.Duration, pace *pace, call func(*connection) error) error {
	// Timeout counts from since, and turns; the stay with a manager from its first answer; and pauses from the last try that
	// took a while: broke, and failures.
	since, turns, silent := time.Now(), 0, ""
	var answered time.Time
	for broke, failures := since, 0; ; failures++ {
		c, err := m.take("")
		if err != nil {
			return err
		}
		began, wait := time.Now(), pace.connect
		if c.address != silent {
			wait += pace.backlog
		}
		err = m.use(ctx, c, wait, call)
		if status.Code(err) != codes.Unavailable {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		now := time.Now()
		if now.Sub(began) > lasted && c.wasReady.Load() {
			since, turns, answered = now, 0, now
		} else if answered.IsZero() {
			answered = now
		}
		if now.Sub(began) > settled {
			broke, failures = now, 0
		}
		if c.silent.Load() {
			silent = c.address
		}
		named, overdue := len(status.Convert(err).Details()) > 0, now.Sub(since) > timeout
		quickTries := 1
		if named || overdue || c.GetState() != connectivity.Ready || now.Sub(answered) >= min(pace.stay, timeout/3) {
			addresses := m.moveOn(c.address, err)
			// Every manager gets its turn, however short the timeout, and a slow one gets its time.
			if !errors.Is(err, errSlow) || now.Sub(since) > connectTimeout {
				turns++
			}
			if overdue && turns > len(addresses) {
				return fmt.Errorf("%w at %s: %s", ErrUnreachable, strings.Join(addresses, ", "), Describe(err))
			}
			answered, quickTries = time.Time{}, len(addresses)+1
		}
		longest := min(pace.pause+now.Sub(broke)/pace.slowing, time.Second)
		if !overdue && failures >= quickTries && !pause.For(ctx, longest/2+rand.N(longest/2)) {
			return context.Cause(ctx)
		}
	}
}

// take returns the connection to an address, or with none to the likely leader, and counts a call on it.
func (m *Managers) take(address string) (*connection, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.connections == nil {
		return nil, status.Error(codes.Canceled, "the client is closed")
	}
	address = cmp.Or(address, m.leader)
	c := m.connections[address]
	if c == nil || c.silent.Load() {
		var err error
		if c, err = dialManager(address, m.config, m.token); err != nil {
			return nil, err
		}
		m.connections[address] = c
	}
	c.calls++
	return c, nil
}

// use makes the call that take counted.
func (m *Managers) use(ctx context.Context, c *connection, wait time.Duration, call func(*connection) error) error {
	err := c.try(ctx, wait, func(c *connection) error {
		defer time.AfterFunc(settled, func() { m.closeUnused(true) }).Stop()
		return call(c)
	})
	m.release(c, err == nil)
	return err
}

// release undoes take. found says that the leader has answered.
func (m *Managers) release(c *connection, found bool) {
	m.mu.Lock()
	c.calls--
	m.mu.Unlock()
	m.closeUnused(found)
}

func (m *Managers) prefer(leader string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.leader = leader
}

// closeUnused closes the connections that have failed, which would be redialled for ever, and once the leader is found
// those to the others.
func (m *Managers) closeUnused(found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for address, c := range m.connections {
		if c.calls == 0 && (found && address != m.leader || c.GetState() == connectivity.TransientFailure) {
			_ = c.Close()
			delete(m.connections, address)
		}
	}
}

// Describe drops gRPC's wrapping from the reason that a connection failed.
func Describe(err error) string {
	message := status.Convert(err).Message()
	if strings.Contains(message, "handshake failed: context deadline exceeded") {
		return "it doesn't answer" // gRPC's words would suggest bad credentials.
	}
	if _, cause, ok := strings.Cut(message, `desc = "transport: `); ok {
		return strings.TrimPrefix(strings.TrimSuffix(cause, `"`), "Error while dialing: ")
	}
	return message
}

// moveOn picks the manager to try after failed, and returns them all. The next in the list is the one that an election favours.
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
func Call[T any](ctx context.Context, m *Managers, timeout time.Duration, call func(*grpc.ClientConn) (T, error)) (T, error) {
	var answer T
	err := m.Do(ctx, timeout, func(connection *grpc.ClientConn) (err error) {
		answer, err = call(connection)
		return err
	})
	return answer, err
}

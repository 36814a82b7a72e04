package rpc

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A standby that has failed is passed over for this long, and one that has been unused for as long is let go.
const standbyRest = time.Minute

// Standbys keeps a node's bulk off the leader. It picks another manager at random, and stays with it while that works.
// It is safe for concurrent use.
type Standbys struct {
	managers *Managers

	mu     sync.Mutex
	leader string
	// current is the last to have taken a call, at used.
	current     string
	used        time.Time
	failed      map[string]time.Time
	connections map[string]*grpc.ClientConn // nil once closed
}

// NewStandbys connects to nothing yet.
func NewStandbys(managers *Managers) *Standbys {
	return &Standbys{managers: managers, failed: map[string]time.Time{}, connections: map[string]*grpc.ClientConn{}}
}

// SetLeader names the manager to spare. The others may have failed only for want of a leader, so each gets another try.
func (s *Standbys) SetLeader(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leader = address
	clear(s.failed)
}

// Leader returns what SetLeader was last given.
func (s *Standbys) Leader() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leader
}

// Close ends every call to a standby.
func (s *Standbys) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, connection := range s.connections {
		_ = connection.Close()
	}
	s.connections = nil
}

// Do runs call against one standby after another until it succeeds or gets NOT_FOUND, and then as Managers.Do does.
func (s *Standbys) Do(ctx context.Context, call func(*grpc.ClientConn) error) error {
	for _, address := range s.candidates() {
		connection, err := s.connect(address)
		if err == nil {
			err = call(connection)
		}
		served := err == nil || status.Code(err) == codes.NotFound
		if s.note(address, served); served || ctx.Err() != nil {
			return err
		}
	}
	return s.managers.Do(ctx, Forever, call)
}

func (s *Standbys) candidates() []string {
	s.managers.mu.Lock()
	addresses := slices.Clone(s.managers.addresses)
	s.managers.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	// A lone manager leads, under whichever name.
	if len(addresses) == 1 {
		return nil
	}
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return address == s.leader || time.Since(s.failed[address]) < standbyRest })
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	if i := slices.Index(addresses, s.current); i > 0 && time.Since(s.used) < standbyRest {
		addresses[0], addresses[i] = addresses[i], addresses[0]
	}
	return addresses
}

func (s *Standbys) connect(address string) (*grpc.ClientConn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connections == nil {
		return nil, status.Error(codes.Canceled, "the client is closed")
	}
	if s.connections[address] == nil {
		connection, err := Dial(address, s.managers.config, s.managers.token, grpc.WithIdleTimeout(standbyRest))
		if err != nil {
			return nil, err
		}
		s.connections[address] = connection
	}
	return s.connections[address], nil
}

func (s *Standbys) note(address string, served bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if served {
		s.current, s.used = address, time.Now()
	} else {
		s.failed[address] = time.Now()
	}
}

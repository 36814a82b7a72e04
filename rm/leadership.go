package rm

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

// While no leader is known a call is held for this long. Its caller would only ask again, and 10,000 that did so
// would hold up the election.
const holdCalls = time.Second

// campaign leads whenever it can, until ctx is done.
func (m *manager) campaign(ctx context.Context, ready func()) error {
	if err := m.establish(ctx); err != nil {
		return err
	}
	candidate := store.Candidate{
		Manager: m.self,
		AwaitDeath: func(ctx context.Context, leader *pb.Manager) bool {
			m.log.Info("standing by", zap.String("leader", leader.Name))
			ready()
			return m.awaitDeath(ctx, leader.Address)
		},
	}
	for {
		term, err := m.store.Campaign(ctx, candidate)
		if err != nil {
			return err
		}
		err = m.lead(term, ready)
		term.Resign()
		if !errors.Is(err, store.ErrDeposed) {
			return err
		}
		m.log.Warn("no longer leading")
	}
}

func (m *manager) lead(term *store.Term, ready func()) error {
	state, err := m.store.Load(term.Context())
	if err != nil {
		return err
	}
	l, err := newLeader(m, term, state)
	if err != nil {
		return err
	}
	m.log.Info("leading", zap.Int64("epoch", term.Meta.Epoch), zap.Int("applications", len(state.Submissions)), zap.Int("nodes", len(l.nodes)))
	m.leader.Store(l)
	defer m.leader.Store(nil)
	close(*m.elected.Swap(new(make(chan struct{}))))
	ready()
	return l.run()
}

// leading returns this manager's term as leader, or the error that sends a caller to the one that leads.
func (m *manager) leading() (*leader, error) {
	if l := m.leader.Load(); l != nil && l.term.Leading() {
		return l, nil
	}
	return nil, m.notLeader()
}

func (m *manager) notLeader() error { return rpc.NotLeader(m.otherLeader()) }

// otherLeader returns the address of the manager that leads, if that is another.
func (m *manager) otherLeader() string {
	if address := m.store.Leader().GetAddress(); address != m.self.Address {
		return address
	}
	return ""
}

// admitCall lets a call go on if this manager leads, or soon does. A standby serves only its fellows.
func (m *manager) admitCall(ctx context.Context) error {
	// Another cluster with the same keys would tell an app master that its application is gone. It must look further instead.
	if id, err := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT); err == nil && id.Serial != "" && id.Serial != m.store.Cluster() {
		return status.Errorf(codes.Unavailable, "this manager is in the cluster %s, and the application in %s", m.store.Cluster(), id.Serial)
	}
	if l := m.leader.Load(); l != nil && l.term.Leading() {
		return nil
	}
	if _, err := rpc.Caller(ctx, pb.Identity_KIND_MANAGER); err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, holdCalls)
	defer cancel()
	for {
		elected, replaced := *m.elected.Load(), m.store.Directory().Replaced
		if _, err := m.leading(); err == nil || m.otherLeader() != "" || ctx.Err() != nil {
			return err
		}
		select {
		case <-elected:
		case <-replaced:
		case <-ctx.Done():
		}
	}
}

func (m *manager) admitUnary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if err := m.admitCall(ctx); err != nil {
		return nil, err
	}
	return handle(ctx, request)
}

func (m *manager) admitStream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if err := m.admitCall(stream.Context()); err != nil {
		return err
	}
	return handle(server, stream)
}

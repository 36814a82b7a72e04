// Package leader runs a manager's terms as leader. For each, a Loop drives a new cluster.Cluster and carries out its effects.
//
//	view, err := leader.Ask(ctx, role, &cluster.GetNode{Node: name})
//
// On a standby that fails with the error that sends a caller to the leader.
package leader

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/connectivity"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/vault"
	"github.com/bobbin/bobbin/rm/store"
)

// While no leader is known a call is held for this long. Its caller would only ask again, and 10,000 that did so
// would hold up the election.
const holdCalls = time.Second

// Role is whether a manager leads. Any goroutine may use it.
type Role struct {
	store *store.Store
	vault vault.Vault
	peers *Peers
	self  *pb.Manager
	log   *zap.Logger

	// loop is nil on a standby. elected is closed, and replaced, when it has been set.
	loop    atomic.Pointer[Loop]
	elected atomic.Pointer[chan struct{}]
	// lastDeath is when this manager last found a leader's process gone.
	lastDeath atomic.Pointer[time.Time]
	pings     singleflight.Group
}

// NewRole returns a standby's. self is the manager's entry in the directory, and must be complete before Campaign.
func NewRole(store *store.Store, vault vault.Vault, peers *Peers, self *pb.Manager, log *zap.Logger) *Role {
	r := &Role{store: store, vault: vault, peers: peers, self: self, log: log}
	r.elected.Store(new(make(chan struct{})))
	return r
}

// Follower carries out the effects that are not a Loop's own: all but writes, messages, answers and changes. It must not wait.
type Follower func(*Loop, *cluster.Effects)

// Campaign leads whenever it can, until ctx is done. It calls ready whenever it leads or knows who does.
// settings lacks what differs from term to term.
func (r *Role) Campaign(ctx context.Context, settings cluster.Config, follow Follower, ready func()) error {
	candidate := store.Candidate{
		Manager: r.self,
		AwaitDeath: func(ctx context.Context, leader *pb.Manager) bool {
			r.log.Info("standing by", zap.String("leader", leader.Name))
			ready()
			dead := r.peers.awaitDeath(ctx, leader.Address)
			if dead {
				r.lastDeath.Store(new(time.Now()))
			}
			return dead
		},
	}
	for {
		term, err := r.store.Campaign(ctx, candidate)
		if err != nil {
			return err
		}
		err = r.lead(term, settings, follow, ready)
		if term.Resign(); !errors.Is(err, store.ErrDeposed) {
			return err
		}
		r.log.Warn("no longer leading")
	}
}

func (r *Role) lead(term *store.Term, config cluster.Config, follow Follower, ready func()) error {
	state, err := r.store.Load(term.Context())
	if err != nil {
		return err
	}
	if err := r.vault.UnsealSubmissions(state.Submissions); err != nil {
		r.log.Error("some applications go on without their tokens and keys", zap.Error(err))
	}
	config.Cluster, config.Epoch, config.ClusterMs, config.RestoredMs = r.store.Cluster(), term.Meta.Epoch, term.Meta.ClusterMs, r.store.RestoredMs()
	l := newLoop(term, r.store)
	core, err := cluster.New(config, state, time.Now(), l.facts())
	if err != nil {
		return err
	}
	r.log.Info("leading", zap.Int64("epoch", config.Epoch), zap.Int("applications", len(state.Submissions)), zap.Int("nodes", len(state.Nodes)))
	r.loop.Store(l)
	defer r.loop.Store(nil)
	close(*r.elected.Swap(new(make(chan struct{}))))
	ready()
	return l.run(core, follow)
}

// Leading returns this manager's term as leader, or NotLeader.
func (r *Role) Leading() (*Loop, error) {
	if l := r.loop.Load(); l != nil && l.Term.Leading() {
		return l, nil
	}
	return nil, r.NotLeader()
}

// NotLeader is the error that sends a caller to the manager that leads.
func (r *Role) NotLeader() error { return rpc.NotLeader(r.Other().GetAddress()) }

// Other returns the manager that leads, if that is another, and isn't known to be dead.
func (r *Role) Other() *pb.Manager {
	if leader := r.store.Leader(); leader.GetAddress() != r.self.Address {
		return leader
	}
	return nil
}

// Await is Leading, for a caller that may as well wait a moment for an election.
func (r *Role) Await(ctx context.Context) error {
	if _, err := r.Leading(); err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, holdCalls)
	defer cancel()
	for {
		elected, replaced := *r.elected.Load(), r.store.Directory().Replaced
		if _, err := r.Leading(); err == nil || r.Other() != nil || ctx.Err() != nil {
			return err
		}
		select {
		case <-elected:
		case <-replaced:
		case <-ctx.Done():
		}
	}
}

// InTouch reports whether this manager leads, or is connected to one that does.
func (r *Role) InTouch() bool {
	if _, err := r.Leading(); err == nil {
		return true
	}
	other := r.Other()
	if other == nil {
		return false
	}
	connection, err := r.peers.Connect(other.Address)
	return err == nil && connection.GetState() == connectivity.Ready
}

// Probe returns once the loop has taken a step, or has returned. A standby has no loop to be stuck.
// The end of the term is not enough, since a manager whose loop is stuck never campaigns again.
func (r *Role) Probe() error {
	l := r.loop.Load()
	if l == nil {
		return nil
	}
	if _, err := Ask(context.Background(), l, new(cluster.Ping)); err != nil {
		for r.loop.Load() == l {
			time.Sleep(100 * time.Millisecond)
		}
	}
	return nil
}

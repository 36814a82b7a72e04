package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

// Each standby gives this long a start to each that comes before it.
const headStart = 500 * time.Millisecond

// Candidate is a manager that wants to lead.
type Candidate struct {
	Manager *pb.Manager
	// AwaitDeath returns true once it is certain that the leader's process is gone, and false when ctx is done.
	// A dead leader's lease is revoked rather than waited out.
	AwaitDeath func(ctx context.Context, leader *pb.Manager) bool
}

// Campaign enters the candidate in the directory and returns once it leads. Run must be running, and Establish have returned.
func (s *Store) Campaign(ctx context.Context, candidate Candidate) (*Term, error) {
	// A manager that is listed can be counted on for a majority, which a learner can't.
	for s.embedded != nil && s.embedded.etcd.Server.IsLearner() && pause.For(ctx, retryPause) {
		continue
	}
	for {
		if _, _, err := s.verify(ctx); err != nil {
			return nil, err
		}
		se, err := s.openSession(ctx)
		if err != nil {
			return nil, err
		}
		term, err := s.campaign(se, candidate)
		if err == nil {
			return term, nil
		}
		lapsed := se.ctx.Err() != nil
		s.closeSession(se)
		if !lapsed || ctx.Err() != nil {
			return nil, err
		}
	}
}

// enter lists me as alive. If another instance is, that is this manager before a reboot, whose lease soon ends, or one is a copy.
func (s *Store) enter(se *session, me *pb.Manager) error {
	alive := alivePrefix + me.Name
	for since := time.Now(); time.Since(since) < 3*leaseTime; pause.For(se.ctx, renewEvery) {
		holder, err := s.get(se.ctx, alive)
		entered := false
		if instance := string(holder.GetValue()); err == nil && (instance == "" || instance == s.member.Instance) {
			err = s.persist(se.ctx, "enter the directory", func(ctx context.Context) error {
				answer, err := s.client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(s.path(alive)), "=", holder.GetModRevision())).Then(
					clientv3.OpPut(s.path(managerPrefix+me.Name), string(records.Encode(me))),
					clientv3.OpPut(s.path(alive), s.member.Instance, clientv3.WithLease(se.lease)),
				).Commit()
				entered = err == nil && answer.Succeeded
				return err
			})
			since = time.Now()
		}
		if err != nil || entered {
			return err
		}
	}
	return fmt.Errorf("another manager named %s is running, so one is a copy. To make this machine a further manager, "+
		"move its rm.dir aside, and `bobbin join` with a --manager token, under a name and an address of its own", me.Name)
}

func (s *Store) campaign(se *session, candidate Candidate) (*Term, error) {
	me := candidate.Manager
	err := s.enter(se, me)
	// A manager that has just come gives way to all that were there.
	for last := me; err == nil; {
		if err = s.Refresh(se.ctx); err != nil {
			break
		}
		directory := s.Directory()
		if directory.leaderLease == se.lease {
			return s.beginTerm(se)
		}
		if directory.Leader != nil {
			last = directory.Leader
			s.standBy(se, directory, candidate)
		}
		if s.giveWay(se.ctx, last, me) {
			err = s.stand(se, me, clientv3.NoLease)
		}
	}
	return nil, err
}

// stand makes me the leader if there is none, or if that holds the dead lease.
func (s *Store) stand(se *session, me *pb.Manager, dead clientv3.LeaseID) error {
	key := s.path(leaderKey)
	lead := []clientv3.Op{clientv3.OpPut(key, string(records.Encode(me)), clientv3.WithLease(se.lease))}
	ifNone := clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(key), "=", 0)}, lead, nil)
	return s.persist(se.ctx, "stand for leader", func(ctx context.Context) error {
		_, err := s.client.Txn(ctx).If(clientv3.Compare(clientv3.LeaseValue(key), "=", dead)).Then(lead...).Else(ifNone).Commit()
		return err
	})
}

// standBy returns when the directory's leader is gone, or the session is over.
func (s *Store) standBy(se *session, directory *Directory, candidate Candidate) {
	leader, lease := directory.Leader, directory.leaderLease
	ctx, cancel := context.WithCancel(se.ctx)
	defer cancel()
	go func() {
		// This manager holds its own address, so a leader there is an earlier life of its own.
		if leader.Address != candidate.Manager.Address && !candidate.AwaitDeath(ctx, leader) {
			return
		}
		s.log.Info("the leader is dead; ending its lease", zap.String("leader", leader.Name))
		s.mu.Lock()
		s.deadLease = lease
		s.mu.Unlock()
		if s.Directory().ahead(leader, candidate.Manager) == 0 {
			s.succeedInEtcd(ctx, leader.Name, candidate.Manager.Name)
			_ = s.stand(se, candidate.Manager, lease) // It fails only with the session.
		}
		s.revoke(se.ctx, lease)
	}()
	for directory.leaderLease == lease {
		select {
		case <-directory.Replaced:
			directory = s.Directory()
		case <-ctx.Done():
			return
		}
	}
}

// ahead counts the live managers that come after the last leader and before me. The first of them is favoured, since
// agents try that one next, and each would need a second handshake if another won.
func (d *Directory) ahead(last, me *pb.Manager) (count int) {
	after := slices.IndexFunc(d.Managers, func(m *pb.Manager) bool { return m.Name == last.Name })
	for _, manager := range slices.Concat(d.Managers[after+1:], d.Managers[:after+1]) {
		if manager.Name == me.Name {
			break
		}
		if manager.Alive {
			count++
		}
	}
	return count
}

// Successor returns the manager that an election would favour if leader died, or nil.
func (d *Directory) Successor(leader *pb.Manager) *pb.Manager {
	for _, manager := range d.Managers {
		if manager.Alive && manager.Name != leader.Name && d.ahead(leader, manager) == 0 {
			return manager
		}
	}
	return nil
}

// giveWay waits for those that are ahead, and reports whether there is still no leader.
func (s *Store) giveWay(ctx context.Context, last, me *pb.Manager) bool {
	directory := s.Directory()
	ahead := directory.ahead(last, me)
	for waited := time.After(time.Duration(ahead) * headStart); directory.Leader == nil; directory = s.Directory() {
		select {
		case <-directory.Replaced:
		case <-waited:
			return true
		case <-ctx.Done():
			return false
		}
	}
	return false
}

package store

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/mailbox"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// etcd takes 128 operations and 1.5 MiB in one request, and the sequence key is one of the operations.
	maxOperations = 127
	maxBytes      = 1200 << 10
	// Old revisions count against the quota, so they are dropped after this much has been written.
	compactAfter = 64 * conf.MiB
	fullPause    = 250 * time.Millisecond
)

var (
	// ErrFull is the answer to Try while etcd is over its quota, or close to it.
	ErrFull = errors.New("etcd is full, so nothing new can be stored; running work goes on. End some applications, or raise etcd.quota")
	// ErrTooLarge is the answer to Try for changes that etcd couldn't take in one request.
	ErrTooLarge = errors.New("the change is too large to store")
)

// Term is one manager's time as leader. Its writes reach etcd in the order that they were made, in batches.
type Term struct {
	// Meta has the term's epoch.
	Meta *pb.Meta

	store    *Store
	session  *session
	inbox    *mailbox.Box[[]write]
	full     atomic.Bool
	sequence int64 // The revision of the last write.
	// written is how many bytes have been written since revision compactTo.
	written   conf.Size
	compactTo int64
}

type write struct {
	changes []Change
	// optional writes fail while etcd is full; the others wait.
	optional bool
	done     func(error)
}

func (s *Store) beginTerm(se *session, seed []Change) (*Term, error) {
	meta, err := s.readMeta(se.ctx)
	if err != nil {
		return nil, err
	}
	t := &Term{store: s, session: se, inbox: mailbox.New[[]write](), Meta: &pb.Meta{
		Format: Format, Epoch: meta.Epoch + 1, ClusterMs: max(time.Now().UnixMilli(), meta.ClusterMs+1), Ca: s.member.CA,
	}}
	changes := []Change{put(metaKey, t.Meta)}
	if meta.Format == 0 {
		changes = append(changes, seed...)
	}
	go t.writeAll()
	stored := make(chan struct{})
	t.Write(func() { close(stored) }, changes...)
	select {
	case <-stored:
		return t, s.Refresh(se.ctx)
	case <-se.ctx.Done():
		return nil, context.Cause(se.ctx)
	}
}

// Context is done when the term is over.
func (t *Term) Context() context.Context { return t.session.ctx }

// Leading reports whether no other manager can have been elected yet. Unlike Context, it is right
// in the instant that a paused process resumes.
func (t *Term) Leading() bool { return t.session.good() }

// Full reports whether Try would be refused for lack of space.
func (t *Term) Full() bool { return t.full.Load() || t.store.nearlyFull() }

// Resign ends the term and lets another manager take over at once.
func (t *Term) Resign() { t.store.closeSession(t.session) }

// Write stores changes atomically, however long that takes, and then calls done, unless that is nil.
// With no changes it waits for the writes before it. If the term ends first, done is never called, and the changes may or may not be stored.
func (t *Term) Write(done func(), changes ...Change) {
	t.enqueue(write{changes: changes, done: func(err error) {
		if err != nil {
			t.store.log.Error("a record can't be stored", zap.String("key", changes[0].key), zap.Error(err))
			t.session.end(ErrDeposed)
		} else if done != nil {
			done()
		}
	}})
}

// Try is Write for changes that can be refused: done gets nil, ErrFull or ErrTooLarge.
func (t *Term) Try(done func(error), changes ...Change) {
	t.enqueue(write{changes: changes, optional: true, done: done})
}

func (t *Term) enqueue(w write) { t.inbox.Put(func(queue *[]write) { *queue = append(*queue, w) }) }

func (w write) bytes() (n int) {
	for _, change := range w.changes {
		n += len(change.key) + len(change.value)
	}
	return n
}

func (t *Term) writeAll() {
	ctx := t.Context()
	noWait, cancel := context.WithCancel(ctx)
	cancel()
	var queue []write
	for ctx.Err() == nil {
		wait := ctx
		if len(queue) > 0 {
			wait = noWait
		}
		if more, err := t.inbox.Take(wait); err == nil {
			queue = append(queue, *more...)
		}
		if t.store.nearlyFull() {
			queue = refuseOptional(queue)
		}
		if len(queue) > 0 {
			queue = t.writeSome(ctx, queue)
		}
	}
}

func refuseOptional(queue []write) []write {
	return slices.DeleteFunc(queue, func(w write) bool {
		if w.optional {
			w.done(ErrFull)
		}
		return w.optional
	})
}

// writeSome stores as much of queue as one transaction holds, and returns the rest.
func (t *Term) writeSome(ctx context.Context, queue []write) []write {
	latest, count, bytes := map[string]Change{}, 0, 0
	for _, w := range queue {
		if len(latest)+len(w.changes) > maxOperations || bytes+w.bytes() > maxBytes {
			break
		}
		// A transaction may name a key only once.
		for _, change := range w.changes {
			latest[change.key] = change
		}
		count, bytes = count+1, bytes+w.bytes()
	}
	if count == 0 {
		queue[0].done(ErrTooLarge)
		return queue[1:]
	}
	var err error
	if len(latest) > 0 {
		err = t.commit(ctx, latest)
	}
	switch {
	case errors.Is(err, ErrFull):
		if queue = refuseOptional(queue); len(queue) > 0 {
			pause(ctx, fullPause)
		}
		return queue
	case err != nil:
		t.session.end(ErrDeposed)
		return nil
	}
	for _, w := range queue[:count] {
		w.done(nil)
	}
	clear(queue[:count])
	t.compactIfDue(ctx, bytes)
	return queue[count:]
}

// commit applies changes exactly once, if this term still leads. A try that timed out may yet be applied,
// so each is conditional on the sequence key too: it can't land twice, or after a later write.
func (t *Term) commit(ctx context.Context, changes map[string]Change) error {
	s := t.store
	sequence, leader := s.path(sequenceKey), s.path(leaderKey)
	operations := append(make([]clientv3.Op, 0, len(changes)+1), clientv3.OpPut(sequence, ""))
	for _, change := range changes {
		operations = append(operations, s.operation(change))
	}
	conditions := []clientv3.Cmp{clientv3.Compare(clientv3.LeaseValue(leader), "=", t.session.lease)}
	first := t.sequence == 0
	if !first {
		conditions = append(conditions, clientv3.Compare(clientv3.ModRevision(sequence), "=", t.sequence))
	}
	var outcome error
	err := s.persist(ctx, "store changes", func(ctx context.Context) error {
		answer, err := s.client.Txn(ctx).If(conditions...).Then(operations...).Else(clientv3.OpGet(leader), clientv3.OpGet(sequence)).Commit()
		if errors.Is(err, rpctypes.ErrNoSpace) {
			return t.afterNoSpace(ctx, first, &outcome)
		}
		if err != nil {
			return err
		}
		if answer.Succeeded {
			t.sequence = answer.Header.Revision
			return nil
		}
		if leaders := answer.Responses[0].GetResponseRange().Kvs; len(leaders) == 0 || clientv3.LeaseID(leaders[0].Lease) != t.session.lease {
			outcome = ErrDeposed
		} else if written := answer.Responses[1].GetResponseRange().Kvs; len(written) == 0 {
			outcome = ErrDeposed
		} else {
			t.sequence = written[0].ModRevision
		}
		return nil
	})
	t.full.Store(errors.Is(outcome, ErrFull))
	return errors.Join(err, outcome)
}

// afterNoSpace finds out whether the write was stored: etcd applies the one that crosses the quota, and still fails it.
func (t *Term) afterNoSpace(ctx context.Context, first bool, outcome *error) error {
	found, err := t.store.client.Get(ctx, t.store.path(sequenceKey))
	if err != nil {
		return err
	}
	if first || len(found.Kvs) == 0 || found.Kvs[0].ModRevision == t.sequence {
		*outcome = ErrFull
	} else if !t.Leading() {
		*outcome = ErrDeposed
	} else {
		t.sequence = found.Kvs[0].ModRevision
	}
	return nil
}

func (s *Store) operation(change Change) clientv3.Op {
	if change.delete {
		return clientv3.OpDelete(s.path(change.key))
	}
	return clientv3.OpPut(s.path(change.key), string(change.value))
}

// compactIfDue drops the revisions from before the last time that it was due, which leaves readers time to finish.
func (t *Term) compactIfDue(ctx context.Context, bytes int) {
	const overheadPerWrite = 512
	if t.compactTo == 0 {
		t.compactTo = t.sequence
	}
	if t.written += conf.Size(bytes + overheadPerWrite); t.written < min(compactAfter, t.store.config.Quota/16) {
		return
	}
	go func(revision int64) {
		if _, err := t.store.client.Compact(ctx, revision); err != nil && !errors.Is(err, rpctypes.ErrCompacted) && ctx.Err() == nil {
			t.store.log.Warn("etcd couldn't be compacted", zap.Error(err))
		}
	}(t.compactTo)
	t.written, t.compactTo = 0, t.sequence
}

package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

const (
	// By default etcd takes 128 operations and 1.5 MiB in one request, and the sequence key is one of the operations.
	maxOperations = 127
	maxBytes      = 1200 << 10
	// Old revisions count against the quota, so they are dropped after this much has been written.
	compactAfter = 64 * conf.MiB
	fullPause    = 250 * time.Millisecond
)

var (
	// ErrFull is the answer to Try while etcd is over its quota, or close to it.
	ErrFull = errors.New("etcd is full, so nothing new can be stored; running work goes on. End some applications, or raise its quota (etcd.quota, if it is embedded)")
	// ErrTooLarge is the answer to Try for changes that etcd couldn't take in one request.
	ErrTooLarge = errors.New("the change is more than etcd takes in one request; make it in parts, or raise etcd's --max-request-bytes and --max-txn-ops")
)

// Term is one manager's time as leader. Its writes reach etcd in the order that they were made, in batches.
type Term struct {
	// Meta has the term's epoch. It never changes; Format is the cluster's now.
	Meta   *pb.Meta
	format atomic.Int32

	store    *Store
	session  *session
	inbox    *mailbox.Box[[]write]
	full     atomic.Bool
	sequence int64 // The revision of the last write.
	commits  int64
	// These start at etcd's default limits on a request, and shrink if it has lower ones.
	mostOperations, mostBytes int
	// written is how many bytes have been written since revision compactTo.
	written   conf.Size
	compactTo int64
}

type write struct {
	changes []records.Change
	// optional writes fail while etcd is full; the others wait.
	optional bool
	done     func(error)
}

func (s *Store) beginTerm(se *session) (*Term, error) {
	meta, _, err := s.verify(se.ctx)
	if err != nil {
		return nil, err
	}
	last, err := s.get(se.ctx, sequenceKey)
	if err != nil {
		return nil, err
	}
	t := &Term{store: s, session: se, sequence: last.GetModRevision(), mostOperations: maxOperations, mostBytes: maxBytes, inbox: mailbox.New[[]write](), Meta: &pb.Meta{
		Format: meta.Format, Epoch: meta.Epoch + 1, ClusterMs: max(time.Now().UnixMilli(), meta.ClusterMs+1), Ca: s.member.CA,
	}}
	t.format.Store(t.Meta.Format)
	go t.writeAll()
	stored := make(chan struct{})
	t.Write(func() { close(stored) }, records.Put(metaKey, t.Meta))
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
func (t *Term) Write(done func(), changes ...records.Change) {
	t.enqueue(write{changes: changes, done: func(err error) {
		if err != nil {
			t.store.log.Error("a record can't be stored", zap.String("key", changes[0].Key), zap.Error(err))
			t.session.end(ErrDeposed)
		} else if done != nil {
			done()
		}
	}})
}

// Try is Write for changes that can be refused: done gets nil, ErrFull or ErrTooLarge.
func (t *Term) Try(done func(error), changes ...records.Change) {
	t.enqueue(write{changes: changes, optional: true, done: done})
}

func (t *Term) enqueue(w write) { t.inbox.Put(func(queue *[]write) { *queue = append(*queue, w) }) }

func (w write) bytes() (n int) {
	for _, change := range w.changes {
		n += len(change.Key) + len(change.Value)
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
	latest, count, bytes := map[string]records.Change{}, 0, 0
	for _, w := range queue {
		if count > 0 && (len(latest)+len(w.changes) > t.mostOperations || bytes+w.bytes() > t.mostBytes) {
			break
		}
		// A transaction may name a key only once.
		for _, change := range w.changes {
			latest[change.Key] = change
		}
		count, bytes = count+1, bytes+w.bytes()
	}
	var err error
	if len(latest) > 0 {
		err = t.commit(ctx, latest)
	}
	switch tooMany := errors.Is(err, rpctypes.ErrTooManyOps); {
	case count == 1 && (tooMany || errors.Is(err, ErrTooLarge)):
		queue[0].done(ErrTooLarge)
		return queue[1:]
	case tooMany:
		t.mostOperations = len(latest) / 2
		return queue
	case errors.Is(err, ErrTooLarge):
		t.mostBytes = bytes / 2
		return queue
	case errors.Is(err, ErrFull):
		if queue = refuseOptional(queue); len(queue) > 0 {
			pause.For(ctx, fullPause)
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
func (t *Term) commit(ctx context.Context, changes map[string]records.Change) error {
	s := t.store
	t.commits++
	sequence, mark := s.path(sequenceKey), fmt.Sprint(t.session.lease, ".", t.commits)
	operations := append(make([]clientv3.Op, 0, len(changes)+1), clientv3.OpPut(sequence, mark))
	for _, change := range changes {
		operations = append(operations, s.operation(change))
	}
	var outcome error
	// Any mark but this one's means that etcd holds what this leader doesn't know of.
	judge := func(found []*mvccpb.KeyValue) {
		if len(found) > 0 && string(found[0].Value) == mark {
			t.sequence = found[0].ModRevision
		} else {
			outcome = ErrDeposed
		}
	}
	err := s.persist(ctx, "store changes", func(ctx context.Context) error {
		answer, err := s.client.Txn(ctx).If(
			clientv3.Compare(clientv3.LeaseValue(s.path(leaderKey)), "=", t.session.lease),
			clientv3.Compare(clientv3.ModRevision(sequence), "=", t.sequence),
		).Then(operations...).Else(clientv3.OpGet(sequence)).Commit()
		switch {
		case errors.Is(err, rpctypes.ErrNoSpace):
			// etcd applies the write that crosses the quota, and still fails it.
			found, err := s.client.Get(ctx, sequence)
			if err != nil {
				return err
			}
			if len(found.Kvs) == 0 || found.Kvs[0].ModRevision == t.sequence {
				outcome = ErrFull
			} else {
				judge(found.Kvs)
			}
		case errors.Is(err, rpctypes.ErrTooManyOps):
			outcome = err
		// The second is gRPC's own refusal, whose code etcd also uses for being busy.
		case errors.Is(err, rpctypes.ErrRequestTooLarge) || err != nil && strings.Contains(err.Error(), "message larger than max"):
			outcome = ErrTooLarge
		case err != nil:
			return err
		case answer.Succeeded:
			t.sequence = answer.Header.Revision
		default:
			judge(answer.Responses[0].GetResponseRange().Kvs)
		}
		return nil
	})
	t.full.Store(errors.Is(outcome, ErrFull))
	return errors.Join(err, outcome)
}

func (s *Store) operation(change records.Change) clientv3.Op {
	if change.Delete {
		return clientv3.OpDelete(s.path(change.Key))
	}
	return clientv3.OpPut(s.path(change.Key), string(change.Value))
}

// compactIfDue drops the revisions from before the last time that it was due, which leaves readers time to finish.
func (t *Term) compactIfDue(ctx context.Context, bytes int) {
	const overheadPerWrite = 512
	if !t.store.maintains() {
		return
	}
	if t.compactTo == 0 {
		t.compactTo = t.sequence
	}
	if t.written += conf.Size(bytes + overheadPerWrite); t.written < min(compactAfter, conf.Size(t.store.Quota())/16) {
		return
	}
	go func(revision int64) {
		t.store.noteTrouble(ctx, t.store.compact(ctx, revision))
	}(t.compactTo)
	t.written, t.compactTo = 0, t.sequence
}

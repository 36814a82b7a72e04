package leader

import (
	"context"
	"errors"
	"runtime"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/store"
)

const (
	// A step takes at most this many events from each queue, so a flood of them delays no grant for long.
	eventsPerStep = 256
	// After more messages than this the loop lets their streams run. Or calls would wait behind ever more of them.
	yieldAfter = 8
)

// ErrStepDown ends the calls and streams of a term that is over.
var ErrStepDown = status.Error(codes.Unavailable, "this manager no longer leads")

// Loop is one term as leader. Its goroutine never waits on a peer, and any other may use its methods.
type Loop struct {
	Term  *store.Term
	store *store.Store
	// Each queue keeps its order. Streams have their own, so that a call doesn't wait behind a burst on them.
	calls, streams chan cluster.Event
	watchers       watchers
}

func newLoop(term *store.Term, store *store.Store) *Loop {
	return &Loop{Term: term, store: store, calls: make(chan cluster.Event, 4096), streams: make(chan cluster.Event, 4096)}
}

func (l *Loop) facts() cluster.Facts {
	directory := l.store.Directory()
	return cluster.Facts{Users: directory.Users, Format: l.Term.Format(), Quota: l.store.Quota(), OldestKeyMs: directory.Keys.Keys()[0].CreatedMs}
}

// run returns why the term ended.
func (l *Loop) run(core *cluster.Cluster, follow Follower) error {
	ctx := l.Term.Context()
	wake := time.NewTimer(0)
	defer wake.Stop()
	for events := make([]cluster.Event, 0, 1+2*eventsPerStep); ; events = events[:0] {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case event := <-l.calls:
			events = append(events, event)
		case event := <-l.streams:
			events = append(events, event)
		case <-wake.C:
		}
		for _, queue := range [...]chan cluster.Event{l.streams, l.calls} {
			for range min(len(queue), eventsPerStep) {
				events = append(events, <-queue)
			}
		}
		// After a pause every alarm is due, and acting on them would lose nodes that report to another leader.
		// The time is read first, so that it is one at which this manager still led.
		now := time.Now()
		if !l.Term.Leading() {
			return errors.Join(store.ErrDeposed, ctx.Err())
		}
		effects := core.Step(now, l.facts(), events...)
		clear(events)
		follow(l, effects)
		l.carryOut(effects)
		if len(effects.Orders)+len(effects.Events) > yieldAfter {
			runtime.Gosched()
		}
		wake.Reset(effects.Wake)
	}
}

func (l *Loop) carryOut(effects *cluster.Effects) {
	for _, write := range effects.Writes {
		l.write(write)
	}
	deliver(effects.Orders)
	deliver(effects.Events)
	for _, caller := range effects.Answered {
		if answered, _ := caller.(chan struct{}); answered != nil {
			close(answered)
		}
	}
	l.watchers.wake(effects.Changed)
}

func (l *Loop) write(write cluster.Write) {
	switch {
	case write.Refusable:
		l.Term.Try(func(err error) { l.Post(cluster.Stored{ID: write.ID, Err: refused(err)}) }, write.Changes...)
	case write.ID != 0:
		l.Term.Write(func() { l.Post(cluster.Stored{ID: write.ID}) }, write.Changes...)
	default:
		l.Term.Write(nil, write.Changes...)
	}
}

func refused(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.ResourceExhausted, err.Error())
}

// Try stores records that are not the cluster's, and returns once they are stored or refused, or the term is over.
func (l *Loop) Try(changes ...records.Change) error {
	return l.await(func(done func(error)) { l.Term.Try(done, changes...) })
}

// Finalize is Term.Finalize, and returns as Try does.
func (l *Loop) Finalize() error { return l.await(l.Term.Finalize) }

func (l *Loop) await(write func(done func(error))) error {
	outcome := make(chan error, 1)
	write(func(err error) { outcome <- err })
	select {
	case err := <-outcome:
		return refused(err)
	case <-l.Term.Context().Done():
		return ErrStepDown
	}
}

// Post queues an event, and waits while the loop is far behind.
func (l *Loop) Post(event cluster.Event) { l.enqueue(l.calls, event) }

// PostFromStream is Post for what an agent or an app master has sent on its stream, and for that stream's end.
func (l *Loop) PostFromStream(event cluster.Event) { l.enqueue(l.streams, event) }

func (l *Loop) enqueue(queue chan cluster.Event, event cluster.Event) {
	select {
	case queue <- event:
	case <-l.Term.Context().Done():
	}
}

// Source is a Role, or a Loop for what must happen within one term.
type Source interface {
	Leading() (*Loop, error)
}

// Leading implements Source.
func (l *Loop) Leading() (*Loop, error) { return l, nil }

// Ask returns a request's outcome. A request that is given up, with ctx or with the term, may still take effect.
func Ask[T any](ctx context.Context, source Source, request cluster.Request[T]) (none T, _ error) {
	l, err := source.Leading()
	if err != nil {
		return none, err
	}
	call, answered := request.Outcome(), make(chan struct{})
	call.Caller = answered
	l.Post(request)
	select {
	case <-answered:
		return call.Result, call.Err
	case <-l.Term.Context().Done():
		return none, ErrStepDown
	case <-ctx.Done():
		return none, status.FromContextError(ctx.Err()).Err()
	}
}

// Do is Ask for a gRPC call that has no answer but its success.
func Do(ctx context.Context, source Source, request cluster.Request[cluster.Done]) (*pb.Empty, error) {
	_, err := Ask(ctx, source, request)
	return &pb.Empty{}, err
}

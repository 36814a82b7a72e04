package rm

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/rm/store"
)

// The loop schedules after at most this many events, so a flood of them delays no grant for long.
const eventsPerRound = 256

// leader is one term's state. Only the loop touches it, apart from manager, term, events, streams and tokenUses.
type leader struct {
	*manager
	term   *store.Term
	events chan func()
	// streams counts those of agents and app masters.
	streams   atomic.Int64
	tokenUses tokenUses
	// began is the zero of the scheduler's time, which is monotonic.
	began time.Time

	scheduler *scheduler.Scheduler
	directory *store.Directory
	// edition is that of current node credentials.
	edition string
	// rotatedFrom stands for the keys that this leader last replaced.
	rotatedFrom string
	tidying     alarm

	applications map[string]*application
	// byAge has the same applications, and ended those that are over.
	byAge        *btree.BTreeG[listing]
	ended        endedApplications
	states       [5]int32 // by pb.Application_State
	submissions  map[submissionKey]*application
	userLoad     map[string]*userLoad
	lastSequence int32
	drivers      watchedDrivers
	children     children
	// storing has the ids of the submissions that are on their way to etcd.
	storing map[ids.Application]bool
	// usage is that of the applications that are forgotten, and endedUsage that of all that have ended.
	usage, endedUsage usageLedger

	nodes   map[string]*node
	refused refusedAgents
	// briefs has those that are not removed.
	briefs *btree.BTreeG[nodeBrief]
	// awaited counts the nodes in the roster that have neither reported to this leader nor timed out.
	awaited int
	// lastReturn is when one of those last reported.
	lastReturn time.Duration
	// These two are what roster last worked out. largestNode is nil when that is out of date.
	liveNodes   int32
	largestNode *pb.Resources

	// afterRound are called once the next round of scheduling is done.
	afterRound []func()
}

func (l *leader) now() time.Duration { return time.Since(l.began) }

// run is the loop. It returns why the term ended.
func (l *leader) run() error {
	ctx := l.term.Context()
	wake := time.NewTimer(0)
	defer wake.Stop()
	defer l.close()
	for {
		event := func() {}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-l.directory.Replaced:
			event = l.followDirectory
		case event = <-l.events:
		case <-wake.C:
		}
		// After a pause every timer is due, and acting on them would lose nodes that report to another leader.
		if !l.term.Leading() {
			return errors.Join(store.ErrDeposed, ctx.Err())
		}
		event()
		for range min(len(l.events), eventsPerRound) {
			(<-l.events)()
		}
		wake.Reset(l.schedule() - l.now())
	}
}

// schedule carries out one round of decisions, and returns when the next is due.
func (l *leader) schedule() time.Duration {
	decisions := l.scheduler.Schedule(l.now())
	for _, admitted := range decisions.Admitted {
		l.admit(admitted.Owner.(*application))
	}
	l.grant(decisions.Granted)
	l.preempt(decisions)
	for _, refused := range decisions.Refused {
		l.refuseAsk(refused.App.Owner.(*application), refused.AskID, refused.Err)
	}
	for _, expired := range decisions.ExpiredApps {
		l.expire(expired.Owner.(*application))
	}
	for _, done := range l.afterRound {
		done()
	}
	l.afterRound = nil
	// What was done above may have given the scheduler more to decide.
	if len(decisions.Refused)+len(decisions.ExpiredApps) > 0 {
		return 0
	}
	return decisions.Wake
}

// close ends the streams, and stops the alarms, any one of which would keep the whole term in memory.
func (l *leader) close() {
	l.tidying.stop()
	for _, n := range l.nodes {
		n.silence.stop()
		n.deadline.stop()
		if n.link != nil {
			n.link.Close(errStepDown)
		}
	}
	for _, a := range l.applications {
		a.deadline.stop()
		if a.session != nil {
			a.session.Events.Close(errStepDown)
		}
	}
}

var errStepDown = status.Error(codes.Unavailable, "this manager no longer leads")

// do has the loop run event. It is for other goroutines, and waits while the loop is far behind.
func (l *leader) do(event func()) {
	select {
	case l.events <- event:
	case <-l.term.Context().Done():
	}
}

// alarm runs an event on the loop at a later time. Only the loop sets and stops it.
type alarm struct{ timer *time.Timer }

// set replaces what the alarm was set to do.
func (a *alarm) set(l *leader, after time.Duration, event func()) {
	a.stop()
	var timer *time.Timer
	timer = time.AfterFunc(after, func() {
		l.do(func() {
			if a.timer == timer {
				a.timer = nil
				event()
			}
		})
	})
	a.timer = timer
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

// write stores changes, however long that takes, and then runs stored on the loop.
func (l *leader) write(stored func(), changes ...store.Change) {
	l.term.Write(func() { l.do(stored) }, changes...)
}

// try stores changes that may be refused, and then runs done on the loop, with an error fit for the caller.
func (l *leader) try(done func(error), changes ...store.Change) {
	l.term.Try(func(err error) { l.do(func() { done(refusedWrite(err)) }) }, changes...)
}

func refusedWrite(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.ResourceExhausted, err.Error())
}

// await runs begin on the loop, and waits for it or for something that it set going to answer.
func await[T any](ctx context.Context, m *manager, begin func(l *leader, answer func(T, error))) (T, error) {
	type result struct {
		value T
		err   error
	}
	var none T
	l, err := m.leading()
	if err != nil {
		return none, err
	}
	answered := make(chan result, 1)
	l.do(func() { begin(l, func(value T, err error) { answered <- result{value, err} }) })
	select {
	case r := <-answered:
		return r.value, r.err
	case <-l.term.Context().Done():
		return none, errStepDown
	case <-ctx.Done():
		return none, status.FromContextError(ctx.Err()).Err()
	}
}

// query runs compute on the loop and returns its result, which must share nothing that the loop will change.
func query[T any](ctx context.Context, m *manager, compute func(*leader) (T, error)) (T, error) {
	return await(ctx, m, func(l *leader, answer func(T, error)) { answer(compute(l)) })
}

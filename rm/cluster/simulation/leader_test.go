package simulation

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/test/must"
)

var (
	user  = &pb.User{Name: "ada", Admin: true}
	facts = cluster.Facts{Users: map[string]*pb.UserRecord{user.Name: {User: user}}, Format: version.Format, Quota: 1 << 30}

	errUnavailable = status.Error(codes.Unavailable, "no answer")
)

// leader is one manager's term, and does what package leader does.
type leader struct {
	*world
	core   *cluster.Cluster
	events []cluster.Event
	// wakeAt is when the next step is due.
	wakeAt time.Duration
	writes []cluster.Write
	// peers are told when it dies.
	peers []interface{ snap() }
	dead  bool
}

// elect begins a term. No write of an earlier one can land after this, as each is conditional on the lease.
func (w *world) elect() {
	state := w.stored()
	w.checkStored(state)
	w.epoch++
	w.note("election", w.epoch)
	w.leader = &leader{world: w, wakeAt: scheduler.Never, core: must.Get(cluster.New(cluster.Config{
		Epoch: w.epoch, ClusterMs: w.epoch, NodeTimeout: nodeTimeout, ForgetNodes: time.Hour, KeepFor: 24 * time.Hour, KeepApplications: 100, MaxUserApplications: 100,
		MessageSpacing: w.upTo(50 * time.Millisecond),
	}, state, origin.Add(w.now), facts))}
	w.leader.wakeIn(0)
}

func (l *leader) die() {
	if l == nil || l.dead {
		return
	}
	l.dead, l.leader = true, nil
	for _, peer := range l.peers {
		peer.snap()
	}
	l.after(l.upTo(3*time.Second), func() {
		if len(l.writes) > 0 && l.oneIn(2) {
			l.note("a dead leader's write lands")
			l.commit(1 + l.random.IntN(len(l.writes)))
		}
		l.elect()
	})
}

// post has the event taken by a step soon, perhaps with others.
func (l *leader) post(event cluster.Event) {
	l.events = append(l.events, event)
	l.wakeIn(l.upTo(2 * time.Millisecond))
}

func (l *leader) wakeIn(delay time.Duration) {
	if at := l.now + min(delay, time.Hour); at < l.wakeAt {
		l.wakeAt = at
		l.after(at-l.now, func() {
			if l.wakeAt == at && !l.dead {
				l.step()
			}
		})
	}
}

func (l *leader) step() {
	events := l.events
	l.events, l.wakeAt = nil, scheduler.Never
	effects := l.core.Step(origin.Add(l.now), facts, events...)
	for _, warning := range effects.Warnings {
		if warning.Message == "a node is lost" {
			name := warning.Fields[0].String
			l.note(warning.Message, name)
			l.agent(name).lostAt = l.now
		}
	}
	idle := len(l.writes) == 0
	if l.writes = append(l.writes, effects.Writes...); idle && len(l.writes) > 0 {
		l.after(l.latency(), l.write)
	}
	// Death is likeliest where it matters most.
	if len(effects.Writes)+len(effects.Orders)+len(effects.Events) > 0 && l.fault(150) {
		l.note("a leader dies within a step")
		effects.Orders, effects.Events = effects.Orders[:l.random.IntN(len(effects.Orders)+1)], effects.Events[:l.random.IntN(len(effects.Events)+1)]
		defer l.die()
	}
	for _, d := range effects.Orders {
		d.To.Owner.(*stream[pb.NodeOrders]).deliver(d)
	}
	for _, d := range effects.Events {
		d.To.Owner.(*stream[pb.MasterEvents]).deliver(d)
	}
	for _, caller := range effects.Answered {
		if answer, ok := caller.(func()); ok {
			answer()
		}
	}
	for _, save := range effects.SaveLogs {
		l.after(l.latency(), func() { l.post(cluster.LogsSaved{Node: save.Node}) })
	}
	l.wakeIn(effects.Wake)
}

// write stores some of what waits, and then tells the core.
func (l *leader) write() {
	if l.dead {
		return
	}
	count := 1 + l.random.IntN(len(l.writes))
	done := l.writes[:count]
	if first := l.writes[0]; first.Refusable && l.fault(10) {
		l.note("a write is refused")
		l.writes, done = l.writes[1:], nil
		l.post(cluster.Stored{ID: first.ID, Err: status.Error(codes.ResourceExhausted, "etcd is full")})
	} else if l.commit(count); l.fault(40) {
		l.note("a leader never learns of its write")
		l.writes = nil
		l.die()
	}
	for _, write := range done {
		if write.ID != 0 {
			l.post(cluster.Stored{ID: write.ID})
		}
	}
	if len(l.writes) > 0 {
		l.after(l.latency(), l.write)
	}
}

func (l *leader) commit(count int) {
	for _, write := range l.writes[:count] {
		for _, change := range write.Changes {
			if l.etcd[change.Key] = change.Value; change.Delete {
				delete(l.etcd, change.Key)
			}
		}
	}
	l.writes = l.writes[count:]
}

// call makes a request until it gets an answer other than UNAVAILABLE. A try whose answer is slow isn't waited for,
// so a request can arrive several times, and out of order.
func call[T any, R cluster.Request[T]](w *world, request func() R, answered func(T, error)) {
	done := false
	var try func()
	try = func() {
		if done {
			return
		}
		w.after(time.Second, try)
		l, r := w.leader, request()
		if l == nil || w.fault(10) {
			return
		}
		outcome := r.Outcome()
		outcome.Caller = func() {
			if status.Code(outcome.Err) == codes.Unavailable || w.fault(8) {
				return
			}
			w.after(w.latency(), func() {
				if !done {
					done = true
					answered(outcome.Result, outcome.Err)
				}
			})
		}
		w.after(w.latency(), func() { l.post(r) })
	}
	try()
}

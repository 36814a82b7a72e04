package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tidwall/btree"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/test/must"
)

const (
	nodeTimeout = 8 * time.Second
	// Faults stop after stormTime, and all must have ended within calmTime more.
	stormTime, calmTime = 40 * time.Second, 40 * time.Minute
)

var origin = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// world is one run.
type world struct {
	random *rand.Rand
	now    time.Duration
	agenda *btree.BTreeG[happening]
	added  int
	// streams numbers those of all peers.
	streams uint64
	// log, unless nil, hears of all that happens. trace sums that up either way.
	log   func(string, ...any)
	trace uint64

	etcd   map[string][]byte
	epoch  int64
	leader *leader // nil between terms
	agents []*agent
	jobs   []*job
	// started has every container and attempt that has been.
	started map[string]bool
	// realExits has how each container ended, if it did so in its agent's sight.
	realExits map[string]*pb.Exit
	seen      coverage
}

// coverage counts what a run came across, so that a simulation which has stopped reaching something fails.
type coverage map[string]int

type happening struct {
	at    time.Duration
	order int
	do    func()
}

// violation is what a check panics with.
type violation string

func require(holds bool, format string, args ...any) {
	if !holds {
		panic(violation(fmt.Sprintf(format, args...)))
	}
}

func newWorld(seed uint64) *world {
	return &world{
		random: rand.New(rand.NewPCG(seed, 0)), etcd: map[string][]byte{}, started: map[string]bool{}, realExits: map[string]*pb.Exit{}, seen: coverage{},
		agenda: btree.NewBTreeGOptions(func(a, b happening) bool { return a.at < b.at || a.at == b.at && a.order < b.order }, btree.Options{NoLocks: true}),
	}
}

func (w *world) after(delay time.Duration, do func()) {
	w.added++
	w.agenda.Set(happening{w.now + delay, w.added, do})
}

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// fault is oneIn while the storm lasts.
func (w *world) fault(oneIn int) bool { return w.now < stormTime && w.oneIn(oneIn) }

// latency is mostly small, and sometimes long enough for much else to happen first.
func (w *world) latency() time.Duration {
	if w.fault(12) {
		return w.upTo(3 * time.Second)
	}
	return w.upTo(5 * time.Millisecond)
}

func (w *world) note(what string, args ...any) {
	w.seen[what]++
	if w.trace = w.trace*31 + uint64(w.now) + uint64(len(what)); w.log != nil {
		w.log("%v %s %v", w.now, what, args)
	}
}

// run returns the first violation, or a panic of the core's.
func (w *world) run() (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("at %v: %s", w.now, cause)
		default:
			err = fmt.Errorf("at %v: %v\n%s", w.now, cause, debug.Stack())
		}
	}()
	w.populate()
	for !w.settled() {
		next, _ := w.agenda.PopMin()
		w.now = next.at
		require(w.now < stormTime+calmTime, "it never ends: %s", w.unsettled())
		next.do()
	}
	w.checkNothingIsLeft()
	return nil
}

func (w *world) populate() {
	w.etcd[records.PutQueues(nil).Key] = []byte(`{"queues": {"a": {"guaranteed": "50%", "preemptionGrace": "2s"}, "b": {"guaranteed": "50%", "preemptionGrace": "2s"}}}`)
	w.elect()
	for i := range 1 + w.random.IntN(4) {
		a := newAgent(w, fmt.Sprint("node-", i), 2+w.random.Int64N(4))
		w.agents = append(w.agents, a)
		w.after(w.upTo(time.Second), a.connect)
	}
	for i := range 1 + w.random.IntN(5) {
		j := newJob(w, fmt.Sprint("job-", i))
		w.jobs = append(w.jobs, j)
		w.after(w.upTo(stormTime/2), j.submit)
	}
	for range w.random.IntN(10) {
		w.after(w.upTo(stormTime), w.strike)
	}
}

func (w *world) agent(name string) *agent {
	return w.agents[slices.IndexFunc(w.agents, func(a *agent) bool { return a.name == name })]
}

func (w *world) strike() {
	a, j := w.agents[w.random.IntN(len(w.agents))], w.jobs[w.random.IntN(len(w.jobs))]
	switch w.random.IntN(8) {
	case 0, 1, 2:
		w.leader.die()
	case 3:
		a.reboot()
	case 4, 5:
		a.cutOff(w.upTo(2 * nodeTimeout))
	case 6:
		a.drain()
	case 7:
		j.kill()
	}
}

func (w *world) settled() bool { return w.now > stormTime && w.unsettled() == "" }

func (w *world) unsettled() string {
	for _, j := range w.jobs {
		if !j.final.Ended() {
			return j.key + " goes on"
		}
	}
	for _, a := range w.agents {
		if a.link == nil || !a.welcomed || len(a.held)+len(a.exits)+len(a.applications) > 0 {
			return a.name + " is detached, or holds something"
		}
	}
	if w.leader == nil || len(w.leader.writes) > 0 {
		return "there are writes to come"
	}
	return ""
}

func (w *world) stored() *records.State {
	var entries []records.Entry
	for _, key := range slices.Sorted(maps.Keys(w.etcd)) {
		entries = append(entries, records.Entry{Key: key, Value: w.etcd[key]})
	}
	return must.Get(records.DecodeState(entries))
}

// checkStored holds whenever a term begins, and in the end.
func (w *world) checkStored(state *records.State) {
	byKey := map[string]*pb.Application{}
	for _, record := range state.Applications {
		require(byKey[record.SubmissionKey] == nil, "%s is stored twice", record.SubmissionKey)
		byKey[record.SubmissionKey] = record.Application
	}
	for _, j := range w.jobs {
		stored := byKey[j.key]
		require(j.id == "" || stored.GetId() == j.id, "%s was acknowledged as %s, and is stored as %q", j.key, j.id, stored.GetId())
		require(!j.final.Ended() || stored.GetState() == j.final, "%s was said to be %v, and is stored as %v", j.id, j.final, stored.GetState())
	}
}

func (w *world) checkNothingIsLeft() {
	state, status := w.stored(), new(cluster.GetStatus)
	w.checkStored(state)
	w.leader.core.Step(origin.Add(w.now), facts, status)
	require(len(state.Submissions) == 0, "%d submissions are still stored", len(state.Submissions))
	require(status.Result.Containers == 0 && status.Result.Used.Cores == 0, "room is still booked: %v", status.Result)
}

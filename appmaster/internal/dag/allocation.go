package dag

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/settings"
)

// allocator decides how many executors are wanted, and releases idle ones.
type allocator struct {
	round          *round
	graph          *stageGraph
	executors      *executorTable
	evacuation     *evacuation
	exclusion      *exclusion
	jobs           *jobTable
	decommissioner *decommissioner

	// target stays at its initial value until a stage has started or an idle executor has been released.
	target       int
	everReleased bool
	// target next grows by step at growAt, which is Never while no task waits.
	step   int
	growAt time.Duration
	// asked is how many the cluster still means to grant: the last Ask, less the grants since.
	asked int
}

func (al *allocator) allocate() {
	if al.round.now >= al.executors.idleAt {
		al.releaseIdle()
	}
	if al.round.config.Dynamic && (al.graph.everStarted || al.everReleased) {
		al.resize()
	}
	al.exclusion.expire(al.executors.members == 0 && al.shortfall() > 0)
	if count := al.shortfall(); count != al.asked || al.exclusion.avoidChanged {
		al.asked, al.exclusion.avoidChanged = count, false
		al.round.emit(Ask{Count: count, Avoid: slices.Clone(al.exclusion.avoid)})
	}
}

// shortfall is how many more executors are wanted. Data that has to move needs one to move to.
func (al *allocator) shortfall() int {
	switch {
	case al.jobs.broken != "":
		return 0
	case al.executors.members == 0 && len(al.evacuation.moves) > 0:
		return max(al.target, 1)
	}
	return max(al.target-al.executors.members, 0)
}

func (al *allocator) resize() {
	backlog, running, copies := 0, 0, 0
	for _, st := range al.graph.active {
		backlog += st.backlog()
		running += len(st.live)
		copies += len(st.copies)
	}
	need := int(math.Ceil(float64(backlog+running) * al.round.config.ratio / float64(al.round.config.slots)))
	if need == 1 && copies > 0 {
		need = 2 // a copy can't share an executor with its original
	}
	switch {
	case backlog == 0:
		al.growAt, al.step = Never, 1
	case al.growAt == Never:
		al.growAt = after(al.round.now, al.round.config.backlogTimeout)
	}
	if need < al.target {
		al.target, al.step = max(need, al.floor()), 1
	}
	if al.round.now >= al.growAt {
		grown := min(max(min(max(al.target, al.executors.members)+al.step, need), al.round.config.Min), al.round.config.Max)
		if grown-al.target == al.step {
			al.step *= 2
		} else {
			al.step = 1
		}
		al.target, al.growAt = grown, after(al.round.now, al.round.config.sustainedBacklog)
	}
}

// initialWait is how long the first executors are asked for even if no task needs them. A job's first stage is often
// tiny, and starts before any grant can have come.
const initialWait = 2 * time.Second

func (al *allocator) floor() int {
	if int(al.executors.lastID) >= al.round.config.Initial || al.round.now >= initialWait {
		return al.round.config.Min
	}
	al.executors.idleAt = min(al.executors.idleAt, initialWait)
	return min(al.round.config.Initial, al.target)
}

// releaseAt is when an idle executor may go, and why not before. The reason is a function, as it is seldom asked for.
func (al *allocator) releaseAt(e *executor) (time.Duration, func() string) {
	c := &al.round.config
	at, why := after(e.idleSince, c.idleTimeout), func() string {
		return fmt.Sprintf("it has not yet been idle for %v (%s)", c.idleTimeout, settings.IdleTimeout.Name)
	}
	keep := func(until time.Duration, reason func() string) {
		if until > at {
			at, why = until, reason
		}
	}
	if !c.Dynamic {
		keep(Never, func() string { return "the number of executors is fixed (" + settings.ExecutorInstances.Name + ")" })
	}
	if len(e.blocks) > 0 {
		keep(after(e.idleSince, c.cachedTimeout), func() string {
			return fmt.Sprintf("it holds %d cached blocks (%s)", len(e.blocks), settings.CachedIdleTimeout.Name)
		})
	}
	switch {
	case e.outputs == 0:
	case al.tracksOutputs():
		keep(after(e.idleSince, c.trackingTimeout), func() string {
			return fmt.Sprintf("it serves the shuffle output of %d map tasks (%s)", e.outputs, settings.TrackingTimeout.Name)
		})
		if at <= al.round.now && al.servesRunningJob(e) {
			keep(Never, func() string { return "it serves shuffle output that a running job needs" })
		}
	case al.executors.usable == 1:
		keep(Never, func() string { return "there is no other executor to take its shuffle output" })
	}
	if al.executors.usable <= c.Min {
		keep(Never, func() string { return fmt.Sprintf("%s is %d", settings.MinExecutors.Name, c.Min) })
	}
	return at, why
}

// tracksOutputs is whether an executor is kept for the output that it serves, rather than that being moved.
func (al *allocator) tracksOutputs() bool { return al.round.config.tracking || al.round.config.service }

func (al *allocator) servesRunningJob(e *executor) (needed bool) {
	al.graph.eachOutputAt(Server{e.node.name, e.id}.is, func(st *Stage, _ int) { needed = needed || st.users > 0 })
	return needed
}

func (al *allocator) releaseIdle() {
	next := Never
	if al.round.config.Dynamic {
		for _, e := range inOrder(al.executors.byID) {
			if e.state != usable || !e.idle() {
				continue
			}
			if at, _ := al.releaseAt(e); at > al.round.now {
				next = min(next, at)
				continue
			}
			al.everReleased = true
			reason := fmt.Sprintf("idle for %v", (al.round.now - e.idleSince).Round(time.Millisecond))
			al.evacuation.retire(e, reason, !al.tracksOutputs() && al.round.config.migrateShuffle, false)
			al.target = max(min(al.target, al.executors.members), al.round.config.Min)
		}
	}
	al.decommissioner.migrate()
	al.executors.idleAt = next
}

// Kept says why an executor that runs no task is still there.
type Kept struct {
	Executor ExecutorID
	Node     string
	Reason   string
}

// Idle lists the executors that run no task.
func (s *Scheduler) Idle() []Kept {
	var all []Kept
	for _, e := range inOrder(s.executors.byID) {
		switch {
		case !e.connected() || len(e.attempts) > 0:
		case e.state == leaving:
			all = append(all, Kept{e.id, e.node.name, "its data is being moved to other executors (" + e.reason + ")"})
		case e.incoming > 0:
			all = append(all, Kept{e.id, e.node.name, "it is taking over the data of one that is leaving"})
		default:
			_, why := s.allocator.releaseAt(e)
			all = append(all, Kept{e.id, e.node.name, why()})
		}
	}
	return all
}

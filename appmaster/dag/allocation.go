package dag

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/settings"
)

type allocation struct {
	target, step int
	// The target stays at its initial value until the first stage starts or the first executor idles out.
	frozen bool
	// members are the executors that are usable or starting.
	members, usable int
	asked           int
	growAt, idleAt  time.Duration

	failures int
	// Both count from when an executor last joined.
	startFailures, lastResorts int
	clusterSize                int
	avoid                      []string
	avoidChanged               bool
	expireAt, lastResortAt     time.Duration
}

func (s *Scheduler) allocate() {
	if s.now >= s.idleAt {
		s.releaseIdle()
	}
	if s.config.Dynamic && !s.frozen {
		s.resize()
	}
	s.expire()
	if count := s.shortfall(); count != s.asked || s.avoidChanged {
		s.asked, s.avoidChanged = count, false
		s.emit(Ask{Count: count, Avoid: slices.Clone(s.avoid)})
	}
}

// shortfall is how many more executors are wanted. Data that has to move needs one to move to.
func (s *Scheduler) shortfall() int {
	switch {
	case s.broken != "":
		return 0
	case s.members == 0 && len(s.moves) > 0:
		return max(s.target, 1)
	}
	return max(s.target-s.members, 0)
}

func (s *Scheduler) resize() {
	backlog, running, copies := 0, 0, 0
	for _, st := range s.active {
		backlog += st.backlog()
		running += len(st.live)
		copies += len(st.copies)
	}
	need := int(math.Ceil(float64(backlog+running) * s.config.ratio / float64(s.config.slots)))
	if need == 1 && copies > 0 {
		need = 2 // a copy can't share an executor with its original
	}
	switch {
	case backlog == 0:
		s.growAt, s.step = Never, 1
	case s.growAt == Never:
		s.growAt = after(s.now, s.config.backlogTimeout)
	}
	if need < s.target {
		s.target, s.step = max(need, s.floor()), 1
	}
	if s.now >= s.growAt {
		grown := min(max(min(max(s.target, s.members)+s.step, need), s.config.Min), s.config.Max)
		if grown-s.target == s.step {
			s.step *= 2
		} else {
			s.step = 1
		}
		s.target, s.growAt = grown, after(s.now, s.config.sustainedBacklog)
	}
}

// initialWait is how long the first executors are asked for even if no task needs them. A job's first stage is often
// tiny, and starts before any grant can have come.
const initialWait = 2 * time.Second

func (s *Scheduler) floor() int {
	if int(s.lastExecutor) >= s.config.Initial || s.now >= initialWait {
		return s.config.Min
	}
	s.idleAt = min(s.idleAt, initialWait)
	return min(s.config.Initial, s.target)
}

func (e *executor) idle() bool { return len(e.attempts) == 0 && e.incoming == 0 }

func (s *Scheduler) noteIdle(e *executor) {
	if e.idle() {
		e.idleSince = s.now
		if s.config.Dynamic {
			s.idleAt = min(s.idleAt, after(s.now, s.config.idleTimeout))
		}
	}
}

// releaseAt is when an idle executor may go, and why not before. The reason is a function, as it is seldom asked for.
func (s *Scheduler) releaseAt(e *executor) (time.Duration, func() string) {
	c := &s.config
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
	case s.tracksOutputs():
		keep(after(e.idleSince, c.trackingTimeout), func() string {
			return fmt.Sprintf("it serves the shuffle output of %d map tasks (%s)", e.outputs, settings.TrackingTimeout.Name)
		})
		if at <= s.now && s.servesRunningJob(e) {
			keep(Never, func() string { return "it serves shuffle output that a running job needs" })
		}
	case s.usable == 1:
		keep(Never, func() string { return "there is no other executor to take its shuffle output" })
	}
	if s.usable <= c.Min {
		keep(Never, func() string { return fmt.Sprintf("%s is %d", settings.MinExecutors.Name, c.Min) })
	}
	return at, why
}

// tracksOutputs is whether an executor is kept for the output that it serves, rather than that being moved.
func (s *Scheduler) tracksOutputs() bool { return s.config.tracking || s.config.service }

func (s *Scheduler) servesRunningJob(e *executor) (needed bool) {
	s.eachOutputAt(Server{e.node.name, e.id}.is, func(st *Stage, _ int) { needed = needed || st.users > 0 })
	return needed
}

func (s *Scheduler) releaseIdle() {
	next := Never
	if s.config.Dynamic {
		for _, e := range inOrder(s.executors) {
			if e.state != usable || !e.idle() {
				continue
			}
			if at, _ := s.releaseAt(e); at > s.now {
				next = min(next, at)
				continue
			}
			s.frozen = false
			s.retire(e, fmt.Sprintf("idle for %v", (s.now-e.idleSince).Round(time.Millisecond)), !s.tracksOutputs() && s.config.migrateShuffle, false)
			s.target = max(min(s.target, s.members), s.config.Min)
		}
	}
	s.migrate()
	s.idleAt = next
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
	for _, e := range inOrder(s.executors) {
		switch {
		case !e.connected() || len(e.attempts) > 0:
		case e.state == leaving:
			all = append(all, Kept{e.id, e.node.name, "its data is being moved to other executors (" + e.reason + ")"})
		case e.incoming > 0:
			all = append(all, Kept{e.id, e.node.name, "it is taking over the data of one that is leaving"})
		default:
			_, why := s.releaseAt(e)
			all = append(all, Kept{e.id, e.node.name, why()})
		}
	}
	return all
}

package dag

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Never is the Deadline of a Scheduler that has nothing to wait for.
const Never = settings.Never

type (
	// JobID is chosen by the owner.
	JobID int32
	// ExecutorID counts from 1.
	ExecutorID int32
	// AttemptID names a task attempt or a move, and counts from 1.
	AttemptID int64
)

// Scheduler is one application attempt's jobs and executors. It is for one goroutine. It hands each event to its parts,
// of which each uses only those listed before it.
type Scheduler struct {
	round          *round
	graph          *stageGraph
	executors      *executorTable
	evacuation     *evacuation
	blocks         *blockTable
	exclusion      *exclusion
	outputs        *outputTracker
	speculator     *speculator
	attempts       *attemptTable
	dispatcher     *dispatcher
	jobs           *jobTable
	outcomes       *outcomes
	decommissioner *decommissioner
	allocator      *allocator
}

// round is what all parts share.
type round struct {
	config config
	// now never goes back.
	now time.Duration
	// effects are those since the last Decide, in order.
	effects []Effect
	// lastAttempt numbers moves as well as attempts.
	lastAttempt AttemptID
}

// New returns a scheduler at time 0. The settings must have been checked.
func New(values settings.Values) *Scheduler {
	s := &Scheduler{round: &round{config: readConfig(values)}}
	s.graph = &stageGraph{shuffles: map[*task.Stage]*Stage{}, byID: map[int32]*Stage{}}
	s.executors = &executorTable{round: s.round, graph: s.graph,
		byID: map[ExecutorID]*executor{}, nodes: map[string]*node{}, idleAt: Never}
	s.evacuation = &evacuation{round: s.round, graph: s.graph, executors: s.executors}
	s.blocks = &blockTable{round: s.round, executors: s.executors, evacuation: s.evacuation,
		holders: map[task.Block]*executor{}, uncached: map[task.Dataset]bool{}}
	s.exclusion = &exclusion{round: s.round, executors: s.executors, evacuation: s.evacuation,
		expireAt: Never, lastResortAt: Never}
	s.outputs = &outputTracker{round: s.round, graph: s.graph, executors: s.executors, evacuation: s.evacuation,
		exclusion: s.exclusion}
	s.speculator = &speculator{round: s.round, graph: s.graph, executors: s.executors, exclusion: s.exclusion,
		nextAt: Never}
	s.attempts = &attemptTable{round: s.round, executors: s.executors, byID: map[AttemptID]*attempt{}}
	s.dispatcher = &dispatcher{round: s.round, graph: s.graph, executors: s.executors, blocks: s.blocks,
		exclusion: s.exclusion, speculator: s.speculator, attempts: s.attempts, localityAt: Never}
	s.jobs = &jobTable{round: s.round, graph: s.graph, executors: s.executors, blocks: s.blocks,
		outputs: s.outputs, speculator: s.speculator, attempts: s.attempts, dispatcher: s.dispatcher}
	s.outcomes = &outcomes{round: s.round, graph: s.graph, executors: s.executors, evacuation: s.evacuation,
		blocks: s.blocks, exclusion: s.exclusion, outputs: s.outputs, attempts: s.attempts, dispatcher: s.dispatcher,
		jobs: s.jobs}
	s.decommissioner = &decommissioner{round: s.round, graph: s.graph, executors: s.executors, evacuation: s.evacuation,
		blocks: s.blocks, outputs: s.outputs, attempts: s.attempts, moving: map[AttemptID]*move{}}
	s.allocator = &allocator{round: s.round, graph: s.graph, executors: s.executors, evacuation: s.evacuation,
		exclusion: s.exclusion, jobs: s.jobs, decommissioner: s.decommissioner,
		target: s.round.config.Initial, step: 1, growAt: Never}
	return s
}

// Advance sets the time of the events that follow. It never goes back.
func (s *Scheduler) Advance(now time.Duration) { s.round.now = max(s.round.now, now) }

// Decide returns what to do, in order. The slice is valid until the next event.
func (s *Scheduler) Decide() []Effect {
	for s.graph.stale {
		s.jobs.replan()
	}
	s.jobs.freeReleased()
	s.speculator.speculate()
	s.dispatcher.dispatch()
	s.decommissioner.migrate()
	s.allocator.allocate()
	effects := s.round.effects
	s.round.effects = s.round.effects[:0]
	return effects
}

// Deadline is when Decide must next be called if nothing happens before.
func (s *Scheduler) Deadline() time.Duration {
	return min(s.dispatcher.localityAt, s.speculator.nextAt, s.allocator.growAt, s.executors.idleAt, s.exclusion.expireAt)
}

func (r *round) emit(effect Effect) { r.effects = append(r.effects, effect) }

// after adds without overflowing past Never.
func after(t, wait time.Duration) time.Duration { return t + min(wait, Never-t) }

// inOrder keeps decisions independent of Go's map order, and lets the caller change the map.
func inOrder[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}

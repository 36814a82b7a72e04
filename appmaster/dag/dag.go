// Package dag makes all of a driver's decisions: which task runs where, what is run again after a failure, which
// stragglers are copied, and how many executors are wanted. It has no I/O, clock, goroutine or lock.
//
// Its owner tells it the time and what happened, then carries out what it decided:
//
//	s.Advance(elapsed)
//	s.TaskEnded(report) // any number of events; late and repeated ones are harmless
//	for _, effect := range s.Decide() { ... }
//	wakeAt := s.Deadline()
//
// All times are offsets on a monotonic clock, so the wall clock can't move them.
package dag

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/conf"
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

// config is the settings, read once.
type config struct {
	settings.Allocation
	slots         int
	localityWait  time.Duration
	maxResultSize conf.Size

	ratio                                            float64
	backlogTimeout, sustainedBacklog                 time.Duration
	idleTimeout, cachedTimeout, trackingTimeout      time.Duration
	service, tracking                                bool
	decommission, migrateShuffle, migrateCached      bool
	maxTaskFailures, stageAttempts, executorFailures int

	exclude                            bool
	excludeTimeout                     time.Duration
	tasksPerExecutor, executorsPerNode int

	speculate                           bool
	quantile, multiplier                float64
	interval, minRuntime, durationLimit time.Duration
}

func readConfig(v settings.Values) config {
	migrate := settings.Decommission.Get(v) && settings.MigrateBlocks.Get(v)
	return config{
		Allocation:    v.Allocation(),
		slots:         v.Slots(),
		localityWait:  settings.LocalityWait.Get(v),
		maxResultSize: settings.MaxResultSize.Get(v),

		ratio:            settings.AllocationRatio.Get(v),
		backlogTimeout:   settings.BacklogTimeout.Get(v),
		sustainedBacklog: v.SustainedBacklog(),
		idleTimeout:      settings.IdleTimeout.Get(v),
		cachedTimeout:    settings.CachedIdleTimeout.Get(v),
		trackingTimeout:  settings.TrackingTimeout.Get(v),
		service:          settings.ShuffleService.Get(v),
		tracking:         settings.ShuffleTracking.Get(v),
		decommission:     settings.Decommission.Get(v),
		migrateShuffle:   migrate && settings.MigrateShuffleBlocks.Get(v),
		migrateCached:    migrate && settings.MigrateCachedBlocks.Get(v),
		maxTaskFailures:  settings.TaskMaxFailures.Get(v),
		stageAttempts:    settings.StageMaxAttempts.Get(v),
		executorFailures: v.ExecutorFailureLimit(),

		exclude:          settings.ExcludeOnFailure.Get(v),
		excludeTimeout:   settings.ExcludeTimeout.Get(v),
		tasksPerExecutor: settings.ExcludeTasksPerExecutor.Get(v),
		executorsPerNode: settings.ExcludeExecutorsPerNode.Get(v),

		speculate:     settings.Speculation.Get(v),
		quantile:      settings.SpeculationQuantile.Get(v),
		multiplier:    settings.SpeculationMultiplier.Get(v),
		interval:      settings.SpeculationInterval.Get(v),
		minRuntime:    settings.SpeculationMinRuntime.Get(v),
		durationLimit: settings.SpeculationThreshold.Get(v),
	}
}

// Scheduler is one application attempt's jobs and executors. It is for one goroutine.
type Scheduler struct {
	config  config
	now     time.Duration
	effects []Effect
	// broken, once set, is why no job can run any more.
	broken string

	jobs     []*job                 // in order of arrival
	shuffles map[*task.Stage]*Stage // map stages that the engine hasn't released
	stages   map[int32]*Stage       // those that have an ID, and so may have output
	active   []*Stage
	toFree   []*Stage // released, and to be freed once nothing uses them
	stale    bool     // which stages should be active may have changed
	visit    int      // marks the stages seen by one walk of the graph
	attempts map[AttemptID]*attempt

	nextStage    int32
	lastAttempt  AttemptID
	lastExecutor ExecutorID

	executors    map[ExecutorID]*executor
	nodes        map[string]*node
	available    []*executor // with a free slot, give or take those that have since left
	justFinished []*executor // have just finished tasks, and may be sent some ahead
	waiting      []*Stage    // scratch for dispatch
	blocks       map[task.Block]*executor
	uncached     map[task.Dataset]bool

	allocation
	migration
	localityAt, speculateAt time.Duration
}

// New returns a scheduler at time 0. The settings must have been checked.
func New(values settings.Values) *Scheduler {
	config := readConfig(values)
	return &Scheduler{
		config:      config,
		shuffles:    map[*task.Stage]*Stage{},
		stages:      map[int32]*Stage{},
		attempts:    map[AttemptID]*attempt{},
		executors:   map[ExecutorID]*executor{},
		nodes:       map[string]*node{},
		blocks:      map[task.Block]*executor{},
		uncached:    map[task.Dataset]bool{},
		allocation:  allocation{target: config.Initial, step: 1, frozen: true, growAt: Never, idleAt: Never, expireAt: Never, lastResortAt: Never},
		migration:   migration{moving: map[AttemptID]*move{}},
		localityAt:  Never,
		speculateAt: Never,
	}
}

// Advance sets the time of the events that follow. It never goes back.
func (s *Scheduler) Advance(now time.Duration) { s.now = max(s.now, now) }

// Decide returns what to do, in order. The slice is valid until the next event.
func (s *Scheduler) Decide() []Effect {
	for s.stale {
		s.replan()
	}
	s.freeReleased()
	s.speculate()
	s.dispatch()
	s.migrate()
	s.allocate()
	effects := s.effects
	s.effects = s.effects[:0]
	return effects
}

// Deadline is when Decide must next be called if nothing happens before.
func (s *Scheduler) Deadline() time.Duration {
	return min(s.localityAt, s.speculateAt, s.growAt, s.idleAt, s.expireAt)
}

func (s *Scheduler) emit(effect Effect) { s.effects = append(s.effects, effect) }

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

package dag

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/task"
)

const (
	// A slot would idle for a round trip after each task. So when tasks are much shorter than lookahead, about that
	// much work is queued on the executor, which returns what it can't start soon.
	lookahead     = 2 * time.Millisecond
	maxQueueDepth = 64 // for each slot
	// maxSkips bounds the search for a task that hasn't failed on an executor. One that fails everything so runs dry.
	maxSkips = 64
)

// dispatcher matches pending tasks with free slots.
type dispatcher struct {
	round      *round
	graph      *stageGraph
	executors  *executorTable
	blocks     *blockTable
	exclusion  *exclusion
	speculator *speculator
	attempts   *attemptTable

	// justFinished have finished tasks since the last dispatch, and may be sent some ahead.
	justFinished []*executor
	// waiting is, during a dispatch, the stages that still have a backlog.
	waiting []*Stage
	// localityAt is the first time at which pinned tasks stop waiting for their executors.
	localityAt time.Duration
}

// dispatch fills free slots: first with tasks that prefer them, then one executor after another, to spread the work.
func (d *dispatcher) dispatch() {
	d.waiting, d.localityAt = d.waiting[:0], Never
	hasPreferences := false
	for _, st := range d.graph.active {
		if st.backlog() > 0 {
			d.waiting = append(d.waiting, st)
			hasPreferences = hasPreferences || len(st.onExecutor)+len(st.onNode) > 0
		}
	}
	if hasPreferences {
		d.fillSlots(d.preferredTask)
	}
	d.fillSlots(d.anyTask)
	for _, e := range d.justFinished {
		for e.state == usable && d.offer(e, d.shortTask) {
		}
	}
	d.justFinished = d.justFinished[:0]
	for _, st := range d.waiting {
		if st.pinned.count > 0 && st.unpinAt > d.round.now {
			d.localityAt = min(d.localityAt, st.unpinAt)
		}
	}
}

// A chooser picks the task of a stage that an executor should run next.
type chooser func(*Stage, *executor) (position int, ok bool)

func (d *dispatcher) fillSlots(choose chooser) {
	for launched := true; launched && len(d.waiting) > 0; {
		launched = false
		d.executors.available = slices.DeleteFunc(d.executors.available, func(e *executor) bool {
			e.isAvailable = e.state == usable && len(e.attempts) < d.round.config.slots
			return !e.isAvailable
		})
		for _, e := range d.executors.available {
			if len(d.waiting) == 0 {
				return
			}
			launched = d.offer(e, choose) || launched
		}
	}
}

// offer launches one task on e, from the stage that has the fewest running, so that concurrent jobs share slots.
func (d *dispatcher) offer(e *executor, choose chooser) bool {
	slices.SortStableFunc(d.waiting, func(a, b *Stage) int { return len(a.live) - len(b.live) })
	for i, st := range d.waiting {
		if position, ok := choose(st, e); ok {
			d.launch(st, position, e)
			if st.backlog() == 0 {
				d.waiting = slices.Delete(d.waiting, i, i+1)
			}
			return true
		}
	}
	return false
}

func (d *dispatcher) anyTask(st *Stage, e *executor) (int, bool) {
	if position, ok := d.firstFor(st, &st.pending, e); ok {
		return position, true
	}
	if d.round.now >= st.unpinAt {
		if position, ok := d.firstFor(st, &st.pinned, e); ok {
			return position, true
		}
	}
	return d.speculator.copyFor(st, e)
}

func (d *dispatcher) firstFor(st *Stage, set *taskSet, e *executor) (int, bool) {
	skips := 0
	for position := range set.all {
		if position >= st.limit || skips == maxSkips {
			break
		}
		if !d.exclusion.avoids(st.failures[position], e) {
			return position, true
		}
		skips++
	}
	return 0, false
}

// shortTask picks a task to queue behind others. It leaves enough pending for every other slot.
func (d *dispatcher) shortTask(st *Stage, e *executor) (int, bool) {
	if st.recentDuration == 0 || st.pendingTasks() <= d.executors.usable*d.round.config.slots {
		return 0, false
	}
	if depth := min(int(lookahead/st.recentDuration), maxQueueDepth); len(e.attempts) >= depth*d.round.config.slots {
		return 0, false
	}
	if position, ok := d.preferredTask(st, e); ok {
		return position, true
	}
	return d.firstFor(st, &st.pending, e)
}

func (d *dispatcher) launch(st *Stage, position int, e *executor) {
	a := d.attempts.begin(st, position, e)
	launch := Launch{Attempt: a.Attempt, Of: st}
	for _, block := range st.blocksOf(position) {
		if holder := d.blocks.holders[block]; holder != nil && holder != e {
			if launch.Cached == nil {
				launch.Cached = map[task.Block]ExecutorID{}
			}
			launch.Cached[block] = holder.id
		}
	}
	d.round.emit(launch)
}

func (d *dispatcher) noteFinished(e *executor) {
	if n := len(d.justFinished); n == 0 || d.justFinished[n-1] != e {
		d.justFinished = append(d.justFinished, e)
	}
}

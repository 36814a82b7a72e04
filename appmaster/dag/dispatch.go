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

// dispatch fills free slots: first with tasks that prefer them, then one executor after another, to spread the work.
func (s *Scheduler) dispatch() {
	s.waiting, s.localityAt = s.waiting[:0], Never
	hasPreferences := false
	for _, st := range s.active {
		if st.backlog() > 0 {
			s.waiting = append(s.waiting, st)
			hasPreferences = hasPreferences || len(st.onExecutor)+len(st.onNode) > 0
		}
	}
	if hasPreferences {
		s.fillSlots(s.preferredTask)
	}
	s.fillSlots(s.anyTask)
	for _, e := range s.justFinished {
		for e.state == usable && s.offer(e, s.shortTask) {
		}
	}
	s.justFinished = s.justFinished[:0]
	for _, st := range s.waiting {
		if st.pinned.count > 0 && st.unpinAt > s.now {
			s.localityAt = min(s.localityAt, st.unpinAt)
		}
	}
}

// A chooser picks the task of a stage that an executor should run next.
type chooser func(*Stage, *executor) (position int, ok bool)

func (s *Scheduler) fillSlots(choose chooser) {
	for launched := true; launched && len(s.waiting) > 0; {
		launched = false
		s.available = slices.DeleteFunc(s.available, func(e *executor) bool {
			e.isAvailable = e.state == usable && len(e.attempts) < s.config.slots
			return !e.isAvailable
		})
		for _, e := range s.available {
			if len(s.waiting) == 0 {
				return
			}
			launched = s.offer(e, choose) || launched
		}
	}
}

// offer launches one task on e, from the stage that has the fewest running, so that concurrent jobs share slots.
func (s *Scheduler) offer(e *executor, choose chooser) bool {
	slices.SortStableFunc(s.waiting, func(a, b *Stage) int { return len(a.live) - len(b.live) })
	for i, st := range s.waiting {
		if position, ok := choose(st, e); ok {
			s.launch(st, position, e)
			if st.backlog() == 0 {
				s.waiting = slices.Delete(s.waiting, i, i+1)
			}
			return true
		}
	}
	return false
}

func (s *Scheduler) anyTask(st *Stage, e *executor) (int, bool) {
	if position, ok := s.firstFor(st, &st.pending, e); ok {
		return position, true
	}
	if s.now >= st.unpinAt {
		if position, ok := s.firstFor(st, &st.pinned, e); ok {
			return position, true
		}
	}
	return s.copyFor(st, e)
}

func (s *Scheduler) firstFor(st *Stage, set *taskSet, e *executor) (int, bool) {
	skips := 0
	for position := range set.all {
		if position >= st.limit || skips == maxSkips {
			break
		}
		if !s.avoids(st.failures[position], e) {
			return position, true
		}
		skips++
	}
	return 0, false
}

// shortTask picks a task to queue behind others. It leaves enough pending for every other slot.
func (s *Scheduler) shortTask(st *Stage, e *executor) (int, bool) {
	if st.recentDuration == 0 || st.pendingTasks() <= s.usable*s.config.slots {
		return 0, false
	}
	if depth := min(int(lookahead/st.recentDuration), maxQueueDepth); len(e.attempts) >= depth*s.config.slots {
		return 0, false
	}
	if position, ok := s.preferredTask(st, e); ok {
		return position, true
	}
	return s.firstFor(st, &st.pending, e)
}

func (s *Scheduler) launch(st *Stage, position int, e *executor) {
	t := &st.tasks[position]
	s.lastAttempt++
	a := &attempt{stage: st, position: position, executor: e, Attempt: Attempt{
		ID: s.lastAttempt, Executor: e.id, Stage: st.id, Index: st.index(position),
		Number: int(t.attempts), Speculative: t.running > 0, Launched: s.now,
	}}
	t.attempts++
	t.running++
	st.pending.remove(position)
	st.pinned.remove(position)
	st.copies = without(st.copies, position)
	st.busy++
	st.live[a.ID], s.attempts[a.ID], e.attempts[a.ID] = a, a, a
	if st.mapOutput != nil {
		st.written[e.node.name] = true
	}

	launch := Launch{Attempt: a.Attempt, Of: st}
	for _, block := range st.blocksOf(position) {
		if holder := s.blocks[block]; holder != nil && holder != e {
			if launch.Cached == nil {
				launch.Cached = map[task.Block]ExecutorID{}
			}
			launch.Cached[block] = holder.id
		}
	}
	s.emit(launch)
}

// slotFreed notes that e may be able to take a task.
func (s *Scheduler) slotFreed(e *executor) {
	if !e.isAvailable {
		e.isAvailable = true
		s.available = append(s.available, e)
	}
	s.noteIdle(e)
}

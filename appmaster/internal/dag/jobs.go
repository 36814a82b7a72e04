package dag

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/task"
)

type job struct {
	id         JobID
	stage      *Stage
	lineage    []*Stage // stage and all its ancestors
	streamed   bool
	stragglers []Straggler
}

// jobTable holds the jobs, and starts and stops the stages that they need.
type jobTable struct {
	round      *round
	graph      *stageGraph
	executors  *executorTable
	blocks     *blockTable
	outputs    *outputTracker
	speculator *speculator
	attempts   *attemptTable
	dispatcher *dispatcher

	// live jobs are in order of arrival. Each counts as a user of every stage in its lineage.
	live []*job
	// broken, once set, is why no job can run any more.
	broken string
}

// Submit starts a job. If spec is a map stage, the job is to complete its output. Otherwise it is to run the tasks
// (nil means all); streamed means that their results are passed on as they come, and so can't be taken back.
func (s *Scheduler) Submit(id JobID, spec *task.Stage, tasks []int, streamed bool) {
	j := &job{id: id, streamed: streamed}
	if spec.Partitions > 0 {
		j.stage = s.graph.shuffle(spec)
	} else {
		j.stage = s.graph.newStage(spec, tasks)
		j.stage.job = j
	}
	s.graph.visit++
	s.graph.walk(j.stage, func(st *Stage) ([]*Stage, bool) { return st.Parents, true }, func(st *Stage) {
		s.graph.identify(st)
		st.users++
		j.lineage = append(j.lineage, st)
	})
	s.jobs.live = append(s.jobs.live, j)
	s.graph.stale = true
	if s.jobs.broken != "" || j.stage.missing == 0 {
		s.jobs.end(j, s.jobs.broken)
	}
}

// Cancel ends a job, and stops the tasks that no other job needs.
func (s *Scheduler) Cancel(id JobID, reason string) {
	if j := s.jobs.byID(id); j != nil {
		s.jobs.end(j, reason)
	}
}

// Throttle lets only a job's first limit tasks start, for as long as its results are not being taken.
func (s *Scheduler) Throttle(id JobID, limit int) {
	if j := s.jobs.byID(id); j != nil && j.stage.run != nil {
		j.stage.limit = limit
	}
}

// Release frees a map stage's output once no job or task uses it.
func (s *Scheduler) Release(spec *task.Stage) {
	if st := s.graph.shuffles[spec]; st != nil {
		delete(s.graph.shuffles, spec)
		st.released = true
		s.graph.toFree = append(s.graph.toFree, st)
	}
}

// Fail ends every job, now and from now on.
func (s *Scheduler) Fail(reason string) {
	if s.jobs.broken == "" {
		s.jobs.broken = reason
	}
	for len(s.jobs.live) > 0 {
		s.jobs.end(s.jobs.live[0], reason)
	}
}

func (t *jobTable) byID(id JobID) *job {
	if i := slices.IndexFunc(t.live, func(j *job) bool { return j.id == id }); i >= 0 {
		return t.live[i]
	}
	return nil
}

func (t *jobTable) end(j *job, failure string) {
	t.live = without(t.live, j)
	t.graph.stale = true
	t.executors.idleAt = t.round.now
	for _, st := range j.lineage {
		if st.users--; st.users == 0 && st.run != nil {
			t.stopStage(st, failure)
		}
		if st.users == 0 && st.released && !slices.Contains(t.graph.toFree, st) {
			t.graph.toFree = append(t.graph.toFree, st)
		}
	}
	ended := JobEnded{Job: j.id, Failure: failure, Stragglers: j.stragglers}
	if j.stage.mapOutput == nil {
		t.graph.unidentify(j.stage)
	} else if failure == "" {
		ended.Sizes = j.stage.snapshot()
	}
	t.round.emit(ended)
}

func (t *jobTable) complete(st *Stage) {
	st.starter.stragglers = append(st.starter.stragglers, t.speculator.diagnose(st)...)
	t.stopStage(st, "")
	if st.job != nil {
		// What was read has been read well, so earlier losses were not consecutive.
		for _, ancestor := range st.job.lineage[:len(st.job.lineage)-1] {
			clear(ancestor.losses)
		}
	}
	for _, j := range slices.Clone(t.live) {
		if j.stage == st {
			t.end(j, "")
		}
	}
}

// abort fails the jobs that are waiting for a stage.
func (t *jobTable) abort(st *Stage, failure string) {
	if st.run != nil {
		t.stopStage(st, failure)
	}
	for _, j := range slices.Clone(t.live) {
		t.graph.visit++
		t.graph.walk(j.stage, func(st *Stage) ([]*Stage, bool) { return st.neededParents(), st.missing > 0 }, func(*Stage) {})
		if st.visited == t.graph.visit {
			t.end(j, failure)
		}
	}
}

const stageFailure = "Job aborted due to stage failure: "

// freeReleased waits for killed attempts too, since they may yet write files.
func (t *jobTable) freeReleased() {
	t.graph.toFree = slices.DeleteFunc(t.graph.toFree, func(st *Stage) bool {
		if st.users == 0 && st.busy == 0 && st.id != noID {
			t.outputs.free(st)
		}
		return st.users > 0 || st.id == noID
	})
}

// replan starts the stages that jobs need and can run, and stops those that no job needs.
func (t *jobTable) replan() {
	t.graph.stale = false
	t.graph.visit++
	enter := func(st *Stage) ([]*Stage, bool) {
		if st.run == nil && st.missing > 0 {
			st.cached = st.Spec.Blocks != nil && t.blocks.allCached(st)
		}
		return st.neededParents(), st.needsInputs()
	}
	for _, j := range t.live {
		t.graph.walk(j.stage, enter, func(st *Stage) {
			if st.run == nil && st.inputsReady() {
				t.startStage(st, j)
			}
		})
	}
	for _, st := range slices.Clone(t.graph.active) {
		if st.visited != t.graph.visit {
			t.stopStage(st, "no job needs it any more")
		}
	}
}

func (t *jobTable) startStage(st *Stage, j *job) {
	st.run = &run{
		starter: j, pending: newTaskSet(len(st.tasks)), limit: len(st.tasks),
		live: map[AttemptID]*attempt{}, failures: map[int]*taskFailures{}, permits: map[int]*attempt{},
	}
	for position, t := range st.tasks {
		if !t.done {
			st.pending.add(position)
		}
	}
	st.timings = newTimings(st)
	t.dispatcher.locate(st)
	t.graph.active = append(t.graph.active, st)
	t.graph.everStarted = true

	started := StageStarted{Stage: st.id, Attempt: st.runs, Job: j.id, Name: st.Spec.Name, Tasks: len(st.tasks), Missing: st.missing}
	for _, parent := range st.Parents {
		started.Parents = append(started.Parents, parent.id)
	}
	t.round.emit(started)
}

func (t *jobTable) stopStage(st *Stage, failure string) {
	for _, a := range inOrder(st.live) {
		t.attempts.kill(a)
	}
	t.round.emit(StageEnded{Stage: st.id, Attempt: st.runs, Failure: failure})
	st.run = nil
	st.runs++
	t.graph.active = without(t.graph.active, st)
	t.graph.stale = true
}

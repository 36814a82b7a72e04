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

// Submit starts a job. If spec is a map stage, the job is to complete its output. Otherwise it is to run the tasks
// (nil means all); streamed means that their results are passed on as they come, and so can't be taken back.
func (s *Scheduler) Submit(id JobID, spec *task.Stage, tasks []int, streamed bool) {
	j := &job{id: id, streamed: streamed}
	if spec.Partitions > 0 {
		j.stage = s.shuffle(spec)
	} else {
		j.stage = s.newStage(spec, tasks)
		j.stage.job = j
	}
	s.visit++
	s.walk(j.stage, func(st *Stage) ([]*Stage, bool) { return st.Parents, true }, func(st *Stage) {
		s.identify(st)
		st.users++
		j.lineage = append(j.lineage, st)
	})
	s.jobs = append(s.jobs, j)
	s.stale = true
	if s.broken != "" || j.stage.missing == 0 {
		s.endJob(j, s.broken)
	}
}

// Cancel ends a job, and stops the tasks that no other job needs.
func (s *Scheduler) Cancel(id JobID, reason string) {
	if j := s.job(id); j != nil {
		s.endJob(j, reason)
	}
}

// Throttle lets only a job's first limit tasks start, for as long as its results are not being taken.
func (s *Scheduler) Throttle(id JobID, limit int) {
	if j := s.job(id); j != nil && j.stage.run != nil {
		j.stage.limit = limit
	}
}

// Release frees a map stage's output once no job or task uses it.
func (s *Scheduler) Release(spec *task.Stage) {
	if st := s.shuffles[spec]; st != nil {
		delete(s.shuffles, spec)
		st.released = true
		s.toFree = append(s.toFree, st)
	}
}

// Fail ends every job, now and from now on.
func (s *Scheduler) Fail(reason string) {
	if s.broken == "" {
		s.broken = reason
	}
	for len(s.jobs) > 0 {
		s.endJob(s.jobs[0], reason)
	}
}

func (s *Scheduler) job(id JobID) *job {
	if i := slices.IndexFunc(s.jobs, func(j *job) bool { return j.id == id }); i >= 0 {
		return s.jobs[i]
	}
	return nil
}

func (s *Scheduler) endJob(j *job, failure string) {
	s.jobs = without(s.jobs, j)
	s.stale = true
	s.idleAt = s.now
	for _, st := range j.lineage {
		if st.users--; st.users == 0 && st.run != nil {
			s.stop(st, failure)
		}
		if st.users == 0 && st.released && !slices.Contains(s.toFree, st) {
			s.toFree = append(s.toFree, st)
		}
	}
	ended := JobEnded{Job: j.id, Failure: failure, Stragglers: j.stragglers}
	if j.stage.mapOutput == nil {
		s.unidentify(j.stage)
	} else if failure == "" {
		ended.Sizes = j.stage.snapshot()
	}
	s.emit(ended)
}

func (s *Scheduler) complete(st *Stage) {
	st.starter.stragglers = append(st.starter.stragglers, s.diagnose(st)...)
	s.stop(st, "")
	if st.job != nil {
		// What was read has been read well, so earlier losses were not consecutive.
		for _, ancestor := range st.job.lineage[:len(st.job.lineage)-1] {
			clear(ancestor.losses)
		}
	}
	for _, j := range slices.Clone(s.jobs) {
		if j.stage == st {
			s.endJob(j, "")
		}
	}
}

// abort fails the jobs that are waiting for a stage.
func (s *Scheduler) abort(st *Stage, failure string) {
	if st.run != nil {
		s.stop(st, failure)
	}
	for _, j := range slices.Clone(s.jobs) {
		s.visit++
		s.walk(j.stage, func(st *Stage) ([]*Stage, bool) { return st.neededParents(), st.missing > 0 }, func(*Stage) {})
		if st.visited == s.visit {
			s.endJob(j, failure)
		}
	}
}

const stageFailure = "Job aborted due to stage failure: "

// freeReleased waits for killed attempts too, since they may yet write files.
func (s *Scheduler) freeReleased() {
	s.toFree = slices.DeleteFunc(s.toFree, func(st *Stage) bool {
		if st.users == 0 && st.busy == 0 && st.id != noID {
			s.free(st)
		}
		return st.users > 0 || st.id == noID
	})
}

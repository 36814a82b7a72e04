package dag

import (
	"fmt"
	"time"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/conf"
)

// Outcome is how an attempt ended.
type Outcome int

// The outcomes, numbered as pb.TaskOutcome is. Only Failed counts towards spark.task.maxFailures, and Lost if the executor's exit is to blame.
const (
	Succeeded    Outcome = iota
	Failed               // it returned an error or panicked
	Fatal                // with an error that every attempt would meet
	FetchFailed          // it could not read shuffle output or another executor's cached block
	Killed               // by the driver, or it finished second
	Denied               // another attempt has the permit to commit
	Returned             // unstarted, from an executor's queue
	Lost                 // with its executor
	ResultTooBig         // on its own it passes spark.driver.maxResultSize
	DiskFailed           // its node's local disk is full or failing
)

func (o Outcome) String() string {
	return [...]string{"succeeded", "failed", "fatal", "fetch-failed", "killed", "denied", "returned", "lost", "result-too-big", "disk-failed"}[o]
}

// Report is an executor's word that an attempt has ended.
type Report struct {
	ID          AttemptID
	Executor    ExecutorID
	Outcome     Outcome
	Cause       string
	Duration    time.Duration
	ResultBytes int64
	Written     []Written
	Digest      uint64 // of a map task's output
	Losses      []Loss
}

type attempt struct {
	Attempt
	stage    *Stage
	position int
	executor *executor
	killed   bool // it can no longer win, but holds its slot
}

// TaskEnded takes an executor's report.
func (s *Scheduler) TaskEnded(r Report) {
	a := s.attempts[r.ID]
	if a == nil || a.Executor != r.Executor {
		return
	}
	st := a.stage
	if a.killed {
		s.end(a, Killed, "")
		return
	}
	if holder := st.permits[a.position]; r.Outcome == Succeeded && holder != nil && holder != a {
		r.Outcome = Denied
	}
	s.end(a, r.Outcome, r.Cause)
	switch r.Outcome {
	case Succeeded:
		s.succeed(a, r)
	case Failed:
		s.fail(a, r.Cause)
	case DiskFailed:
		s.diskFailed(a, r.Cause)
	case Fatal:
		s.abort(st, r.Cause)
	case ResultTooBig:
		s.abortForSize(st, 1, r.ResultBytes)
	case FetchFailed:
		s.fetchFailed(st, r.Losses, r.Cause)
	case Returned:
		st.recentDuration = lookahead
		if t := &st.tasks[a.position]; int(t.attempts) == a.Number+1 {
			t.attempts-- // It never ran.
		}
	case Killed, Denied, Lost:
	}
	s.requeue(st, a.position)
}

// end frees an attempt's slot.
func (s *Scheduler) end(a *attempt, outcome Outcome, cause string) {
	if !a.killed {
		a.withdraw()
	}
	delete(s.attempts, a.ID)
	delete(a.executor.attempts, a.ID)
	a.stage.busy--
	s.slotFreed(a.executor)

	ended := AttemptEnded{Attempt: a.Attempt, Outcome: outcome, Cause: cause}
	if outcome == Succeeded && a.stage.job != nil {
		ended.IsResult, ended.Position = true, a.position
	}
	s.emit(ended)
}

func (a *attempt) withdraw() {
	delete(a.stage.live, a.ID)
	a.stage.tasks[a.position].running--
	if a.stage.permits[a.position] == a {
		delete(a.stage.permits, a.position)
	}
}

func (s *Scheduler) kill(a *attempt) {
	a.withdraw()
	a.killed = true
	s.emit(Kill{ID: a.ID, Executor: a.Executor})
}

func (s *Scheduler) succeed(a *attempt, r Report) {
	st, e := a.stage, a.executor
	st.tasks[a.position].done = true
	st.missing--
	st.copies = without(st.copies, a.position)
	// One long task stops the queueing of tasks at once; it takes several short ones to resume. A result takes about a
	// nanosecond a byte to send.
	st.recentDuration = max(r.Duration+time.Duration(r.ResultBytes), st.recentDuration/2, time.Microsecond)
	st.timeSuccess(a, r.Duration, s.config.minRuntime)
	if st.tasks[a.position].running > 0 {
		for _, other := range inOrder(st.live) {
			if other.position == a.position {
				st.timeOvertaken(other, s.now-other.Launched, r.Duration)
				s.kill(other)
			}
		}
	}
	if n := len(s.justFinished); n == 0 || s.justFinished[n-1] != e {
		s.justFinished = append(s.justFinished, e)
	}
	s.blameExecutors(st, a.position, e)

	if st.mapOutput != nil {
		s.register(a, r)
	} else if st.resultBytes += r.ResultBytes; !st.job.streamed && s.config.maxResultSize > 0 && st.resultBytes > int64(s.config.maxResultSize) {
		s.abortForSize(st, len(st.tasks)-st.missing, st.resultBytes)
	}
	if st.missing == 0 && st.run != nil {
		s.complete(st)
	}
}

func (s *Scheduler) abortForSize(st *Stage, tasks int, bytes int64) {
	size := conf.Size(bytes).String()
	if size == s.config.maxResultSize.String() { // Rounding hides the excess.
		size = fmt.Sprint(bytes, " bytes")
	}
	s.abort(st, fmt.Sprintf(stageFailure+"Total size of serialized results of %d tasks (%v) is bigger than %s (%v); "+
		"iterate over the rows, write them to files, or raise the setting", tasks, size, settings.MaxResultSize.Name, s.config.maxResultSize))
}

// fail counts a failure against a task.
func (s *Scheduler) fail(a *attempt, cause string) {
	st := a.stage
	if st.run == nil || st.id != a.Stage || st.tasks[a.position].done {
		return
	}
	t := st.failuresOf(a.position)
	if t.failedOn = append(t.failedOn, a.executor); len(t.failedOn) >= s.config.maxTaskFailures {
		s.abort(st, fmt.Sprintf(stageFailure+"Task %[1]d in stage %[2]d.%[3]d failed %[4]d times, most recent failure: "+
			"Lost task %[1]d.%[5]d in stage %[2]d.%[3]d (TID %[6]d) (%[7]s executor %[8]d): %[9]s",
			a.Index, st.id, st.runs, len(t.failedOn), a.Number, a.ID, a.executor.node.name, a.Executor, cause))
	}
}

// MayCommit reports whether an attempt is the one of its task that may commit. It stays so until it ends or is killed.
func (s *Scheduler) MayCommit(id AttemptID) bool {
	a := s.attempts[id]
	if a == nil || a.killed {
		return false
	}
	if a.stage.permits[a.position] == nil {
		a.stage.permits[a.position] = a
	}
	return a.stage.permits[a.position] == a
}

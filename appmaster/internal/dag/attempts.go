package dag

import (
	"time"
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

// attemptTable holds the attempts of tasks.
type attemptTable struct {
	round     *round
	executors *executorTable

	// byID has an attempt from its launch until its end is reported or its executor is lost, even if it was killed.
	// Its executor has it for just as long, and its stage's run only while it may still win.
	byID map[AttemptID]*attempt
}

// TaskEnded takes an executor's report.
func (s *Scheduler) TaskEnded(r Report) {
	if a := s.attempts.byID[r.ID]; a != nil && a.Executor == r.Executor {
		s.outcomes.ended(a, r)
	}
}

// begin takes a slot, or a place in the executor's queue, for a new attempt of a task.
func (t *attemptTable) begin(st *Stage, position int, e *executor) *attempt {
	state := &st.tasks[position]
	t.round.lastAttempt++
	a := &attempt{stage: st, position: position, executor: e, Attempt: Attempt{
		ID: t.round.lastAttempt, Executor: e.id, Stage: st.id, Index: st.index(position),
		Number: int(state.attempts), Speculative: state.running > 0, Launched: t.round.now,
	}}
	state.attempts++
	state.running++
	st.pending.remove(position)
	st.pinned.remove(position)
	st.copies = without(st.copies, position)
	st.busy++
	st.live[a.ID], t.byID[a.ID], e.attempts[a.ID] = a, a, a
	if st.mapOutput != nil {
		st.written[e.node.name] = true
	}
	return a
}

// end frees an attempt's slot.
func (t *attemptTable) end(a *attempt, outcome Outcome, cause string) {
	if !a.killed {
		a.withdraw()
	}
	delete(t.byID, a.ID)
	delete(a.executor.attempts, a.ID)
	a.stage.busy--
	t.executors.slotFreed(a.executor)

	ended := AttemptEnded{Attempt: a.Attempt, Outcome: outcome, Cause: cause}
	if outcome == Succeeded && a.stage.job != nil {
		ended.IsResult, ended.Position = true, a.position
	}
	t.round.emit(ended)
}

func (a *attempt) withdraw() {
	delete(a.stage.live, a.ID)
	a.stage.tasks[a.position].running--
	if a.stage.permits[a.position] == a {
		delete(a.stage.permits, a.position)
	}
}

func (t *attemptTable) kill(a *attempt) {
	a.withdraw()
	a.killed = true
	t.round.emit(Kill{ID: a.ID, Executor: a.Executor})
}

// MayCommit reports whether an attempt is the one of its task that may commit. It stays so until it ends or is killed.
func (s *Scheduler) MayCommit(id AttemptID) bool {
	a := s.attempts.byID[id]
	if a == nil || a.killed {
		return false
	}
	if a.stage.permits[a.position] == nil {
		a.stage.permits[a.position] = a
	}
	return a.stage.permits[a.position] == a
}

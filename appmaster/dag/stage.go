package dag

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/task"
)

const noID = -1

// Stage is the state of a task.Stage: of a map stage across jobs, of a result stage within one.
type Stage struct {
	Spec    *task.Stage
	Parents []*Stage // one for each of Spec.Inputs

	// id also names the stage's files. A freed stage gets a new one, so their removal can't race with a rerun.
	id       int32
	children []*Stage // those that have an id
	job      *job     // of a result stage
	indexes  []int    // the job's tasks, or nil for all. Tasks are otherwise known by their position.
	tasks    []taskState
	missing  int // tasks not done
	runs     int
	users    int // jobs that it is an ancestor or the last stage of
	busy     int // attempts and moves not yet ended, killed ones too
	released bool
	visited  int
	// cached means that its tasks are expected to find their blocks, and so not to read the inputs that are ForBlocks.
	cached bool

	*mapOutput // of a map stage
	*run       // while active
}

type taskState struct {
	attempts int32
	running  int16 // attempts that may still win
	done     bool
}

// run is what a stage needs only while its tasks are being run.
type run struct {
	starter *job
	// Pending tasks are pinned if they wait for the executor that has their cached block.
	pending, pinned taskSet
	live            map[AttemptID]*attempt
	failures        map[int]*taskFailures
	permits         map[int]*attempt
	limit           int // only tasks below it may start
	resultBytes     int64
	// recentDuration is the recent tasks' duration; 0 until one is known.
	recentDuration time.Duration

	locality
	timings
}

// ID is the stage's number in the application.
func (st *Stage) ID() int32 { return st.id }

// InputVersion changes whenever the Outputs of the stage's Parents do.
func (st *Stage) InputVersion() int {
	sum := 0
	for _, parent := range st.Parents {
		sum += parent.version
	}
	return sum
}

func (st *Stage) index(position int) int {
	if st.indexes != nil {
		return st.indexes[position]
	}
	return position
}

func (st *Stage) inputsReady() bool {
	return !slices.ContainsFunc(st.neededParents(), func(parent *Stage) bool { return !parent.Complete() })
}

// Complete reports whether all of the stage's tasks are done. A task may be launched though one of its Parents is not.
func (st *Stage) Complete() bool { return st.missing == 0 }

func (st *Stage) neededParents() []*Stage {
	if !st.cached {
		return st.Parents
	}
	var needed []*Stage
	for i, input := range st.Spec.Inputs {
		if !input.ForBlocks {
			needed = append(needed, st.Parents[i])
		}
	}
	return needed
}

func (st *Stage) pendingTasks() int { return st.pending.count + st.pinned.count }

// backlog is how many attempts the stage would start, given slots.
func (st *Stage) backlog() int {
	n := st.pendingTasks()
	if st.limit < len(st.tasks) {
		n = countBelow(&st.pending, st.limit) + countBelow(&st.pinned, st.limit)
	}
	if n += len(st.copies); n == 0 || !st.inputsReady() {
		return 0
	}
	return n
}

func countBelow(set *taskSet, limit int) (n int) {
	for position := range set.all {
		if position >= limit {
			break
		}
		n++
	}
	return n
}

func (s *Scheduler) newStage(spec *task.Stage, indexes []int) *Stage {
	st := &Stage{Spec: spec, id: noID, indexes: indexes, missing: spec.Tasks}
	if indexes != nil {
		st.missing = len(indexes)
	}
	st.tasks = make([]taskState, st.missing)
	for _, input := range spec.Inputs {
		st.Parents = append(st.Parents, s.shuffle(input.Stage))
	}
	return st
}

func (s *Scheduler) shuffle(spec *task.Stage) *Stage {
	st := s.shuffles[spec]
	if st == nil {
		st = s.newStage(spec, nil)
		st.mapOutput = newMapOutput(spec)
		s.shuffles[spec] = st
	}
	return st
}

// walk calls enter for st, then walks the parents that it returns and, if it said to, calls leave. It meets no stage
// twice until s.visit changes.
func (s *Scheduler) walk(st *Stage, enter func(*Stage) (parents []*Stage, entered bool), leave func(*Stage)) {
	if st.visited == s.visit {
		return
	}
	st.visited = s.visit
	if parents, entered := enter(st); entered {
		for _, parent := range parents {
			s.walk(parent, enter, leave)
		}
		leave(st)
	}
}

// needsInputs is false while every unfinished task is running: those may well have read what has since been lost.
func (st *Stage) needsInputs() bool {
	return st.missing > 0 && (st.run == nil || st.pendingTasks() > 0)
}

// replan starts the stages that jobs need and can run, and stops those that no job needs.
func (s *Scheduler) replan() {
	s.stale = false
	s.visit++
	enter := func(st *Stage) ([]*Stage, bool) {
		if st.run == nil && st.missing > 0 {
			st.cached = st.Spec.Blocks != nil && s.allCached(st)
		}
		return st.neededParents(), st.needsInputs()
	}
	for _, j := range s.jobs {
		s.walk(j.stage, enter, func(st *Stage) {
			if st.run == nil && st.inputsReady() {
				s.start(st, j)
			}
		})
	}
	for _, st := range slices.Clone(s.active) {
		if st.visited != s.visit {
			s.stop(st, "no job needs it any more")
		}
	}
}

func (s *Scheduler) identify(st *Stage) {
	if st.id != noID {
		return
	}
	st.id = s.nextStage
	s.nextStage++
	s.stages[st.id] = st
	for _, parent := range st.Parents {
		parent.children = append(parent.children, st)
	}
}

func (s *Scheduler) unidentify(st *Stage) {
	delete(s.stages, st.id)
	st.id, st.runs = noID, 0
	for _, parent := range st.Parents {
		parent.children = without(parent.children, st)
	}
}

func (s *Scheduler) start(st *Stage, j *job) {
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
	s.locate(st)
	s.active = append(s.active, st)
	s.frozen = false

	started := StageStarted{Stage: st.id, Attempt: st.runs, Job: j.id, Name: st.Spec.Name, Tasks: len(st.tasks), Missing: st.missing}
	for _, parent := range st.Parents {
		started.Parents = append(started.Parents, parent.id)
	}
	s.emit(started)
}

func (s *Scheduler) stop(st *Stage, failure string) {
	for _, a := range inOrder(st.live) {
		s.kill(a)
	}
	s.emit(StageEnded{Stage: st.id, Attempt: st.runs, Failure: failure})
	st.run = nil
	st.runs++
	s.active = without(s.active, st)
	s.stale = true
}

// requeue makes a task pending if it is unfinished and nothing is running it.
func (s *Scheduler) requeue(st *Stage, position int) {
	if t := st.tasks[position]; st.run != nil && !t.done && t.running == 0 {
		st.pending.add(position)
		st.copies = without(st.copies, position)
		s.stale = s.stale || !st.inputsReady()
	}
}

// Progress is how far a running stage has come.
type Progress struct {
	Stage                int32
	Name                 string
	Tasks, Done, Running int
}

// Progress describes the running stages.
func (s *Scheduler) Progress() []Progress {
	var all []Progress
	for _, st := range s.active {
		all = append(all, Progress{st.id, st.Spec.Name, len(st.tasks), len(st.tasks) - st.missing, min(len(st.live), s.usable*s.config.slots)})
	}
	return all
}

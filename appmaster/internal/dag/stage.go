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

// stageGraph holds the stages, and which of them are running.
type stageGraph struct {

	// shuffles has the map stages that the engine hasn't released.
	shuffles map[*task.Stage]*Stage
	// byID has the stages that have an ID, and so may have output. An ID is never used twice.
	byID   map[int32]*Stage
	nextID int32
	// active has just the stages that have a run, in the order in which they started.
	active []*Stage
	// toFree are released, and wait until no job, attempt or move uses them.
	toFree []*Stage
	// stale is set when which stages should be active may have changed. Decide leaves it clear.
	stale bool
	// visit marks the stages seen by one walk.
	visit int
	// everStarted is set from the first stage's start on.
	everStarted bool
}

func (g *stageGraph) newStage(spec *task.Stage, indexes []int) *Stage {
	st := &Stage{Spec: spec, id: noID, indexes: indexes, missing: spec.Tasks}
	if indexes != nil {
		st.missing = len(indexes)
	}
	st.tasks = make([]taskState, st.missing)
	for _, input := range spec.Inputs {
		st.Parents = append(st.Parents, g.shuffle(input.Stage))
	}
	return st
}

func (g *stageGraph) shuffle(spec *task.Stage) *Stage {
	st := g.shuffles[spec]
	if st == nil {
		st = g.newStage(spec, nil)
		st.mapOutput = newMapOutput(spec)
		g.shuffles[spec] = st
	}
	return st
}

// walk calls enter for st, then walks the parents that it returns and, if it said to, calls leave. It meets no stage
// twice until s.visit changes.
func (g *stageGraph) walk(st *Stage, enter func(*Stage) (parents []*Stage, entered bool), leave func(*Stage)) {
	if st.visited == g.visit {
		return
	}
	st.visited = g.visit
	if parents, entered := enter(st); entered {
		for _, parent := range parents {
			g.walk(parent, enter, leave)
		}
		leave(st)
	}
}

// needsInputs is false while every unfinished task is running: those may well have read what has since been lost.
func (st *Stage) needsInputs() bool {
	return st.missing > 0 && (st.run == nil || st.pendingTasks() > 0)
}

func (g *stageGraph) identify(st *Stage) {
	if st.id != noID {
		return
	}
	st.id = g.nextID
	g.nextID++
	g.byID[st.id] = st
	for _, parent := range st.Parents {
		parent.children = append(parent.children, st)
	}
}

func (g *stageGraph) unidentify(st *Stage) {
	delete(g.byID, st.id)
	st.id, st.runs = noID, 0
	for _, parent := range st.Parents {
		parent.children = without(parent.children, st)
	}
}

// requeue makes a task pending if it is unfinished and nothing is running it.
func (g *stageGraph) requeue(st *Stage, position int) {
	if t := st.tasks[position]; st.run != nil && !t.done && t.running == 0 {
		st.pending.add(position)
		st.copies = without(st.copies, position)
		g.stale = g.stale || !st.inputsReady()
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
	for _, st := range s.graph.active {
		running := min(len(st.live), s.executors.usable*s.round.config.slots)
		all = append(all, Progress{st.id, st.Spec.Name, len(st.tasks), len(st.tasks) - st.missing, running})
	}
	return all
}

// unpin lets the tasks that wait for e run anywhere.
func (g *stageGraph) unpin(e *executor) {
	for _, st := range g.active {
		for _, position := range st.onExecutor[e.id] {
			if st.pinned.has(position) {
				st.pinned.remove(position)
				st.pending.add(position)
			}
		}
		delete(st.onExecutor, e.id)
	}
}

// eachOutputAt calls visit with every output at the servers that match.
func (g *stageGraph) eachOutputAt(match func(Server) bool, visit func(st *Stage, position int)) {
	for _, st := range inOrder(g.byID) {
		if st.mapOutput == nil {
			continue
		}
		for position := range st.outputs {
			if server := st.outputs[position].Server; server.Node != "" && match(server) {
				visit(st, position)
			}
		}
	}
}

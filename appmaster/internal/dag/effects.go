package dag

import (
	"time"

	"github.com/bobbin/bobbin/appmaster/task"
)

// An Effect is something for the Scheduler's owner to do or to record: one of the types in this file.
type Effect interface{ effect() }

// Attempt describes one run of a task.
type Attempt struct {
	ID          AttemptID
	Executor    ExecutorID
	Stage       int32
	Index       int // among the tasks of the task.Stage
	Number      int // from 0
	Speculative bool
	Launched    time.Duration
}

// Launch sends a task to an executor. If all slots there are taken, the executor queues it briefly, then returns it.
type Launch struct {
	Attempt
	Of *Stage
	// Cached says which of the task's blocks other executors hold.
	Cached map[task.Block]ExecutorID
}

// Kill stops an attempt, whose end is still to be reported.
type Kill struct {
	ID       AttemptID
	Executor ExecutorID
}

// AttemptEnded follows each Launch once. A result task that Succeeded IsResult, at a Position among its job's.
// A position succeeds again only after a rollback, and never in a streamed job.
type AttemptEnded struct {
	Attempt
	Outcome  Outcome
	Cause    string
	IsResult bool
	Position int
}

// StageStarted says that a stage has begun to run its missing tasks.
type StageStarted struct {
	Stage   int32
	Attempt int
	Job     JobID
	Name    string
	Tasks   int
	Missing int
	Parents []int32
}

// StageEnded follows each StageStarted once. Failure is empty if the stage is complete.
type StageEnded struct {
	Stage   int32
	Attempt int
	Failure string
}

// JobEnded follows each Submit once. Failure is empty if the job succeeded; a map job then has Sizes.
type JobEnded struct {
	Job        JobID
	Failure    string
	Sizes      task.Sizes
	Stragglers []Straggler
}

// RemoveShuffle deletes a stage's output files on the nodes.
type RemoveShuffle struct {
	Stage int32
	Nodes []string
}

// DropDataset has every executor drop a dataset's blocks, and cache no more of them.
type DropDataset struct{ Dataset task.Dataset }

// Ask sets how many more executors the cluster should grant, and where not.
type Ask struct {
	Count int
	Avoid []string
}

// Dismiss gives an executor's container back. The Scheduler has forgotten it.
type Dismiss struct {
	Executor ExecutorID
	Reason   string
}

// MoveOutput has an executor copy a map task's output to its own node.
type MoveOutput struct {
	ID    AttemptID
	To    ExecutorID
	Stage int32
	Map   int
	Output
}

// MoveBlock has an executor copy a cached block from another.
type MoveBlock struct {
	ID       AttemptID
	To, From ExecutorID
	Block    task.Block
}

// Vacated says that a draining node has no executor and no output left.
type Vacated struct{ Node string }

// SlowNode says that a node keeps producing stragglers, and how many so far.
type SlowNode struct {
	Node       string
	Stragglers int
}

// Notice is something that the user should be told.
type Notice struct{ Text string }

func (Launch) effect()        {}
func (Kill) effect()          {}
func (AttemptEnded) effect()  {}
func (StageStarted) effect()  {}
func (StageEnded) effect()    {}
func (JobEnded) effect()      {}
func (RemoveShuffle) effect() {}
func (DropDataset) effect()   {}
func (Ask) effect()           {}
func (Dismiss) effect()       {}
func (MoveOutput) effect()    {}
func (MoveBlock) effect()     {}
func (Vacated) effect()       {}
func (SlowNode) effect()      {}
func (Notice) effect()        {}

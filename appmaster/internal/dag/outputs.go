package dag

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/task"
)

// Server is where map output is fetched from: an executor, or if that is 0, its node's shuffle service.
type Server struct {
	Node     string
	Executor ExecutorID
}

// Output is what one attempt of a map task wrote. If that was nothing, it has no Server and can't be lost.
type Output struct {
	Server
	Attempt int32
	writer  ExecutorID
}

// Loss is an output that a task could not fetch.
type Loss struct {
	Stage       int32
	Map         int
	Attempt     int32
	Server      Server
	Unreachable bool // the server is, rather than this output being missing or corrupt
}

type mapOutput struct {
	outputs []Output
	version int
	written map[string]bool // nodes that may have files
	// digests outlive the outputs, to tell whether a rerun wrote the same. 0 means that the task has never finished.
	digests []uint64
	losses  map[int]int
	sizes
}

func newMapOutput(spec *task.Stage) *mapOutput {
	return &mapOutput{
		outputs: make([]Output, spec.Tasks), digests: make([]uint64, spec.Tasks),
		written: map[string]bool{}, losses: map[int]int{}, sizes: newSizes(spec),
	}
}

// Outputs has an entry for each task of a complete map stage. It is valid until the next event.
func (st *Stage) Outputs() []Output { return st.outputs }

// serviceRetryAfter is how long a shuffle service that didn't answer is done without.
const serviceRetryAfter = 5 * time.Minute

// outputTracker is the only writer of the stages' mapOutput.outputs, and keeps each executor's and node's count of them.
type outputTracker struct {
	round      *round
	graph      *stageGraph
	executors  *executorTable
	evacuation *evacuation
	exclusion  *exclusion
}

func (o *outputTracker) serverOf(e *executor) Server {
	if o.round.config.service && o.round.now >= e.node.serviceBackAt {
		return Server{Node: e.node.name}
	}
	return Server{Node: e.node.name, Executor: e.id}
}

// place is the only writer of outputs, and keeps each server's count.
func (o *outputTracker) place(st *Stage, position int, output Output) {
	o.count(output.Server, 1)
	o.count(st.outputs[position].Server, -1)
	st.outputs[position] = output
	st.version++
	if o.evacuation.isEvacuated(output.Server) {
		o.evacuation.moves = append(o.evacuation.moves, &move{stage: st, position: position})
	}
}

func (o *outputTracker) count(server Server, change int) {
	if e := o.executors.byID[server.Executor]; e != nil {
		if e.outputs += change; e.outputs == 0 {
			o.executors.idleAt = o.round.now
		}
	} else if server.Node != "" && server.Executor == 0 {
		o.executors.nodes[server.Node].outputs += change
	}
}

// undo makes a finished task unfinished.
func (o *outputTracker) undo(st *Stage, position int) {
	if !st.tasks[position].done {
		return
	}
	if st.mapOutput != nil {
		o.place(st, position, Output{})
	}
	st.tasks[position].done = false
	st.missing++
	o.graph.stale = true
	o.graph.requeue(st, position)
}

func (o *outputTracker) free(st *Stage) {
	for position := range st.tasks {
		o.undo(st, position)
	}
	if len(st.written) > 0 {
		o.round.emit(RemoveShuffle{Stage: st.id, Nodes: slices.Sorted(maps.Keys(st.written))})
	}
	clear(st.written)
	clear(st.losses)
	o.graph.unidentify(st)
}

func (server Server) is(other Server) bool { return server == other }

// serverDown gives up on a server. Executors stand in for their node's shuffle service, so what a live one wrote is
// not lost, and whatever is rebuilt on that node can be read.
func (o *outputTracker) serverDown(server Server, cause string) {
	if e := o.executors.byID[server.Executor]; e != nil {
		o.graph.eachOutputAt(server.is, o.undo)
		o.exclusion.excludeExecutor(e, "its shuffle output can't be fetched")
		return
	}
	o.round.emit(Notice{fmt.Sprintf("the shuffle service on %s doesn't answer, so executors there serve their own output: %s", server.Node, cause)})
	o.executors.nodes[server.Node].serviceBackAt = o.round.now + serviceRetryAfter
	o.graph.eachOutputAt(server.is, func(st *Stage, position int) {
		output := st.outputs[position]
		if e := o.executors.byID[output.writer]; e != nil && e.connected() {
			output.Executor = e.id
			o.place(st, position, output)
		} else {
			o.undo(st, position)
		}
	})
}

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

func (s *Scheduler) serverOf(e *executor) Server {
	if s.config.service && s.now >= e.node.serviceBackAt {
		return Server{Node: e.node.name}
	}
	return Server{Node: e.node.name, Executor: e.id}
}

// place is the only writer of outputs, and keeps each server's count.
func (s *Scheduler) place(st *Stage, position int, output Output) {
	s.count(output.Server, 1)
	s.count(st.outputs[position].Server, -1)
	st.outputs[position] = output
	st.version++
	if s.isEvacuated(output.Server) {
		s.moves = append(s.moves, &move{stage: st, position: position})
	}
}

func (s *Scheduler) count(server Server, change int) {
	if e := s.executors[server.Executor]; e != nil {
		if e.outputs += change; e.outputs == 0 {
			s.idleAt = s.now
		}
	} else if server.Node != "" && server.Executor == 0 {
		s.nodes[server.Node].outputs += change
	}
}

func (s *Scheduler) register(a *attempt, r Report) {
	st, digest := a.stage, r.Digest|1
	earlier := st.digests[a.position]
	st.digests[a.position] = digest
	st.version++ // even if it wrote nothing, the stage may now be complete
	if earlier != digest {
		st.record(a.position, r.Written)
	}
	if len(r.Written) > 0 {
		s.place(st, a.position, Output{Server: s.serverOf(a.executor), Attempt: int32(a.Number), writer: a.Executor})
	}
	if earlier != 0 && earlier != digest && !st.Spec.Keyed {
		for _, child := range slices.Clone(st.children) {
			s.rollBack(child, st)
		}
	}
}

// rollBack discards all that a stage made from an earlier version of its parent's output. If its own output then
// comes out differently, its readers follow.
func (s *Scheduler) rollBack(st, parent *Stage) {
	if st.id == noID {
		return
	}
	s.dropBlocksFrom(st, parent)
	if st.job != nil && st.job.streamed && st.missing < len(st.tasks) {
		s.abort(st, fmt.Sprintf(stageFailure+"stage %d (%s) lost output and wrote different rows when run again, after "+
			"some results had been passed on; cache or write the frame before iterating over it", parent.id, parent.Spec.Name))
		return
	}
	if st.run != nil {
		s.stop(st, fmt.Sprintf("stage %d wrote different rows when run again", parent.id))
	}
	for position := range st.tasks {
		s.undo(st, position)
	}
}

// dropBlocksFrom gives up caching what a stage made from its parent's earlier output. Blocks that were computed from
// then on would not fit with those.
func (s *Scheduler) dropBlocksFrom(st, parent *Stage) {
	for i, input := range st.Spec.Inputs {
		if !input.ForBlocks || st.Parents[i] != parent {
			continue
		}
		for _, blocks := range st.Spec.Blocks {
			for _, block := range blocks {
				if !s.uncached[block.Dataset] {
					s.emit(Notice{fmt.Sprintf("stage %d (%s) wrote different rows when run again, so a frame that was made from it is no longer cached", parent.id, parent.Spec.Name)})
					s.Uncache(block.Dataset)
				}
			}
		}
	}
}

// undo makes a finished task unfinished.
func (s *Scheduler) undo(st *Stage, position int) {
	if !st.tasks[position].done {
		return
	}
	if st.mapOutput != nil {
		s.place(st, position, Output{})
	}
	st.tasks[position].done = false
	st.missing++
	s.stale = true
	s.requeue(st, position)
}

func (s *Scheduler) free(st *Stage) {
	for position := range st.tasks {
		s.undo(st, position)
	}
	if len(st.written) > 0 {
		s.emit(RemoveShuffle{Stage: st.id, Nodes: slices.Sorted(maps.Keys(st.written))})
	}
	clear(st.written)
	clear(st.losses)
	s.unidentify(st)
}

// eachOutputAt calls visit with every output at the servers that match.
func (s *Scheduler) eachOutputAt(match func(Server) bool, visit func(st *Stage, position int)) {
	for _, st := range inOrder(s.stages) {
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

func (server Server) is(other Server) bool { return server == other }

// fetchFailed forgets what a task couldn't read, unless that has been rebuilt or moved since the task was sent.
func (s *Scheduler) fetchFailed(reader *Stage, losses []Loss, cause string) {
	exhausted := false
	if reader.cached {
		reader.cached, s.stale = false, true
	}
	for _, loss := range losses {
		st := s.stages[loss.Stage]
		if st == nil || st.mapOutput == nil || loss.Map < 0 || loss.Map >= len(st.outputs) {
			continue
		}
		if now := st.outputs[loss.Map]; now.Node == "" || now.Server != loss.Server || now.Attempt != loss.Attempt {
			continue
		}
		if !s.isEvacuated(loss.Server) {
			st.losses[loss.Map]++
			exhausted = exhausted || st.losses[loss.Map] >= s.config.stageAttempts
		}
		if loss.Unreachable {
			s.serverDown(loss.Server, cause)
		} else {
			s.undo(st, loss.Map)
		}
	}
	if exhausted {
		s.abort(reader, fmt.Sprintf(stageFailure+"stage %d (%s) has failed the maximum allowable number of times: %d. "+
			"Most recent failure reason: %s", reader.id, reader.Spec.Name, s.config.stageAttempts, cause))
	}
}

// serverDown gives up on a server. Executors stand in for their node's shuffle service, so what a live one wrote is
// not lost, and whatever is rebuilt on that node can be read.
func (s *Scheduler) serverDown(server Server, cause string) {
	if e := s.executors[server.Executor]; e != nil {
		s.eachOutputAt(server.is, s.undo)
		s.exclude(e, "its shuffle output can't be fetched")
		return
	}
	s.emit(Notice{fmt.Sprintf("the shuffle service on %s doesn't answer, so executors there serve their own output: %s", server.Node, cause)})
	s.nodes[server.Node].serviceBackAt = s.now + serviceRetryAfter
	s.eachOutputAt(server.is, func(st *Stage, position int) {
		output := st.outputs[position]
		if e := s.executors[output.writer]; e != nil && e.connected() {
			output.Executor = e.id
			s.place(st, position, output)
		} else {
			s.undo(st, position)
		}
	})
}

package dag

import (
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/conf"
)

// outcomes decides what follows from the end of an attempt: a finished stage, a retry, a rollback or a failed job.
// What it counts is kept in the stage.
type outcomes struct {
	round      *round
	graph      *stageGraph
	executors  *executorTable
	evacuation *evacuation
	blocks     *blockTable
	exclusion  *exclusion
	outputs    *outputTracker
	attempts   *attemptTable
	dispatcher *dispatcher
	jobs       *jobTable
}

func (o *outcomes) ended(a *attempt, r Report) {
	st := a.stage
	if a.killed {
		o.attempts.end(a, Killed, "")
		return
	}
	if holder := st.permits[a.position]; r.Outcome == Succeeded && holder != nil && holder != a {
		r.Outcome = Denied
	}
	o.attempts.end(a, r.Outcome, r.Cause)
	switch r.Outcome {
	case Succeeded:
		o.succeed(a, r)
	case Failed:
		o.fail(a, r.Cause)
	case DiskFailed:
		o.diskFailed(a, r.Cause)
	case Fatal:
		o.jobs.abort(st, r.Cause)
	case ResultTooBig:
		o.abortForSize(st, 1, r.ResultBytes)
	case FetchFailed:
		o.fetchFailed(st, r.Losses, r.Cause)
	case Returned:
		st.recentDuration = lookahead
		if t := &st.tasks[a.position]; int(t.attempts) == a.Number+1 {
			t.attempts-- // It never ran.
		}
	case Killed, Denied, Lost:
	}
	o.graph.requeue(st, a.position)
}

func (o *outcomes) succeed(a *attempt, r Report) {
	st, e := a.stage, a.executor
	st.tasks[a.position].done = true
	st.missing--
	st.copies = without(st.copies, a.position)
	// One long task stops the queueing of tasks at once; it takes several short ones to resume. A result takes about a
	// nanosecond a byte to send.
	st.recentDuration = max(r.Duration+time.Duration(r.ResultBytes), st.recentDuration/2, time.Microsecond)
	st.timeSuccess(a, r.Duration, o.round.config.minRuntime)
	if st.tasks[a.position].running > 0 {
		for _, other := range inOrder(st.live) {
			if other.position == a.position {
				st.timeOvertaken(other, o.round.now-other.Launched, r.Duration)
				o.attempts.kill(other)
			}
		}
	}
	o.dispatcher.noteFinished(e)
	o.exclusion.blameExecutors(st, a.position, e)

	if st.mapOutput != nil {
		o.register(a, r)
	} else if st.resultBytes += r.ResultBytes; !st.job.streamed && o.round.config.maxResultSize > 0 &&
		st.resultBytes > int64(o.round.config.maxResultSize) {
		o.abortForSize(st, len(st.tasks)-st.missing, st.resultBytes)
	}
	if st.missing == 0 && st.run != nil {
		o.jobs.complete(st)
	}
}

func (o *outcomes) abortForSize(st *Stage, tasks int, bytes int64) {
	size := conf.Size(bytes).String()
	if size == o.round.config.maxResultSize.String() { // Rounding hides the excess.
		size = fmt.Sprint(bytes, " bytes")
	}
	o.jobs.abort(st, fmt.Sprintf(stageFailure+"Total size of serialized results of %d tasks (%v) is bigger than %s (%v); "+
		"iterate over the rows, write them to files, or raise the setting", tasks, size, settings.MaxResultSize.Name, o.round.config.maxResultSize))
}

// fail counts a failure against a task.
func (o *outcomes) fail(a *attempt, cause string) {
	st := a.stage
	if st.run == nil || st.id != a.Stage || st.tasks[a.position].done {
		return
	}
	t := st.failuresOf(a.position)
	if t.failedOn = append(t.failedOn, a.executor); len(t.failedOn) >= o.round.config.maxTaskFailures {
		o.jobs.abort(st, fmt.Sprintf(stageFailure+"Task %[1]d in stage %[2]d.%[3]d failed %[4]d times, most recent failure: "+
			"Lost task %[1]d.%[5]d in stage %[2]d.%[3]d (TID %[6]d) (%[7]s executor %[8]d): %[9]s",
			a.Index, st.id, st.runs, len(t.failedOn), a.Number, a.ID, a.executor.node.name, a.Executor, cause))
	}
}

// diskFailed leaves a node even if all executors are there, since a retry would fail within milliseconds.
func (o *outcomes) diskFailed(a *attempt, cause string) {
	st, n := a.stage, a.executor.node
	t := st.failuresOf(a.position)
	if t.badDisks++; t.badDisks >= maxBadDisks {
		o.jobs.abort(st, fmt.Sprintf(stageFailure+"Task %d in stage %d met a full or failing local disk %d times, most recently on %s: %s; "+
			"free room in the nodes' work folders, or spread the job over more nodes", a.Index, st.id, t.badDisks, n.name, cause))
		return
	}
	o.exclusion.excludeNode(n, diskExclusionTimeout, "its local disk failed a task: "+cause)
	for _, e := range inOrder(o.executors.byID) {
		if e.node == n && e.state == usable {
			o.evacuation.retire(e, "its node's local disk is full or failing", o.round.config.migrateShuffle, o.round.config.migrateCached)
		}
	}
}

func (o *outcomes) register(a *attempt, r Report) {
	st, digest := a.stage, r.Digest|1
	earlier := st.digests[a.position]
	st.digests[a.position] = digest
	st.version++ // even if it wrote nothing, the stage may now be complete
	if earlier != digest {
		st.record(a.position, r.Written)
	}
	if len(r.Written) > 0 {
		o.outputs.place(st, a.position, Output{Server: o.outputs.serverOf(a.executor), Attempt: int32(a.Number), writer: a.Executor})
	}
	if earlier != 0 && earlier != digest && !st.Spec.Keyed {
		for _, child := range slices.Clone(st.children) {
			o.rollBack(child, st)
		}
	}
}

// rollBack discards all that a stage made from an earlier version of its parent's output. If its own output then
// comes out differently, its readers follow.
func (o *outcomes) rollBack(st, parent *Stage) {
	if st.id == noID {
		return
	}
	o.dropBlocksFrom(st, parent)
	if st.job != nil && st.job.streamed && st.missing < len(st.tasks) {
		o.jobs.abort(st, fmt.Sprintf(stageFailure+"stage %d (%s) lost output and wrote different rows when run again, after "+
			"some results had been passed on; cache or write the frame before iterating over it", parent.id, parent.Spec.Name))
		return
	}
	if st.run != nil {
		o.jobs.stopStage(st, fmt.Sprintf("stage %d wrote different rows when run again", parent.id))
	}
	for position := range st.tasks {
		o.outputs.undo(st, position)
	}
}

// dropBlocksFrom gives up caching what a stage made from its parent's earlier output. Blocks that were computed from
// then on would not fit with those.
func (o *outcomes) dropBlocksFrom(st, parent *Stage) {
	for i, input := range st.Spec.Inputs {
		if !input.ForBlocks || st.Parents[i] != parent {
			continue
		}
		for _, blocks := range st.Spec.Blocks {
			for _, block := range blocks {
				if !o.blocks.uncached[block.Dataset] {
					o.round.emit(Notice{fmt.Sprintf("stage %d (%s) wrote different rows when run again, so a frame that was made from it is no longer cached", parent.id, parent.Spec.Name)})
					o.blocks.uncache(block.Dataset)
				}
			}
		}
	}
}

// fetchFailed forgets what a task couldn't read, unless that has been rebuilt or moved since the task was sent.
func (o *outcomes) fetchFailed(reader *Stage, losses []Loss, cause string) {
	exhausted := false
	if reader.cached {
		reader.cached, o.graph.stale = false, true
	}
	for _, loss := range losses {
		st := o.graph.byID[loss.Stage]
		if st == nil || st.mapOutput == nil || loss.Map < 0 || loss.Map >= len(st.outputs) {
			continue
		}
		if now := st.outputs[loss.Map]; now.Node == "" || now.Server != loss.Server || now.Attempt != loss.Attempt {
			continue
		}
		if !o.evacuation.isEvacuated(loss.Server) {
			st.losses[loss.Map]++
			exhausted = exhausted || st.losses[loss.Map] >= o.round.config.stageAttempts
		}
		if loss.Unreachable {
			o.outputs.serverDown(loss.Server, cause)
		} else {
			o.outputs.undo(st, loss.Map)
		}
	}
	if exhausted {
		o.jobs.abort(reader, fmt.Sprintf(stageFailure+"stage %d (%s) has failed the maximum allowable number of times: %d. "+
			"Most recent failure reason: %s", reader.id, reader.Spec.Name, o.round.config.stageAttempts, cause))
	}
}

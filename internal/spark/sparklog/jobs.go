package sparklog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pb "github.com/bobbin/bobbin/proto"
)

func (c *converter) startJob(e *event) {
	var last stageInfo
	for _, stage := range e.Stages {
		if c.jobs[stage.ID] = e.Job; len(stage.RDDs) > 0 {
			c.shuffles[stage.ID] = stage.RDDs[0].ID
		}
		if stage.ID >= last.ID {
			last = stage
		}
	}
	name := shorten(cmp.Or(e.Properties.Description, last.Name))
	// A query's plan goes by the name of its last job.
	if execution, err := strconv.ParseInt(e.Properties.Execution, 10, 64); err == nil && c.plans[execution] != nil {
		c.plans[execution].Job = name
	}
	c.emit(e.Submitted, &pb.Event{What: &pb.Event_JobStart{JobStart: &pb.JobStart{Job: e.Job, Name: name}}})
}

func (c *converter) startStage(stage stageInfo) {
	start := &pb.StageStart{
		Stage: stage.ID, Attempt: stage.Attempt, Job: c.jobs[stage.ID], Name: shorten(stage.Name), Tasks: stage.Tasks, Missing: stage.Tasks,
	}
	for _, parent := range stage.Parents {
		if producer, ran := c.producers[c.shuffles[parent]]; ran {
			parent = producer
		}
		start.Parents = append(start.Parents, parent)
	}
	c.producers[c.shuffles[stage.ID]] = stage.ID
	for _, rdd := range stage.RDDs {
		if (rdd.Kept.Memory || rdd.Kept.Disk) && !c.datasets[rdd.ID] {
			c.datasets[rdd.ID] = true
			c.emit(stage.Submitted, &pb.Event{What: &pb.Event_Dataset{Dataset: &pb.DatasetNamed{Dataset: rdd.ID, Name: shorten(rdd.Name)}}})
		}
	}
	c.emit(stage.Submitted, &pb.Event{What: &pb.Event_StageStart{StageStart: start}})
}

func (c *converter) attempt(e *event) *pb.TaskAttempt {
	task := e.Task
	return &pb.TaskAttempt{
		Id: task.ID, Stage: e.Stage, Index: task.Index, Attempt: task.Attempt, Executor: executorNumber(task.Executor),
		Speculative: task.Speculative, LaunchedUs: c.since(task.Launched),
	}
}

func (c *converter) startTask(e *event) {
	c.slotsOf(e.Task.Executor).take(e.Task.ID)
	c.emit(e.Task.Launched, &pb.Event{What: &pb.Event_TaskRunning{TaskRunning: c.attempt(e)}})
}

func (c *converter) endTask(e *event) {
	attempt, end := c.attempt(e), e.TaskEnd
	// This tells of a task that succeeded long ago, whose output is lost.
	if end.Reason == "Resubmitted" {
		return
	}
	outcome, known := outcomes[end.Reason]
	if !known {
		outcome = pb.TaskOutcome_TASK_FAILED
	}
	if attempt.Outcome = outcome; outcome != pb.TaskOutcome_TASK_SUCCEEDED {
		cause := cmp.Or(strings.Trim(end.Class+": "+end.Description, ": "), end.Message, end.Loss, end.Kill, end.Reason)
		attempt.Cause = shorten(cause[:min(len(cause), 2<<10)])
	}
	attempt.Metrics = e.Metrics.proto()
	attempt.Metrics.RunUs, attempt.Metrics.Slot = 1000*max(0, e.Task.Finished-e.Task.Launched), c.slotsOf(e.Task.Executor).release(e.Task.ID)
	c.emit(e.Task.Finished, &pb.Event{What: &pb.Event_TaskEnd{TaskEnd: attempt}})
}

// slots numbers an executor's slots, which Spark doesn't. It logs a task's start before the end of the one that it
// follows, so a task may have to wait for its number.
type slots struct {
	taken         map[int64]int32 // by task
	free          []int32
	waiting       []int64
	count, unused int32
}

func (c *converter) slotsOf(executor string) *slots {
	if c.slots[executor] == nil {
		c.slots[executor] = &slots{taken: map[int64]int32{}, count: max(c.start.Slots, 1)}
	}
	return c.slots[executor]
}

func (s *slots) take(task int64) {
	switch {
	case len(s.free) > 0:
		s.taken[task], s.free = s.free[0], s.free[1:]
	case s.unused < s.count:
		s.taken[task], s.unused = s.unused, s.unused+1
	default:
		s.waiting = append(s.waiting, task)
	}
}

func (s *slots) release(task int64) int32 {
	slot, had := s.taken[task]
	switch delete(s.taken, task); {
	case !had:
		s.waiting = slices.DeleteFunc(s.waiting, func(other int64) bool { return other == task })
	case len(s.waiting) > 0:
		s.taken[s.waiting[0]], s.waiting = slot, s.waiting[1:]
	default:
		s.free = append(s.free, slot)
	}
	return slot
}

func (c *converter) updateBlock(e *event) {
	block := new(pb.CachedBlock)
	if _, err := fmt.Sscanf(e.Block.ID, "rdd_%d_%d", &block.Dataset, &block.Partition); err != nil {
		return
	}
	update := &pb.BlockUpdate{Block: block, Executor: executorNumber(e.Block.Manager.Executor), Bytes: cmp.Or(e.Block.Memory, e.Block.Disk)}
	switch {
	case e.Block.Memory > 0:
		update.Place = pb.BlockUpdate_PLACE_MEMORY
	case e.Block.Disk > 0:
		update.Place = pb.BlockUpdate_PLACE_DISK
	}
	c.emit(0, &pb.Event{What: &pb.Event_Block{Block: update}})
}

func (c *converter) followPlan(kind string, e *event) {
	// The tree comes first. The details of each operator that follow it are many times as long.
	tree, _, _ := strings.Cut(e.Plan, "\n\n")
	switch plan := c.plans[e.Execution]; {
	case kind == "SQLExecutionStart":
		c.plans[e.Execution] = &pb.QueryPlan{Initial: shorten(tree)}
	case plan == nil:
	case kind == "SQLAdaptiveExecutionUpdate":
		tree, _, _ = strings.Cut(tree, "\n+- == Initial Plan ==")
		plan.Final = shorten(tree)
	default:
		if delete(c.plans, e.Execution); plan.Job != "" {
			c.emit(0, &pb.Event{What: &pb.Event_Plan{Plan: plan}})
		}
	}
}

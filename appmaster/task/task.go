// Package task is the contract between the runtime, which knows tasks, and the engine, which knows DataFrames.
// Rows pass between them as frames: encoded batches, which only the engine can read.
//
// On the driver, the engine cuts a plan into [Stage] values and hands the last one to a [Runner]. On each executor
// its [Program] turns a stage's fragment into a [Prepared], which then runs once for each task attempt, with an [Env].
//
//	scan := &task.Stage{Name: "scan", Fragment: a, Tasks: 8, Partitions: 200}
//	sum := &task.Stage{Name: "sum", Fragment: b, Tasks: 200, Inputs: []task.Input{{Stage: scan}}}
//	defer runner.Release(scan)
//	err := runner.Run(ctx, task.Job{Name: "show", Stage: sum, Each: printChunk})
//
// Any task may run more than once, also at the same time.
package task

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/settings"
)

// A Runner runs jobs. Its methods may be called from many goroutines, and their jobs run side by side.
type Runner interface {
	// Run runs the job's stage, after whatever is missing of the stages it reads. Cancelling ctx stops its tasks.
	Run(ctx context.Context, job Job) error
	// RunMap runs a map stage alone and returns the sizes of what it wrote. Later jobs reuse that output.
	RunMap(ctx context.Context, name string, stage *Stage) (Sizes, error)
	// Release frees a map stage's output once no running job needs it. A later job that reads it computes it again,
	// and if that job names it through a Stage made since, it must be released again.
	// It doesn't block, so it suits runtime.AddCleanup.
	Release(stage *Stage)
	// NewDataset names a set of cached blocks, one for each partition.
	NewDataset(name string) Dataset
	// Uncache drops a dataset's blocks on every executor.
	Uncache(dataset Dataset)
	// PermitCommit returns nil only if this driver is still its application's current attempt. Call it just before
	// making a job's output visible.
	PermitCommit(ctx context.Context) error
	// Parallelism is spark.default.parallelism if set, else the executors' cores, and at least 2.
	Parallelism() int
	// Settings are the application's.
	Settings() settings.Values
	// RecordPlan puts a plan in the event log.
	RecordPlan(plan Plan)
}

// A Job is one run of a result stage.
type Job struct {
	Name  string // the action and the line that called it, such as "Show at main.go:21"
	Stage *Stage
	// Tasks are the tasks of Stage to run, in the order of their results; nil means all of them.
	Tasks []int
	// Each gets every chunk that the tasks emit, exactly once and in order, on the goroutine that called Run. The chunk
	// is its to keep. An error stops the job, and Run returns it. It may be nil.
	Each func(task int, chunk []byte) error
	// Streamed is for a caller that doesn't keep what Each is given: Each is called while tasks still run, a slow one
	// holds them back, and spark.driver.maxResultSize doesn't apply. Otherwise Each is called once all have succeeded.
	Streamed bool
}

// A Stage is a set of tasks that run the same fragment. The pointer is its identity: jobs that share a map stage share
// its output. Don't change one after a Runner has seen it.
type Stage struct {
	Name     string // short, for progress and the event log, such as "scan orders.csv, partial aggregate"
	Fragment []byte // sent once to each executor
	Tasks    int    // may be 0
	// Payloads and InputBytes are nil, or have an entry for each task: what it alone needs (its file splits), and how
	// much it will read from storage, by which skew is told from a slow node.
	Payloads   [][]byte
	InputBytes []int64
	Inputs     []Input
	// Partitions is how many partitions a map stage writes. It is 0 for a result stage.
	Partitions int
	// Keyed promises that a rerun puts the same rows in the same partitions even if its bytes differ, as when rows go
	// by a hash of built-in expressions. Otherwise, a rerun that writes other bytes reruns all that read the old ones.
	Keyed bool
	// Blocks is nil, or lists for each task the cached blocks it reads or fills. A task prefers their executor, and
	// can read them from any other.
	Blocks [][]Block
}

// An Input is a map stage's output as a later stage reads it.
type Input struct {
	Stage *Stage
	// Ranges has what each task reads. If nil, task i reads partition i; if it has one entry, every task reads that
	// (a broadcast).
	Ranges []Range
	// ForBlocks promises that a task reads it only to compute one of its Stage.Blocks. While those are all cached, lost
	// output is not rebuilt.
	ForBlocks bool
}

// A Range is the partitions [From, To) of the map tasks [FromMap, ToMap). ToMap 0 means every map task.
// The zero Range is empty.
type Range struct {
	From, To       int
	FromMap, ToMap int
}

// Maps returns the range's map tasks [from, to), of a stage that has that many.
func (r Range) Maps(tasks int) (from, to int) {
	if r.ToMap == 0 {
		return 0, tasks
	}
	return r.FromMap, r.ToMap
}

// RangeOf returns what a task reads of the input.
func (in Input) RangeOf(task int) Range {
	switch len(in.Ranges) {
	case 0:
		return Range{From: task, To: task + 1}
	case 1:
		return in.Ranges[0]
	}
	return in.Ranges[task]
}

// Sizes describe a map stage's output.
type Sizes struct {
	Partitions []int64 // bytes in each partition
	Rows       []int64 // rows in each partition
	// ByMap returns what each map task wrote to a partition, to within a tenth; 0 means exactly nothing.
	ByMap func(partition int) []int64
}

// Dataset names a cached DataFrame.
type Dataset int32

// Block is one partition of a Dataset.
type Block struct {
	Dataset   Dataset
	Partition int32
}

// Plan is a query's plan as text.
type Plan struct {
	Job     string // the Name of the query's jobs
	Initial string // before it ran
	Final   string // after adaptive execution; empty if nothing changed
}

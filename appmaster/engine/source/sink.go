package source

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Sink is a place to write a query's rows.
type Sink interface {
	// Begin runs on the driver before any task. It returns a nil Write if nothing is to be written (save mode ignore).
	Begin(ctx context.Context, cluster Cluster, schema vector.Schema) (Write, error)
}

// Write is one run of a Sink. It travels to the executors, where tasks call Open concurrently; the driver then calls
// Commit on its own copy, or Abort if a task or Commit failed.
type Write interface {
	// Open starts one attempt at the partition env.Index. Attempts may overlap, so each stages its output apart
	// from the others.
	Open(ctx context.Context, env *task.Env) (Writer, error)
	// Commit gets the receipt of exactly one attempt at each partition, in order. What others staged is to be dropped.
	Commit(ctx context.Context, receipts [][]byte) error
	Abort(ctx context.Context) error
}

// Writer takes one attempt's rows. The engine ends it with Close, or with Abort if anything failed, Close included.
type Writer interface {
	Write(batch *vector.Batch) error
	// Close returns a receipt that tells Commit what was staged.
	Close() (receipt []byte, err error)
	Abort()
}

// Package batch is the app master behind `bobbin run`: one command as many tasks, a container for each.
//
// A task that fails by its own fault runs again while it has retries; one that is lost or preempted just runs again.
// Progress is checkpointed, so a new attempt of the app master goes on where the last one stopped. Under faults,
// a task runs at least once.
//
// With Job.AtMostOnce such a task fails instead, unless it is sure never to have started. So that a new attempt can
// tell, a task is then started only once a checkpoint says that it may have been.
package batch

import (
	"encoding/json"
	"fmt"

	pb "github.com/bobbin/bobbin/proto"
)

// MaxTasks is the most tasks that a job may have.
const MaxTasks = 1_000_000

// format is the version of an encoded Job and of a checkpoint.
const format = 1

// Job is what to run.
type Job struct {
	Tasks   int
	Retries int
	// AtMostOnce fails a task that would otherwise run again for no fault of its own.
	AtMostOnce bool `json:",omitempty"`
	// Shape is each task's container. With Shape.Gang, the tasks start, fail and run again together.
	Shape *pb.Ask
	// Launch starts a task, which also gets the variables that say which task it is.
	Launch *pb.LaunchSpec
}

// Encode returns the job as DecodeJob reads it, perhaps in another version of bobbin on a node.
func (j Job) Encode() ([]byte, error) { return encode(j) }

// DecodeJob undoes Encode.
func DecodeJob(data []byte) (Job, error) { return decode[Job]("the job", data) }

type versioned[T any] struct {
	Format int
	Value  T
}

func encode[T any](value T) ([]byte, error) { return json.Marshal(versioned[T]{format, value}) }

func decode[T any](what string, data []byte) (T, error) {
	var stored versioned[T]
	err := json.Unmarshal(data, &stored)
	if stored.Format > format {
		err = fmt.Errorf("it has format %d, and this node's bobbin reads format %d; upgrade the node", stored.Format, format)
	}
	if err != nil {
		return *new(T), fmt.Errorf("read %s: %w", what, err)
	}
	return stored.Value, nil
}

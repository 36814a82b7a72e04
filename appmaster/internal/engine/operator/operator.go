// Package operator runs a stage's fragment on an executor.
//
// A fragment is a tree of Operator values, which the driver builds, Encode serialises and Program loads. Each task
// opens the tree into streams and runs the root, which writes to a shuffle, a sink or the job's result. Batches are
// pushed from the leaves up, so operators between two blocking ones work on the same few thousand rows while they are
// in cache. Columns are known by position. Whatever holds rows asks the task's memory first, and spills if refused.
package operator

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Operator is one step of a fragment. Its exported fields travel; the tasks of a stage share one copy.
type Operator interface {
	open(s scope) Stream
}

// Emit takes a batch of 1 to vector.BatchRows rows, which is valid only during the call.
type Emit = func(*vector.Batch) error

// Stream is an operator opened for one task. Below a Sliced, Run is called once for each slice.
type Stream struct {
	Types []vector.Type
	Run   func(Emit) error
}

// scope is where an operator runs.
type scope struct {
	ctx        context.Context
	env        *task.Env
	partition  int              // differs from env.Index below a Union or Coalesce
	firstInput int              // the stage's input that operators here call 0
	slice      map[int][][]byte // below a Sliced: for each of the stage's inputs, the frames of the current slice
}

func init() {
	for _, op := range []Operator{
		&Scan{}, &Range{}, &Values{}, &Cached{}, &Read{}, &Sliced{}, &Shift{}, &Union{}, &Coalesce{},
		&Filter{}, &Project{}, &Limit{}, &Skip{}, &Explode{}, &Expand{}, &Apply{}, &Aggregate{}, &Join{}, &Sort{}, &Window{},
		&Python{}, &RangeSample{}, &Digest{}, &Shuffle{}, &Result{}, &Save{}, &Job{},
	} {
		gob.RegisterName(fmt.Sprintf("%T", op), op)
	}
}

// stage is what a fragment holds.
type stage struct {
	Root     Operator
	Settings settings.Values
}

// Encode serialises a fragment. Its tasks get values in place of the application's settings, unless there are none.
func Encode(root Operator, values settings.Values) ([]byte, error) {
	var fragment bytes.Buffer
	if err := gob.NewEncoder(&fragment).Encode(stage{root, values}); err != nil {
		return nil, fmt.Errorf("encode a stage: %w", err)
	}
	return fragment.Bytes(), nil
}

// Program is the engine's task.Program.
func Program(fragment []byte) (task.Prepared, error) {
	var s stage
	if err := gob.NewDecoder(bytes.NewReader(fragment)).Decode(&s); err != nil {
		return nil, fmt.Errorf("decode a stage: %w", err)
	}
	return task.Func(func(ctx context.Context, env *task.Env) error {
		if len(s.Settings) > 0 {
			env.Settings = s.Settings
		}
		return s.Root.open(scope{ctx: ctx, env: env, partition: env.Index}).Run(nil)
	}), nil
}

func pick[T any](items []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = items[position]
	}
	return picked
}

// view is a batch of some of b's columns.
func view(b *vector.Batch, columns []int) *vector.Batch {
	return &vector.Batch{Columns: pick(b.Columns, columns), Len: b.Len}
}

// Positions returns the numbers from from up to to.
func Positions(from, to int) []int {
	positions := make([]int, to-from)
	for i := range positions {
		positions[i] = from + i
	}
	return positions
}

// emitRows hands on the given rows of b in batches, using out as the buffer.
func emitRows(out, b *vector.Batch, rows []int32, emit Emit) error {
	for ; len(rows) > 0; rows = rows[out.Len:] {
		out.Take(b, rows[:min(len(rows), vector.BatchRows)])
		if err := emit(out); err != nil {
			return err
		}
	}
	return nil
}

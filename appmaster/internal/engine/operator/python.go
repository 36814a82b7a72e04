package operator

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/task"
)

// PythonJob is what a Python worker does with a partition.
type PythonJob struct {
	Kind  ast.PythonKind // of all calls
	Calls []PythonCall   // just one, unless they are scalar or aggregate
	// Inputs are the columns that the worker is sent. Groups come one after another, with a last column that numbers
	// them. The rows of a cogroup's two sides are mixed, and a column before that says whether a row is the second's.
	Inputs    vector.Schema
	Grouped   bool
	Keys      []int         // which of Inputs
	Tables    []PythonTable // that a function of groups gets: one, or a cogroup's two
	Results   []vector.Type
	Artifacts []ast.Artifact
}

// PythonTable is some of a job's Inputs, under names.
type PythonTable struct {
	Columns []int
	Names   []string
}

// PythonCall is one of a job's calls.
type PythonCall struct {
	Function ast.PythonFunction
	// Args are positions in the job's Inputs. Those beyond stand for earlier calls, whose values are passed on just as
	// Python returned them.
	Args     []int
	Keywords []string // of the last arguments
	Wanted   bool     // it makes one of the job's Results
}

// Add adds a call. A session's artifacts only grow, so the longest list has all that any call needs, and is sent once.
func (j *PythonJob) Add(call PythonCall) {
	if len(call.Function.Artifacts) > len(j.Artifacts) {
		j.Artifacts = call.Function.Artifacts
	}
	call.Function.Artifacts = nil
	j.Kind, j.Calls = call.Function.Kind, append(j.Calls, call)
}

// GroupBy sets Keys, and adds the last of Inputs.
func (j *PythonJob) GroupBy(keys []int) {
	j.Keys, j.Inputs, j.Grouped = keys, append(j.Inputs, vector.Field{Name: "group", Type: vector.Int64}), true
}

func (j *PythonJob) String() string {
	names := make([]string, len(j.Calls))
	for i, call := range j.Calls {
		names[i] = call.Function.Name
	}
	return strings.Join(slices.Compact(names), ", ")
}

// PythonWorker does a job for one task. Any method may hand on results, and returns the error of doing so as it is.
type PythonWorker interface {
	// Send takes a copy of some inputs.
	Send(inputs *vector.Batch) error
	// Done reports whether the function has ended, which it may do without waiting for all inputs.
	Done() bool
	// Flush gets the results that can be had without more inputs.
	Flush() error
	// Finish gets the rest.
	Finish() error
	Close()
}

// NewPythonWorker is set by package python, which jobs written in Go don't link.
var NewPythonWorker = func(context.Context, *task.Env, *PythonJob, Emit) (PythonWorker, error) {
	return nil, task.Fatal(errors.New("this program can't run Python functions"))
}

// Python runs a job. If its functions make a value for each row, the Passed columns come before the results.
type Python struct {
	Child  Operator
	Job    *PythonJob
	Inputs []int // the job's, but for the numbers of groups
	Passed []int
}

func (op *Python) open(s scope) Stream {
	child := op.Child.open(s)
	passed := pick(child.Types, op.Passed)
	return Stream{slices.Concat(passed, op.Job.Results), func(emit Emit) error {
		waiting := &rowQueue{types: passed, memory: reservation{scope: s}}
		defer waiting.memory.release()
		if len(passed) > 0 {
			emit = waiting.before(emit)
		}
		worker, err := NewPythonWorker(s.ctx, s.env, op.Job, emit)
		if err != nil {
			return err
		}
		defer worker.Close()
		groups := newRunCounter(pick(child.Types, op.Inputs), op.Job.Keys)
		var starts []bool
		enough := errors.New("enough rows") // one for each use, since jobs nest
		err = child.Run(func(b *vector.Batch) error {
			inputs := view(b, op.Inputs)
			if op.Job.Grouped {
				starts = vector.Extended(starts[:0], b.Len)
				inputs.Columns = append(inputs.Columns, groups.number(inputs, starts))
			}
			if len(passed) > 0 {
				if err := waiting.add(view(b, op.Passed), worker.Flush); err != nil {
					return err
				}
			}
			if err := worker.Send(inputs); err != nil || !worker.Done() {
				return err
			}
			return enough
		})
		if err != nil && !errors.Is(err, enough) {
			return err
		}
		return worker.Finish()
	}}
}

// rowQueue holds the rows whose results Python has yet to give.
type rowQueue struct {
	types          []vector.Type
	batches, spare []*vector.Batch
	taken          int // rows of the first batch
	bytes          int64
	memory         reservation
}

// add copies b. If there is no room, it first calls shorten.
func (q *rowQueue) add(b *vector.Batch, shorten func() error) error {
	if size := b.DataSize(); !q.memory.cover(2 * (q.bytes + size)) {
		if err := shorten(); err != nil {
			return err
		}
		if q.spare = nil; !q.memory.cover(2 * (q.bytes + size)) {
			return q.memory.scope.tooLarge("Python function", "the rows that wait for its results", q.bytes+size)
		}
	}
	if len(q.spare) == 0 {
		q.spare = append(q.spare, vector.NewBatch(q.types))
	}
	last := len(q.spare) - 1
	copied := q.spare[last]
	copied.Reset()
	copied.Append(b, nil)
	q.batches, q.spare, q.bytes = append(q.batches, copied), q.spare[:last], q.bytes+copied.DataSize()
	return nil
}

// before returns an Emit that puts the oldest rows before the results that it is given.
func (q *rowQueue) before(emit Emit) Emit {
	return func(results *vector.Batch) error {
		for done := 0; done < results.Len; {
			oldest := q.batches[0]
			n := min(oldest.Len-q.taken, results.Len-done)
			out := oldest.Slice(q.taken, q.taken+n)
			out.Columns = append(out.Columns, results.Slice(done, done+n).Columns...)
			if err := emit(out); err != nil {
				return err
			}
			if done, q.taken = done+n, q.taken+n; q.taken == oldest.Len {
				q.batches, q.spare, q.taken, q.bytes = q.batches[1:], append(q.spare, oldest), 0, q.bytes-oldest.DataSize()
			}
		}
		return nil
	}
}

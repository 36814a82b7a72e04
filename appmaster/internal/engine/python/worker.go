// Package python runs PySpark's functions on executors. Linking it is what lets operator.Python run.
//
// An executor starts one Python, the server, which imports what functions need and then forks a worker whenever there is
// no idle one. A worker does one task's job at a time, and is kept for the next unless the job failed or was cut short.
// Its program is the package in bobbin_worker.
//
// A task and its worker take turns on a socket. The task sends a job. The worker then sends any number of results, and
// either asks for input, says that it is done, or fails. So neither can block the other, no goroutine is needed, and the
// task makes its next batch while the worker is busy with the last.
package python

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/arrowipc"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

func init() { operator.NewPythonWorker = newWorker }

const (
	// mostBytes ends a batch of large rows early, as Spark's spark.sql.execution.arrow.maxBytesPerBatch does.
	mostBytes = 64 << 20
	// groupRows is how many rows of groups are sent at a time. Functions don't see it, and it needn't end with a group.
	groupRows = 1 << 15
)

// worker is a task's use of a process, which it takes only when there is something to do.
type worker struct {
	ctx  context.Context
	env  *task.Env
	job  *operator.PythonJob
	emit operator.Emit

	inputs    *arrowipc.Writer
	batchRows int
	encoded   bytes.Buffer
	results   arrowipc.Table

	process      *process
	stopWatching func() bool
	state        tag // tagNeed or tagDone, if that is what the process last said
}

func newWorker(ctx context.Context, env *task.Env, job *operator.PythonJob, emit operator.Emit) (operator.PythonWorker, error) {
	w := &worker{ctx: ctx, env: env, job: job, emit: emit, batchRows: groupRows}
	takesRows := job.Kind == ast.PlainUDF || job.Kind == ast.ArrowOptimizedUDF
	if job.Kind == ast.PlainUDF {
		w.batchRows = 2 * vector.BatchRows
	} else if !job.Grouped {
		w.batchRows = w.maxRecords()
	}
	var err error
	w.inputs, err = arrowipc.NewWriter(job.Inputs, arrowipc.Options{
		Zone: settings.TimeZone.Get(env.Settings).String(), KeepNames: takesRows, UniqueNames: !takesRows,
	})
	return w, task.Fatal(err)
}

func (w *worker) setting(name, otherwise string) string {
	return strings.ToLower(cmp.Or(w.env.Settings["spark.sql.execution."+name], otherwise))
}

// maxRecords is the most rows in a batch that a function sees.
func (w *worker) maxRecords() int {
	if rows, _ := strconv.Atoi(w.setting("arrow.maxRecordsPerBatch", "10000")); rows > 0 {
		return rows
	}
	return math.MaxInt32
}

func (w *worker) Send(b *vector.Batch) error {
	if room := w.batchRows - w.inputs.Len(); b.Len > room {
		return w.sendInTwo(b, room)
	} else if b.Len > 1 && b.DataSize() > mostBytes {
		return w.sendInTwo(b, b.Len/2)
	}
	if w.inputs.Append(b); w.inputs.Len() < w.batchRows && w.inputs.Size() < mostBytes {
		return nil
	}
	return w.sendInputs()
}

func (w *worker) sendInTwo(b *vector.Batch, at int) error {
	if err := w.Send(b.Slice(0, at)); err != nil {
		return err
	}
	return w.Send(b.Slice(at, b.Len))
}

func (w *worker) sendInputs() error {
	if w.inputs.Len() == 0 {
		return nil
	}
	w.encoded.Reset()
	if err := w.inputs.Flush(&w.encoded); err != nil {
		return task.Fatal(err)
	}
	return w.answer(tagBatch, w.encoded.Bytes())
}

// answer sends what the process asks for next, unless it is done.
func (w *worker) answer(t tag, content []byte) error {
	if err := w.await(); err != nil || w.Done() {
		return err
	}
	w.state = 0
	return w.lost(w.process.send(t, content))
}

func (w *worker) Flush() error {
	if err := w.sendInputs(); err != nil || w.process == nil {
		return err
	}
	return w.await()
}

func (w *worker) Finish() error {
	runsOnNothing := w.job.Kind.IsMap() || w.job.Kind.IsIterator()
	if err := w.sendInputs(); err != nil || w.process == nil && !runsOnNothing {
		return err
	} else if err := w.answer(tagEnd, nil); err != nil {
		return err
	}
	return w.await()
}

func (w *worker) Done() bool { return w.state == tagDone }

func (w *worker) Close() {
	if w.process == nil {
		return
	} else if w.stopWatching() && w.Done() {
		w.process.release()
	} else {
		w.process.end()
	}
}

// await hands on results until the process asks for input or is done.
func (w *worker) await() error {
	if w.process == nil {
		if err := w.start(); err != nil {
			return err
		}
	}
	for w.state == 0 {
		t, content, err := w.process.receive()
		switch {
		case err != nil:
			err = w.lost(err)
		case t == tagBatch:
			err = w.handOn(content)
		case t == tagError:
			err = failure(content)
		default:
			w.state = t
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// order is a job as bobbin_worker/job.py reads it. Each call's pickle follows it.
type order struct {
	Kind                            ast.PythonKind
	Calls                           []operator.PythonCall
	Keys                            []int
	Tables                          []operator.PythonTable
	Inputs, BatchRows               int
	Zone                            string
	SafeCasts, BinaryAsBytes        bool
	Stage, Partition, Attempt, CPUs int
	TaskID                          int64
}

func (w *worker) start() (err error) {
	job, env := w.job, w.env
	if w.process, err = takeProcess(w.ctx, env.Settings, job); err != nil {
		return err
	}
	w.stopWatching = context.AfterFunc(w.ctx, w.process.interrupt)
	o := order{
		Kind: job.Kind, Calls: slices.Clone(job.Calls), Keys: job.Keys, Tables: job.Tables, Inputs: len(job.Inputs), BatchRows: w.maxRecords(),
		Zone:      settings.TimeZone.Get(env.Settings).String(),
		SafeCasts: w.setting("pandas.convertToArrowArraySafely", "true") == "true", BinaryAsBytes: w.setting("pyspark.binaryAsBytes", "true") == "true",
		Stage: env.Stage, Partition: env.Index, Attempt: env.Attempt, CPUs: settings.TaskCPUs.Get(env.Settings), TaskID: env.ID,
	}
	for i := range o.Calls {
		o.Calls[i].Function = ast.PythonFunction{}
	}
	text, _ := json.Marshal(o) // It is plain data.
	err = w.process.send(tagJob, text)
	for _, call := range job.Calls {
		err = cmp.Or(err, w.process.send(tagJob, call.Function.Pickle))
	}
	return w.lost(err)
}

func (w *worker) handOn(stream []byte) error {
	if err := w.results.ReadAs(stream, append([]vector.Type{}, w.job.Results...)); err != nil {
		return task.Fatal(fmt.Errorf("the result of the Python function %v: %w", w.job, err))
	}
	f := w.job.Calls[0].Function
	for i, notNull := range f.NotNull {
		if notNull && slices.Contains(w.results.Rows.Columns[i].Nulls, true) {
			return task.Fatal(fmt.Errorf("the Python function %v returned a null for %s, which its schema declares not null", w.job, f.Result.Fields()[i].Name))
		}
	}
	return w.results.Rows.Each(w.emit)
}

// failure is the error of an exception. It is not fatal, since functions may fail by chance, and Spark tries them again.
func failure(traceback []byte) error {
	const most = 12 << 10 // of the 16 KiB that a task can report
	if len(traceback) > most {
		traceback = slices.Concat(traceback[:most/2], []byte("\n...\n"), traceback[len(traceback)-most/2:])
	}
	return fmt.Errorf("a Python function failed:\n%s(PYTHON_EXCEPTION)", bytes.ToValidUTF8(traceback, nil))
}

// lost explains an error of the socket.
func (w *worker) lost(err error) error {
	if err == nil || w.ctx.Err() != nil {
		return cmp.Or(w.ctx.Err(), err)
	}
	// A worker that fails while it is being written to has left its traceback.
	if t, content, err := w.process.receive(); err == nil && t == tagError {
		return failure(content)
	}
	return fmt.Errorf("the Python worker %s while it ran %v", w.process.end(), w.job)
}

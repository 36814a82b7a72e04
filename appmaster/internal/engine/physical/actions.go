package physical

import (
	"context"
	"errors"
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Query is a plan and the columns wanted of it.
type Query struct {
	Name    string // the action and the line that called it
	Root    *plan.Node
	Columns []*expr.Expr
}

// Stream hands emit the query's rows in order, while tasks run and with no limit on their size.
func (e *Engine) Stream(ctx context.Context, q Query, emit operator.Emit) error {
	return e.results(ctx, q, true, decodingFirst(q, emit))
}

// Collect hands emit the query's rows in order, once all are there. If expect isn't nil, it is first told how many.
func (e *Engine) Collect(ctx context.Context, q Query, expect func(rows int), emit operator.Emit) error {
	type part struct {
		frame []byte
		rows  int
	}
	var parts []part
	total := 0
	err := e.results(ctx, q, false, func(frame []byte, rows int) error {
		parts, total = append(parts, part{frame, rows}), total+rows
		return nil
	})
	if err == nil && expect != nil {
		expect(total)
	}
	decode := decodingFirst(q, emit)
	for i := 0; i < len(parts) && err == nil; i++ {
		err, parts[i].frame = decode(parts[i].frame, parts[i].rows), nil
	}
	return err
}

// decodingFirst emits the first rows of each frame.
func decodingFirst(q Query, emit operator.Emit) func(frame []byte, rows int) error {
	var first int
	decode := decoding(expr.Types(q.Columns), func(b *vector.Batch) error { return b.Slice(0, first).Each(emit) })
	return func(frame []byte, rows int) error {
		first = rows
		return decode(0, frame)
	}
}

func (e *Engine) optimize(root *plan.Node, columns []*expr.Expr, ordered bool) *plan.Node {
	return plan.Optimize(root, columns, ordered, settings.ExcludedRules.Get(e.Settings())...)
}

// results hands each the frames of the query's result, with how many of their rows its limit lets through.
func (e *Engine) results(ctx context.Context, q Query, streamed bool, each func(frame []byte, rows int) error) error {
	r := e.newRun(ctx, q.Name)
	defer r.release()
	root, wanted := e.optimize(q.Root, q.Columns, true), int64(math.MaxInt64)
	limit, limited := root.Op.(plan.Limit)
	if limited {
		root, wanted = root.Inputs[0], limit.Rows
	}
	stage, err := r.lastStage(root, q.Columns, func(p pipeline) pipeline {
		if limited {
			p = r.limitEach(p, wanted)
		}
		return toDriver(p)
	})
	if err != nil {
		return err
	}
	job := task.Job{Name: q.Name, Stage: stage, Streamed: streamed, Each: func(_ int, frame []byte) error {
		n := min(int64(vector.FrameRows(frame)), wanted)
		wanted -= n
		return each(frame, int(n))
	}}
	if !limited {
		return e.runner.Run(ctx, job)
	}
	// Try one task, and then four times as many each round, until there are enough rows.
	for done := 0; done < stage.Tasks && wanted > 0 && err == nil; done += len(job.Tasks) {
		job.Tasks = operator.Positions(done, min(stage.Tasks, max(1, 4*done)))
		err = e.runner.Run(ctx, job)
	}
	return err
}

func toDriver(p pipeline) pipeline { return p.then(&operator.Result{Child: p.op}, "Result") }

func decoding(types []vector.Type, emit operator.Emit) func(int, []byte) error {
	var decoder vector.Decoder
	b := vector.NewBatch(types)
	return func(_ int, frame []byte) error {
		b.Reset()
		decoder.Decode(b, frame, nil)
		return emit(b)
	}
}

// fetch runs a closed pipeline whose few rows the planner needs. It returns a batch even with an error.
func (r *run) fetch(p pipeline, title string, types ...vector.Type) (*vector.Batch, error) {
	rows := vector.NewBatch(types)
	stage, err := r.stage(p.then(&operator.Result{Child: p.op}, title))
	if err != nil {
		return rows, err
	}
	return rows, r.runner.Run(r.ctx, task.Job{Name: r.name, Stage: stage, Streamed: true, Each: decoding(types, func(b *vector.Batch) error {
		rows.Append(b, nil)
		return nil
	})})
}

// Count returns the number of the query's rows. Tasks count their own, so it takes no shuffle.
func (e *Engine) Count(ctx context.Context, q Query) (rows int64, err error) {
	r := e.newRun(ctx, q.Name)
	defer r.release()
	stage, err := r.lastStage(e.optimize(q.Root, nil, false), nil, func(p pipeline) pipeline {
		return toDriver(p.then(&operator.Aggregate{Child: p.op, Calls: []operator.Call{{Func: operator.Count, Column: -1}}, Partial: true}, "Count"))
	})
	if err != nil {
		return 0, err
	}
	err = e.runner.Run(ctx, task.Job{Name: q.Name, Stage: stage, Each: decoding([]vector.Type{vector.Int64}, func(b *vector.Batch) error {
		rows += b.Columns[0].Ints[0]
		return nil
	})})
	return rows, err
}

// Save writes the query's rows, whole or not at all.
func (e *Engine) Save(ctx context.Context, q Query, write source.Write) (err error) {
	r := e.newRun(ctx, q.Name)
	defer r.release()
	defer func() {
		if err != nil {
			err = errors.Join(err, write.Abort(context.WithoutCancel(ctx)))
		}
	}()
	stage, err := r.lastStage(e.optimize(q.Root, q.Columns, true), q.Columns, func(p pipeline) pipeline {
		return p.then(&operator.Save{Child: p.op, Write: write}, "Write")
	})
	if err != nil {
		return err
	}
	receipts, err := e.gatherResults(ctx, q.Name, stage)
	if err != nil {
		return err
	}
	return write.Commit(ctx, receipts)
}

// Explain returns the stages that estimates lead to, without running any.
func (e *Engine) Explain(ctx context.Context, q Query) (string, error) {
	return e.explain(ctx, e.optimize(q.Root, q.Columns, true), q.Columns, toDriver)
}

package session

import (
	"cmp"
	"context"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/physical"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// Failure is the error of a query that had begun to run.
type Failure struct{ Err error }

func (f *Failure) Error() string { return f.Err.Error() }

// Unwrap returns the cause.
func (f *Failure) Unwrap() error { return f.Err }

func failed(err error) error {
	if err == nil {
		return nil
	}
	return &Failure{err}
}

// Query is an analysed query. It runs with the settings that its session had then.
type Query struct {
	Schema   vector.Schema
	Nullable []bool
	Settings settings.Values

	app  *Application
	tree *ast.Relation
	plan physical.Query
}

// Analyze resolves a query. name is what its jobs are called, such as "show at job.py:12". It starts no executor.
func (s *Session) Analyze(name string, tree *ast.Relation) (*Query, error) {
	values := s.Settings()
	if _, given := tree.Op.(ast.Values); !given { // as SET's own rows are, which no setting changes
		if err := s.checkSettings(values); err != nil {
			return nil, err
		}
	}
	result, err := s.app.analyzer.With(values).Analyze(tree)
	if err != nil {
		return nil, err
	}
	q := &Query{Schema: result.Schema, Nullable: result.Nullable, Settings: values, app: s.app, tree: tree}
	q.plan = physical.Query{Name: name, Root: result.Root, Columns: result.Columns}
	return q, nil
}

func (q *Query) run(ctx context.Context, action func(*physical.Engine) error) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	engine, err := q.app.engineWith(q.Settings)
	if err != nil {
		return err
	}
	return failed(action(engine))
}

// Stream hands emit the rows in order, while tasks run and with no limit on their size. A batch is valid during the call.
func (q *Query) Stream(ctx context.Context, emit func(*vector.Batch) error) error {
	return q.run(ctx, func(e *physical.Engine) error { return e.Stream(ctx, q.plan, emit) })
}

// Collect is Stream once all rows are there, up to spark.driver.maxResultSize. If expect isn't nil, it is first told how many.
func (q *Query) Collect(ctx context.Context, expect func(rows int), emit func(*vector.Batch) error) error {
	return q.run(ctx, func(e *physical.Engine) error { return e.Collect(ctx, q.plan, expect, emit) })
}

// Rows is Collect into one batch.
func (q *Query) Rows(ctx context.Context) (*vector.Batch, error) {
	all := vector.NewBatch(q.Schema.Types())
	return all, q.Collect(ctx, nil, func(b *vector.Batch) error {
		all.Append(b, nil)
		return nil
	})
}

// Count returns the number of rows.
func (q *Query) Count(ctx context.Context) (rows int64, err error) {
	err = q.run(ctx, func(e *physical.Engine) (err error) {
		rows, err = e.Count(ctx, q.plan)
		return err
	})
	return rows, err
}

// Explain describes the stages that estimates lead to.
func (q *Query) Explain(ctx context.Context) (text string, err error) {
	err = q.run(ctx, func(e *physical.Engine) (err error) {
		text, err = e.Explain(ctx, q.plan)
		return err
	})
	return text, err
}

// Checkpoint computes the rows now, and returns an operation that just reads them. They are freed once nothing holds it.
func (q *Query) Checkpoint(ctx context.Context) (op ast.Checkpoint, err error) {
	err = q.run(ctx, func(e *physical.Engine) error {
		stored, err := e.Checkpoint(ctx, q.plan)
		if err == nil {
			op = ast.Checkpoint{Schema: q.Schema, Nullable: q.Nullable, Rows: stored.Rows, Stored: stored, From: q.tree.Tables()}
		}
		return err
	})
	return op, err
}

// Inputs lists the opened tables that the rows come from.
func (q *Query) Inputs() []source.Table {
	tables := q.tree.Tables()
	for i, table := range tables {
		if live, ok := table.(*liveTable); ok {
			tables[i] = live.latest()
		}
	}
	return tables
}

// Save writes the rows to a sink, whole or not at all.
func (q *Query) Save(ctx context.Context, sink source.Sink) error {
	engine, err := q.app.engineWith(q.Settings)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return err
	}
	write, err := sink.Begin(ctx, engine, q.Schema)
	if write == nil || err != nil {
		return err
	}
	return failed(engine.Save(ctx, q.plan, write))
}

// Values returns a relation of rows that the driver has, in that many partitions. nullable is nil if all columns are.
func Values(schema vector.Schema, nullable []bool, rows *vector.Batch, partitions int) ast.Values {
	op := ast.Values{Schema: schema, Nullable: nullable}
	var encoder vector.Encoder
	for i := range partitions {
		op.Frames = append(op.Frames, encoder.Encode(nil, rows.Slice(i*rows.Len/partitions, (i+1)*rows.Len/partitions), nil))
	}
	return op
}

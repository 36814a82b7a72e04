package operator

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// Condition is a test of rows: Expr is true or, if there are Keys, its value may be among them.
type Condition struct {
	Expr *expr.Expr
	Keys *KeySet
}

// Filter keeps the rows that pass its conditions. Each condition sees only what the earlier ones left.
type Filter struct {
	Child      Operator
	Conditions []*Condition
	Output     []int
}

func (op *Filter) open(s scope) Stream {
	child := op.Child.open(s)
	f := newSieve(s, child.Types, op.Conditions, op.Output)
	var chunk source.Decoded
	return Stream{pick(child.Types, op.Output), func(emit Emit) error {
		return child.Run(func(b *vector.Batch) error {
			chunk.Batch = b
			return f.pass(&chunk, emit)
		})
	}}
}

// chunkFilter applies conditions to chunks. It loads a column when it is first needed, and narrows it while it still is.
type chunkFilter struct {
	steps       []chunkFilterStep
	output      []int
	loaded, out vector.Batch
	narrowed    *vector.Batch
	rows        []int32
}

type chunkFilterStep struct {
	load, keep []int // the columns to load before the test, and to narrow after it
	test       expr.Selector
}

func newSieve(s scope, types []vector.Type, conditions []*Condition, output []int) *chunkFilter {
	f := &chunkFilter{output: output, narrowed: vector.NewBatch(types), steps: make([]chunkFilterStep, len(conditions))}
	f.loaded.Columns, f.out.Columns = make([]*vector.Vector, len(types)), make([]*vector.Vector, len(output))
	var loaded []int
	for i, condition := range conditions {
		step := &f.steps[i]
		if condition.Keys != nil {
			step.test = condition.Keys.selector(s, condition.Expr)
		} else {
			step.test = expr.NewSelector(condition.Expr.InPartition(s.partition))
		}
		for _, column := range expr.Columns(condition.Expr) {
			if !slices.Contains(loaded, int(column.ID)) {
				step.load, loaded = append(step.load, int(column.ID)), append(loaded, int(column.ID))
			}
		}
		for _, column := range loaded {
			tests := func(later *Condition) bool { return expr.Position(expr.Columns(later.Expr), expr.ID(column)) >= 0 }
			if slices.Contains(output, column) || slices.ContainsFunc(conditions[i+1:], tests) {
				step.keep = append(step.keep, column)
			}
		}
	}
	return f
}

func (f *chunkFilter) pass(chunk source.Chunk, emit Emit) error {
	var rows []int32 // of the chunk; nil while all are left
	clear(f.loaded.Columns)
	f.loaded.Len = chunk.Len()
	for _, step := range f.steps {
		if err := f.load(chunk, step.load, rows); err != nil {
			return err
		}
		passed, err := step.test(&f.loaded)
		if err != nil || len(passed) == 0 {
			return err
		}
		if len(passed) == f.loaded.Len {
			continue
		}
		// Rows ascend, so a selection and a column can each be narrowed in place.
		if rows == nil {
			rows = passed
		} else {
			f.rows = vector.Gather(f.rows, rows, passed)
			rows = f.rows
		}
		for _, column := range step.keep {
			f.narrowed.Columns[column].Take(f.loaded.Columns[column], passed)
			f.loaded.Columns[column] = f.narrowed.Columns[column]
		}
		f.loaded.Len = len(passed)
	}
	if err := f.load(chunk, f.output, rows); err != nil {
		return err
	}
	for i, column := range f.output {
		f.out.Columns[i] = f.loaded.Columns[column]
	}
	f.out.Len = f.loaded.Len
	return emit(&f.out)
}

func (f *chunkFilter) load(chunk source.Chunk, columns []int, rows []int32) (err error) {
	for _, column := range columns {
		if f.loaded.Columns[column] == nil {
			if f.loaded.Columns[column], err = chunk.Column(column, rows); err != nil {
				return err
			}
		}
	}
	return nil
}

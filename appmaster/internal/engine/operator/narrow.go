package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Project adds a column for each expression, which may use those before it, and then picks its output. So one operator
// holds all the columns that a job adds in a loop.
type Project struct {
	Child  Operator
	Width  int // how many columns the child has
	Exprs  []*expr.Expr
	Output []int
}

func (op *Project) open(s scope) Stream {
	exprs := make([]*expr.Expr, len(op.Exprs))
	for i, e := range op.Exprs {
		exprs[i] = e.InPartition(s.partition)
	}
	child, projector := op.Child.open(s), expr.NewProjector(exprs)
	return Stream{pick(slices.Concat(child.Types, expr.Types(op.Exprs)), op.Output), func(emit Emit) error {
		return child.Run(func(b *vector.Batch) error {
			all, err := projector.Project(b)
			if err != nil {
				return err
			}
			return emit(view(all, op.Output))
		})
	}}
}

// Limit keeps a partition's first rows, and then stops reading.
type Limit struct {
	Child Operator
	Rows  int64
}

func (op *Limit) open(s scope) Stream {
	child := op.Child.open(s)
	return Stream{child.Types, func(emit Emit) error { return limit(child.Run, op.Rows, emit) }}
}

func limit(run func(Emit) error, rows int64, emit Emit) error {
	if rows == 0 {
		return nil
	}
	enough := errors.New("enough rows") // one for each use, since limits nest
	err := run(func(b *vector.Batch) error {
		if int64(b.Len) > rows {
			b = b.Slice(0, int(rows))
		}
		rows -= int64(b.Len)
		if err := emit(b); err != nil || rows > 0 {
			return err
		}
		return enough
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

// Skip leaves out a partition's first rows.
type Skip struct {
	Child Operator
	Rows  int64
}

func (op *Skip) open(s scope) Stream {
	child := op.Child.open(s)
	return Stream{child.Types, func(emit Emit) error {
		left := op.Rows
		return child.Run(func(b *vector.Batch) error {
			skipped := min(left, int64(b.Len))
			left -= skipped
			return b.Slice(int(skipped), b.Len).Each(emit)
		})
	}}
}

// A Transform is one of the job's Go functions, adapted to turn one partition's batches into others.
type Transform func(ctx context.Context, env *task.Env, input Stream, emit Emit) error

var transforms = map[string]Transform{}

// RegisterTransform names a Transform. Call it while packages are initialised, so that every process knows it.
func RegisterTransform(name string, transform Transform) {
	if _, taken := transforms[name]; taken {
		panic(fmt.Sprintf("two functions are registered as %q; give each its own name", name))
	}
	transforms[name] = transform
}

// Apply runs a registered Transform.
type Apply struct {
	Child Operator
	Name  string
	Types []vector.Type
}

func (op *Apply) open(s scope) Stream {
	child := op.Child.open(s)
	return Stream{op.Types, func(emit Emit) error {
		transform, ok := transforms[op.Name]
		if !ok {
			return task.Fatal(fmt.Errorf("executors don't know the function %q; register it in a package-level variable", op.Name))
		}
		return transform(s.ctx, s.env, child, emit)
	}}
}

// Shift lets Child, whose inputs are numbered from 0, share a stage in which they start at By.
type Shift struct {
	Child Operator
	By    int
}

func (op *Shift) open(s scope) Stream {
	s.firstInput += op.By
	return op.Child.open(s)
}

// Union has the partitions of each child in turn.
type Union struct {
	Children   []Operator
	Partitions []int
}

func (op *Union) open(s scope) Stream {
	child := 0
	for ; s.partition >= op.Partitions[child]; child++ {
		s.partition -= op.Partitions[child]
	}
	return op.Children[child].open(s)
}

// Coalesce joins neighbouring partitions: its partition i is the child's from Starts[i] up to Starts[i+1].
type Coalesce struct {
	Child  Operator
	Starts []int
	Types  []vector.Type
}

func (op *Coalesce) open(s scope) Stream {
	return Stream{op.Types, func(emit Emit) error {
		part := s
		for part.partition = op.Starts[s.partition]; part.partition < op.Starts[s.partition+1]; part.partition++ {
			if err := op.Child.open(part).Run(emit); err != nil {
				return err
			}
		}
		return nil
	}}
}

package expr

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
)

// An evaluator computes an expression for the given rows of a batch (at least one; nil means all). The result has one
// value for each, and is valid until the next call.
type evaluator func(b *vector.Batch, rows []int32) (*vector.Vector, error)

func count(b *vector.Batch, rows []int32) int {
	if rows == nil {
		return b.Len
	}
	return len(rows)
}

// A compiler makes evaluators. Calls that occur twice are computed once for each value of epoch.
type compiler struct {
	epoch  int
	shared []sharedCall
	// onDictionary is set while compiling what will run on a dictionary's entries.
	onDictionary bool
	// guarded are the calls that are being compiled by guard.
	guarded []*Expr
}

type sharedCall struct {
	call *Expr
	eval evaluator
}

// maxSharedCalls bounds the quadratic search for repeated calls.
const maxSharedCalls = 256

func (c *compiler) compile(e *Expr) evaluator {
	switch e.Op {
	case OpColumn:
		return columnEvaluator(e)
	case OpLiteral:
		return literalEvaluator(e)
	}
	for _, shared := range c.shared {
		if shared.call.Equal(e) {
			return shared.eval
		}
	}
	eval := c.compileCall(e)
	if column := soleStringColumn(e); column != nil && !c.onDictionary {
		eval = dictionaryEvaluator(e, column, eval)
	}
	if c.epoch > 0 && len(c.shared) < maxSharedCalls && !e.Volatile() {
		eval = c.oncePerEpoch(eval)
		c.shared = append(c.shared, sharedCall{e, eval})
	}
	return eval
}

func (c *compiler) oncePerEpoch(eval evaluator) evaluator {
	var result *vector.Vector
	epoch := 0
	return func(b *vector.Batch, rows []int32) (_ *vector.Vector, err error) {
		if epoch != c.epoch {
			result, err = eval(b, rows)
			epoch = c.epoch
		}
		return result, err
	}
}

func (c *compiler) compileCall(call *Expr) evaluator {
	f, known := functions[call.Op]
	if !known {
		return func(*vector.Batch, []int32) (*vector.Vector, error) {
			return nil, task.Fatal(fmt.Errorf("the executors don't have the function %s; register it in a package-level variable, not inside a function", call.Op))
		}
	}
	if f.lazy != nil {
		c = &compiler{onDictionary: c.onDictionary, guarded: c.guarded} // each argument sees other rows, so none can be shared
	}
	args := make([]evaluator, len(call.Args))
	for i, arg := range call.Args {
		args[i] = c.compile(arg)
	}
	if f.lazy != nil {
		return f.lazy(call, args)
	}
	kernel, out, values := f.kernel(call), vector.New(call.Type), make([]*vector.Vector, len(args))
	var guarded evaluator
	return func(b *vector.Batch, rows []int32) (_ *vector.Vector, err error) {
		out.Resize(count(b, rows))
		for i, arg := range args {
			if values[i], err = arg(b, rows); err != nil {
				if guarded == nil && !f.seesNulls && (out.HasNulls() || divides(call.Op)) {
					guarded = c.guard(call)
				}
				if guarded != nil {
					return guarded(b, rows)
				}
				return nil, err
			}
			if !f.seesNulls {
				addNulls(out, values[i])
			}
		}
		if err = kernel(out, values); err != nil && !f.user {
			err = task.Fatal(fmt.Errorf("%v: %w", call, err))
		}
		return out, err
	}
}

// guard compiles a call so that, as in Spark, no argument is computed for a row on which one before it is null. A divisor
// comes first. That is slow, and matters only once an argument has failed. It returns nil where it can't be done, or
// where retrying at every level would take too long.
func (c *compiler) guard(call *Expr) evaluator {
	const mostNested = 3
	if len(c.guarded) == mostNested || slices.Contains(c.guarded, call) || call.Volatile() {
		return nil
	}
	var present []*Expr
	for _, arg := range call.Args {
		present = append(present, &Expr{Op: OpNotNull, Type: vector.Bool, Args: []*Expr{arg}})
	}
	if divides(call.Op) {
		slices.Reverse(present)
	}
	within := &compiler{onDictionary: c.onDictionary, guarded: append(slices.Clip(c.guarded), call)}
	return within.compileCall(&Expr{Op: OpCase, Type: call.Type, Args: []*Expr{Connect(OpAnd, present), call, Null(call.Type)}})
}

func addNulls(out, arg *vector.Vector) {
	if !out.HasNulls() {
		out.Nulls = append(out.Nulls, arg.Nulls...)
		return
	}
	for i, null := range arg.Nulls {
		out.Nulls[i] = out.Nulls[i] || null
	}
}

func columnEvaluator(e *Expr) evaluator {
	taken := &vector.Vector{Type: e.Type}
	return func(b *vector.Batch, rows []int32) (*vector.Vector, error) {
		if rows == nil {
			return b.Columns[e.ID], nil
		}
		taken.Take(b.Columns[e.ID], rows)
		return taken, nil
	}
}

func literalEvaluator(e *Expr) evaluator {
	repeated := &vector.Vector{Type: e.Type}
	view := repeated
	return func(b *vector.Batch, rows []int32) (*vector.Vector, error) {
		n := count(b, rows)
		if n > repeated.Len() {
			repeated.Repeat(e.Value, 0, n)
			view = repeated
		} else if n != view.Len() {
			view = repeated.Slice(0, n)
		}
		return view, nil
	}
}

// soleStringColumn returns the column of an expression that can be computed ahead for any value of one string column.
func soleStringColumn(e *Expr) *Expr {
	if columns := Columns(e); len(columns) == 1 && columns[0].Type.Kind == vector.KindString && !e.CanFail() {
		return columns[0]
	}
	return nil
}

// dictionaryEvaluator computes e once for each entry of its column's dictionary, if it has one, else with plain.
func dictionaryEvaluator(e, column *Expr, plain evaluator) evaluator {
	var (
		onEntries     evaluator
		dict, results *vector.Vector
		codes         []int32
	)
	out := &vector.Vector{Type: e.Type}
	return func(b *vector.Batch, rows []int32) (_ *vector.Vector, err error) {
		v := b.Columns[column.ID]
		if v.Dict == nil || v.HasNulls() || v.Dict.Len() > vector.BatchRows {
			return plain(b, rows)
		}
		if onEntries == nil {
			onEntries = (&compiler{onDictionary: true}).compile(Bind([]*Expr{column}, e)[0])
		}
		if v.Dict != dict {
			dict = v.Dict
			if results, err = onEntries(&vector.Batch{Columns: []*vector.Vector{dict}, Len: dict.Len()}, nil); err != nil {
				return nil, err
			}
		}
		if rows == nil {
			out.Take(results, v.Codes)
		} else {
			codes = vector.Gather(codes, v.Codes, rows)
			out.Take(results, codes)
		}
		return out, nil
	}
}

// Projector computes a list of bound expressions. It is for one goroutine.
type Projector struct {
	compiler compiler
	evals    []evaluator
	out      vector.Batch
}

// NewProjector compiles exprs.
func NewProjector(exprs []*Expr) *Projector {
	p := &Projector{compiler: compiler{epoch: 1}}
	for _, e := range exprs {
		p.evals = append(p.evals, p.compiler.compile(e))
	}
	return p
}

// Project returns b's columns and then one for each expression, which may refer to any before it. They are valid while
// b is and until the next call. b must have rows.
func (p *Projector) Project(b *vector.Batch) (*vector.Batch, error) {
	p.compiler.epoch++
	p.out.Columns, p.out.Len = append(p.out.Columns[:0], b.Columns...), b.Len
	for _, eval := range p.evals {
		column, err := eval(&p.out, nil)
		if err != nil {
			return nil, err
		}
		p.out.Columns = append(p.out.Columns, column)
	}
	return &p.out, nil
}

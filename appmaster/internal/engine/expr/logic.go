package expr

import (
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// OpOnlyRow takes a count of rows and the first one's value, which it gives unless there are several.
const OpOnlyRow = "only_row"

func init() {
	register(OpOnlyRow, function{bind: func(m Mode, args []*Expr) (vector.Type, error) { return args[1].Type, nil }, kernel: stateless(onlyRow), seesNulls: true})
	register(OpAnd, function{bind: bindConnective, lazy: connective(0), total: true, infix: true})
	register(OpOr, function{bind: bindConnective, lazy: connective(1), total: true, infix: true})
	register(OpNot, function{bind: takes(vector.Bool, vector.Bool), kernel: stateless(not), total: true})
	anyType := func(Mode, []*Expr) (vector.Type, error) { return vector.Bool, nil }
	register(OpIsNull, function{bind: anyType, kernel: stateless(nullTest(true)), total: true, seesNulls: true})
	register(OpNotNull, function{bind: anyType, kernel: stateless(nullTest(false)), total: true, seesNulls: true})
	register("raise_error", function{bind: takes(vector.Null, vector.String), kernel: stateless(raise), seesNulls: true})
	register(OpCase, function{bind: bindCase, lazy: caseWhen, total: true})
	register(OpCoalesce, function{bind: bindCoalesce, lazy: coalesce, total: true})
}

// bindConnective takes a string only beside a boolean.
func bindConnective(m Mode, args []*Expr) (vector.Type, error) {
	if a, b := args[0].Type.Kind, args[1].Type.Kind; max(a, b) == vector.KindString && min(a, b) != vector.KindBool {
		return vector.Bool, wrongOperands(vector.String)
	}
	return takes(vector.Bool, vector.Bool, vector.Bool)(m, args)
}

func onlyRow(out *vector.Vector, args []*vector.Vector) error {
	if _, most := vector.Bounds(args[0].Ints); most > 1 {
		return errors.New("a subquery that is used as a value has several rows (SCALAR_SUBQUERY_TOO_MANY_ROWS); aggregate them, or use IN")
	}
	out.Reset()
	out.Append(args[1], nil)
	return nil
}

func raise(_ *vector.Vector, args []*vector.Vector) error {
	return fmt.Errorf("%s (USER_RAISED_EXCEPTION)", args[0].AppendCast(nil, 0))
}

func not(out *vector.Vector, args []*vector.Vector) error {
	for i, x := range args[0].Ints {
		out.Ints[i] = x ^ 1
	}
	return nil
}

func nullTest(wanted bool) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		truth, ifPresent := out.Ints, int64(vector.Bit(!wanted))
		for i := range truth {
			truth[i] = ifPresent
		}
		for i, null := range args[0].Nulls {
			truth[i] ^= int64(vector.Bit(null))
		}
		return nil
	}
}

// subset evaluates expressions at some of the rows for which its parent is being evaluated.
type subset struct{ rows []int32 }

func (s *subset) eval(eval evaluator, b *vector.Batch, parent, positions []int32) (*vector.Vector, error) {
	switch {
	case len(positions) == count(b, parent):
		return eval(b, parent)
	case parent == nil:
		return eval(b, positions)
	}
	s.rows = vector.Gather(s.rows, parent, positions)
	return eval(b, s.rows)
}

// connective is AND if decisive is 0, and OR if it is 1. The right side sees only the rows that the left leaves open.
func connective(decisive int64) func(*Expr, []evaluator) evaluator {
	return func(_ *Expr, args []evaluator) evaluator {
		var (
			open []int32
			part subset
		)
		out := vector.New(vector.Bool)
		return func(b *vector.Batch, rows []int32) (*vector.Vector, error) {
			left, err := args[0](b, rows)
			if err != nil {
				return nil, err
			}
			open = vector.Sized(open, left.Len())
			n := 0
			for i, x := range left.Ints {
				open[n] = int32(i)
				n += vector.Bit(x != decisive) | vector.Bit(left.IsNull(i))
			}
			if n == 0 {
				return left, nil
			}
			right, err := part.eval(args[1], b, rows, open[:n])
			if err != nil {
				return nil, err
			}
			out.Reset()
			out.Append(left, nil)
			for j, i := range open[:n] {
				out.Ints[i] = right.Ints[j]
				if right.IsNull(j) {
					out.SetNull(int(i))
				} else if out.HasNulls() && right.Ints[j] == decisive {
					out.Nulls[i] = false
				}
			}
			return out, nil
		}
	}
}

func bindCase(m Mode, args []*Expr) (t vector.Type, err error) {
	last := len(args) - 1
	values := []*Expr{args[last]}
	for i := 0; i < last; i += 2 {
		if args[i], err = m.Coerce(args[i], vector.Bool); err != nil {
			return t, err
		}
		values = append(values, args[i+1])
	}
	t, err = m.unify(values)
	args[last] = values[0]
	for i, value := range values[1:] {
		args[2*i+1] = value
	}
	return t, err
}

func bindCoalesce(m Mode, args []*Expr) (vector.Type, error) {
	if len(args) == 0 {
		return vector.Null, errors.New("it needs at least one argument")
	}
	return m.unify(args)
}

// chooser assembles a result whose rows come from several expressions.
type chooser struct {
	subset
	open, chosen []int32 // positions that have no value yet, and that are about to get one
	source       []int32 // for each position, its row in pieces
	pieces, out  *vector.Vector
}

func newChooser(t vector.Type) *chooser { return &chooser{pieces: vector.New(t), out: vector.New(t)} }

func (c *chooser) start(n int) {
	c.open, c.chosen, c.source = vector.Sequence(c.open, 0, n), vector.Sized(c.chosen, n), vector.Sized(c.source, n)
	c.pieces.Reset()
}

// assign gives row j of values to positions[j].
func (c *chooser) assign(positions []int32, values *vector.Vector) {
	base := c.pieces.Len()
	for j, position := range positions {
		c.source[position] = int32(base + j)
	}
	c.pieces.Append(values, nil)
}

// choose removes and returns the open positions at which truth is true.
func (c *chooser) choose(truth *vector.Vector) []int32 {
	open, chosen := 0, 0
	for j, position := range c.open {
		yes := vector.Bit(truth.Ints[j] == 1) &^ vector.Bit(truth.IsNull(j))
		c.open[open], c.chosen[chosen] = position, position
		open, chosen = open+1-yes, chosen+yes
	}
	c.open = c.open[:open]
	return c.chosen[:chosen]
}

func (c *chooser) result() *vector.Vector {
	c.out.Take(c.pieces, c.source)
	return c.out
}

func caseWhen(call *Expr, args []evaluator) evaluator {
	c := newChooser(call.Type)
	return func(b *vector.Batch, rows []int32) (*vector.Vector, error) {
		c.start(count(b, rows))
		for i := 0; i < len(args) && len(c.open) > 0; i += 2 {
			chosen, value := c.open, args[i]
			if i+1 < len(args) {
				truth, err := c.eval(args[i], b, rows, c.open)
				if err != nil {
					return nil, err
				}
				chosen, value = c.choose(truth), args[i+1]
			}
			if len(chosen) > 0 {
				values, err := c.eval(value, b, rows, chosen)
				if err != nil {
					return nil, err
				}
				c.assign(chosen, values)
			}
		}
		return c.result(), nil
	}
}

func coalesce(call *Expr, args []evaluator) evaluator {
	c := newChooser(call.Type)
	return func(b *vector.Batch, rows []int32) (*vector.Vector, error) {
		c.start(count(b, rows))
		for i := 0; i < len(args) && len(c.open) > 0; i++ {
			values, err := c.eval(args[i], b, rows, c.open)
			if err != nil || i == 0 && !values.HasNulls() {
				return values, err
			}
			c.assign(c.open, values)
			n := 0
			for j, null := range values.Nulls {
				c.open[n] = c.open[j]
				n += vector.Bit(null)
			}
			c.open = c.open[:n]
		}
		return c.result(), nil
	}
}

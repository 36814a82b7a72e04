package function

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
)

// builder makes expressions and keeps the first error, so that a formula reads as one. What fails is null.
type builder struct {
	Context
	err     error
	names   []string // see CallNamed
	lambdas []Lambda
	// weakened has the expressions that were cast unasked in a way that Spark takes to give nulls.
	weakened []*expr.Expr
	// neverNull overrides the function's rule, for a result that has no nulls in this mode.
	neverNull bool
	// last is the latest call as it was before folding.
	last *expr.Expr
}

var null = expr.Null(vector.Null)

func integer(n int64) *expr.Expr { return expr.Int(vector.Int32, n) }

func (b *builder) mode() expr.Mode { return expr.ModeOf(b.Settings) }

func (b *builder) check(e *expr.Expr, err error) *expr.Expr {
	if err == nil {
		return e
	}
	if b.err == nil {
		b.err = err
	}
	return null
}

func (b *builder) failf(format string, args ...any) *expr.Expr {
	return b.check(nil, fmt.Errorf(format, args...))
}

func (b *builder) call(kernel string, args ...*expr.Expr) *expr.Expr {
	return b.typed(kernel, args...).Fold()
}

// typed is call without the folding.
func (b *builder) typed(kernel string, args ...*expr.Expr) *expr.Expr {
	b.last = b.check(b.mode().Typed(kernel, args...))
	for i, arg := range b.last.Args {
		// A comparison converts an exact constant only where that loses nothing.
		if b.last.Type.Kind != vector.KindBool || !arg.IsConstant() || args[i].Type.Kind == vector.KindString {
			b.noteCast(args[i], arg.Type)
		}
		if b.last.IsOperator() && args[i].Type.IsInteger() && args[1-i].Type.Kind == vector.KindDecimal && !isWholeLimit(kernel, args[1-i]) {
			b.noteCast(args[i], expr.OperandType(args[i]))
		}
	}
	return b.last
}

// isWholeLimit reports whether Spark makes an integer of a decimal that one is compared with, and casts nothing.
func isWholeLimit(op string, decimal *expr.Expr) bool {
	return decimal.IsConstant() && !decimal.Computed && strings.ContainsAny(op, "<>") && op != expr.OpSame
}

func (b *builder) noteCast(e *expr.Expr, t vector.Type) {
	if castMakesNullable(e.Type, t) {
		b.weakened = append(b.weakened, e)
	}
}

func (b *builder) cast(e *expr.Expr, t vector.Type) *expr.Expr { return b.check(b.mode().Cast(e, t)) }

func (b *builder) coerce(e *expr.Expr, t vector.Type) *expr.Expr {
	b.noteCast(e, t)
	return b.check(b.mode().Coerce(e, t))
}

func (b *builder) choose(condition, then, otherwise *expr.Expr) *expr.Expr {
	return b.call(expr.OpCase, condition, then, otherwise)
}

// of is a basic aggregate of the call's rows.
func (b *builder) of(f operator.Func, arg *expr.Expr) *expr.Expr {
	return b.check(b.Rows.Basic(f, arg, nil))
}

// constant reads an argument that must be a constant of a type that is held in Ints.
func (b *builder) constant(e *expr.Expr, t vector.Type) int64 {
	if value := b.check(b.mode().Coerce(e, t)); value.IsConstant() {
		return value.Value.Ints[0]
	}
	b.failf("%v must be a constant %v (DATATYPE_MISMATCH.NON_FOLDABLE_INPUT)", e, t)
	return 0
}

// literal refuses an argument that isn't a constant or null.
func (b *builder) literal(e *expr.Expr) *expr.Expr {
	if e.Op != expr.OpLiteral {
		return b.failf("%v must be a constant (DATATYPE_MISMATCH.NON_FOLDABLE_INPUT)", e)
	}
	return e
}

// expect is for an argument that Spark doesn't cast: it must be of one of the kinds, or an untyped null.
func (b *builder) expect(e *expr.Expr, kinds ...vector.Kind) *expr.Expr {
	if e.Type.Kind != vector.KindNull && !slices.Contains(kinds, e.Type.Kind) {
		return b.failf("%v can't be of type %v here (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE); convert it with cast", e, e.Type)
	}
	return e
}

// formula builds a function's result from its arguments.
type formula = func(b *builder, args []*expr.Expr) *expr.Expr

// once wraps a formula that repeats its arguments, so that one that is volatile, or large, is still computed once.
func once(build formula) formula {
	const mostParts = 50
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		if !slices.ContainsFunc(args, func(arg *expr.Expr) bool { return arg.Exceeds(mostParts) || arg.Volatile() }) {
			return build(b, args)
		}
		return expr.Let(args, func(args []*expr.Expr) *expr.Expr { return build(b, args) })
	}
}

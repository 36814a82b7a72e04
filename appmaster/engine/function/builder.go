package function

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// builder makes expressions and keeps the first error, so that a formula reads as one. What fails is null.
type builder struct {
	Context
	err     error
	names   []string // see CallNamed
	lambdas []Lambda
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
	return b.check(b.mode().Call(kernel, args...))
}

func (b *builder) cast(e *expr.Expr, t vector.Type) *expr.Expr { return b.check(b.mode().Cast(e, t)) }

func (b *builder) coerce(e *expr.Expr, t vector.Type) *expr.Expr {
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
	if value := b.coerce(e, t); value.IsConstant() {
		return value.Value.Ints[0]
	}
	b.failf("%v must be a constant %v", e, t)
	return 0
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

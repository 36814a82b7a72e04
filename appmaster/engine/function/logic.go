package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/expr"
)

// Logic and comparisons.
func init() {
	kernels(one, ifAny, expr.OpNot)
	kernels(one, never, expr.OpIsNull, expr.OpNotNull, "isnan")
	kernels(two, ifAny, expr.OpAnd, expr.OpOr, expr.OpEqual, expr.OpNotEqual, expr.OpLess, expr.OpLessEqual, expr.OpGreater, expr.OpGreaterEqual)
	kernels(two, never, expr.OpSame)
	kernels(arity{1, many}, ifAny, expr.OpIn)
	kernels(arity{1, many}, ifAll, expr.OpCoalesce)
	kernels(arity{2, many}, ifAll, "least", "greatest")
	scalar("when", arity{2, many}, ifAnyBranch, func(b *builder, args []*expr.Expr) *expr.Expr {
		if len(args)%2 == 0 {
			args = append(args, null)
		}
		return b.call(expr.OpCase, args...)
	})
	scalar("between", three, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		between := func(b *builder, args []*expr.Expr) *expr.Expr {
			return b.call(expr.OpAnd, b.call(expr.OpGreaterEqual, args[0], args[1]), b.call(expr.OpLessEqual, args[0], args[2]))
		}
		if args[0].IsColumn() { // which is all that is repeated
			return between(b, args)
		}
		return once(between)(b, args)
	})
	scalar("nullif", two, always, once(func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.choose(b.call(expr.OpEqual, args...), null, args[0])
	}))
	scalar("nanvl", two, ifAny, once(func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.choose(b.call("isnan", args[0]), args[1], args[0])
	}))
}

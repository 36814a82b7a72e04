package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/expr"
)

// Numbers.
func init() {
	scalar("+", two, ifAny, plus)
	scalar("-", two, ifAny, minus)
	kernels(one, ifAny, "negative", "abs")
	kernels(one, always, "floor", "ceil", "sqrt", "exp", "ln", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "radians", "degrees", "signum")
	kernels(two, ifAny, "*", "pow", "atan2")
	kernels(two, always, "/", "%", "round")
	scalar("pmod", two, always, once(func(b *builder, args []*expr.Expr) *expr.Expr {
		rest := b.call("%", args...)
		return b.choose(b.call(expr.OpLess, rest, integer(0)), b.call("%", b.call("+", rest, args[1]), args[1]), rest)
	}))
}

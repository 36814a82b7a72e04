package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/expr"
)

// Numbers.
func init() {
	scalar("+", arity{1, 2}, ifAny, signOr("positive", plus))
	scalar("-", arity{1, 2}, ifAny, signOr("negative", minus))
	kernels(one, ifAny, "positive")
	titledInfix("+", "-", "*", "/", "%", "div", "&", "|", "^", "<<", ">>", ">>>")
	titledLike("(+ %s)", "+", "positive")
	titledLike("(- %s)", "-")
	titledLike("~%s", "~")
	kernels(one, ifAny, "negative", "abs")
	kernels(one, always, "floor", "ceil", "sqrt", "exp", "ln", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "radians", "degrees", "signum")
	kernels(two, ifAny, "*", "pow", "atan2")
	kernels(two, always, "/", "%", "round")
	scalar("pmod", two, always, once(func(b *builder, args []*expr.Expr) *expr.Expr {
		rest := b.call("%", args...)
		return b.choose(b.call(expr.OpLess, rest, integer(0)), b.call("%", b.call("+", rest, args[1]), args[1]), rest)
	}))
}

// signOr is for an operator that is a sign if it has one argument.
func signOr(sign string, binary formula) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		if len(args) == 1 {
			return b.call(sign, args...)
		}
		return binary(b, args)
	}
}

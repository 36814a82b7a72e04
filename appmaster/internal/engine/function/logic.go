package function

import (
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// Logic and comparisons.
func init() {
	kernels(one, ifAny, expr.OpNot)
	kernels(one, never, expr.OpIsNull, expr.OpNotNull, "isnan")
	kernels(two, ifAny, expr.OpAnd, expr.OpOr, expr.OpEqual, expr.OpNotEqual, expr.OpLess, expr.OpLessEqual, expr.OpGreater, expr.OpGreaterEqual)
	kernels(two, never, expr.OpSame)
	scalar(expr.OpIn, arity{1, many}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		if len(args) == 1 && !b.mode().Legacy { // Only in ANSI mode does Spark know that even a null isn't in an empty list.
			return expr.Int(vector.Bool, 0)
		}
		return b.call(expr.OpIn, args...)
	})
	alias(expr.OpNot, "!")
	alias(expr.OpEqual, "==")
	alias(expr.OpNotEqual, "<>")
	alias(expr.OpSame, "equal_null")
	scalar("between", three, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		between := func(b *builder, args []*expr.Expr) *expr.Expr {
			return b.call(expr.OpAnd, b.call(expr.OpGreaterEqual, args[0], args[1]), b.call(expr.OpLessEqual, args[0], args[2]))
		}
		if args[0].IsColumn() { // which is all that is repeated
			return between(b, args)
		}
		return once(between)(b, args)
	})

	titledInfix(expr.OpAnd, expr.OpOr, expr.OpEqual, expr.OpLess, expr.OpLessEqual, expr.OpGreater, expr.OpGreaterEqual, expr.OpSame)
	titledLike("(%s = %s)", "==")
	titledLike("(NOT (%s = %s))", expr.OpNotEqual, "<>")
	titledLike("(NOT %s)", expr.OpNot, "!")
	titledLike("(%s IS NULL)", expr.OpIsNull)
	titledLike("(%s IS NOT NULL)", expr.OpNotNull)
	titled(expr.OpIn, func(args []string) string {
		first := min(1, len(args))
		return "(" + strings.Join(args[:first], "") + bracketed(" IN ", args[first:]) + ")"
	})
}

// Choices.
func init() {
	kernels(arity{1, many}, ifAll, expr.OpCoalesce)
	kernels(arity{2, many}, ifAll, "least", "greatest")
	scalar("when", arity{2, many}, ifAnyBranch, when)
	titled("when", titleOfWhen)
	ifEitherBranch := func(args []Value) bool { return ifAny(args[1:]) }
	scalar("if", three, ifEitherBranch, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.choose(b.expect(args[0], vector.KindBool), args[1], args[2])
	})
	titledLike("(IF(%s, %s, %s))", "if")
	scalar("nvl", two, ifAll, calling(expr.OpCoalesce))
	alias("nvl", "ifnull")
	scalar("nvl2", three, ifEitherBranch, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.choose(b.call(expr.OpNotNull, args[0]), args[1], args[2])
	})
	scalar("zeroifnull", one, never, func(b *builder, args []*expr.Expr) *expr.Expr { return b.call(expr.OpCoalesce, args[0], integer(0)) })
	scalar("nullif", two, always, once(nullIf))
	scalar("nullifzero", one, always, func(b *builder, args []*expr.Expr) *expr.Expr { return once(nullIf)(b, append(args, integer(0))) })
	scalar("nanvl", two, ifAny, nanvl)
}

func nullIf(b *builder, args []*expr.Expr) *expr.Expr {
	return b.choose(b.call(expr.OpEqual, args...), null, args[0])
}

func when(b *builder, args []*expr.Expr) *expr.Expr {
	for i := 0; i+1 < len(args); i += 2 {
		if args[i].Type.Kind != vector.KindBool {
			return b.failf("the condition %v has type %v, not boolean (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE)", args[i], args[i].Type)
		}
	}
	if len(args)%2 == 0 {
		args = append(args, null)
	}
	return b.call(expr.OpCase, args...)
}

func titleOfWhen(args []string) string {
	words := []string{"CASE"}
	for ; len(args) > 1; args = args[2:] {
		words = append(words, "WHEN", args[0], "THEN", args[1])
	}
	if len(args) == 1 {
		words = append(words, "ELSE", args[0])
	}
	return strings.Join(words, " ") + " END"
}

func nanvl(b *builder, args []*expr.Expr) *expr.Expr {
	t := vector.Double
	if args[0].Type.Kind == vector.KindFloat && (args[1].Type.Kind == vector.KindFloat || args[1].Type.Kind == vector.KindNull) {
		t = vector.Float
	}
	return once(func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.choose(b.call("isnan", args[0]), args[1], args[0])
	})(b, []*expr.Expr{b.coerce(args[0], t), b.coerce(args[1], t)})
}

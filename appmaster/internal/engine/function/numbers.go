package function

import (
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// Arithmetic.
func init() {
	scalar("+", arity{1, 2}, ifAny, signOr(positive, plus))
	scalar("-", arity{1, 2}, ifAny, signOr(negative, minus))
	scalar("*", two, ifAny, times)
	scalar("/", two, func(args []Value) bool { return ifAny(args) || !args[0].Type.IsInterval() }, divided)
	scalar("positive", one, ifAny, positive)
	scalar("negative", one, ifAny, negative)
	kernels(one, ifAny, "abs")
	kernels(two, always, "%", "pmod", "div")
	alias("%", "mod")
	for name, try := range map[string]formula{
		"try_add": tries("+", plus), "try_subtract": tries("-", minus), "try_multiply": tries("*", times),
		"try_divide": tries("/", divided), "try_mod": tries("%", calling("%")),
	} {
		scalar(name, two, always, try)
	}
	titledInfix("+", "-", "*", "/", "%", "div")
	titledLike("(+ %s)", "+", "positive")
	titledLike("(- %s)", "-")
}

// signOr is for an operator that is a sign if it has one argument.
func signOr(sign, binary formula) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		if len(args) == 1 {
			return sign(b, args)
		}
		return binary(b, args)
	}
}

func positive(b *builder, args []*expr.Expr) *expr.Expr {
	if isCalendar(args[0]) {
		return args[0]
	}
	return b.call("positive", args...)
}

// tries gives null where an operator fails. With numbers, as in Spark, a failure within an argument is still one.
func tries(op string, build formula) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		if !args[0].Type.IsNumeric() || !args[1].Type.IsNumeric() {
			return trying(build)(b, args)
		}
		call := *b.typed(op, args...)
		// Only an integer's overflow isn't null already without ANSI mode.
		if call.Mode.Legacy = !call.Type.IsInteger() || op == "%"; call.Mode.Legacy {
			return call.Fold()
		}
		return catching(func(_ *builder, args []*expr.Expr) *expr.Expr {
			call.Args = args
			return &call
		})(b, call.Args)
	}
}

// Mathematics.
func init() {
	capitals := []string{
		"sqrt", "cbrt", "exp", "expm1", "log2", "log10", "log1p", "radians", "degrees",
		"sin", "cos", "tan", "csc", "sec", "cot", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh",
	}
	kernels(one, always, append(capitals, "ln", "rint", "factorial")...)
	kernels(two, ifAny, "pow", "atan2", "hypot")
	kernels(arity{4, 4}, always, "width_bucket")
	alias("pow", "power")
	scalar("signum", one, always, signum)
	alias("signum", "sign")
	for name, value := range map[string]float64{"e": math.E, "pi": math.Pi} {
		scalar(name, none, never, func(*builder, []*expr.Expr) *expr.Expr { return expr.Float(value) })
	}
	scalar("log", arity{1, 2}, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call([]string{"ln", "log"}[len(args)-1], args...)
	})
	titledInCapitals(append(capitals, "power", "atan2", "hypot", "signum", "e", "pi", "log")...)
	titledLike("LOG(E(), %s)", "log")

	withDefaults([]string{"round"}, 1, always, calling("round"), integer(0))
	withDefaults([]string{"bround"}, 1, always, calling("bround"), integer(0))
	scalar("floor", arity{1, 2}, always, toWholeOrPlaces("floor"))
	scalar("ceil", arity{1, 2}, always, toWholeOrPlaces("ceil"))
	alias("ceil", "ceiling")
	titledLike("FLOOR(%s)", "floor")
	titledLike("CEIL(%s)", "ceil")
}

func signum(b *builder, args []*expr.Expr) *expr.Expr {
	if t := args[0].Type; t.IsInterval() {
		return b.call("signum", b.cast(args[0], vector.Decimal(20, 6)))
	}
	return b.call("signum", args...)
}

func toWholeOrPlaces(kernel string) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		if len(args) == 1 {
			return b.call(kernel, args...)
		} else if !args[1].IsConstant() || args[1].Type.Kind != vector.KindInt32 {
			return b.failf("the number of places must be a constant int, unlike %v (NON_FOLDABLE_ARGUMENT)", args[1])
		}
		return b.call(kernel+"_to", b.decimal(args[0]), args[1])
	}
}

// decimal is for an argument that may be any decimal.
func (b *builder) decimal(e *expr.Expr) *expr.Expr {
	t, isNumber := map[vector.Kind]vector.Type{
		vector.KindInt8: vector.Decimal(3, 0), vector.KindInt16: vector.Decimal(5, 0), vector.KindInt32: vector.Decimal(10, 0), vector.KindInt64: vector.Decimal(20, 0),
		vector.KindFloat: vector.Decimal(14, 7), vector.KindDouble: vector.Decimal(30, 15), vector.KindDecimal: e.Type,
	}[e.Type.Kind]
	if !isNumber {
		t = vector.Decimal(vector.MaxPrecision, 18)
	}
	return b.coerce(e, t)
}

var integers = []vector.Kind{vector.KindInt8, vector.KindInt16, vector.KindInt32, vector.KindInt64}

// Bits.
func init() {
	kernels(two, ifAny, "&", "|", "^", "shiftleft", "shiftright", "shiftrightunsigned")
	alias("shiftleft", "<<")
	alias("shiftright", ">>")
	alias("shiftrightunsigned", ">>>")
	titledInfix("&", "|", "^", "<<", ">>", ">>>")
	scalar("~", one, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		x := b.integral(args[0])
		return b.call("^", x, expr.Int(x.Type, -1))
	})
	titledLike("~%s", "~")
	scalar("bit_count", one, ifAny, uncast("bit_count", append(integers, vector.KindBool)...))
	scalar("bit_get", two, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.call("bit_get", b.integral(args[0]), args[1]) })
	alias("bit_get", "getbit")

	kernels(one, ifAny, "bitmap_bucket_number", "bitmap_bit_position")
	scalar("bitmap_count", one, ifAny, uncast("bitmap_count", vector.KindBinary))
}

// integral is for an argument that must be an integer of any size.
func (b *builder) integral(e *expr.Expr) *expr.Expr {
	if e = b.expect(e, integers...); e.Type.IsInteger() {
		return e
	}
	return expr.Null(vector.Int32)
}

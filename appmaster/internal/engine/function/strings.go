package function

import (
	"math"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

var toTheEnd = integer(math.MaxInt32)

// Parts of strings.
func init() {
	kernels(one, ifAny, "length", "octet_length")
	alias("length", "len", "char_length", "character_length")
	scalar("bit_length", one, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("shiftleft", b.call("octet_length", args...), integer(3))
	})
	kernels(two, ifAny, "find_in_set")
	kernels(three, ifAny, "substring_index")
	kernels(three, always, "split_part")
	withDefaults([]string{"substring", "substr"}, 2, ifAny, calling("substring"), toTheEnd)
	scalar("left", two, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("substring", args[0], integer(1), args[1])
	})
	kernels(two, always, "right")
	scalar("instr", two, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.call("locate", args[1], args[0], integer(1)) })
	withDefaults([]string{"locate", "position"}, 2, func(args []Value) bool { return ifAny(args[:2]) }, locate, integer(1))
	for name, side := range map[string]string{"trim": "BOTH", "ltrim": "LEADING", "rtrim": "TRAILING"} {
		scalar(name, arity{1, 2}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
			return b.call(name, append(args[len(args)-1:], args[:len(args)-1]...)...) // the characters come first
		})
		titledLike("TRIM("+side+" %s FROM %s)", name)
	}
	scalar("btrim", arity{1, 2}, ifAny, calling("trim"))
}

// locate gives 0 for a null start, whatever else is null.
func locate(b *builder, args []*expr.Expr) *expr.Expr {
	args = []*expr.Expr{b.coerce(args[0], vector.String), b.coerce(args[1], vector.String), b.coerce(args[2], vector.Int32)}
	if args[2].IsConstant() {
		return b.call("locate", args...)
	}
	return once(func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.choose(b.call(expr.OpIsNull, args[2]), integer(0), b.call("locate", args...))
	})(b, args)
}

// New strings.
func init() {
	kernels(one, ifAny, "upper", "lower", "initcap", "ascii", "chr")
	alias("upper", "ucase")
	alias("lower", "lcase")
	alias("chr", "char")
	kernels(two, ifAny, "repeat")
	kernels(three, ifAny, "translate")
	kernels(arity{1, many}, ifFirst, "concat_ws")
	kernels(arity{2, many}, always, "elt")
	kernels(two, always, "get_json_object")
	withDefaults([]string{"replace"}, 2, ifAny, calling("replace"), expr.Text(""))
	withDefaults([]string{"overlay"}, 3, ifAny, overlay, integer(-1))
	for _, name := range []string{"lpad", "rpad"} {
		scalar(name, arity{2, 3}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
			filler := expr.Text(" ")
			if args[0].Type.Kind == vector.KindBinary {
				filler = b.cast(expr.Text("\x00"), vector.Binary)
			}
			return b.call(name, append(args, filler)[:3]...)
		})
		titledAs(name, name, 2, " ")
	}
	scalar("space", one, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.call("repeat", expr.Text(" "), args[0]) })
	scalar("quote", one, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		quote := expr.Text("'")
		return b.call("concat", quote, b.call("replace", b.call("make_valid_utf8", args...), quote, expr.Text(`\'`)), quote)
	})
}

func overlay(b *builder, args []*expr.Expr) *expr.Expr {
	t := vector.String
	if isBinary := args[0].Type.Kind == vector.KindBinary; isBinary != (args[1].Type.Kind == vector.KindBinary) {
		return b.failf("%v and %v must both be strings or both binary (DATATYPE_MISMATCH.DATA_DIFF_TYPES)", args[0], args[1])
	} else if isBinary {
		t = vector.Binary
	}
	return once(func(b *builder, args []*expr.Expr) *expr.Expr {
		text, part, at, length := args[0], args[1], args[2], args[3]
		length = b.choose(b.call(expr.OpLess, length, integer(0)), b.call("length", part), length)
		before, after := b.check(b.lenient().Call("-", at, integer(1))), b.check(b.lenient().Call("+", at, length))
		return b.call("concat", b.call("substring", text, integer(1), before), part, b.call("substring", text, after, toTheEnd))
	})(b, []*expr.Expr{b.coerce(args[0], t), b.coerce(args[1], t), b.coerce(args[2], vector.Int32), b.coerce(args[3], vector.Int32)})
}

// Matching, checking and hiding names and numbers.
func init() {
	scalar("levenshtein", arity{2, 3}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("levenshtein", append(args, toTheEnd)[:3]...)
	})
	scalar("soundex", one, ifAny, uncast("soundex", vector.KindString))
	kernels(one, always, "luhn_check")
	withDefaults([]string{"mask"}, 1, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		for i, arg := range args {
			if arg = b.expect(arg, vector.KindString); i > 0 && b.literal(arg).IsConstant() && utf8.RuneCount(arg.Value.BytesAt(0)) != 1 {
				return b.failf("%v must be one character (DATATYPE_MISMATCH.INPUT_SIZE_NOT_ONE)", arg)
			}
		}
		return b.call("mask", args...)
	}, expr.Text("X"), expr.Text("x"), expr.Text("n"), null)
}

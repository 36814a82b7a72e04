package function

import (
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// LIKE and its kin.
func init() {
	for _, name := range []string{"startswith", "endswith", "contains"} {
		ifAnyOrBinary := func(args []Value) bool {
			return ifAny(args) || args[0].Type.Kind == vector.KindBinary && args[1].Type.Kind == vector.KindBinary
		}
		kernels(two, ifAnyOrBinary, name)
	}
	scalar("like", arity{2, 3}, ifAny, like)
	scalar("ilike", arity{2, 3}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return like(b, append([]*expr.Expr{b.call("lower", args[0]), b.call("lower", args[1])}, args[2:]...))
	})
	titled("like", titleOfLike)
	titled("ilike", func(args []string) string { return bracketed("ilike", args[:min(2, len(args))]) })
	for name, connective := range map[string]string{"likeany": expr.OpOr, "likeall": expr.OpAnd, "notlikeany": expr.OpOr, "notlikeall": expr.OpAnd} {
		scalar(name, arity{2, many}, always, shared(func(b *builder, args []*expr.Expr) *expr.Expr {
			return likeSeveral(b, connective, strings.HasPrefix(name, "not"), args[0], args[1:])
		}))
		titled(name, func(args []string) string { return bracketed(name, args[:min(1, len(args))]) })
	}
}

func like(b *builder, args []*expr.Expr) *expr.Expr {
	if escape := args[len(args)-1]; len(args) == 3 && (!escape.IsConstant() || escape.Type.Kind != vector.KindString || utf8.RuneCount(escape.Value.BytesAt(0)) != 1) {
		return b.failf("the escape must be one constant character, unlike %v (INVALID_ESCAPE_CHAR)", escape)
	}
	return b.call("like", args...)
}

func titleOfLike(args []string) string {
	title := strings.Join(args[:min(2, len(args))], " LIKE ")
	if len(args) == 3 && args[2] != `\` {
		return title + " ESCAPE '" + strings.ReplaceAll(args[2], "'", `\'`) + "'"
	}
	return title
}

// likeSeveral joins halves, so that thousands of patterns make no deep expression.
func likeSeveral(b *builder, connective string, negated bool, text *expr.Expr, patterns []*expr.Expr) *expr.Expr {
	if half := len(patterns) / 2; half > 0 {
		return b.call(connective, likeSeveral(b, connective, negated, text, patterns[:half]), likeSeveral(b, connective, negated, text, patterns[half:]))
	} else if negated {
		return b.call(expr.OpNot, b.call("like", text, patterns[0]))
	}
	return b.call("like", text, patterns[0])
}

// Regular expressions. Package frame's own functions have theirs in Go's syntax.
func init() {
	for _, syntax := range []string{"", expr.GoSyntax} {
		kernels(two, ifAny, syntax+"rlike")
		withDefaults([]string{syntax + "split"}, 2, ifAny, calling(syntax+"split"), integer(-1))
		withDefaults([]string{syntax + "regexp_extract"}, 2, ifAny, calling(syntax+"regexp_extract"), integer(1))
		withDefaults([]string{syntax + "regexp_replace"}, 3, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
			if from := b.literal(b.coerce(args[3], vector.Int32)); from.IsConstant() && from.Value.Ints[0] < 1 {
				return b.failf("the first position is 1; there is no %v (DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE)", from)
			}
			return b.call(syntax+"regexp_replace", args...)
		}, integer(1))
	}
	alias("rlike", "regexp", "regexp_like")
	titledInCapitals("rlike", "regexp", "regexp_like")
	kernels(two, ifAny, "regexp_count")
	withDefaults([]string{"regexp_extract_all"}, 2, ifAny, calling("regexp_extract_all"), integer(1))
	withDefaults([]string{"regexp_instr"}, 2, ifAny, calling("regexp_instr"), integer(0))
	scalar("regexp_substr", two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		return shared(nullIf)(b, []*expr.Expr{b.call("regexp_extract", args[0], args[1], integer(0)), expr.Text("")})
	})
}

// URLs.
func init() {
	kernels(one, always, "url_encode", "url_decode")
	scalar("try_url_decode", one, always, catching(calling("url_decode")))
	for _, name := range []string{"parse_url", "try_parse_url"} {
		scalar(name, arity{2, 3}, always, func(b *builder, args []*expr.Expr) *expr.Expr {
			for i, arg := range args {
				args[i] = b.cast(b.expect(arg, vector.KindString), vector.String)
			}
			if len(args) == 2 {
				return b.callIn(b.modeOf(name), "parse_url", args...)
			}
			query := expr.Text("QUERY")
			value := b.call("query_value", b.callIn(b.modeOf(name), "parse_url", args[0], query), args[2])
			return b.choose(b.call(expr.OpEqual, args[1], query), value, null)
		})
	}
}

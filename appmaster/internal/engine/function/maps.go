package function

import (
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

var entryNames = []string{"key", "value"}

func init() {
	kernels(one, ifAny, expr.OpMapKeys, expr.OpMapValues, expr.OpMapEntries)
	scalar(expr.OpMapOf, one, ifAnyElement, func(b *builder, args []*expr.Expr) *expr.Expr { return b.mapOf(args[0]) })
	scalar("map", arity{0, many}, never, func(b *builder, args []*expr.Expr) *expr.Expr {
		var keys, values []*expr.Expr
		b.eachPair(args, func(key, value *expr.Expr) { keys, values = append(keys, key), append(values, value) })
		return mapFromArrays(b, []*expr.Expr{b.call("array", keys...), b.call("array", values...)})
	})
	scalar("map_from_arrays", two, ifAny, mapFromArrays)
	scalar("map_concat", arity{0, many}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		if len(args) == 0 {
			return b.cast(mapFromArrays(b, []*expr.Expr{b.call("array"), b.call("array")}), vector.Map(vector.String, vector.String))
		}
		for i, arg := range args {
			args[i] = b.call(expr.OpMapEntries, b.check(arg, expr.CheckKind(arg, vector.KindMap)))
		}
		return b.mapOf(b.call(expr.OpConcatLists, args...))
	})
	withDefaults([]string{"str_to_map"}, 1, ifAny, shared(strToMap), expr.Text(","), expr.Text(":"))
	scalar("map_contains_key", two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("array_contains", b.call(expr.OpMapKeys, b.check(args[0], expr.CheckKind(args[0], vector.KindMap))), args[1])
	})
}

// mapOf makes a map of a list of entries, by the session's rule for a key that repeats.
func (b *builder) mapOf(entries *expr.Expr) *expr.Expr {
	if strings.EqualFold(strings.TrimSpace(b.Settings["spark.sql.mapKeyDedupPolicy"]), "LAST_WIN") {
		return b.call(expr.OpMapOfLast, entries)
	}
	return b.call(expr.OpMapOf, entries)
}

func mapFromArrays(b *builder, args []*expr.Expr) *expr.Expr {
	return b.mapOf(b.check(expr.Zip(entryNames, args, true)))
}

func strToMap(b *builder, args []*expr.Expr) *expr.Expr {
	for _, arg := range args {
		b.expect(arg, vector.KindString)
	}
	pairs := b.transform(b.call("split", args[0], args[1], integer(-1)), func(pair, _ *expr.Expr) *expr.Expr {
		return b.call("split", pair, args[2], integer(2))
	})
	return b.unlessNull(args[2], b.mapOf(b.transform(pairs, func(pair, _ *expr.Expr) *expr.Expr {
		return b.structOf(entryNames, b.call(expr.OpGet, pair, integer(0)), b.call(expr.OpGet, pair, integer(1)))
	})))
}

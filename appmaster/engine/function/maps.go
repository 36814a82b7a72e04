package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/expr"
)

var entryNames = []string{"key", "value"}

func init() {
	kernels(one, ifAny, expr.OpMapKeys, expr.OpMapValues, expr.OpMapEntries)
	kernels(one, always, expr.OpMapOf)
	scalar("map", arity{0, many}, never, func(b *builder, args []*expr.Expr) *expr.Expr {
		var keys, values []*expr.Expr
		b.eachPair(args, func(key, value *expr.Expr) { keys, values = append(keys, key), append(values, value) })
		return mapFromArrays(b, []*expr.Expr{b.call("array", keys...), b.call("array", values...)})
	})
	scalar("map_from_arrays", two, ifAny, mapFromArrays)
	scalar("map_concat", arity{1, many}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		for i, arg := range args {
			args[i] = b.call(expr.OpMapEntries, arg)
		}
		return b.call(expr.OpMapOf, b.joined(args...))
	})
	scalar("map_contains_key", two, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("array_contains", b.call(expr.OpMapKeys, args[0]), args[1])
	})
}

func mapFromArrays(b *builder, args []*expr.Expr) *expr.Expr {
	return b.call(expr.OpMapOf, b.check(expr.Zip(entryNames, args, true)))
}

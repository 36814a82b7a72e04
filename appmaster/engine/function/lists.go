package function

import (
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	kernels(arity{0, many}, never, "array")
	kernels(one, ifAny, "array_distinct")
	kernels(one, always, "array_min", "array_max", "flatten")
	kernels(two, ifAny, "array_position", "array_intersect", "array_except", "array_repeat")
	kernels(two, always, expr.OpGet, "array_contains", "arrays_overlap")
	kernels(three, ifAny, "slice")
	kernels(arity{2, 3}, ifAny, "sequence")
	scalar("size", one, ifAny, size)
	scalar("cardinality", one, ifAny, size)
	scalar("array_size", one, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.call(expr.OpSize, b.list(args[0])) })
	scalar("sort_array", arity{1, 2}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("sort_array", append(args, truth(true))[:2]...)
	})
	scalar("element_at", two, always, elementAt)
	scalar("try_element_at", two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		if args[0].Type.Kind == vector.KindMap {
			return elementAt(b, args)
		}
		lenient := expr.Mode{Zone: b.mode().Zone, Legacy: true}
		return b.check(lenient.Call(expr.OpElementAt, args[0], b.coerce(args[1], vector.Int64)))
	})
	scalar("reverse", one, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		if isList(args[0]) {
			return b.call("array_reverse", args...)
		}
		return b.call("reverse", args...)
	})
	scalar("concat", arity{1, many}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		if slices.ContainsFunc(args, isList) {
			return b.joined(args...)
		}
		return b.call("concat", args...)
	})
	scalar("array_union", two, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.call("array_distinct", b.joined(args...)) })
	scalar("array_append", two, ifFirst, func(b *builder, args []*expr.Expr) *expr.Expr { return b.joined(args[0], b.call("array", args[1])) })
	scalar("array_prepend", two, ifFirst, func(b *builder, args []*expr.Expr) *expr.Expr { return b.joined(b.call("array", args[1]), args[0]) })
	scalar("array_compact", one, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.filter(args[0], func(x, _ *expr.Expr) *expr.Expr { return b.call(expr.OpNotNull, x) })
	})
	scalar("array_remove", two, ifAny, shared(func(b *builder, args []*expr.Expr) *expr.Expr {
		others := b.filter(args[0], func(x, _ *expr.Expr) *expr.Expr { return b.call(expr.OpNot, b.call(expr.OpSame, x, args[1])) })
		return b.unlessNull(args[1], others)
	}))
	scalar("array_join", arity{2, 3}, always, shared(arrayJoin))
	register("arrays_zip", Function{Kind: Scalar, takes: arity{1, many}, nulls: ifAny, unnamed: strconv.Itoa, build: func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.check(expr.Zip(b.names, args, false))
	}})
}

func truth(x bool) *expr.Expr { return expr.Int(vector.Bool, int64(vector.Bit(x))) }

func isList(e *expr.Expr) bool { return e.Type.Kind == vector.KindList }

// shared is once for a formula whose repeated arguments are lists, maps or structs, which are costly however small
// their expressions are.
func shared(build formula) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		if !slices.ContainsFunc(args, func(arg *expr.Expr) bool { return len(arg.Args) > 0 || arg.Volatile() }) {
			return build(b, args)
		}
		return expr.Let(args, func(args []*expr.Expr) *expr.Expr { return build(b, args) })
	}
}

func (b *builder) list(e *expr.Expr) *expr.Expr {
	return b.check(e, expr.CheckKind(e, vector.KindList))
}

// joined has the elements of all the lists. It is null if one is.
func (b *builder) joined(lists ...*expr.Expr) *expr.Expr {
	return b.call("flatten", b.call("array", lists...))
}

func (b *builder) unlessNull(test, value *expr.Expr) *expr.Expr {
	return b.choose(b.call(expr.OpNotNull, test), value, null)
}

func size(b *builder, args []*expr.Expr) *expr.Expr {
	n := b.call(expr.OpSize, args...)
	if b.mode().Legacy {
		return b.call(expr.OpCoalesce, n, integer(-1))
	}
	return n
}

func elementAt(b *builder, args []*expr.Expr) *expr.Expr {
	if args[0].Type.Kind == vector.KindMap {
		return b.call(expr.OpLookup, args...)
	}
	return b.call(expr.OpElementAt, args...)
}

// arrayJoin leaves out nulls, unless it has a third argument to take their place.
func arrayJoin(b *builder, args []*expr.Expr) *expr.Expr {
	texts := b.coerce(b.list(args[0]), vector.List(vector.String))
	if len(args) == 2 {
		return b.unlessNull(args[0], b.call("concat_ws", args[1], texts))
	}
	filler := b.coerce(args[2], vector.String)
	texts = b.transform(texts, func(x, _ *expr.Expr) *expr.Expr { return b.call(expr.OpCoalesce, x, filler) })
	return b.unlessNull(filler, b.unlessNull(args[0], b.call("concat_ws", args[1], texts)))
}

package function

import (
	"slices"
	"strconv"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

func init() {
	kernels(arity{0, many}, never, "array")
	kernels(one, ifAny, "array_distinct")
	kernels(one, always, "array_min", "array_max")
	kernels(two, ifAny, "array_position", "array_intersect", "array_except")
	kernels(two, ifAnyElement, "array_contains")
	kernels(two, ifAnyElements, "arrays_overlap")
	kernels(three, ifAny, "slice")
	kernels(arity{2, 3}, ifAny, "sequence")
	scalar("flatten", one, ifAnyElement, calling("flatten"))
	scalar("size", one, ifAny, size)
	alias("size", "cardinality")
	scalar("array_size", one, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.call(expr.OpSize, b.list(args[0])) })
	withDefaults([]string{"sort_array"}, 1, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("sort_array", b.list(args[0]), b.literal(b.expect(args[1], vector.KindBool)))
	}, truth(true))
	scalar(expr.OpGet, two, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call(expr.OpGet, b.typedList(args[0]), b.coerce(args[1], vector.Int32))
	})
	for _, name := range []string{"element_at", "try_element_at"} {
		scalar(name, two, always, func(b *builder, args []*expr.Expr) *expr.Expr { return b.elementAt(b.modeOf(name), args[0], args[1]) })
	}
	scalar("array_repeat", two, func(args []Value) bool { return args[1].Nullable }, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("array_repeat", args[0], b.expect(args[1], vector.KindInt32))
	})
	scalar("reverse", one, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		if isList(args[0]) {
			return b.call("array_reverse", args...)
		}
		return b.call("reverse", args...)
	})
	scalar("concat", arity{0, many}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		if len(args) == 0 {
			return expr.Text("")
		} else if !slices.ContainsFunc(args, isList) {
			return b.call("concat", args...)
		}
		for _, arg := range args {
			b.typedList(arg)
		}
		return b.call(expr.OpConcatLists, args...)
	})
	scalar("array_union", two, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("array_distinct", b.call("lists_to_unite", args...))
	})
	scalar("array_insert", three, func(args []Value) bool { return ifAny(args[:2]) }, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("array_insert", b.typedList(args[0]), b.position(args[1]), args[2])
	})
	for name, position := range map[string]int64{"array_prepend": 1, "array_append": -1} {
		scalar(name, two, ifFirst, func(b *builder, args []*expr.Expr) *expr.Expr {
			return b.call("array_insert", b.typedList(args[0]), integer(position), args[1])
		})
	}
	scalar("array_compact", one, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.filter(b.list(args[0]), func(x, _ *expr.Expr) *expr.Expr { return b.call(expr.OpNotNull, x) })
	})
	scalar("shuffle", arity{1, 2}, ifFirst, func(b *builder, args []*expr.Expr) *expr.Expr { return b.draw("shuffle", args[1:], b.list(args[0])) })
	titled("shuffle", func(args []string) string { return bracketed("shuffle", args[:1]) })
	scalar("array_remove", two, ifAny, shared(arrayRemove))
	scalar("array_join", arity{2, 3}, ifAny, shared(arrayJoin))
	register("arrays_zip", Function{Kind: Scalar, takes: arity{0, many}, nulls: ifAny, unnamed: strconv.Itoa, build: func(b *builder, args []*expr.Expr) *expr.Expr {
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

func (b *builder) list(e *expr.Expr) *expr.Expr { return b.typedList(expr.OrEmpty(e, vector.KindList)) }

// typedList is list where Spark takes no untyped null.
func (b *builder) typedList(e *expr.Expr) *expr.Expr {
	return b.check(e, expr.CheckKind(e, vector.KindList))
}

// position checks a position in a list, which can't be an untyped null. Spark takes no bigint either, but Go's int is one.
func (b *builder) position(e *expr.Expr) *expr.Expr {
	if !e.Type.IsInteger() {
		return b.failf("the position %v has type %v (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE); cast it to int", e, e.Type)
	}
	return e
}

// elementType is expr.ElementType for a builder.
func (b *builder) elementType(x, y vector.Type, wider bool) vector.Type {
	t, err := expr.ElementType(x, y, wider)
	b.check(nil, err)
	return t
}

func (b *builder) unlessNull(test, value *expr.Expr) *expr.Expr {
	return b.choose(b.call(expr.OpNotNull, test), value, null)
}

// size is -1 for a null without ANSI mode.
func size(b *builder, args []*expr.Expr) *expr.Expr {
	n := b.call(expr.OpSize, args...)
	if b.neverNull = b.mode().Legacy; b.neverNull {
		return b.call(expr.OpCoalesce, n, integer(-1))
	}
	return n
}

func (b *builder) elementAt(m expr.Mode, of, key *expr.Expr) *expr.Expr {
	if of.Type.Kind != vector.KindMap {
		return b.callIn(m, expr.OpElementAt, b.typedList(of), b.position(key))
	}
	types := of.Type.Children()
	types[0] = b.elementType(types[0], key.Type, false)
	return b.call(expr.OpLookup, b.cast(of, of.Type.WithChildren(types)), key)
}

func arrayRemove(b *builder, args []*expr.Expr) *expr.Expr {
	if b.typedList(args[0]); b.err != nil {
		return null
	}
	t := b.elementType(*args[0].Type.Elem, args[1].Type, false)
	value := b.cast(args[1], t)
	others := b.filter(b.cast(args[0], vector.List(t)), func(x, _ *expr.Expr) *expr.Expr { return b.call(expr.OpNot, b.call(expr.OpSame, x, value)) })
	return b.unlessNull(value, others)
}

// arrayJoin leaves out nulls, unless it has a third argument to take their place.
func arrayJoin(b *builder, args []*expr.Expr) *expr.Expr {
	texts := b.coerce(b.list(args[0]), vector.List(vector.String))
	for _, text := range args[1:] {
		b.expect(text, vector.KindString)
	}
	if len(args) == 2 {
		return b.unlessNull(args[0], b.call("concat_ws", args[1], texts))
	}
	filler := b.coerce(args[2], vector.String)
	texts = b.transform(texts, func(x, _ *expr.Expr) *expr.Expr { return b.call(expr.OpCoalesce, x, filler) })
	return b.unlessNull(filler, b.unlessNull(args[0], b.call("concat_ws", args[1], texts)))
}

// ifAnyElement is ifAny for a function that a null element makes null too.
func ifAnyElement(args []Value) bool {
	return ifAny(args) || !args[0].Child(0).Never
}

func ifAnyElements(args []Value) bool {
	return ifAny(args) || slices.ContainsFunc(args, func(list Value) bool { return !list.Child(0).Never })
}

package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

type generator = func(b *builder, args []*expr.Expr) []Generated

// table registers a function, and its outer form, which makes one row of nulls where it would make none.
func table(name string, takes arity, generate generator) {
	register(name, Function{Kind: Table, takes: takes, generate: generate})
	register(name+"_outer", Function{Kind: Table, takes: takes, generate: func(b *builder, args []*expr.Expr) []Generated {
		columns := generate(b, args)
		for i, c := range columns {
			hasRows := b.call(expr.OpGreater, b.call("size", c.List), integer(0))
			columns[i] = Generated{c.Name, b.choose(hasRows, c.List, b.call("array", null)), true}
		}
		return columns
	}})
}

func init() {
	table("explode", one, explode)
	table("posexplode", one, func(b *builder, args []*expr.Expr) []Generated {
		columns := explode(b, args)
		return append([]Generated{{Name: "pos", List: b.call(expr.OpPositions, columns[0].List)}}, columns...)
	})
}

func explode(b *builder, args []*expr.Expr) []Generated {
	if args[0].Type.Kind != vector.KindList {
		b.failf("%v has type %v, but Explode needs an array", args[0], args[0].Type)
	}
	return []Generated{{"col", args[0], true}}
}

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
			columns[i] = Generated{c.Name, b.call(expr.OpOrOneNull, c.List), true}
		}
		return columns
	}})
}

func init() {
	table("explode", one, explode)
	table("inline", one, inline)
	table("posexplode", one, func(b *builder, args []*expr.Expr) []Generated {
		columns := explode(b, args)
		return append([]Generated{{Name: "pos", List: b.call(expr.OpPositions, columns[0].List)}}, columns...)
	})
}

func explode(b *builder, args []*expr.Expr) []Generated {
	switch args[0].Type.Kind {
	case vector.KindMap:
		return []Generated{{"key", b.call(expr.OpMapKeys, args[0]), false}, {"value", b.call(expr.OpMapValues, args[0]), true}}
	case vector.KindList:
	default:
		b.failf("%v has type %v, but Explode needs an array or a map", args[0], args[0].Type)
	}
	return []Generated{{"col", args[0], true}}
}

func inline(b *builder, args []*expr.Expr) (columns []Generated) {
	if t := args[0].Type; t.Kind != vector.KindList || len(t.Elem.Fields()) == 0 || t.Elem.Kind != vector.KindStruct {
		b.failf("%v has type %v, but Inline needs an array of structs", args[0], t)
		return nil
	}
	for _, field := range args[0].Type.Elem.Fields() {
		columns = append(columns, Generated{field.Name, b.item(args[0], expr.Text(field.Name)), true})
	}
	return columns
}

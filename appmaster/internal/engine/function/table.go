package function

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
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
	register("stack", Function{Kind: Table, takes: arity{2, many}, generate: stack})
	table("posexplode", one, func(b *builder, args []*expr.Expr) []Generated {
		columns := explode(b, args)
		return append([]Generated{{Name: "pos", List: b.call(expr.OpPositions, columns[0].List)}}, columns...)
	})
}

func explode(b *builder, args []*expr.Expr) []Generated {
	switch args[0].Type.Kind {
	case vector.KindMap:
		return []Generated{{"key", b.call(expr.OpMapKeys, args[0]), false}, {"value", b.call(expr.OpMapValues, args[0]), !args[0].Child(1).Never}}
	case vector.KindList:
	default:
		b.failf("%v has type %v, but explode needs an array or a map (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE)", args[0], args[0].Type)
	}
	return []Generated{{"col", args[0], !args[0].Child(0).Never}}
}

func inline(b *builder, args []*expr.Expr) (columns []Generated) {
	if t := args[0].Type; t.Kind != vector.KindList || len(t.Elem.Fields()) == 0 || t.Elem.Kind != vector.KindStruct {
		b.failf("%v has type %v, but inline needs an array of structs (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE)", args[0], t)
		return nil
	}
	element := args[0].Child(0)
	for k, field := range args[0].Type.Elem.Fields() {
		columns = append(columns, Generated{field.Name, b.item(args[0], expr.Text(field.Name)), !element.Never || !element.Child(k).Never})
	}
	return columns
}

// stack deals out its values to a number of rows, a row at a time. The last rows are filled up with nulls.
func stack(b *builder, args []*expr.Expr) (columns []Generated) {
	const mostRows = 10_000
	rows, values := int(b.constant(b.expect(args[0], vector.KindInt32), vector.Int32)), args[1:]
	if rows < 1 {
		b.failf("stack can't make %d rows (DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE)", rows)
		return nil
	} else if rows > max(mostRows, len(values)) {
		b.check(nil, ast.Unsupportedf("stack of over %d rows, and fewer values", mostRows))
		return nil
	}
	width := (len(values) + rows - 1) / rows
	for k := range width {
		cells, t := slices.Repeat([]*expr.Expr{null}, rows), vector.Null
		for at := k; at < len(values); at += width {
			if cells[at/width] = values[at]; t.Kind == vector.KindNull {
				t = values[at].Type
			} else if other := values[at].Type; other.Kind != vector.KindNull && !other.Equal(t) {
				b.failf("column %d of stack has the types %v and %v (DATATYPE_MISMATCH.STACK_COLUMN_DIFF_TYPES); cast one to the other", k, t, other)
			}
		}
		columns = append(columns, Generated{fmt.Sprint("col", k), b.call("array", cells...), true})
	}
	return columns
}

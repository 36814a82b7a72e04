package function

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// GetItem is the function that SQL writes as a[b] or a.b: a struct's field, that field of each struct in a list, a
// list's element at an index from 0, or a map's value.
const GetItem = "get_item"

func init() {
	scalar(GetItem, two, func(args []Value) bool { return !itemNulls(args).Never }, func(b *builder, args []*expr.Expr) *expr.Expr { return b.item(args[0], args[1]) })
	register("struct", Function{Kind: Scalar, takes: arity{0, many}, nulls: never, unnamed: func(i int) string { return fmt.Sprint("col", i+1) }, build: func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.structOf(b.names, args...)
	}})
	scalar("named_struct", arity{0, many}, never, func(b *builder, args []*expr.Expr) *expr.Expr {
		var (
			names  []string
			values []*expr.Expr
		)
		b.eachPair(args, func(name, value *expr.Expr) { names, values = append(names, b.text(name)), append(values, value) })
		return b.structOf(names, values...)
	})
	scalar("with_field", three, ifFirst, shared(func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.changeField(args[0], fieldPath(b.text(args[1])), args[2])
	}))
	scalar("drop_fields", arity{2, many}, ifFirst, func(b *builder, args []*expr.Expr) *expr.Expr {
		rest := args[0]
		for _, name := range args[1:] {
			rest = shared(func(b *builder, args []*expr.Expr) *expr.Expr {
				return b.changeField(args[0], fieldPath(b.text(name)), nil)
			})(b, []*expr.Expr{rest})
		}
		return rest
	})
	titled("with_field", func(args []string) string { return updateTitle(args[0], args[1], "WithField("+args[2]+")") })
	titled("drop_fields", func(args []string) string {
		title := args[0]
		for _, name := range args[1:] {
			title = updateTitle(title, name, "dropfield()")
		}
		return title
	})
}

// updateTitle shows a change of the field at a path as a change of each struct on the way to it.
func updateTitle(of, path, change string) string {
	parts := fieldPath(path)
	for last := len(parts) - 1; last > 0; last-- {
		change = fmt.Sprintf("WithField(update_fields(%s.%s, %s))", of, strings.Join(parts[:last], "."), change)
	}
	return bracketed("update_fields", []string{of, change})
}

// TakesNames reports whether f makes fields that are named after its arguments. See CallNamed.
func (f *Function) TakesNames() bool { return f.unnamed != nil }

// CallNamed is Call with a name for each argument, which is empty if it has none.
func (f *Function) CallNamed(c Context, args []Value, names []string) (Value, error) {
	b := &builder{Context: c, names: slices.Clone(names)}
	for i, name := range names {
		if name == "" {
			b.names[i] = f.unnamed(i)
		}
	}
	return f.call(b, args)
}

// text reads an argument that must be a constant string.
func (b *builder) text(e *expr.Expr) string {
	if e.IsConstant() && e.Type.Kind == vector.KindString {
		return strings.Clone(e.Value.StringAt(0))
	}
	b.failf("%v must be a constant string (DATATYPE_MISMATCH.NON_FOLDABLE_INPUT)", e)
	return ""
}

// fieldPath reads the name of a field, with dots before those of fields inside it.
func fieldPath(name string) []string {
	if column, ok := ast.ParseName(name, nil).Op.(ast.Column); ok {
		return column.Parts
	}
	return []string{name}
}

func (b *builder) eachPair(args []*expr.Expr, visit func(first, second *expr.Expr)) {
	if len(args)%2 != 0 {
		b.failf("the arguments must be in pairs, but there are %d (WRONG_NUM_ARGS.WITHOUT_SUGGESTION)", len(args))
	}
	for i := 1; i < len(args); i += 2 {
		visit(args[i-1], args[i])
	}
}

func (b *builder) structOf(names []string, values ...*expr.Expr) *expr.Expr {
	return b.check(expr.Struct(names, values))
}

func (b *builder) field(of *expr.Expr, name string) *expr.Expr {
	return b.call(expr.OpField, of, expr.Text(name))
}

func (b *builder) item(of, key *expr.Expr) *expr.Expr {
	switch t := of.Type; {
	case t.Kind == vector.KindStruct:
		return b.call(expr.OpField, of, key)
	case t.Kind == vector.KindMap:
		return b.call(expr.OpLookup, of, key)
	case t.Kind != vector.KindList:
		return b.failf("%v has type %v, so it has no field or element %v (INVALID_EXTRACT_BASE_FIELD_TYPE)", of, t, key)
	case t.Elem.Kind == vector.KindStruct && key.Type.Kind == vector.KindString && key.IsConstant():
		return b.transform(of, func(x, _ *expr.Expr) *expr.Expr { return b.call(expr.OpField, x, key) })
	}
	return b.call(expr.OpIndex, of, b.expect(key, integers...))
}

// changeField sets or adds the field at a path, or drops it if value is nil.
func (b *builder) changeField(of *expr.Expr, path []string, value *expr.Expr) *expr.Expr {
	if err := expr.CheckKind(of, vector.KindStruct); err != nil {
		return b.check(nil, err)
	} else if len(path) > 1 {
		value = b.changeField(b.field(of, path[0]), path[1:], value)
	}
	var (
		names  []string
		values []*expr.Expr
	)
	for _, f := range of.Type.Fields() {
		if !strings.EqualFold(f.Name, path[0]) {
			names, values = append(names, f.Name), append(values, b.field(of, f.Name))
		} else if value != nil {
			names, values = append(names, path[0]), append(values, value)
		}
	}
	if value != nil && of.Type.Fields().Index(path[0]) < 0 {
		names, values = append(names, path[0]), append(values, value)
	} else if len(names) == 0 {
		return b.failf("%v would have no fields left (DATATYPE_MISMATCH.CANNOT_DROP_ALL_FIELDS)", of)
	}
	return b.unlessNull(of, b.structOf(names, values...))
}

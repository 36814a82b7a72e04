package ast

import (
	"reflect"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/source"
)

// Tables lists those that a relation's rows come from, through subqueries and checkpoints too.
func (r *Relation) Tables() (tables []source.Table) {
	r.Walk(func(part any) {
		if t, ok := part.(source.Table); ok && (!reflect.ValueOf(t).Comparable() || !slices.Contains(tables, t)) {
			tables = append(tables, t)
		}
	})
	return tables
}

// Walk visits each relation, expression and table of a query once, from the top down: an operation's own, and then its inputs.
func (r *Relation) Walk(visit func(part any)) {
	w := walker{seen: map[any]bool{}, visit: visit}
	w.walk(reflect.ValueOf(r))
}

type walker struct {
	seen  map[any]bool
	visit func(part any)
}

// walk goes by reflection, as the printer does, so that a new operation can't be forgotten.
func (w *walker) walk(v reflect.Value) {
	switch x := v.Interface().(type) {
	case *Relation:
		if x != nil {
			w.enter(x, x.Op, x.Inputs)
		}
	case *Expr:
		if x != nil {
			w.enter(x, x.Op, x.Args)
		}
	case source.Table:
		w.visit(x)
	case Values, Literal, []byte:
	default:
		if v.Kind() == reflect.Struct {
			for field, value := range v.Fields() {
				if field.IsExported() {
					w.walk(value)
				}
			}
		} else if v.Kind() == reflect.Slice {
			for _, element := range v.Seq2() {
				w.walk(element)
			}
		}
	}
}

func (w *walker) enter(node, op, below any) {
	if !w.seen[node] {
		w.seen[node] = true
		w.visit(node)
		w.walk(reflect.ValueOf(op))
		w.walk(reflect.ValueOf(below))
	}
}

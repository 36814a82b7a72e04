package ast

import (
	"reflect"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/source"
)

// Tables lists those that a relation's rows come from, through subqueries and checkpoints too.
func (r *Relation) Tables() []source.Table {
	f := tableFinder{seen: map[any]bool{}}
	f.visit(reflect.ValueOf(r))
	return f.tables
}

type tableFinder struct {
	seen   map[any]bool
	tables []source.Table
}

// visit goes by reflection, as the printer does, so that a new operation can't be forgotten.
func (f *tableFinder) visit(v reflect.Value) {
	switch x := v.Interface().(type) {
	case *Relation:
		if x != nil && !f.seen[x] {
			f.seen[x] = true
			f.visitAll(x.Op, x.Inputs)
		}
	case *Expr:
		if x != nil && !f.seen[x] {
			f.seen[x] = true
			f.visitAll(x.Op, x.Args)
		}
	case source.Table:
		if !v.Comparable() || !slices.Contains(f.tables, x) {
			f.tables = append(f.tables, x)
		}
	case Values, Literal, []byte:
	default:
		if v.Kind() == reflect.Struct {
			for field, value := range v.Fields() {
				if field.IsExported() {
					f.visit(value)
				}
			}
		} else if v.Kind() == reflect.Slice {
			for _, element := range v.Seq2() {
				f.visit(element)
			}
		}
	}
}

func (f *tableFinder) visitAll(op, below any) {
	f.visit(reflect.ValueOf(op))
	f.visit(reflect.ValueOf(below))
}

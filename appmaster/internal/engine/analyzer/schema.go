package analyzer

import (
	"cmp"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
)

func toSchema(s *scope, op ast.ToSchema) (relation, error) {
	fields, err := s.reconcile(s.fields, op.Schema, op.Nullable)
	for _, f := range fields {
		f.column = s.column(f.column, f.name)
	}
	if err != nil {
		return relation{}, err
	}
	for i, nulls := range op.Inside {
		if !allows(nulls.Inside, fields[i].column.Inside) {
			return relation{}, ast.Unsupportedf("a schema that forbids nulls inside the column %q", fields[i].name)
		}
	}
	return s.finish().showing(fields), nil
}

// allows reports whether nulls may be wherever a value may have them.
func allows(wanted, have []vector.Nulls) bool {
	for k, nulls := range wanted {
		if own := (vector.Nulls{Inside: have}).Child(k); nulls.Never && !own.Never || !allows(nulls.Inside, own.Inside) {
			return false
		}
	}
	return true
}

// reconcile finds a schema's fields by name, and converts them. If nullable is nil, all may be null.
func (s *scope) reconcile(have []*field, want vector.Schema, nullable []bool) (fields []*field, _ error) {
	view := &relation{fields: have}
	for i, wanted := range want {
		mayBeNull := nullable == nil || nullable[i]
		if view.named(wanted.Name) == nil && mayBeNull {
			fields = append(fields, newField(wanted.Name, expr.Null(wanted.Type), true))
			continue
		}
		f, err := view.require(wanted.Name)
		if err != nil {
			return nil, err
		} else if f.nullable && !mayBeNull {
			return nil, fmt.Errorf("the column %q may be null, which the schema doesn't allow (NULLABLE_COLUMN_OR_FIELD)", f.name)
		}
		v, err := s.convert(f.value(), wanted.Type)
		if err != nil {
			return nil, err
		} else if v.Expr == f.column {
			fields = append(fields, f.with(func(f *field) { f.name = wanted.Name }))
		} else {
			fields = append(fields, newField(wanted.Name, v.Expr, v.Nullable))
		}
	}
	return fields, nil
}

// convert makes the casts that storing a value in a table would.
func (s *scope) convert(v function.Value, to vector.Type) (_ function.Value, err error) {
	switch from := v.Type; {
	case from.Equal(to):
	case from.Kind == vector.KindStruct && to.Kind == from.Kind:
		v.Expr, err = s.convertStruct(v.Expr, to)
	case from.Kind == vector.KindList && to.Kind == from.Kind:
		v.Expr, err = s.convertEach(v.Expr, *to.Elem)
	case from.Kind == vector.KindMap && to.Kind == from.Kind:
		if v.Expr, err = s.mode().Call(expr.OpMapEntries, v.Expr); err == nil {
			v.Expr, err = s.convertEach(v.Expr, vector.Struct(to.Fields()...))
		}
		if err == nil {
			v.Expr, err = s.mode().Call(expr.OpMapOf, v.Expr)
		}
	case function.Storable(from, to):
		return function.Cast(s.mode().Strict(), v, to, false)
	default:
		err = fmt.Errorf("%v has type %v, which needs a cast to be %v (INVALID_COLUMN_OR_FIELD_DATA_TYPE)", v.Expr, from, to)
	}
	return v, err
}

func (s *scope) convertStruct(value *expr.Expr, to vector.Type) (*expr.Expr, error) {
	fields, err := s.fieldsOf(function.Value{Expr: value, Nullable: true})
	if err == nil {
		fields, err = s.reconcile(fields, to.Fields(), nil)
	}
	if err != nil {
		return nil, err
	}
	converted, err := expr.Struct(namesOf(fields), columnsOf(fields))
	return typed(expr.OpCase, to, typed(expr.OpNotNull, vector.Bool, value), converted, expr.Null(to)), err
}

func (s *scope) convertEach(list *expr.Expr, to vector.Type) (_ *expr.Expr, failure error) {
	converted, err := expr.Transform(list, func(element, _ *expr.Expr) *expr.Expr {
		v, err := s.convert(function.Value{Expr: element, Nullable: true}, to)
		if failure = err; err != nil {
			return element
		}
		return v.Expr
	})
	return converted, cmp.Or(failure, err)
}

package analyzer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/function"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func isTableCall(_ *scope, _ any, e *ast.Expr) bool { return kindOf(e.Bare()) == function.Table }

// generate makes a table function's columns.
func generate(s *scope, op ast.ExprOp, e *ast.Expr) ([]*field, error) {
	if s.inCondition {
		return nil, errInCondition
	}
	alias, _ := op.(ast.Alias)
	return s.explode(e.Bare(), alias.Names, false)
}

// explode adds the columns of a call, with their own names if names is empty. With outer, a row that makes none is kept.
func (s *scope) explode(e *ast.Expr, names []string, outer bool) (fields []*field, err error) {
	call, ok := e.Op.(ast.Call)
	if !ok {
		_, err = s.bind(e)
		return nil, cmp.Or(err, fmt.Errorf("%v is no call of a table function", e))
	} else if hasKeyword(s, call, e) {
		args, err := function.ByPosition(call.Name, e.Args)
		if err != nil {
			return nil, err
		}
		e = ast.NewExpr(call, args...)
	}
	if slices.ContainsFunc(e.Args, func(arg *ast.Expr) bool {
		return arg.Any(func(part *ast.Expr) bool { return kindOf(part) == function.Table })
	}) {
		return nil, fmt.Errorf("%s has a table function in an argument (UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS); select that first", call.Name)
	}
	f, args, err := s.bindCall(call, e)
	if err != nil {
		return nil, err
	} else if f.Kind != function.Table {
		return nil, fmt.Errorf("%s is no table function (UNSUPPORTED_GENERATOR.NOT_GENERATOR)", call.Name)
	}
	s.settle(args)
	columns, err := f.Generate(s.context(nil), args)
	if err != nil {
		return nil, err
	} else if len(names) > 0 && len(names) != len(columns) {
		return nil, fmt.Errorf("%v makes %d columns, but has the names %q (UDTF_ALIAS_NUMBER_MISMATCH)", e, len(columns), names)
	}
	var op plan.Explode
	for i, c := range columns {
		if len(names) > 0 {
			c.Name = names[i]
		}
		if outer {
			if c.List, err = s.mode().Call(expr.OpOrOneNull, c.List); err != nil {
				return nil, err
			}
		}
		op.Lists = append(op.Lists, s.column(c.List, ""))
		fields = append(fields, newField(c.Name, plan.NewColumn(c.Name, *c.List.Type.Elem).WithInside(c.List.Child(0).Inside), c.Nullable || outer))
	}
	s.add(op, columnsOf(fields)...)
	return fields, nil
}

// callTable is generate within an expression.
func callTable(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	fields, err := generate(s, call, e)
	if err != nil {
		return function.Value{}, err
	} else if len(fields) != 1 {
		return function.Value{}, fmt.Errorf("%v makes %d columns (UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS); select it by itself", e, len(fields))
	}
	return fields[0].value(), nil
}

func lateralView(s *scope, op ast.LateralView) (relation, error) {
	added, err := s.explode(op.Call, op.Names, op.Outer)
	for _, f := range added {
		f.qualifier = []string{op.Alias}
	}
	s.fields = slices.Concat(s.fields, added)
	return s.finish(), err
}

// tableCall applies a table function to one row of no columns.
func tableCall(s *scope, op ast.TableCall) (_ relation, err error) {
	s.relation = constantRows(nil, &vector.Batch{Len: 1})
	s.fields, err = s.explode(op.Call, nil, false)
	return s.finish(), err
}

// unpivot gives each row once for each of the values.
func unpivot(s *scope, op ast.Unpivot) (_ relation, err error) {
	ids, err := s.bindFields(op.IDs)
	if err != nil {
		return relation{}, err
	}
	values := make([][]*field, len(op.Values))
	for i, columns := range op.Values {
		if values[i], err = s.bindFields(columns); err != nil {
			return relation{}, err
		}
	}
	if op.OtherIDs {
		ids, err = s.others(slices.Concat(values...))
	} else if op.Values == nil {
		var rest []*field
		rest, err = s.others(ids)
		values = slices.Collect(slices.Chunk(rest, 1))
	} else if len(op.ValueColumns) == 1 && op.Labels == nil { // where a star is as many values as it has columns
		values = slices.Collect(slices.Chunk(slices.Concat(values...), 1))
	}
	switch {
	case err != nil:
		return relation{}, err
	case len(values) == 0:
		return relation{}, errors.New("an unpivot needs a column of values (UNPIVOT_REQUIRES_VALUE_COLUMNS)")
	case slices.ContainsFunc(values, func(columns []*field) bool { return len(columns) != len(op.ValueColumns) }):
		return relation{}, fmt.Errorf("each value of this unpivot needs %d columns (UNPIVOT_VALUE_SIZE_MISMATCH)", len(op.ValueColumns))
	}
	variants, added := make([][]*expr.Expr, len(values)), []*field{newField(op.NameColumn, plan.NewColumn(op.NameColumn, vector.String), false)}
	for i, columns := range values {
		label := strings.Join(namesOf(columns), "_")
		if op.Labels != nil {
			label = cmp.Or(op.Labels[i], label)
		}
		variants[i] = []*expr.Expr{expr.Text(label)}
	}
	var present []*expr.Expr
	for at, name := range op.ValueColumns {
		column := make([]function.Value, len(values))
		for i, columns := range values {
			column[i] = columns[at].value()
		}
		f, err := s.widen(name, column, "UNPIVOT_VALUE_DATA_TYPE_MISMATCH")
		if err != nil {
			return relation{}, err
		}
		for i, v := range column {
			variants[i] = append(variants[i], s.column(v.Expr, name))
		}
		added, present = append(added, f), append(present, typed(expr.OpNotNull, vector.Bool, f.column))
	}
	s.add(plan.Expand{Variants: variants}, columnsOf(added)...)
	if op.SkipNulls {
		s.add(plan.Filter{Conditions: []*expr.Expr{expr.Connect(expr.OpOr, present)}})
	}
	return relation{node: s.finish().node, fields: slices.Concat(ids, added)}, nil
}

// others returns the fields in view that aren't among these, which must all be in view.
func (s *scope) others(fields []*field) ([]*field, error) {
	isAmong := func(f *field, fields []*field) bool {
		return slices.ContainsFunc(fields, func(other *field) bool { return other.identity() == f.identity() })
	}
	if at := slices.IndexFunc(fields, func(f *field) bool { return !isAmong(f, s.fields) }); at >= 0 {
		return nil, fmt.Errorf("%q must be a plain column, unless both IDs and values are given (UNPIVOT_REQUIRES_ATTRIBUTES)", fields[at].name)
	}
	return matching(s.fields, func(f *field) bool { return !isAmong(f, fields) }), nil
}

package analyzer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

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

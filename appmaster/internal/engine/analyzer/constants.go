package analyzer

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// readRows evaluates constants, and casts those of each column to one type.
func readRows(s *scope, op ast.Rows) (relation, error) {
	columns := make([][]function.Value, len(op.Rows[0]))
	for n, row := range op.Rows {
		if len(row) != len(columns) {
			return relation{}, fmt.Errorf("row %d has %d values, and the first %d (INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH)", n+1, len(row), len(columns))
		}
		for i, e := range row {
			v, err := s.constant(e)
			if err != nil {
				return relation{}, err
			}
			columns[i] = append(columns[i], v)
		}
	}
	fields, rows := make([]*field, len(columns)), &vector.Batch{Len: len(op.Rows)}
	for i, column := range columns {
		f, err := s.widen(fmt.Sprint("col", i+1), column, "INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE")
		if err != nil {
			return relation{}, err
		}
		fields[i], rows.Columns = f, append(rows.Columns, vector.New(f.column.Type))
		for _, v := range column {
			value, err := plan.Evaluate(v.Expr)
			if err != nil {
				return relation{}, err
			}
			rows.Columns[i].AppendRow(value.Value, 0)
		}
	}
	return constantRows(fields, rows), nil
}

func constantRows(fields []*field, rows *vector.Batch) relation {
	values := plan.Values{Frames: [][]byte{new(vector.Encoder).Encode(nil, rows, nil)}, Rows: rows.Len}
	return relation{node: plan.New(values, columnsOf(fields)), fields: fields}
}

// widen casts values in place to the type that holds them all, in which strings mix with nothing else. It returns a new
// field of that type. class is that of the error if there is no such type.
func (s *scope) widen(name string, values []function.Value, class string) (*field, error) {
	common := vector.Null
	for _, v := range values {
		wider, err := expr.Mode{Legacy: true}.CommonType(common, v.Type)
		if err != nil || mixesStrings(common, v.Type) {
			return nil, fmt.Errorf("the values of %q have the types %v and %v, which don't mix (%s); cast one", name, common, v.Type, class)
		}
		common = wider
	}
	nulls := widened(expr.Nulls{Never: true}, vector.Null, common)
	for i, v := range values {
		nulls = nulls.Or(widened(nullsOf(v), v.Type, common))
		var err error
		if values[i].Expr, err = s.mode().Cast(v.Expr, common); err != nil {
			return nil, err
		}
	}
	f := newField(name, nil, true)
	f.makeNew(common, nulls)
	return f, nil
}

// mixesStrings takes types that have a common one.
func mixesStrings(a, b vector.Type) bool {
	switch {
	case a.Kind == vector.KindNull || b.Kind == vector.KindNull:
		return false
	case a.IsNested():
		return !slices.EqualFunc(a.Children(), b.Children(), func(a, b vector.Type) bool { return !mixesStrings(a, b) })
	}
	return (a.Kind == vector.KindString) != (b.Kind == vector.KindString)
}

// constant evaluates an expression that uses no row.
func (s *scope) constant(e *ast.Expr) (function.Value, error) {
	empty := s.viewing(relation{})
	v, err := empty.bind(e)
	if err != nil {
		return v, err
	} else if len(empty.pending) > 0 || v.Volatile() || plan.UsesOuter(v.Expr) {
		return v, fmt.Errorf("%v must be a constant (NON_FOLDABLE_ARGUMENT)", e)
	}
	value, err := plan.Evaluate(v.Expr)
	if err != nil {
		return v, err
	}
	return function.Value{Expr: value.WithInside(v.Inside), Nullable: v.Nullable}, nil
}

package analyzer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// aligned returns both inputs with columns of their common types, in the first one's order.
func (s *scope) aligned(by ast.Union) (sides [2]relation, err error) {
	first, second := s.viewing(*s.inputs[0]), s.viewing(*s.inputs[1])
	if by.AllowMissing {
		first.pad(second.fields)
		second.pad(first.fields)
	}
	if len(first.fields) != len(second.fields) {
		return sides, mismatchedColumns(first.fields, second.fields)
	}
	var fields [2][]*field
	for i, f := range first.fields {
		other := second.fields[i]
		if by.ByName {
			if (&relation{fields: first.fields[:i]}).named(f.name) != nil {
				return sides, fmt.Errorf("two columns are named %q (COLUMN_ALREADY_EXISTS)", f.name)
			} else if other, err = second.require(f.name); err != nil {
				return sides, err
			} else if by.AllowMissing {
				if f, other, err = s.padFields(f, other); err != nil {
					return sides, err
				}
			}
			other = other.with(func(other *field) { other.column = expr.Reorder(other.column, f.column.Type) })
		}
		meet := s.mode().CommonByPosition
		if by.ByName {
			meet = s.mode().CommonType
		}
		common, err := meet(f.column.Type, other.column.Type)
		if err != nil {
			return sides, fmt.Errorf("the column %q has the types %v and %v, which don't mix (INCOMPATIBLE_COLUMN_TYPE); cast one", f.name, f.column.Type, other.column.Type)
		}
		for side, own := range []*field{f, other} {
			v, err := function.Cast(s.mode(), own.value(), common, false)
			if err != nil {
				return sides, err
			}
			column := []*scope{first, second}[side].column(v.Expr, f.name)
			if common.IsNested() {
				column = column.WithInside(widened(own.nulls(), own.column.Type, common).Inside)
			}
			fields[side] = append(fields[side], own.with(func(f *field) { f.column, f.nullable, f.grouped = column, v.Nullable, nil }))
		}
	}
	return [2]relation{{node: first.finish().node, fields: fields[0]}, {node: second.finish().node, fields: fields[1]}}, nil
}

func mismatchedColumns(first, second []*field) error {
	return fmt.Errorf("the two sides have %d and %d columns: %q and %q (NUM_COLUMNS_MISMATCH)", len(first), len(second), namesOf(first), namesOf(second))
}

// pad adds a column of nulls for each of these that isn't in view.
func (s *scope) pad(wanted []*field) {
	for _, f := range wanted {
		if s.named(f.name) == nil {
			s.fields = append(slices.Clip(s.fields), newField(f.name, s.column(expr.Null(f.column.Type), f.name), true))
		}
	}
}

// padFields gives the structs in each of two columns the fields that only the other's have.
func (s *scope) padFields(a, b *field) (*field, *field, error) {
	pair := []*field{a, b}
	for i, f := range pair {
		v, err := s.convert(f.value(), withFieldsOf(f.column.Type, []*field{b, a}[i].column.Type))
		if err != nil {
			return nil, nil, err
		}
		pair[i] = f.with(func(f *field) { f.column = v.Expr })
	}
	return pair[0], pair[1], nil
}

func withFieldsOf(t, other vector.Type) vector.Type {
	if t.Kind == vector.KindList && other.Kind == t.Kind {
		return vector.List(withFieldsOf(*t.Elem, *other.Elem))
	} else if t.Kind != vector.KindStruct || other.Kind != t.Kind {
		return t
	}
	fields := slices.Clone(t.Fields())
	for _, f := range other.Fields() {
		if at := fields.Index(f.Name); at >= 0 {
			fields[at].Type = withFieldsOf(fields[at].Type, f.Type)
		} else {
			fields = append(fields, f)
		}
	}
	return vector.Struct(fields...)
}

// movedTo says that the first input's fields have become these, one for one.
func (s *scope) movedTo(fields []*field) map[expr.ID]*expr.Expr {
	moved := map[expr.ID]*expr.Expr{}
	for i, f := range slices.Backward(s.inputs[0].fields) {
		moved[f.column.ID] = fields[i].column
	}
	return moved
}

func union(s *scope, op ast.Union) (relation, error) {
	sides, err := s.aligned(op)
	if err != nil {
		return relation{}, err
	}
	fields := changed(sides[0].fields, func(*field) {})
	seen := map[identity]bool{}
	for i, f := range fields {
		f.makeNew(f.column.Type, f.nulls().Or(sides[1].fields[i].nulls()))
		own := sides[0].fields[i].identity()
		f.repeat, seen[own] = f.repeat || seen[own], true
	}
	all := plan.Union{Columns: [][]*expr.Expr{columnsOf(sides[0].fields), columnsOf(sides[1].fields)}}
	return relation{node: plan.New(all, columnsOf(fields), sides[0].node, sides[1].node), fields: fields, moved: s.movedTo(fields)}, nil
}

func intersect(s *scope, op ast.Intersect) (relation, error) { return s.compareRows(plan.Semi, op.All) }

func except(s *scope, op ast.Except) (relation, error) { return s.compareRows(plan.Anti, op.All) }

// compareRows has once each row of the first input that the second has, or with Anti hasn't. With all, the repeats of
// a row are numbered, which makes them different rows.
func (s *scope) compareRows(how plan.JoinType, all bool) (relation, error) {
	sides, err := s.aligned(ast.Union{})
	if err = cmp.Or(err, checkComparable(columnsOf(sides[0].fields))); err != nil {
		return relation{}, err
	}
	op, fields := plan.Join{Type: how}, sides[0].fields
	for i, f := range fields {
		other := sides[1].fields[i]
		op.Conditions = append(op.Conditions, typed(expr.OpSame, vector.Bool, f.column, other.column))
		f.nullable = f.nullable && (other.nullable || how == plan.Anti)
	}
	if all {
		var numbers [2]*expr.Expr
		for i, side := range sides {
			sides[i].node, numbers[i] = plan.Numbered(side.node, expr.Columns(columnsOf(side.fields)...), nil)
		}
		op.Conditions = append(op.Conditions, typed(expr.OpSame, vector.Bool, numbers[:]...))
	}
	node := plan.New(op, nil, sides[0].node, sides[1].node)
	if !all {
		node = plan.New(plan.Aggregate{Keys: expr.Columns(columnsOf(fields)...)}, nil, node)
	}
	return relation{node: node, fields: fields, moved: s.movedTo(fields)}, nil
}

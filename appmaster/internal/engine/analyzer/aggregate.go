package analyzer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
)

func selectsAggregates(_ *scope, op any, _ *ast.Expr) bool {
	return len(aggregatesIn(op.(ast.Project).Columns, false)) > 0
}

// ungrouped returns the scope that sees single rows: s, or the input of the aggregation whose results it binds.
func (s *scope) ungrouped() *scope {
	if s.groups != nil {
		return s.groups.input
	}
	return s
}

// isAggregation reports whether the step that is being resolved groups rows.
func (s *scope) isAggregation() bool {
	_, groups := s.op.(ast.Aggregate)
	_, selects := s.op.(ast.Project)
	return groups || selects && selectsAggregates(s, s.op, nil)
}

// aggregatesIn returns the outermost calls of aggregate functions, other than over a window.
func aggregatesIn(exprs []*ast.Expr, windowed bool) (calls []*ast.Expr) {
	for _, e := range exprs {
		switch kind := kindOf(e); {
		case isOver(e):
			calls = slices.Concat(calls, aggregatesIn(e.Args[:1], true), aggregatesIn(e.Args[1:], false))
		case kind == function.Aggregate && !windowed:
			calls = append(calls, e)
		default:
			calls = append(calls, aggregatesIn(e.Args, windowed && kind == function.Scalar)...)
		}
	}
	return calls
}

func aggregateAll(s *scope, op ast.Project) (relation, error) {
	return aggregate(s, ast.Aggregate{Results: op.Columns})
}

func aggregate(s *scope, op ast.Aggregate) (relation, error) {
	s.indexNames(len(op.Groups.Keys) + len(op.Results))
	groups, err := s.spelledOut(op)
	if err != nil {
		return relation{}, err
	}
	out, err := s.group(groups)
	if err != nil {
		return relation{}, op.Groups.Site.Blame(err)
	}
	if op.OnlyResults && groups.Kind == ast.GroupBy { // where a computed key has no name
		out.fields = changed(out.fields, func(f *field) {
			if !slices.ContainsFunc(slices.Concat(s.fields, s.hidden), func(own *field) bool { return own.origin == f.origin }) && f.column.Name != function.TimeWindow {
				f.name = ""
			}
		})
	}
	results, err := out.bindAround(op.Results, op.Having)
	if err != nil {
		return relation{}, err
	}
	closed := op.Having != nil && out.usesUnselected(op.Having, op.Results) ||
		op.OnlyResults && slices.ContainsFunc(op.Results, func(e *ast.Expr) bool { return e.Any(isOver) })
	if len(results) == len(op.Results) && !closed { // as it is unless there is a star or a table function
		for i, e := range op.Results {
			if kindOf(e.Bare()) == function.Aggregate {
				results[i] = results[i].with(func(f *field) { f.grouped = &grouped{input: &out.groups.input.relation, tree: e} })
			}
		}
	}
	r := out.finishGroups(results)
	if op.OnlyResults {
		r.fields, r.hidden = results, out.fields
	}
	if r.closed = closed; closed {
		r.hidden = matching(r.hidden, func(f *field) bool { return f.name != "" })
	}
	return r, nil
}

// addsStep holds for a window or a table function.
func addsStep(e *ast.Expr) bool { return isOver(e) || kindOf(e) == function.Table }

func isOver(e *ast.Expr) bool {
	_, ok := e.Op.(ast.Over)
	return ok
}

var errNotGrouped = errors.New("is neither grouped by nor aggregated (MISSING_AGGREGATION); group by it too, or use first")

func notGrouped(column string) error { return fmt.Errorf("the column %q %w", column, errNotGrouped) }

// keysFor expands a star among an aggregation's results: it stands for the input's columns, which must all be keys.
func (s *scope) keysFor(star ast.Star, e *ast.Expr) ([]*field, error) {
	fields, err := expandStar(s.groups.input, star, e)
	for i, f := range fields {
		keys := matching(s.fields, func(key *field) bool { return key.grouped != nil && key.grouped.key == f.column })
		if len(keys) == 0 {
			return nil, notGrouped(f.name)
		}
		fields[i] = f.with(func(f *field) { f.column, f.nullable, f.grouped = keys[0].column, keys[0].nullable, keys[0].grouped })
	}
	return fields, err
}

// group binds the keys, and returns the scope in which to bind the results.
func (s *scope) group(groups ast.Groups) (*scope, error) {
	g := &grouping{input: s}
	out := s.viewing(relation{})
	out.groups = g
	for _, e := range groups.Keys {
		fields, err := s.bindFields([]*ast.Expr{e})
		if err != nil {
			return nil, err
		}
		for _, key := range fields {
			out.fields = append(out.fields, key.with(func(f *field) { f.grouped = &grouped{input: &s.relation, tree: e, key: key.column} }))
		}
	}
	g.keys = expr.Columns(columnsOf(out.fields)...)
	if groups.Kind == ast.GroupBy {
		return out, nil
	}
	sets, err := out.groupingSets(groups)
	if err != nil {
		return nil, err
	}
	out.moved = g.expand(sets)
	out.fields = changed(out.fields, func(f *field) {
		f.nullable = f.nullable || slices.ContainsFunc(sets, func(set []*expr.Expr) bool { return !f.column.Within(set) })
		f.column = out.moved[f.column.ID]
	})
	return out, nil
}

// finishGroups returns an aggregation's keys and results.
func (s *scope) finishGroups(results []*field) relation {
	s.node = s.groups.node()
	return relation{node: s.finish().node, fields: slices.Concat(s.fields, results), moved: s.moved}
}

// groupingSets lists the keys of each set.
func (s *scope) groupingSets(groups ast.Groups) (sets [][]*expr.Expr, _ error) {
	const mostKeys, mostSets = 63, 4096
	keys := columnsOf(s.fields)
	if len(keys) > mostKeys || len(groups.Sets) > mostSets || groups.Kind == ast.Cube && 1<<min(len(keys), 30) > mostSets {
		return nil, ast.Unsupportedf("grouping by more than %d sets, or by sets of more than %d keys,", mostSets, mostKeys)
	}
	switch groups.Kind {
	case ast.Rollup:
		for n := len(keys); n >= 0; n-- {
			sets = append(sets, keys[:n])
		}
	case ast.Cube:
		sets = [][]*expr.Expr{nil}
		for _, key := range keys {
			for _, set := range sets {
				sets = append(sets, append(slices.Clip(set), key))
			}
		}
	default:
		for _, listed := range groups.Sets {
			var set []*expr.Expr
			for _, e := range listed {
				f := s.groupedField(e)
				if f == nil {
					return nil, fmt.Errorf("%v is in a grouping set, but not among the keys", e)
				}
				set = append(set, f.column)
			}
			sets = append(sets, set)
		}
	}
	if len(sets) == 0 {
		return nil, errors.New("it needs at least one grouping set")
	}
	return sets, nil
}

// allMeant is chosenOrAll in which a name that several fields have means all of them.
func (s *scope) allMeant(items []*ast.Expr) ([]*expr.Expr, error) {
	var columns []*expr.Expr
	for _, e := range items {
		if meant, _ := s.meant(e); len(meant) > 1 {
			columns = append(columns, columnsOf(meant)...)
		} else if own, err := s.bindColumns([]*ast.Expr{e}); err != nil {
			return nil, err
		} else {
			columns = append(columns, own...)
		}
	}
	if len(items) == 0 {
		return columnsOf(s.fields), nil
	}
	return columns, nil
}

func deduplicate(s *scope, op ast.Deduplicate) (relation, error) {
	keys, err := s.allMeant(op.Columns)
	err = cmp.Or(err, checkComparable(keys))
	g := &grouping{input: s, keys: expr.Columns(keys...)}
	moved := map[expr.ID]*expr.Expr{}
	keepFirst := func(f *field) {
		if column := f.column; !column.Within(keys) {
			f.column = g.add(operator.First, column, nil).WithInside(column.Inside)
			moved[column.ID] = f.column
		}
		if op.Distinct {
			f.grouped = nil
		}
	}
	r := relation{fields: changed(s.fields, keepFirst), moved: moved}
	if s.reopening > 0 && !op.Distinct { // else they would make the result depend on the order of the rows, for nothing
		r.hidden = changed(s.hidden, keepFirst)
	}
	r.node = g.node()
	return r, err
}

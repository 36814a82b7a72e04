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
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/settings"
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

// bindAround binds an aggregation's results, and keeps the groups that satisfy having, unless that is nil. It may use the
// results, but for the windows and table functions, which see only the groups that it keeps.
func (s *scope) bindAround(results []*ast.Expr, having *ast.Expr) (_ []*field, err error) {
	if having == nil {
		return s.bindResults(results)
	}
	fields := make([][]*field, len(results))
	for i, e := range results {
		if e.Any(addsStep) {
			continue
		}
		// A name that is missing may be that of a window's result.
		if fields[i], err = s.bindResults(results[i : i+1]); err != nil && !errors.Is(err, errNoColumn) {
			return nil, err
		}
	}
	named := s.lateral
	s.lateral, s.having = slices.Concat(fields...), true
	keys := s.fields
	if having.Any(func(e *ast.Expr) bool { c, ok := e.Op.(ast.Column); return ok && len(c.Parts) > 1 }) { // which may be a result's field
		keys = matching(keys, func(key *field) bool { return (&relation{fields: s.lateral}).named(key.name) == nil })
	}
	if err = s.orElse(keys, func() error { return s.restrict(having) }); err != nil {
		return nil, err
	}
	s.lateral, s.having = named, false
	for i := 0; i < len(results) && err == nil; i++ {
		if fields[i] == nil {
			fields[i], err = s.bindResults(results[i : i+1])
		}
	}
	return slices.Concat(fields...), err
}

// usesUnselected reports whether e needs a key or an aggregate that isn't among the results.
func (s *scope) usesUnselected(e *ast.Expr, results []*ast.Expr) bool {
	if slices.ContainsFunc(results, func(result *ast.Expr) bool { return isStar(result) || s.groups.input.same(result, e) }) {
		return false
	}
	return kindOf(e) == function.Aggregate || isGrouped(s, nil, e) ||
		slices.ContainsFunc(e.Args, func(arg *ast.Expr) bool { return s.usesUnselected(arg, results) })
}

// addsStep holds for a window or a table function.
func addsStep(e *ast.Expr) bool { return isOver(e) || kindOf(e) == function.Table }

func isOver(e *ast.Expr) bool {
	_, ok := e.Op.(ast.Over)
	return ok
}

// spelledOut returns op's groups with the results themselves for the keys that are their names or positions.
func (s *scope) spelledOut(op ast.Aggregate) (ast.Groups, error) {
	if op.Groups.Kind == ast.GroupByAll {
		return s.groupsOfAll(op.Results), nil
	} else if !op.OnlyResults {
		return op.Groups, nil
	}
	spell := func(keys []*ast.Expr) []*ast.Expr {
		keys = slices.Clone(keys)
		for i, key := range keys {
			keys[i] = key.Replace(func(part *ast.Expr) *ast.Expr { return s.resultFor(part, op.Results) })
		}
		return keys
	}
	groups := ast.Groups{Kind: op.Groups.Kind, Keys: spell(op.Groups.Keys)}
	for _, set := range op.Groups.Sets {
		groups.Sets = append(groups.Sets, spell(set))
	}
	if calls := aggregatesIn(groups.Keys, false); len(calls) > 0 {
		return groups, fmt.Errorf("rows can't be grouped by the aggregate %v (GROUP_BY_AGGREGATE)", calls[0])
	} else if slices.ContainsFunc(groups.Keys, func(e *ast.Expr) bool { return e.Any(isOver) }) {
		return groups, errors.New("rows can't be grouped by a window function (UNSUPPORTED_EXPR_FOR_OPERATOR); compute it in a subquery")
	}
	return groups, nil
}

// groupsOfAll has a key for each result that has no aggregate, unless a column is named all.
func (s *scope) groupsOfAll(results []*ast.Expr) (groups ast.Groups) {
	results = slices.DeleteFunc(slices.Clone(results), func(e *ast.Expr) bool { return len(aggregatesIn([]*ast.Expr{e}, false)) > 0 })
	if all := ast.ParseName("all", nil); s.named("all") != nil {
		results = []*ast.Expr{all}
	} else if named := s.resultFor(all, results); named != nil {
		results = []*ast.Expr{named}
	}
	for _, e := range results {
		groups.Keys = append(groups.Keys, e.Bare())
	}
	return groups
}

// resultFor returns the result that a part of a key stands for, or nil. The input's columns come first.
func (s *scope) resultFor(part *ast.Expr, results []*ast.Expr) *ast.Expr {
	switch op := part.Op.(type) {
	case ast.Lambda:
		return part
	case ast.Ordinal:
		result, err := atPosition(results, op, "GROUP_BY")
		if slices.ContainsFunc(results, isStar) {
			err = errors.New("a key can't be a position when the results have a star (STAR_GROUP_BY_POS)")
		}
		if err != nil {
			return ast.NewExpr(ast.Invalid{Err: err}).At(part.Site)
		}
		return result.Bare()
	case ast.Column:
		if len(op.Parts) > 1 || s.named(op.Parts[0]) != nil || !settings.GroupByAliases.Get(s.settings) {
			return nil
		}
		for _, result := range results {
			if !isStar(result) && strings.EqualFold(s.columnName(result), op.Parts[0]) {
				return result.Bare()
			}
		}
	}
	return nil
}

func notGrouped(column string) error {
	return fmt.Errorf("the column %q is neither grouped by nor aggregated (MISSING_AGGREGATION); group by it too, or use first", column)
}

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
	out.fields = changed(out.fields, func(f *field) { f.column, f.nullable = out.moved[f.column.ID], true })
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

func deduplicate(s *scope, op ast.Deduplicate) (relation, error) {
	keys, err := s.chosenOrAll(op.Columns)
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

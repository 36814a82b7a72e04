package analyzer

import (
	"errors"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// reopening wraps the rule of a filter or a sort, which as in Spark may use what its input could have had: an aggregate
// that it didn't compute, or a column that a cache or Deduplicate doesn't keep.
// The input is then analysed again.
func reopening[Op ast.Op](rule func(*scope, Op) (relation, error)) func(*scope, Op) (relation, error) {
	return func(s *scope, op Op) (relation, error) {
		r, err := rule(s, op)
		if errors.As(err, new(final)) || !errors.Is(err, errUngrouped) && !errors.Is(err, errNoColumn) {
			return r, err
		}
		input, inputErr := s.reopen(s.at.Inputs[0], aggregatesWanted(op))
		if err = inputErr; err == nil {
			s.inputs[0] = input
			r, err = rule(s.viewing(*input), op)
		}
		if err != nil {
			err = final{err}
		}
		return r, err
	}
}

// final is an error that reopening didn't cure. If the queries around a subquery tried too, each would double the work.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

func aggregatesWanted(op ast.Op) []*ast.Expr {
	switch op := op.(type) {
	case ast.Filter:
		return aggregatesIn([]*ast.Expr{op.Condition}, false)
	case ast.Sort:
		keys := slices.Clone(op.Keys)
		for i, key := range keys {
			keys[i] = key.Replace(func(part *ast.Expr) *ast.Expr {
				if c, ok := part.Op.(ast.Column); ok && strings.EqualFold(c.String(), groupingIDColumn) {
					return callWithoutBrackets(c)
				}
				return nil
			})
		}
		return aggregatesIn(keys, false)
	}
	return nil
}

// reopen analyses a relation again, without caches, as far down as hidden fields pass. An aggregation there gets more
// results, which are hidden.
func (a *analysis) reopen(tree *ast.Relation, more []*ast.Expr) (*relation, error) {
	a.reopening++
	defer func() { a.reopening-- }()
	defer a.restore(a.enter(tree))
	op := tree.Op
	if passesHidden(op) {
		input, err := a.reopen(tree.Inputs[0], slices.Concat(more, aggregatesWanted(op)))
		if err != nil {
			return nil, err
		}
		return a.apply(tree, op, []*relation{input})
	}
	if project, ok := op.(ast.Project); ok {
		op = ast.Aggregate{Results: project.Columns}
	}
	aggregate, ok := op.(ast.Aggregate)
	if first := a.resolved[tree]; !ok || first != nil && first.closed {
		return a.resolve(tree)
	}
	input, err := a.resolve(tree.Inputs[0])
	if err != nil {
		return nil, err
	}
	aggregate.Results = slices.Concat(aggregate.Results, more)
	r, err := a.apply(&ast.Relation{}, aggregate, []*relation{input}) // with no site, since a mistake is in what was added
	if err != nil {
		return nil, err
	}
	shown := len(r.fields) - len(more)
	r.tree, r.fields, r.hidden = tree, r.fields[:shown], slices.Concat(r.fields[shown:], r.hidden)
	return r, nil
}

func passesHidden(op ast.Op) bool {
	switch op := op.(type) {
	case ast.Project:
		return !selectsAggregates(nil, op, nil)
	case ast.Deduplicate:
		return !op.Distinct
	case ast.WithColumns, ast.Rename, ast.RenameAll, ast.Drop, ast.FillNa, ast.Filter, ast.DropNa, ast.Replace, ast.ToSchema,
		ast.LateralView, ast.SampleBy,
		ast.Sort, ast.Limit, ast.Offset, ast.Sample, ast.Hint, ast.Repartition, ast.Coalesce:
		return true
	}
	return false
}

// hasBelow reports whether reopening r would bring a column into reach.
func (r *relation) hasBelow(c ast.Column) bool {
	f, err := r.findBelow(c)
	return f != nil || err != nil
}

// findBelow finds a column in the nearest relation below r that shows it, as far down as hidden fields pass.
func (r *relation) findBelow(c ast.Column) (*field, error) {
	for r.tree != nil && passesHidden(r.tree.Op) {
		r = r.from[0]
		if f, err := r.find(c, !passesHidden(r.tree.Op)); f != nil || err != nil {
			return f, err
		}
	}
	return nil, nil
}

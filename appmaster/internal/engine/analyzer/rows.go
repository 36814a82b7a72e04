package analyzer

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

func filter(s *scope, op ast.Filter) (relation, error) {
	s.seesHidden = true
	err := s.restrict(op.Condition)
	return s.finish(), err
}

// restrict tests first the terms that have no subquery, so that a subquery is computed for no more rows than it must be.
func (s *scope) restrict(condition *ast.Expr) error {
	defer func() { s.inCondition = false }()
	var plain, withValues, semiJoins []*ast.Expr
	for _, term := range terms(condition) {
		if sub, _ := asSemiJoin(term); sub != nil {
			semiJoins = append(semiJoins, term)
		} else if hasSubquery(term) || len(semiJoins)+len(withValues) > 0 && s.mayFail(term) {
			withValues = append(withValues, term)
		} else {
			plain = append(plain, term)
		}
	}
	err := s.keep(plain)
	for i := 0; i < len(semiJoins) && err == nil; i++ {
		err = s.semiJoin(semiJoins[i])
	}
	if err != nil {
		return err
	}
	return s.keep(withValues)
}

// mayFail reports whether a term without subqueries may need those before it as its guard.
func (s *scope) mayFail(term *ast.Expr) bool {
	condition, err := s.bindCondition(term)
	return err == nil && condition.CanFail()
}

func (s *scope) keep(terms []*ast.Expr) (err error) {
	conditions := make([]*expr.Expr, len(terms))
	for i, term := range terms {
		if conditions[i], err = s.bindCondition(term); err != nil {
			return err
		}
	}
	if len(terms) > 0 {
		s.add(plan.Filter{Conditions: []*expr.Expr{expr.Connect(expr.OpAnd, conditions)}})
	}
	return nil
}

// terms splits a condition at AND, if it has a subquery.
func terms(e *ast.Expr) []*ast.Expr {
	if e = e.Bare(); isCall(e, expr.OpAnd, 2) && hasSubquery(e) {
		return append(terms(e.Args[0]), terms(e.Args[1])...)
	}
	return []*ast.Expr{e}
}

func sort(s *scope, op ast.Sort) (relation, error) {
	s.seesHidden = true
	keys := op.Keys
	if op.All {
		keys = s.everyColumnOr(keys[0])
	}
	if len(keys) == 0 {
		return relation{}, errors.New("it needs at least one column")
	}
	sorted := plan.Sort{WithinPartitions: op.WithinPartitions}
	s.indexNames(len(keys))
	passed := s.passedOn()
	for i, key := range keys {
		view := passed
		if _, byPosition := key.Bare().Op.(ast.Ordinal); byPosition {
			view = s.fields
		}
		err := s.orElse(view, func() error {
			order, err := s.bindOrder(keys[i : i+1])
			sorted.Order = append(sorted.Order, order...)
			return err
		})
		if err != nil {
			return relation{}, err
		}
	}
	return s.then(sorted), nil
}

// passedOn returns the fields in view that r didn't make.
func (r *relation) passedOn() []*field {
	if len(r.from) != 1 {
		return r.fields
	}
	below := map[*field]bool{}
	for _, f := range r.from[0].fields {
		below[f.origin] = true
	}
	return matching(r.fields, func(f *field) bool { return below[f.origin] })
}

// everyColumnOr returns the keys of ORDER BY ALL, unless a column has that name.
func (s *scope) everyColumnOr(key *ast.Expr) []*ast.Expr {
	if all, _ := key.Bare().Op.(ast.Column); s.named(all.String()) != nil || s.hasBelow(all) {
		return []*ast.Expr{key}
	}
	direction, _ := key.Op.(ast.SortKey)
	return []*ast.Expr{ast.NewExpr(direction, ast.NewExpr(ast.Star{}))}
}

// countOfRows evaluates a limit or an offset.
func (s *scope) countOfRows(e *ast.Expr) (int64, error) {
	v, err := s.viewing(relation{}).bind(e)
	switch {
	case err != nil:
		return 0, err
	case !v.IsConstant() || !v.Type.IsInteger():
		return 0, fmt.Errorf("the number of rows must be a constant integer, not %v (INVALID_LIMIT_LIKE_EXPRESSION)", e)
	case v.Value.Ints[0] < 0:
		return 0, fmt.Errorf("the number of rows can't be %d (INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE)", v.Value.Ints[0])
	}
	return v.Value.Ints[0], nil
}

func limit(s *scope, op ast.Limit) (relation, error) {
	n, err := s.countOfRows(op.Rows)
	return s.then(plan.Limit{Rows: n}), err
}

func offset(s *scope, op ast.Offset) (relation, error) {
	n, err := s.countOfRows(op.Rows)
	return s.then(plan.Offset{Rows: n}), err
}

func applyTransform(s *scope, op ast.Apply) (relation, error) {
	return made(plan.Apply{Name: op.Name, Args: columnsOf(s.fields)}, op.Schema, s.node), nil
}

func repartition(s *scope, op ast.Repartition) (_ relation, err error) {
	s.seesHidden = true
	var shuffle plan.Repartition
	if op.ByRange {
		shuffle.Order, err = s.bindOrder(op.Keys)
	} else {
		shuffle.Keys, err = s.bindColumns(op.Keys)
	}
	if !op.AnyNumber {
		shuffle.Partitions, err = op.Partitions, cmp.Or(err, ast.CheckPartitions(op.Partitions))
	}
	if shuffle.Partitions == 0 && len(op.Keys) == 0 { // which leaves nothing to do
		return s.finish(), err
	}
	return s.then(shuffle), err
}

func coalesce(s *scope, op ast.Coalesce) (relation, error) {
	return s.then(plan.Coalesce(op)), ast.CheckPartitions(op.Partitions)
}

package analyzer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// filter tests first the terms that have no subquery, so that a subquery is computed for no more rows than it must be.
func filter(s *scope, op ast.Filter) (relation, error) {
	s.seesHidden, s.having = true, op.Having
	var plain, withValues, semiJoins []*ast.Expr
	for _, term := range terms(op.Condition) {
		if _, _, ok := asSemiJoin(term); ok {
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
	if err == nil {
		err = s.keep(withValues)
	}
	return s.finish(), err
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
	if e = e.Bare(); e.Op == (ast.Call{Name: expr.OpAnd}) && len(e.Args) == 2 && hasSubquery(e) {
		return append(terms(e.Args[0]), terms(e.Args[1])...)
	}
	return []*ast.Expr{e}
}

func dropNa(s *scope, op ast.DropNa) (relation, error) {
	conditions, err := s.chosenOrAll(op.Columns)
	for i, column := range conditions {
		conditions[i] = isPresent(column)
	}
	if op.AtLeast != nil {
		present := expr.Int(vector.Int64, 0)
		for _, condition := range conditions {
			present = typed("+", vector.Int64, present, typed(expr.OpCast, vector.Int64, condition))
		}
		conditions = []*expr.Expr{typed(expr.OpGreaterEqual, vector.Bool, present, expr.Int(vector.Int64, int64(*op.AtLeast)))}
	}
	return s.then(plan.Filter{Conditions: conditions}), err
}

func sort(s *scope, op ast.Sort) (relation, error) {
	s.seesHidden = true
	order, err := s.bindOrder(op.Keys)
	if err == nil && len(order) == 0 {
		err = errors.New("it needs at least one column")
	}
	return s.then(plan.Sort{Order: order, WithinPartitions: op.WithinPartitions}), err
}

// countOfRows evaluates a limit or an offset.
func (s *scope) countOfRows(e *ast.Expr) (int64, error) {
	v, err := s.viewing(relation{}).bind(e)
	switch {
	case err != nil:
		return 0, err
	case !v.IsConstant() || !v.Type.IsInteger():
		return 0, fmt.Errorf("the number of rows must be a constant integer, not %v", e)
	case v.Value.Ints[0] < 0:
		return 0, fmt.Errorf("the number of rows can't be %d", v.Value.Ints[0])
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

func sample(s *scope, op ast.Sample) (relation, error) {
	if op.Fraction >= 0 && op.Fraction <= 1 {
		return s.then(plan.Sample{Fraction: op.Fraction, Seed: op.Seed}), nil
	}
	return relation{}, fmt.Errorf("the fraction must be from 0 to 1, not %v", op.Fraction)
}

func repartition(s *scope, op ast.Repartition) (relation, error) {
	keys, err := s.bindColumns(op.Keys)
	return s.then(plan.Repartition{Partitions: op.Partitions, Keys: keys}), errors.Join(ast.CheckPartitions(op.Partitions), err)
}

func coalesce(s *scope, op ast.Coalesce) (relation, error) {
	return s.then(plan.Coalesce(op)), ast.CheckPartitions(op.Partitions)
}

// hint takes Spark's names for the ways to join. There is one way to broadcast here, and one to shuffle.
func hint(s *scope, op ast.Hint) (relation, error) {
	switch strings.ToLower(op.Name) {
	case "broadcast", "broadcastjoin", "mapjoin":
		return s.then(plan.Hint{Broadcast: true}), nil
	case "merge", "shuffle_merge", "mergejoin", "shuffle_hash", "shuffle_replicate_nl":
		return s.then(plan.Hint{}), nil
	}
	return relation{}, ast.Unsupportedf("the hint %q", op.Name).Instead("use broadcast, merge or shuffle_hash")
}

func applyTransform(s *scope, op ast.Apply) (relation, error) {
	return made(plan.Apply{Name: op.Name, Args: columnsOf(s.fields)}, op.Schema, s.node), nil
}

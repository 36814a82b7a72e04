package analyzer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// stepOf returns the step of the recursion that has an anchor. It is filled in once it has been resolved.
func (a *analysis) stepOf(anchor *ast.Relation) *plan.Step {
	if a.steps[anchor] == nil {
		a.steps[anchor] = new(plan.Step)
	}
	return a.steps[anchor]
}

// lastRound takes only names and types from the anchor.
func lastRound(s *scope, _ ast.LastRound) (relation, error) {
	return made(plan.Checkpoint{Stored: s.stepOf(s.at.Inputs[0])}, schemaOf(s.fields)), nil
}

func recursive(s *scope, op ast.Recursive) (relation, error) {
	anchor, next, step := s.inputs[0], s.viewing(*s.inputs[1]), s.stepOf(s.at.Inputs[0])
	if len(next.fields) != len(anchor.fields) {
		return relation{}, mismatchedColumns(anchor.fields, next.fields)
	} else if err := checkLastRound(s.at.Inputs[1], s.at.Inputs[0], true); err != nil {
		return relation{}, err
	} else if !anchor.node.RunsAlone(nil) || !next.node.RunsAlone(step) || (plan.Subquery{Root: next.node}).IsRandom() {
		return relation{}, ast.Unsupportedf("a recursive query that uses random numbers, an outer column or another's last round")
	}
	columns, nullable := make([]*expr.Expr, len(next.fields)), make([]bool, len(next.fields))
	for i, f := range next.fields {
		t := anchor.fields[i].column.Type
		if common, err := s.mode().CommonByPosition(t, f.column.Type); err != nil || !common.Equal(t) {
			return relation{}, fmt.Errorf("the column %q starts as %v, and so can't become %v (CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE); cast the first rows",
				anchor.fields[i].name, t, f.column.Type)
		}
		v, err := function.Cast(s.mode(), f.value(), t, false)
		if err != nil {
			return relation{}, err
		}
		columns[i], nullable[i] = next.column(v.Expr, f.name), v.Nullable || anchor.fields[i].nullable
	}
	step.Root, step.Columns = next.finish().node, columns
	recursion := plan.Recursion{
		Anchor: plan.NewBody(anchor.node, columnsOf(anchor.fields)), Step: step,
		MostRounds: int64(settings.RecursionLevelLimit.Get(s.settings)), MostRows: int64(settings.RecursionRowLimit.Get(s.settings)),
	}
	if op.MostRounds != nil {
		recursion.MostRounds = int64(*op.MostRounds)
	}
	return made(recursion, schemaOf(anchor.fields)).nullableAs(nullable), nil
}

// checkLastRound refuses a recursion's last round below anything that would need all of its rounds at once.
func checkLastRound(tree, anchor *ast.Relation, allowed bool) (err error) {
	if !usesLastRound(tree, anchor) {
		return nil
	}
	sides := [2]bool{allowed, allowed}
	switch op := tree.Op.(type) {
	case ast.LastRound:
		if !allowed && tree.Inputs[0] == anchor {
			return errors.New("a recursive query can't aggregate or sort its last round, or join it as the optional side (INVALID_RECURSIVE_REFERENCE.PLACE)")
		}
		return nil
	case ast.Aggregate, ast.Sort:
		sides[0] = false
	case ast.Project:
		sides[0] = allowed && !selectsAggregates(nil, op, nil) && !slices.ContainsFunc(op.Columns, func(e *ast.Expr) bool { return e.Any(isOver) })
	case ast.Join:
		sides = [2]bool{allowed && isPreserved(op.Type, 0), allowed && isPreserved(op.Type, 1)}
	}
	ast.New(tree.Op).Walk(func(part any) {
		if e, ok := part.(*ast.Expr); ok && isSubquery(e) && err == nil {
			err = checkLastRound(e.Op.(ast.Subquery).Rows, anchor, allowed)
		}
	})
	for i := 0; i < len(tree.Inputs) && err == nil; i++ {
		err = checkLastRound(tree.Inputs[i], anchor, sides[i])
	}
	return err
}

func usesLastRound(tree, anchor *ast.Relation) (uses bool) {
	tree.Walk(func(part any) {
		r, ok := part.(*ast.Relation)
		uses = uses || ok && r.Op == (ast.LastRound{}) && r.Inputs[0] == anchor
	})
	return uses
}

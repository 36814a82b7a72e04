package analyzer

import (
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

func isLateral(_ *scope, op any, _ *ast.Expr) bool { return op.(ast.Join).Lateral }

// joinLateral joins each row with those that a subquery has for it.
func joinLateral(s *scope, op ast.Join) (relation, error) {
	if op.Type != ast.Inner && op.Type != ast.Left || op.Natural || op.Using != nil {
		return relation{}, errors.New("a lateral join is an inner or a left one, and not by names of columns (INVALID_LATERAL_JOIN_TYPE)")
	}
	right, q, err := s.correlate(s.at.Inputs[1])
	if err != nil {
		return relation{}, err
	}
	s.inputs = append(s.inputs, right)
	both, left := s.pairs(), s.finish()
	if q.IsRandom() && !(plan.Subquery{Root: left.node}).HasOneRow() {
		return relation{}, fmt.Errorf("a lateral subquery can't have random numbers (%s.NON_DETERMINISTIC_LATERAL_SUBQUERIES)", subqueryClass)
	}
	var conditions []*expr.Expr
	if on := s.pairs(); op.On != nil {
		condition, err := on.bindOn(op.On)
		if err != nil {
			return relation{}, err
		} else if op.Type == ast.Left && len(on.pending) > 0 {
			return relation{}, ast.Unsupportedf("a subquery in the condition of a left lateral join")
		} else if op.Type == ast.Left {
			conditions = append(conditions, condition)
		}
	}
	if both.node = q.PerRow(left.node); both.node == nil || op.Type == ast.Left {
		if err := checkJoinable(q); err != nil {
			return relation{}, err
		}
		both.node = q.Lateral(left.node, plan.JoinType(op.Type), conditions...)
	}
	if op.Type == ast.Left {
		r := beside(left, right.orNull())
		both.fields, both.hidden = r.fields, r.hidden
	} else if op.On != nil {
		err = both.restrict(op.On)
	}
	return both.finish(), err
}

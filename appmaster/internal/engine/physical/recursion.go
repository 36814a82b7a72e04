package physical

import (
	"fmt"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// recursion runs and stores each round in turn, and then reads them all. A dry run shows the first two.
func (r *run) recursion(n *plan.Node, op plan.Recursion, need []*expr.Expr) (pipeline, error) {
	var (
		all    plan.Union
		rounds []*plan.Node
		rows   int64
	)
	for root, columns := op.Anchor.Root(), op.Anchor.Columns; ; columns = op.Step.Columns {
		last, err := r.round(root, columns)
		if err != nil {
			return pipeline{}, err
		}
		round := plan.New(last, plan.ColumnsFor(n.Made...))
		rounds, all.Columns, rows = append(rounds, round), append(all.Columns, round.Made), rows+last.Rows
		switch {
		case last.Rows > 0 && op.MostRounds >= 0 && int64(len(rounds)) > op.MostRounds:
			return pipeline{}, fmt.Errorf("a recursive query has more than %d rounds (RECURSION_LEVEL_LIMIT_EXCEEDED); raise %s",
				op.MostRounds, settings.RecursionLevelLimit.Name)
		case op.Limit == 0 && op.MostRows >= 0 && rows >= op.MostRows:
			return pipeline{}, fmt.Errorf("a recursive query has %d rows or more (RECURSION_ROW_LIMIT_EXCEEDED); raise %s",
				op.MostRows, settings.RecursionRowLimit.Name)
		case r.dry && len(rounds) == 2, !r.dry && last.Rows == 0, op.Limit > 0 && rows >= op.Limit:
			return r.lower(plan.New(all, n.Made, rounds...), need)
		}
		root = r.optimize(op.Step.After(last), op.Step.Columns, true)
	}
}

func (r *run) round(root *plan.Node, columns []*expr.Expr) (plan.Checkpoint, error) {
	p, err := r.lowerTo(root, columns)
	if err != nil {
		return plan.Checkpoint{}, err
	}
	rows, err := r.store(p)
	if err != nil || r.dry {
		return plan.Checkpoint{Stored: &Checkpoint{stored: rows}}, err
	}
	r.execute(rows.exchange)
	return plan.Checkpoint{Stored: &Checkpoint{stored: rows}, Rows: sum(rows.sizes.Rows)}, rows.err
}

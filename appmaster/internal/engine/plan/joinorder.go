package plan

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

const mostOrderedTables = 32 // the search is cubic

// orderJoins reorders each run of inner joins: it always joins next the two parts whose result is estimated smallest,
// and joins without keys only when nothing else is left.
func orderJoins(n *Node) *Node {
	parts, conditions := innerJoins(n)
	if len(parts) < 3 || len(parts) > mostOrderedTables {
		return sinkSemiJoin(n.mapInputs(orderJoins))
	}
	for i, part := range parts {
		parts[i] = orderJoins(part)
	}
	return joinAll(parts, conditions)
}

// sinkSemiJoin moves a semi join from above inner joins to the one table that it tests, if it meets fewer rows there.
func sinkSemiJoin(n *Node) *Node {
	op, ok := n.Op.(Join)
	if !ok || op.Type != Semi || len(op.Keys[0]) == 0 || n.any((*expr.Expr).Volatile) || n.any((*expr.Expr).CanFail) {
		return n
	}
	parts, conditions := innerJoins(n.Inputs[0])
	at := slices.IndexFunc(parts, func(part *Node) bool {
		columns := slices.Concat(part.Columns, n.Inputs[1].Columns)
		return !n.any(func(e *expr.Expr) bool { return !e.Within(columns) })
	})
	if at < 0 || len(parts) > mostOrderedTables || parts[at].Rows() >= n.Inputs[0].Rows() {
		return n
	}
	parts[at] = New(op, nil, parts[at], n.Inputs[1])
	return joinAll(parts, conditions)
}

func joinAll(parts []*Node, conditions []*expr.Expr) *Node {
	for len(parts) > 1 {
		var best *Node
		for i, left := range parts {
			for _, right := range parts[i+1:] {
				if candidate := joined(left, right, conditions); best == nil || isBetterJoin(candidate, best) {
					best = candidate
				}
			}
		}
		parts = append(slices.DeleteFunc(parts, func(part *Node) bool { return slices.Contains(best.Inputs, part) }), best)
		conditions = slices.DeleteFunc(conditions, func(condition *expr.Expr) bool { return condition.Within(best.Columns) })
	}
	return parts[0]
}

// innerJoins flattens the inner joins at the top of n.
func innerJoins(n *Node) (parts []*Node, conditions []*expr.Expr) {
	op, ok := n.Op.(Join)
	if !ok || op.Type != Inner || op.NullSafe || n.any((*expr.Expr).Volatile) {
		return []*Node{n}, nil
	}
	for _, input := range n.Inputs {
		moreParts, moreConditions := innerJoins(input)
		parts, conditions = append(parts, moreParts...), append(conditions, moreConditions...)
	}
	for k, key := range op.Keys[0] {
		conditions = append(conditions, &expr.Expr{Op: expr.OpEqual, Type: vector.Bool, Args: []*expr.Expr{key, op.Keys[1][k]}})
	}
	return parts, append(conditions, op.Conditions...)
}

func joined(left, right *Node, conditions []*expr.Expr) *Node {
	op, columns := Join{Type: Inner}, slices.Concat(left.Columns, right.Columns)
	for _, condition := range conditions {
		if condition.Within(columns) {
			op.add(condition, []*Node{left, right})
		}
	}
	return New(op, nil, left, right)
}

func isBetterJoin(a, b *Node) bool {
	if aKeyed, bKeyed := len(a.Op.(Join).Keys[0]) > 0, len(b.Op.(Join).Keys[0]) > 0; aKeyed != bKeyed {
		return aKeyed
	}
	return a.Rows() < b.Rows()
}

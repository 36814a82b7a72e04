package plan

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// Optimize runs the passes, for a query that wants these columns. ordered says whether the order of its rows matters.
// Passes can be excluded by the names of Spark's rules that do the same.
func Optimize(n *Node, columns []*expr.Expr, ordered bool, excluded ...string) *Node {
	runs := func(rule string) bool { return !slices.Contains(excluded, rule) }
	n, bodies := share(n, columns)
	if runs("EliminateSorts") {
		n = dropUnusedSorts(n, ordered)
	}
	if runs("PushDownPredicates") {
		n = PushFilters(n)
		filterBodies(n, bodies)
	} else {
		n = findKeys(n)
	}
	if runs("LimitPushDown") {
		n = pushLimits(n)
		limitBodies(n, bodies)
	}
	finish := func(n *Node, columns []*expr.Expr) *Node {
		if runs("ReorderJoin") {
			n = orderJoins(n)
		}
		if runs("SchemaPruning") {
			n = narrowScans(n, columns)
		}
		return n
	}
	for _, body := range bodies {
		body.root = finish(body.root, body.Columns)
	}
	return finish(n, columns)
}

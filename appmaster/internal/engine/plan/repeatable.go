package plan

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// Repeatable reports whether any engine must give the same rows for n, however it splits and orders them on the way.
func (n *Node) Repeatable() bool {
	return !slices.ContainsFunc(bottomUp(n), func(n *Node) bool {
		switch op := n.Op.(type) {
		case Checkpoint:
			return true
		case Limit, Offset:
			if !n.Inputs[0].sorted() {
				return true
			}
		case Aggregate:
			if slices.ContainsFunc(op.Calls, Call.DependsOnOrder) {
				return true
			}
		}
		return n.any((*expr.Expr).Volatile)
	})
}

func (n *Node) sorted() bool {
	switch op := n.Op.(type) {
	case Sort:
		return !op.WithinPartitions
	case Compute, Filter, Limit, Offset:
		return n.Inputs[0].sorted()
	}
	return false
}

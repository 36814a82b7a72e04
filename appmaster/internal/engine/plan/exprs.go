package plan

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

func mapped[T any](items []T, change func(T) T) []T {
	items = slices.Clone(items)
	for i, item := range items {
		items[i] = change(item)
	}
	return items
}

// mapExprs returns op with each of its expressions replaced. With each comes the position of the made column that it
// defines, or -1 if it is needed whichever columns are.
func mapExprs(op Op, replace func(e *expr.Expr, defines int) *expr.Expr) Op {
	needed := func(exprs []*expr.Expr) []*expr.Expr {
		return mapped(exprs, func(e *expr.Expr) *expr.Expr { return replace(e, -1) })
	}
	defining := func(exprs []*expr.Expr) []*expr.Expr {
		exprs = slices.Clone(exprs)
		for i, e := range exprs {
			exprs[i] = replace(e, i)
		}
		return exprs
	}
	order := func(keys []Order) []Order {
		return mapped(keys, func(key Order) Order { return Order{replace(key.Column, -1), key.Descending, key.NullsLast} })
	}
	calls := func(calls []Call) []Call {
		calls = slices.Clone(calls)
		for i, call := range calls {
			if call.Arg != nil {
				calls[i].Arg = replace(call.Arg, i)
			}
		}
		return calls
	}
	switch op := op.(type) {
	case Reuse:
		return Reuse{defining(op.Columns)}
	case Filter:
		return Filter{needed(op.Conditions)}
	case Compute:
		return Compute{defining(op.Exprs)}
	case Aggregate:
		return Aggregate{needed(op.Keys), calls(op.Calls)}
	case Window:
		return Window{needed(op.Partition), order(op.Order), calls(op.Calls)}
	case Join:
		return Join{op.Type, [2][]*expr.Expr{needed(op.Keys[0]), needed(op.Keys[1])}, op.NullSafe, needed(op.Conditions)}
	case Sort:
		return Sort{order(op.Order), op.Limit, op.WithinPartitions}
	case Union:
		return Union{mapped(op.Columns, defining)}
	case Explode:
		return Explode{needed(op.Lists)}
	case Expand:
		return Expand{mapped(op.Variants, defining)}
	case Repartition:
		return Repartition{op.Partitions, needed(op.Keys), order(op.Order)}
	case Apply:
		return Apply{op.Name, needed(op.Args), op.Python}
	}
	return op
}

// replaceParts returns op with Expr.Replace applied to all its expressions.
func replaceParts(op Op, with func(*expr.Expr) *expr.Expr) Op {
	return mapExprs(op, func(e *expr.Expr, _ int) *expr.Expr { return e.Replace(with) })
}

// eachExpr visits n's expressions; see mapExprs.
func (n *Node) eachExpr(visit func(e *expr.Expr, defines int)) {
	mapExprs(n.Op, func(e *expr.Expr, defines int) *expr.Expr {
		visit(e, defines)
		return e
	})
}

// any reports whether test holds for one of n's own expressions.
func (n *Node) any(test func(*expr.Expr) bool) (found bool) {
	n.eachExpr(func(e *expr.Expr, _ int) { found = found || test(e) })
	return found
}

// positional reports whether n's result depends on where its input's rows lie. Only a Compute or a Filter can.
func (n *Node) positional() bool { return n.any((*expr.Expr).Positional) }

// bottomUp lists the nodes of a graph, each once and after its inputs.
func bottomUp(root *Node) (nodes []*Node) {
	seen := map[*Node]bool{}
	var visit func(n *Node)
	visit = func(n *Node) {
		if !seen[n] {
			seen[n] = true
			for _, input := range n.Inputs {
				visit(input)
			}
			nodes = append(nodes, n)
		}
	}
	visit(root)
	return nodes
}

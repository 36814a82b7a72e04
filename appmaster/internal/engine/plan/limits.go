package plan

import (
	"math"
	"slices"
)

// pushLimits moves a limit below computed columns, and merges it with a limit or a sort there, which makes a top-k.
func pushLimits(n *Node) *Node {
	n = n.mapInputs(pushLimits)
	if limit, ok := n.Op.(Limit); ok {
		return limited(n.Inputs[0], limit.Rows)
	}
	return n
}

// limitBodies limits each body of which every use is limited. Only so does a shared recursion know when to stop.
func limitBodies(root *Node, bodies []*Body) {
	wanted := map[*Body]int64{}
	whole := map[*Body]bool{}
	var visit func(n *Node, parent Op)
	visit = func(n *Node, parent Op) {
		if op, ok := n.Op.(Shared); ok {
			limit, isLimited := parent.(Limit)
			wanted[op.Body], whole[op.Body] = max(wanted[op.Body], limit.Rows), whole[op.Body] || !isLimited
		}
		for _, input := range n.Inputs {
			visit(input, n.Op)
		}
	}
	visit(root, nil)
	for _, body := range slices.Backward(bodies) {
		body.root = pushLimits(body.root)
		if rows, used := wanted[body]; used && !whole[body] {
			body.root = limited(body.root, rows)
		}
		visit(body.root, nil)
	}
}

func limited(n *Node, rows int64) *Node {
	switch op := n.Op.(type) {
	case Compute:
		if !n.positional() {
			return New(op, n.Made, limited(n.Inputs[0], rows))
		}
	case Offset:
		if rows <= math.MaxInt64-op.Rows {
			return New(op, nil, limited(n.Inputs[0], op.Rows+rows))
		}
	case Limit:
		return limited(n.Inputs[0], min(rows, op.Rows))
	case Recursion:
		op.Limit = max(rows, 1)
		n = New(op, n.Made)
	case Sort:
		if rows == 0 {
			return limited(n.Inputs[0], 0)
		}
		if op.WithinPartitions {
			break
		}
		if op.Limit == 0 || rows < op.Limit {
			op.Limit = rows
		}
		return New(op, nil, n.Inputs...)
	}
	return New(Limit{rows}, nil, n)
}

// dropUnusedSorts removes the sorts whose order nothing above them keeps.
func dropUnusedSorts(n *Node, ordered bool) *Node {
	switch op := n.Op.(type) {
	case Sort:
		if !ordered {
			return dropUnusedSorts(n.Inputs[0], false)
		}
		ordered = op.WithinPartitions
	case Filter, Compute, Explode, Expand, Hint:
		ordered = ordered || n.positional()
	case Join:
		ordered = ordered && op.attaches()
	case Aggregate:
		ordered = slices.ContainsFunc(op.Calls, Call.DependsOnOrder)
	default:
		ordered = true
	}
	return n.mapInputs(func(input *Node) *Node { return dropUnusedSorts(input, ordered) })
}

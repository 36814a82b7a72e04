package plan

import (
	"math"
	"math/bits"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// demand says which parents of a node need each column, with a bit for each.
type demand map[expr.ID]uint64

const byAll = math.MaxUint64

// demandOf is given how many expressions above n read each column.
func demandOf(n *Node, parents []*Node, readers map[expr.ID]int) demand {
	d, reused := demand{}, map[expr.ID]int{}
	var direct uint64
	for i, parent := range parents {
		bit := uint64(byAll)
		if i < 64 {
			bit = 1 << i
		}
		op, isReuse := parent.Op.(Reuse)
		if !isReuse {
			direct |= bit
		}
		for at, column := range op.Columns {
			if readers[parent.Made[at].ID] > 0 {
				d[column.ID] |= bit
				reused[column.ID]++
			}
		}
	}
	for _, column := range n.Columns {
		if readers[column.ID] > reused[column.ID] {
			d[column.ID] |= direct
		}
	}
	return d
}

// hoisting takes out of a plan that is to be shared the columns that can fail, for each use to compute. The shared plan
// has the rows that any use keeps, so one use's filter would no longer guard what only that use computes.
type hoisting struct {
	demand
	repeat  bool    // whether to take out a column that several uses would then each compute
	hoisted []*Node // Computes, each after those that it uses
}

// without returns n without those columns, and without the computed ones that nothing needs. multiplied says that a row of
// n may be several above.
func (h *hoisting) without(n *Node, multiplied bool) *Node {
	switch op := n.Op.(type) {
	case Compute:
		return h.split(n, op, multiplied)
	case Join:
		h.pin(n)
		inputs := slices.Clone(n.Inputs)
		if op.Type != Full {
			inputs[0] = h.without(inputs[0], multiplied || op.Type.HasPairs())
		}
		if op.Type == Inner {
			inputs[1] = h.without(inputs[1], true)
		}
		return New(op, nil, inputs...)
	case Explode, Expand:
		multiplied = true
	case Filter, Window, Sort, Limit, Offset, Repartition, Coalesce, Hint:
	default:
		return n
	}
	h.pin(n)
	return New(n.Op, n.Made, h.without(n.Inputs[0], multiplied))
}

// pin keeps in the shared plan the columns that n reads.
func (h *hoisting) pin(n *Node) {
	n.eachExpr(func(e *expr.Expr, defines int) {
		if defines < 0 || h.demand[n.Made[defines].ID] != 0 {
			h.add(e, byAll)
		}
	})
}

func (d demand) add(e *expr.Expr, uses uint64) {
	for _, column := range expr.Columns(e) {
		d[column.ID] |= uses
	}
}

func (h *hoisting) split(n *Node, op Compute, multiplied bool) *Node {
	for i, e := range op.Exprs {
		id := n.Made[i].ID
		several := bits.OnesCount64(h.demand[id]) > 1
		if h.demand[id] != 0 && (several && !h.repeat || e.Positional() || e.Volatile() && (several || multiplied)) {
			h.demand[id] = byAll
		}
		h.add(e, h.demand[id])
	}
	input := h.without(n.Inputs[0], multiplied)
	var exprs, made [2][]*expr.Expr // that stay, and that go
	for i, e := range op.Exprs {
		if uses := h.demand[n.Made[i].ID]; uses != 0 {
			goes := vector.Bit(uses != byAll && (e.CanFail() || !e.Within(input.Columns)))
			exprs[goes], made[goes] = append(exprs[goes], e), append(made[goes], n.Made[i])
		}
	}
	if len(made[1]) > 0 {
		h.hoisted = append(h.hoisted, &Node{Op: Compute{exprs[1]}, Made: made[1]})
	}
	if len(made[0]) == 0 {
		return input
	}
	return New(Compute{exprs[0]}, made[0], input)
}

// inputs returns the columns that the hoisted ones are computed from.
func (h *hoisting) inputs() (columns []*expr.Expr) {
	for _, n := range h.hoisted {
		columns = append(columns, expr.Columns(n.Op.(Compute).Exprs...)...)
	}
	return columns
}

// above computes the hoisted columns from n's.
func (h *hoisting) above(n *Node) *Node {
	for _, compute := range h.hoisted {
		n = New(compute.Op, compute.Made, n)
	}
	return n
}

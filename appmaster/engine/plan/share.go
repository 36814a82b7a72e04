package plan

import (
	"slices"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Body is the plan that Shared or Cached leaves stand for. Its address is its identity.
type Body struct {
	Columns []*expr.Expr

	root     *Node
	optimize sync.Once
	stats    func() []valueStats // kept, so that no estimate looks through more than one Body
}

// NewBody makes a Body of a plan from the analyzer.
func NewBody(root *Node, columns []*expr.Expr) *Body {
	b := &Body{Columns: columns, root: root}
	b.stats = sync.OnceValue(func() (stats []valueStats) {
		for _, column := range columns {
			stats = append(stats, b.Root().stats(column))
		}
		return stats
	})
	return b
}

// Root is the optimised plan.
func (b *Body) Root() *Node {
	b.optimize.Do(func() { b.root = Optimize(b.root, b.Columns, true) })
	return b.root
}

// sharing turns the analyzer's graph into a tree. A node with several parents is either copied for each, so that each
// can filter and reorder its own, or computed once.
type sharing struct {
	parents map[*Node]int
	live    map[expr.ID]bool // the columns that the result depends on
	trees   map[*Node]*Node
	bodies  []*Body // each after those that it uses
}

func share(root *Node, columns []*expr.Expr) (*Node, []*Body) {
	s := &sharing{parents: map[*Node]int{}, live: map[expr.ID]bool{}, trees: map[*Node]*Node{}}
	use := func(exprs ...*expr.Expr) {
		for _, column := range expr.Columns(exprs...) {
			s.live[column.ID] = true
		}
	}
	use(columns...)
	for _, n := range slices.Backward(bottomUp(root)) {
		n.eachExpr(func(e *expr.Expr, defines int) {
			if defines < 0 || s.live[n.Made[defines].ID] {
				use(e)
			}
		})
		for _, input := range n.Inputs {
			s.parents[input]++
		}
	}
	return s.tree(root), s.bodies
}

func (s *sharing) tree(n *Node) *Node {
	if s.trees[n] != nil {
		return s.trees[n]
	}
	tree := s.flatUnion(n).mapInputs(s.tree)
	if op, ok := n.Op.(Reuse); ok {
		renamed := map[expr.ID]*expr.Expr{}
		for i, column := range op.Columns {
			renamed[column.ID] = n.Made[i]
		}
		tree = s.copy(tree.Inputs[0], renamed)
	}
	if s.parents[n] > 1 && s.pays(tree) {
		columns := slices.DeleteFunc(expr.Columns(n.Columns...), func(column *expr.Expr) bool { return !s.live[column.ID] })
		body := NewBody(PushFilters(dropUnusedSorts(tree, true)), columns)
		body.optimize.Do(func() {}) // the query's Optimize does the rest
		tree, s.bodies = New(Shared{body}, columns), append(s.bodies, body)
	}
	s.trees[n] = tree
	return tree
}

// flatUnion makes one Union of those that a loop builds.
func (s *sharing) flatUnion(n *Node) *Node {
	op, ok := n.Op.(Union)
	if !ok {
		return n
	}
	var (
		inputs  []*Node
		columns [][]*expr.Expr
	)
	for at := n; ok; {
		for i := len(at.Inputs) - 1; i > 0; i-- {
			inputs, columns = append(inputs, at.Inputs[i]), append(columns, op.Columns[i])
		}
		first, taken := at.Inputs[0], op.Columns[0]
		if op, ok = first.Op.(Union); !ok || s.parents[first] > 1 || !slices.Equal(first.Made, taken) {
			inputs, columns, ok = append(inputs, first), append(columns, taken), false
		}
		at = first
	}
	slices.Reverse(inputs)
	slices.Reverse(columns)
	return New(Union{columns}, n.Made, inputs...)
}

// copy returns a tree like n whose columns are new, or those that renamed gives.
func (s *sharing) copy(n *Node, renamed map[expr.ID]*expr.Expr) *Node {
	inputs := mapped(n.Inputs, func(input *Node) *Node { return s.copy(input, renamed) })
	made := mapped(n.Made, func(column *expr.Expr) *expr.Expr {
		if renamed[column.ID] == nil {
			renamed[column.ID] = NewColumn(column.Name, column.Type)
			s.live[renamed[column.ID].ID] = s.live[column.ID]
		} else if s.live[column.ID] {
			s.live[renamed[column.ID].ID] = true
		}
		return renamed[column.ID]
	})
	return New(replaceParts(n.Op, func(part *expr.Expr) *expr.Expr {
		if part.IsColumn() {
			return renamed[part.ID]
		}
		return nil
	}), made, inputs...)
}

// pays reports whether a tree should be computed once: if two runs of it could disagree, if copying would let a plan
// double again and again, or if it boils many rows down to few.
func (s *sharing) pays(tree *Node) bool {
	const mostCopied, reduction = 32, 10
	nodes := bottomUp(tree)
	if len(nodes) > mostCopied || slices.ContainsFunc(nodes, s.mayVary) {
		return true
	}
	for n := tree; len(n.Inputs) == 1; n = n.Inputs[0] {
		if _, ok := n.Op.(Aggregate); ok {
			n = PushFilters(n)
			return n.Rows()*reduction <= n.Inputs[0].Rows()
		}
	}
	return false
}

// mayVary reports whether n could give other rows if its input's came in another order, or just when run again.
func (s *sharing) mayVary(n *Node) (varies bool) {
	switch op := n.Op.(type) {
	case Limit, Offset, Sample, Apply:
		return true
	case Window:
		return slices.ContainsFunc(n.Made, func(column *expr.Expr) bool { return s.live[column.ID] })
	case Aggregate:
		for i, call := range op.Calls {
			rounds := call.Func == operator.Moments || call.Func == operator.Sum && call.Arg.Type.Layout() == vector.LayoutFloats
			varies = varies || s.live[n.Made[i].ID] && (rounds || call.DependsOnOrder())
		}
	}
	n.eachExpr(func(e *expr.Expr, defines int) {
		varies = varies || (defines < 0 || s.live[n.Made[defines].ID]) && e.Volatile()
	})
	return varies
}

// filterBodies has each body compute only the rows that some use of it keeps.
func filterBodies(root *Node, bodies []*Body) {
	wanted, whole := map[*Body][]*expr.Expr{}, map[*Body]bool{}
	var visit func(n *Node, conditions []*expr.Expr)
	visit = func(n *Node, conditions []*expr.Expr) {
		var own []*expr.Expr
		switch op := n.Op.(type) {
		case Filter:
			own = op.Conditions
		case Shared:
			conditions = slices.DeleteFunc(slices.Clone(conditions), (*expr.Expr).CanFail)
			if len(conditions) == 0 {
				whole[op.Body] = true
			} else {
				wanted[op.Body] = append(wanted[op.Body], substitute(expr.Connect(expr.OpAnd, conditions), n.Made, op.Body.Columns))
			}
		}
		for _, input := range n.Inputs {
			visit(input, own)
		}
	}
	visit(root, nil)
	for _, body := range slices.Backward(bodies) {
		if !whole[body] && len(wanted[body]) > 0 {
			body.root = PushFilters(body.root, factor(expr.Connect(expr.OpOr, wanted[body]))...)
		}
		visit(body.root, nil)
	}
}

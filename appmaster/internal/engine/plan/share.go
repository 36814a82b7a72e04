package plan

import (
	"maps"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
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
	parents map[*Node][]*Node
	live    map[expr.ID]bool // the columns that the result depends on
	demands map[*Node]demand // on the nodes that have several parents
	copies  map[*Node]int    // how many copies a node's tree has of its most repeated part, leaves aside
	trees   map[*Node]*Node
	bodies  []*Body // each after those that it uses
}

func share(root *Node, columns []*expr.Expr) (*Node, []*Body) {
	s := &sharing{parents: map[*Node][]*Node{}, live: map[expr.ID]bool{}, demands: map[*Node]demand{}, copies: map[*Node]int{}, trees: map[*Node]*Node{}}
	readers := map[expr.ID]int{}
	use := func(exprs ...*expr.Expr) {
		for _, column := range expr.Columns(exprs...) {
			s.live[column.ID] = true
			readers[column.ID]++
		}
	}
	use(columns...)
	for _, n := range slices.Backward(bottomUp(root)) {
		if len(s.parents[n]) > 1 {
			s.demands[n] = demandOf(n, s.parents[n], readers)
		}
		n.eachExpr(func(e *expr.Expr, defines int) {
			if defines < 0 || s.live[n.Made[defines].ID] {
				use(e)
			}
		})
		for _, input := range n.Inputs {
			s.parents[input] = append(s.parents[input], n)
		}
	}
	return s.tree(root), s.bodies
}

func (s *sharing) tree(n *Node) *Node {
	if s.trees[n] != nil {
		return s.trees[n]
	}
	flat := s.flatUnion(n)
	tree := flat.mapInputs(s.tree)
	for _, input := range flat.Inputs {
		s.copies[n] = max(s.copies[n], s.copies[input], 1)
	}
	if op, ok := n.Op.(Reuse); ok {
		renamed := map[expr.ID]*expr.Expr{}
		for i, column := range op.Columns {
			renamed[column.ID] = n.Made[i]
		}
		tree = s.copy(tree.Inputs[0], renamed)
	}
	if len(s.parents[n]) > 1 {
		tree = s.forSeveral(n, tree)
	}
	s.trees[n] = tree
	return tree
}

// forSeveral returns what each of n's parents is to get a copy of: n's tree, or what reads it once it is computed.
func (s *sharing) forSeveral(n, tree *Node) *Node {
	const mostCopies, mostNodes = 8, 2000
	uses, nested := len(s.parents[n]), s.copies[n] > 1
	s.copies[n] *= uses
	// Copies of copies would double a loop's plan with each round.
	grows := nested && s.copies[n] > mostCopies || len(tree.Inputs) > 0 && len(bottomUp(tree))*uses > mostNodes
	if !grows && !s.pays(tree) {
		return tree
	}
	h := &hoisting{demand: maps.Clone(s.demands[n]), repeat: !grows}
	common := h.without(tree, false)
	if grows {
		s.copies[n] = 0
	} else if !s.pays(common) {
		return tree
	} else if len(h.hoisted) == 0 {
		s.copies[n] = 0
	}
	wanted := expr.Positions(h.inputs())
	columns := slices.DeleteFunc(expr.Columns(common.Columns...), func(column *expr.Expr) bool {
		_, isInput := wanted[column.ID]
		return !isInput && s.demands[n][column.ID] == 0
	})
	body := NewBody(PushFilters(dropUnusedSorts(common, true)), columns)
	body.optimize.Do(func() {}) // the query's Optimize does the rest
	s.bodies = append(s.bodies, body)
	return h.above(New(Shared{body}, columns))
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
		if op, ok = first.Op.(Union); !ok || len(s.parents[first]) > 1 || !slices.Equal(first.Made, taken) {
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

// pays reports whether a tree should be computed once: if two runs of it could disagree, or if it boils many rows down to few.
func (s *sharing) pays(tree *Node) bool {
	const reduction = 10
	if slices.ContainsFunc(bottomUp(tree), s.mayVary) {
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
	case Limit, Offset, Recursion, Apply:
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

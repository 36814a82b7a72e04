package plan

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
)

// OpInKeys is the condition of a runtime filter, which only a Filter can evaluate.
const OpInKeys = "in_keys"

// InKeys is the condition that key may be in the numbered set, which is expected to keep that fraction of the rows.
func InKeys(key *expr.Expr, set int, fraction float64) *expr.Expr {
	return &expr.Expr{Op: OpInKeys, Type: vector.Bool, ID: expr.ID(set), Args: []*expr.Expr{key, expr.Float(fraction)}}
}

// PushFilters moves every condition in the plan, and the extra ones on its result, as near to the scans as is right.
// Equalities between a join's inputs become its keys.
//
// A volatile condition moves only where it meets the same rows, and none moves past what is positional.
func PushFilters(n *Node, extra ...*expr.Expr) *Node {
	if n.positional() {
		return filtered(New(n.Op, n.Made, PushFilters(n.Inputs[0])), extra)
	}
	switch op := n.Op.(type) {
	case Filter:
		return PushFilters(n.Inputs[0], slices.Concat(conjuncts(op.Conditions), extra)...)
	case Join:
		return pushIntoJoin(n, op, extra)
	case Union:
		inputs := make([]*Node, len(n.Inputs))
		for i, input := range n.Inputs {
			var own []*expr.Expr
			for _, condition := range extra {
				own = append(own, substitute(condition, n.Made, op.Columns[i]))
			}
			inputs[i] = PushFilters(input, own...)
		}
		return withoutEmpty(op, n.Made, inputs)
	}
	var below, above []*expr.Expr
	for _, condition := range extra {
		// A condition that can fail must not overtake one that may be its guard.
		if moved := movedBelow(n, condition); moved != nil && (len(above) == 0 || !moved.CanFail()) {
			below = append(below, moved)
		} else {
			above = append(above, condition)
		}
	}
	return filtered(n.mapInputs(func(input *Node) *Node { return PushFilters(input, below...) }), above)
}

// findKeys is the part of PushFilters without which every join would try all pairs.
func findKeys(n *Node) *Node {
	n = n.mapInputs(findKeys)
	op, ok := n.Op.(Join)
	if !ok {
		return n
	}
	own := conjuncts(op.Conditions)
	op.Conditions = nil
	for _, condition := range own {
		op.add(condition, n.Inputs)
	}
	return New(op, nil, n.Inputs...)
}

// movedBelow returns a condition on n's result as one on its input, or nil if it must stay.
func movedBelow(n *Node, condition *expr.Expr) *expr.Expr {
	const mostParts = 200 // chains of computed columns can double an expression at every step
	var may bool
	switch op := n.Op.(type) {
	case Compute:
		moved := substitute(condition, n.Made, op.Exprs)
		if condition.Op == OpInKeys && moved.CanFail() {
			return nil // further down it would meet rows that the query never computes this for
		}
		if moved.Equal(condition) || !moved.Volatile() && !moved.Exceeds(mostParts) {
			return moved
		}
	case Aggregate:
		may = len(op.Keys) > 0 && condition.Within(op.Keys) && !usesMap(condition)
	case Window:
		may = condition.Within(op.Partition) && !usesMap(condition)
	case Sort:
		may = op.Limit == 0
	case Explode, Expand:
		may = condition.Within(n.Inputs[0].Columns)
	case Repartition, Coalesce, Hint:
		may = true
	}
	if may && !condition.Volatile() {
		return condition
	}
	return nil
}

// usesMap finds a condition that may differ among the rows of one group, whose maps have their entries in any order.
func usesMap(condition *expr.Expr) bool {
	return slices.ContainsFunc(expr.Columns(condition), func(column *expr.Expr) bool { return column.Type.Has(vector.KindMap) })
}

func substitute(e *expr.Expr, columns, values []*expr.Expr) *expr.Expr {
	return e.Replace(func(part *expr.Expr) *expr.Expr {
		if at := expr.Position(columns, part.ID); part.IsColumn() && at >= 0 {
			return values[at]
		}
		return nil
	})
}

// filtered puts a Filter on n, with repeats dropped and the two ends of a range joined, so they are estimated as one.
func filtered(n *Node, conditions []*expr.Expr) *Node {
	var kept []*expr.Expr
	for _, condition := range conditions {
		if slices.ContainsFunc(kept, condition.Equal) && !condition.Volatile() || condition.IsConstant() && condition.Value.Ints[0] == 1 {
			continue
		}
		at := slices.IndexFunc(kept, func(other *expr.Expr) bool {
			column, _, _ := expr.IntRange(expr.Connect(expr.OpAnd, []*expr.Expr{other, condition}))
			return column != nil
		})
		if at >= 0 {
			kept[at] = expr.Connect(expr.OpAnd, []*expr.Expr{kept[at], condition})
		} else {
			kept = append(kept, condition)
		}
	}
	if len(kept) == 0 {
		return n
	}
	return New(Filter{kept}, nil, n)
}

// conjuncts splits conditions at AND, and takes out of an OR what all its branches require.
func conjuncts(conditions []*expr.Expr) (all []*expr.Expr) {
	for _, condition := range conditions {
		for _, term := range expr.Split(expr.OpAnd, condition) {
			all = append(all, factor(term)...)
		}
	}
	return all
}

func factor(e *expr.Expr) []*expr.Expr {
	branches := expr.Split(expr.OpOr, e)
	if len(branches) == 1 {
		return branches
	}
	common := slices.DeleteFunc(expr.Split(expr.OpAnd, branches[0]), func(term *expr.Expr) bool {
		return term.CanFail() || slices.ContainsFunc(branches[1:], func(branch *expr.Expr) bool {
			return !slices.ContainsFunc(expr.Split(expr.OpAnd, branch), term.Equal)
		})
	})
	return append(common, implied(e, func(term *expr.Expr) bool { return !slices.ContainsFunc(common, term.Equal) })...)
}

// implied returns an OR with only the chosen terms of each branch, or nothing if that leaves some branch empty.
func implied(or *expr.Expr, chosen func(term *expr.Expr) bool) []*expr.Expr {
	branches := expr.Split(expr.OpOr, or)
	for i, branch := range branches {
		terms := slices.DeleteFunc(expr.Split(expr.OpAnd, branch), func(term *expr.Expr) bool { return !chosen(term) })
		if len(terms) == 0 {
			return nil
		}
		branches[i] = expr.Connect(expr.OpAnd, terms)
	}
	return []*expr.Expr{expr.Connect(expr.OpOr, branches)}
}

func pushIntoJoin(n *Node, op Join, extra []*expr.Expr) *Node {
	if op.attaches() && slices.ContainsFunc(extra, n.equatesWithOnlyRow) {
		// As a key, a subquery's value can be joined early, and can filter scans. The hint keeps the rows in their partitions.
		op.Type, n = Inner, New(op, nil, n.Inputs[0], New(Hint{Broadcast: true}, nil, n.Inputs[1]))
	}
	if op.Type == Left && !op.attaches() && slices.ContainsFunc(extra, func(c *expr.Expr) bool { return rejectsNulls(c, n.Inputs[1].Columns) }) {
		op.Type = Inner
	}
	var (
		pushed [2][]*expr.Expr
		above  []*expr.Expr
	)
	own := conjuncts(op.Conditions)
	for _, condition := range extra {
		switch {
		case op.Type == Inner:
			own = append(own, condition)
		case op.Type != Full && condition.Within(n.Inputs[0].Columns) && !condition.Volatile() && (len(above) == 0 || !condition.CanFail()):
			pushed[0] = append(pushed[0], condition)
		default:
			above = append(above, condition)
		}
	}
	op.Conditions = nil
	guarded := false // by a volatile condition, which stays to see each pair
	for _, condition := range own {
		guarded = guarded || condition.Volatile()
		stays := guarded && condition.Op != OpInKeys && condition.CanFail()
		// A runtime filter on both inputs is dropped: a join can't evaluate it, and it only ever saves work.
		if (stays || !op.pushOwn(condition, n.Inputs, &pushed)) && condition.Op != OpInKeys {
			op.add(condition, n.Inputs)
		}
	}
	pushed = op.acrossKeys(pushed)
	return filtered(New(op, nil, PushFilters(n.Inputs[0], pushed[0]...), PushFilters(n.Inputs[1], pushed[1]...)), above)
}

// equatesWithOnlyRow holds for a condition that a column of a join's first input equals a value of the second's one row.
func (n *Node) equatesWithOnlyRow(condition *expr.Expr) bool {
	for side := 0; side < 2 && condition.Op == expr.OpEqual; side++ {
		column, value := condition.Args[side], condition.Args[1-side]
		if column.IsColumn() && column.Within(n.Inputs[0].Columns) && value.Within(n.Inputs[1].Columns) && !value.Within(nil) && !value.Volatile() {
			return Subquery{n.Inputs[1]}.HasOneRow() && orderOf(n.Inputs[0]) == nil
		}
	}
	return false
}

// pushOwn gives the inputs what a condition of the join requires of them, and reports whether that is all of it.
func (op *Join) pushOwn(condition *expr.Expr, inputs []*Node, pushed *[2][]*expr.Expr) bool {
	for side, input := range inputs {
		if op.Type.Keeps(side) == operator.KeepUnmatched {
			continue
		}
		if condition.Within(input.Columns) {
			pushed[side] = append(pushed[side], condition)
			return true
		}
		if condition.Op == expr.OpOr {
			pushed[side] = append(pushed[side], implied(condition, func(term *expr.Expr) bool {
				return term.Within(input.Columns) && !term.CanFail()
			})...)
		}
	}
	return false
}

// add makes a condition a pair of keys if it can.
func (op *Join) add(condition *expr.Expr, inputs []*Node) {
	nullSafe := condition.Op == expr.OpSame
	if (nullSafe || condition.Op == expr.OpEqual) && (len(op.Keys[0]) == 0 || op.NullSafe == nullSafe) {
		for first := range 2 {
			left, right := condition.Args[first], condition.Args[1-first]
			if left.Within(inputs[0].Columns) && right.Within(inputs[1].Columns) && !left.Within(nil) && !right.Within(nil) {
				op.Keys = [2][]*expr.Expr{append(slices.Clip(op.Keys[0]), left), append(slices.Clip(op.Keys[1]), right)}
				op.NullSafe = nullSafe
				return
			}
		}
	}
	op.Conditions = append(op.Conditions, condition)
}

// acrossKeys repeats for the other input the simple tests that one input makes of a key.
func (op *Join) acrossKeys(pushed [2][]*expr.Expr) [2][]*expr.Expr {
	all := pushed
	for side, conditions := range pushed {
		for _, condition := range conditions {
			column := testedColumn(condition)
			if column == nil || op.Type.Keeps(1-side) == operator.KeepUnmatched {
				continue
			}
			for k, key := range op.Keys[side] {
				if other := op.Keys[1-side][k]; key.Equal(column) && !other.CanFail() {
					all[1-side] = append(all[1-side], substitute(condition, []*expr.Expr{column}, []*expr.Expr{other}))
				}
			}
		}
	}
	return all
}

// testedColumn returns the column that a condition compares with constants or a runtime filter's keys, or nil.
func testedColumn(condition *expr.Expr) *expr.Expr {
	if column, _, _ := expr.IntRange(condition); column != nil {
		return column
	}
	if (condition.Op == expr.OpIn || condition.Op == OpInKeys) && condition.Args[0].IsColumn() &&
		!slices.ContainsFunc(condition.Args[1:], func(arg *expr.Expr) bool { return !arg.IsConstant() }) {
		return condition.Args[0]
	}
	column, _, _ := expr.ColumnComparison(condition)
	return column
}

// rejectsNulls reports whether a condition surely drops the rows in which all these columns are null.
func rejectsNulls(condition *expr.Expr, columns []*expr.Expr) bool {
	column := testedColumn(condition)
	if condition.Op == expr.OpNotNull && condition.Args[0].IsColumn() {
		column = condition.Args[0]
	}
	return column != nil && column.Within(columns)
}

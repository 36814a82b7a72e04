package plan

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
)

// Outer refers, in a subquery, to a column of the query around it.
func Outer(column *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpOuter, ID: column.ID, Name: column.Name, Type: column.Type}
}

// UsesOuter reports whether e has an Outer column.
func UsesOuter(e *expr.Expr) bool {
	return e.Any(func(part *expr.Expr) bool { return part.Op == expr.OpOuter })
}

// Subquery is a plan that may use Outer columns. Its methods make joins of it with the query around it, so it runs
// once, not for each row; see decorrelation.
type Subquery struct{ Root *Node }

// Params returns the columns of the query around it that q uses.
func (q Subquery) Params() []*expr.Expr { return q.decorrelation(nil).around.params }

// IsRandom reports whether q computes anything from its rows' places.
func (q Subquery) IsRandom() bool { return slices.ContainsFunc(bottomUp(q.Root), (*Node).positional) }

// Obstacle names what keeps q from becoming joins, or is empty.
func (q Subquery) Obstacle() string {
	d := q.decorrelation(nil)
	if slices.ContainsFunc(d.around.params, usesMap) {
		return "a subquery's use of an outer column that holds a map"
	}
	for n := range d.correlated {
		switch op := n.Op.(type) {
		case Apply:
			return "a function of rows above a subquery's use of an outer column"
		case Join:
			if op.Type == Full {
				return "a full join above a subquery's use of an outer column"
			}
		case Limit:
			compares := func(e *expr.Expr) bool { return UsesOuter(e) && !e.Within(nil) }
			if orderOf(n) != nil && !slices.ContainsFunc(bottomUp(n), func(n *Node) bool { return n.any(compares) }) {
				return "a subquery's ORDER BY and LIMIT, when it compares none of its columns with an outer one," // Spark drops the order
			}
		}
	}
	return ""
}

// Lateral joins each row of outer with those of q's rows for it that satisfy the conditions.
func (q Subquery) Lateral(outer *Node, how JoinType, conditions ...*expr.Expr) *Node {
	rest, pulled := pullFilters(q.Root)
	conditions = slices.Concat(mapped(pulled, func(e *expr.Expr) *expr.Expr { return e.Replace(inner) }), conditions)
	d := Subquery{rest}.decorrelation(outer)
	rows := d.rewrite(rest)
	return New(Join{Type: how, Conditions: append(rows.matching(d.around), conditions...)}, nil, outer, rows.Node)
}

// PerRow is an inner Lateral that needs no join, since q reads no table. Otherwise it is nil.
func (q Subquery) PerRow(outer *Node) *Node {
	switch n := q.Root; n.Op.(type) {
	case Compute, Filter, Explode:
		if below := (Subquery{n.Inputs[0]}).PerRow(outer); below != nil && !n.any((*expr.Expr).Volatile) {
			return New(replaceParts(n.Op, inner), n.Made, below)
		}
	case Values:
		if len(n.Made) == 0 && q.HasOneRow() {
			return outer
		}
	}
	return nil
}

func inner(part *expr.Expr) *expr.Expr {
	if part.Op == expr.OpOuter {
		return expr.Column(part.ID, part.Name, part.Type)
	}
	return nil
}

// pullFilters takes the conditions on Outer columns off the top of n.
func pullFilters(n *Node) (rest *Node, pulled []*expr.Expr) {
	switch op := n.Op.(type) {
	case Filter:
		if !n.any((*expr.Expr).Volatile) {
			rest, pulled = pullFilters(n.Inputs[0])
			var own []*expr.Expr
			for _, condition := range conjuncts(op.Conditions) {
				if UsesOuter(condition) || len(pulled) > 0 && condition.CanFail() {
					pulled = append(pulled, condition)
				} else {
					own = append(own, condition)
				}
			}
			return filtered(rest, own), pulled
		}
	case Compute:
		if !n.any(UsesOuter) && !n.any((*expr.Expr).Volatile) {
			rest, pulled = pullFilters(n.Inputs[0])
			return New(op, n.Made, rest), pulled
		}
	}
	return n, nil
}

// HasOneRow reports whether q is an aggregate of all its rows, or one row of constants, with columns computed from that.
func (q Subquery) HasOneRow() bool {
	switch op := q.Root.Op.(type) {
	case Compute:
		return Subquery{q.Root.Inputs[0]}.HasOneRow()
	case Aggregate:
		return len(op.Keys) == 0
	case Values:
		return op.Rows == 1
	}
	return false
}

// Attach adds q's columns to each row of outer. q must have one row.
func (q Subquery) Attach(outer *Node) *Node {
	d := q.decorrelation(outer)
	var attach func(n *Node) *Node
	attach = func(n *Node) *Node {
		if !d.correlated[n] {
			return New(Join{Type: Left}, nil, outer, n)
		} else if op, ok := n.Op.(Aggregate); ok {
			return lookUp(d.around, d.rewrite(n.Inputs[0]), op.Calls, n.Made)
		}
		return New(replaceParts(n.Op, inner), n.Made, attach(n.Inputs[0]))
	}
	return attach(q.Root)
}

// NotIn adds to outer the column result, which is whether equal holds for no row of q, or null if some might but for a
// null. equal compares an Outer column with an expression of q's.
func (q Subquery) NotIn(outer *Node, equal, result *expr.Expr) *Node {
	d := q.decorrelation(outer)
	rows, wanted := d.rewrite(q.Root), inner(equal.Args[0])
	value := ColumnsFor(equal.Args[1])
	rows.Node = New(Compute{equal.Args[1:]}, value, rows.Node)
	again := rows.reused(value...)
	matches, all, present := NewColumn("matches", vector.Int64), NewColumn("rows", vector.Int64), NewColumn("values", vector.Int64)

	around := d.around
	around.Node = lookUp(around, again, []Call{{Func: operator.Count}, {Func: operator.Count, Arg: again.Made[0]}}, []*expr.Expr{all, present})
	around.params, rows.params = append(slices.Clip(around.params), wanted), append(slices.Clip(rows.params), value[0])
	n := lookUp(around, rows, []Call{{Func: operator.Count, Arg: value[0]}}, []*expr.Expr{matches})

	zero, truth := expr.Int(vector.Int64, 0), func(x int64) *expr.Expr { return expr.Int(vector.Bool, x) }
	return New(Compute{[]*expr.Expr{boolean(expr.OpCase,
		boolean(expr.OpGreater, matches, zero), truth(0),
		boolean(expr.OpEqual, all, zero), truth(1),
		boolean(expr.OpOr, boolean(expr.OpIsNull, wanted), boolean(expr.OpLess, present, all)), expr.Null(vector.Bool),
		truth(1),
	)}}, []*expr.Expr{result}, n)
}

// boolean applies a function whose arguments have the right types already.
func boolean(op string, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: op, Type: vector.Bool, Args: args}
}

// lookUp adds to each of left's rows the results of aggregating those of right's that have the same parameters.
func lookUp(left, right parameterised, calls []Call, results []*expr.Expr) *Node {
	found := ColumnsFor(results...)
	groups := New(Aggregate{expr.Columns(right.params...), calls}, found, right.Node)
	values := make([]*expr.Expr, len(calls))
	for i, call := range calls {
		values[i] = call.OrOfNoRows(found[i])
	}
	return New(Compute{values}, results, New(Join{Type: Left, Conditions: right.matching(left)}, nil, left.Node, groups))
}

// OrOfNoRows returns the call's result, or where that is null, what the call gives for no rows.
func (c Call) OrOfNoRows(result *expr.Expr) *expr.Expr {
	if empty := c.Func.OfNoRows(result.Type); !empty.IsNull(0) {
		return &expr.Expr{Op: expr.OpCoalesce, Type: result.Type, Args: []*expr.Expr{result, expr.Literal(empty)}}
	}
	return result
}

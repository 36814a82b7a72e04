package plan

import (
	"math"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
)

// parameterised is a subquery's rows for many values of its Outer columns at once. Each row says for which values it is.
type parameterised struct {
	*Node
	params  []*expr.Expr // a column for each Outer one
	notNull bool         // whether no parameter is ever null
}

// matching returns the conditions that p's parameters are other's.
func (p parameterised) matching(other parameterised) (conditions []*expr.Expr) {
	op := expr.OpSame
	if p.notNull || other.notNull {
		op = expr.OpEqual
	}
	for i, param := range p.params {
		conditions = append(conditions, boolean(op, other.params[i], param))
	}
	return conditions
}

// reused returns another use of p, which makes new columns for the given ones, first, and for the parameters.
func (p parameterised) reused(columns ...*expr.Expr) parameterised {
	columns = expr.Columns(slices.Concat(columns, p.params)...)
	p.Node = New(Reuse{columns}, ColumnsFor(columns...), p.Node)
	p.params = mapped(p.params, func(param *expr.Expr) *expr.Expr { return substitute(param, columns, p.Made) })
	return p
}

// decorrelation removes a subquery's Outer columns, after Neumann and Kemper's "Unnesting Arbitrary Queries". Where one
// is first used, the rows are joined with all the values that the outer query has; every node above then keeps the rows
// of different values apart. If that first use equates each with an expression, those stand for them, and no join is needed.
type decorrelation struct {
	around     parameterised // the outer query, and those of its columns that are used
	correlated map[*Node]bool
	rewritten  map[*Node]parameterised // so that a node with two parents stays one
}

func (q Subquery) decorrelation(outer *Node) *decorrelation {
	d := &decorrelation{around: parameterised{Node: outer}, correlated: map[*Node]bool{}, rewritten: map[*Node]parameterised{}}
	for _, n := range bottomUp(q.Root) {
		if n.any(UsesOuter) || slices.ContainsFunc(n.Inputs, func(input *Node) bool { return d.correlated[input] }) {
			d.correlated[n] = true
			n.eachExpr(func(e *expr.Expr, _ int) {
				e.Any(func(part *expr.Expr) bool {
					if column := inner(part); column != nil && expr.Position(d.around.params, column.ID) < 0 {
						d.around.params = append(d.around.params, column)
					}
					return false
				})
			})
		}
	}
	return d
}

// domain has once each combination of values that the outer query has.
func (d *decorrelation) domain() parameterised {
	p := d.around.reused()
	p.Node = New(Aggregate{Keys: p.params}, nil, p.Node)
	return p
}

// bind returns op with p's parameters for its Outer columns.
func (d *decorrelation) bind(op Op, p parameterised) Op {
	return replaceParts(op, func(part *expr.Expr) *expr.Expr {
		if part.Op == expr.OpOuter {
			return p.params[expr.Position(d.around.params, part.ID)]
		}
		return nil
	})
}

func (d *decorrelation) rewrite(n *Node) parameterised {
	p, ok := d.rewritten[n]
	if !ok {
		p = d.rewriteOnce(n)
		d.rewritten[n] = p
	}
	return p
}

func (d *decorrelation) rewriteOnce(n *Node) parameterised {
	if len(d.around.params) == 0 {
		return parameterised{Node: n}
	} else if !d.correlated[n] {
		p := d.domain()
		p.Node = New(Join{Type: Inner}, nil, n, p.Node)
		return p
	}
	switch op := n.Op.(type) {
	case Filter:
		if p, ok := d.equated(n); ok {
			return p
		}
	case Join:
		return d.join(n, op)
	case Union:
		return d.union(n, op)
	case Aggregate:
		if len(op.Keys) == 0 {
			p := d.domain()
			p.Node = lookUp(p, d.rewrite(n.Inputs[0]), op.Calls, n.Made)
			return p
		}
	}
	p := d.rewrite(n.Inputs[0])
	op, made := d.bind(n.Op, p), n.Made
	switch own := op.(type) {
	case Aggregate:
		op = Aggregate{expr.Columns(slices.Concat(own.Keys, p.params)...), own.Calls}
	case Window:
		op = Window{slices.Concat(own.Partition, p.params), own.Order, own.Calls}
	case Reuse:
		p = p.reused(own.Columns...)
		op = Compute{p.Made[:len(made)]}
	case Limit:
		return p.numbered(n, expr.OpLessEqual, own.Rows)
	case Offset:
		return p.numbered(n, expr.OpGreater, own.Rows)
	}
	p.Node = New(op, made, p.Node)
	return p
}

// equated rewrites filters of uncorrelated rows, if they equate every Outer column with an expression of those rows.
func (d *decorrelation) equated(n *Node) (p parameterised, ok bool) {
	rest, conditions := pullFilters(n)
	values := make([]*expr.Expr, len(d.around.params))
	conditions = slices.DeleteFunc(conditions, func(condition *expr.Expr) bool {
		for side := 0; side < 2 && condition.Op == expr.OpEqual; side++ {
			column, value := condition.Args[side], condition.Args[1-side]
			if at := expr.Position(d.around.params, column.ID); column.Op == expr.OpOuter && values[at] == nil && !UsesOuter(value) {
				values[at] = value
				return true
			}
		}
		return false
	})
	if isCorrelated(rest) || slices.Contains(values, nil) {
		return p, false
	}
	p = parameterised{params: ColumnsFor(values...), notNull: true}
	present := mapped(p.params, func(param *expr.Expr) *expr.Expr { return boolean(expr.OpNotNull, param) })
	p.Node = New(d.bind(Filter{append(present, conditions...)}, p), nil, New(Compute{values}, p.params, rest))
	return p, true
}

func isCorrelated(n *Node) bool {
	return slices.ContainsFunc(bottomUp(n), func(n *Node) bool { return n.any(UsesOuter) })
}

func (d *decorrelation) join(n *Node, op Join) parameterised {
	first, second := n.Inputs[0], n.Inputs[1]
	if op.Type == Inner && !d.correlated[first] {
		if !d.correlated[second] {
			filter := New(Filter{op.Conditions}, nil, New(Join{Type: Inner}, nil, first, second))
			d.correlated[filter] = true
			return d.rewrite(filter)
		}
		first, second = second, first
	}
	p := d.rewrite(first)
	op = d.bind(op, p).(Join)
	if d.correlated[second] {
		other := d.rewrite(second)
		second, op.Conditions = other.Node, append(op.Conditions, other.matching(p)...)
	}
	p.Node = New(op, nil, p.Node, second)
	return p
}

func (d *decorrelation) union(n *Node, op Union) parameterised {
	p, inputs, columns := parameterised{params: ColumnsFor(d.around.params...), notNull: true}, slices.Clone(n.Inputs), slices.Clone(op.Columns)
	for i, input := range inputs {
		part := d.rewrite(input)
		inputs[i], columns[i], p.notNull = part.Node, slices.Concat(columns[i], part.params), p.notNull && part.notNull
	}
	p.Node = New(Union{columns}, slices.Concat(n.Made, p.params), inputs...)
	return p
}

// numbered keeps, for each value of the parameters, the rows whose number in the order below n compares so with rows.
func (p parameterised) numbered(n *Node, comparison string, rows int64) parameterised {
	numbered, number := Numbered(p.Node, p.params, orderOf(n))
	p.Node = New(Filter{[]*expr.Expr{boolean(comparison, number, expr.Int(number.Type, min(rows, math.MaxInt32)))}}, nil, numbered)
	return p
}

// Numbered adds a column that numbers from 1 the rows that agree on keys.
func Numbered(n *Node, keys []*expr.Expr, order []Order) (_ *Node, number *expr.Expr) {
	one := []*expr.Expr{expr.Int(vector.Int32, 1)}
	n, number = New(Compute{one}, ColumnsFor(one...), n), NewColumn("row_number", vector.Int32)
	return New(Window{keys, order, []Call{{Func: operator.RowNumber, Arg: n.Made[0]}}}, []*expr.Expr{number}, n), number
}

// orderOf returns the order that n's rows have from a Sort, if any.
func orderOf(n *Node) []Order {
	switch op := n.Op.(type) {
	case Sort:
		return op.Order
	case Filter, Compute, Limit, Offset, Explode, Coalesce, Hint:
		return orderOf(n.Inputs[0])
	}
	return nil
}

package physical

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

func (r *run) filter(n *plan.Node, conditions, need []*expr.Expr) (pipeline, error) {
	if err := n.CheckCasts(conditions); err != nil {
		return pipeline{}, err
	}
	conditions = n.CheapestFirst(conditions)
	if _, ok := n.Op.(plan.Scan); ok {
		return r.scan(n, conditions, need)
	}
	p, err := r.lower(n, needs(n.Columns, need, conditions...))
	if err != nil {
		return p, err
	}
	p = r.closeFor(p, conditions)
	op, sortedBy := &operator.Filter{Child: p.op}, p.sortedBy
	op.Conditions, op.Output = r.sieve(&p, conditions, need)
	p.op, p.sortedBy = op, sortedBy
	return p, nil
}

// sieve readies conditions for an operator on p, and gives p the inputs, steps and columns that it then has.
func (r *run) sieve(p *pipeline, conditions, need []*expr.Expr) (bound []*operator.Condition, output []int) {
	for _, condition := range conditions {
		if condition.Op != plan.OpInKeys {
			bound = append(bound, &operator.Condition{Expr: expr.Bind(p.columns, condition)[0]})
			*p = p.then(p.op, "Filter", condition.String())
			p.unkeyed, p.costly = p.unkeyed || condition.Volatile(), p.costly || condition.Volatile()
			continue
		}
		set := r.keySetOf(condition)
		if !set.testsRows {
			continue
		}
		keys := &operator.KeySet{Input: len(p.inputs), Column: set.column}
		bound = append(bound, &operator.Condition{Expr: expr.Bind(p.columns, condition.Args[0])[0], Keys: keys})
		p.inputs = append(slices.Clip(p.inputs), set.from.everything())
		p.steps = append(slices.Clip(p.steps), step{title: "Filter", detail: condition.Args[0].String() + " by join keys", reads: []*exchange{set.from}})
	}
	kept := among(p.columns, need)
	output, p.columns = p.positions(kept), kept
	return bound, output
}

func (r *run) scan(n *plan.Node, conditions, need []*expr.Expr) (pipeline, error) {
	table := n.Op.(plan.Scan).Table
	p := pipeline{columns: needs(n.Made, need, conditions...)}
	request := source.Request{Columns: pipeline{columns: n.Made}.positions(p.columns), Types: expr.Types(p.columns)}
	for _, column := range p.columns {
		if column.Type.Has(vector.KindUnsupported) {
			return p, fmt.Errorf("the column %q of %v has the type %v, which isn't supported; leave it out with Select or Drop", column.Name, table, column.Type)
		}
	}
	for _, condition := range expr.Bind(n.Made, conditions...) {
		if condition.Op == plan.OpInKeys {
			more, err := r.keyPredicates(condition)
			if err != nil {
				return p, err
			}
			request.Predicates = append(request.Predicates, more...)
		}
		if condition.Positional() { // which must see every row
			continue
		}
		for _, term := range expr.Split(expr.OpAnd, condition) {
			request.Predicates = append(request.Predicates, predicates(term)...)
		}
	}
	scan, err := table.Plan(r.ctx, r.Engine, request)
	if err != nil {
		return p, err
	}
	op := &operator.Scan{Source: scan, Types: expr.Types(p.columns)}
	p = p.then(op, "Scan "+table.String(), "["+expr.List(p.columns)+"]")
	op.Conditions, op.Output = r.sieve(&p, conditions, need)
	p.tasks = scan.Partitions()
	for partition := range p.tasks {
		p.inputBytes = append(p.inputBytes, scan.Bytes(partition))
	}
	return p, nil
}

var predicateOps = map[string]source.Op{
	expr.OpEqual: source.In, expr.OpIn: source.In, expr.OpIsNull: source.IsNull, expr.OpNotNull: source.NotNull,
	expr.OpLess: source.Less, expr.OpLessEqual: source.LessOrEqual,
	expr.OpGreater: source.Greater, expr.OpGreaterEqual: source.GreaterOrEqual,
}

// predicates returns a condition on a table's columns as a predicate for its source, if it has that form.
func predicates(condition *expr.Expr) []source.Predicate {
	if column, op, constant := expr.ColumnComparison(condition); column != nil {
		return []source.Predicate{{Column: int(column.ID), Op: predicateOps[op], Values: constant}}
	}
	op, ok := predicateOps[condition.Op]
	if !ok || !condition.Args[0].IsColumn() || op != source.In && len(condition.Args) > 1 {
		return nil
	}
	predicate := source.Predicate{Op: op}
	if op == source.In {
		members := vector.New(condition.Args[0].Type)
		for _, member := range condition.Args[1:] {
			if !member.IsConstant() {
				return nil
			}
			members.AppendRow(member.Value, 0)
		}
		predicate = isAmong(members)
	}
	predicate.Column = int(condition.Args[0].ID)
	return []source.Predicate{predicate}
}

func isAmong(values *vector.Vector) source.Predicate {
	rows := new(operator.Orderer).Sort(&vector.Batch{Columns: []*vector.Vector{values}, Len: values.Len()}, []operator.SortKey{{}})
	rows = slices.CompactFunc(rows, func(a, b int32) bool { return vector.Compare(values, int(a), values, int(b)) == 0 })
	sorted := vector.New(values.Type)
	for _, row := range expr.DropNulls(values, rows) {
		sorted.AppendRow(values, int(row))
	}
	return source.Predicate{Op: source.In, Values: sorted}
}

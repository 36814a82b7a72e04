package physical

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

func arguments(calls []plan.Call) (args []*expr.Expr) {
	for _, call := range calls {
		if call.Arg != nil {
			args = append(args, call.Arg)
		}
	}
	return expr.Columns(args...)
}

func (p pipeline) bind(call plan.Call) operator.Call {
	if call.Arg == nil {
		return operator.Call{Func: call.Func, Column: -1}
	}
	return operator.Call{Func: call.Func, Column: expr.Position(p.columns, call.Arg.ID)}
}

// aggregate takes one step if each group is in one task already. Otherwise tasks aggregate what they have, and the
// results are merged across a shuffle.
func (r *run) aggregate(n *plan.Node, op plan.Aggregate, need []*expr.Expr) (pipeline, error) {
	results, calls := needed(n, op.Calls, need)
	inputs := expr.Columns(slices.Concat(op.Keys, arguments(calls))...)
	p, err := r.lower(n.Inputs[0], inputs)
	if err != nil {
		return p, err
	}
	first, title := &operator.Aggregate{Keys: len(op.Keys), Partial: !p.groups(op.Keys)}, "Aggregate"
	if p = p.keep(inputs); first.Partial {
		p, title = r.close(p), "Partial aggregate"
	}
	merge := &operator.Aggregate{Keys: len(op.Keys), Merge: true}
	for i, call := range calls {
		first.Calls, merge.Calls = append(first.Calls, p.bind(call)), append(merge.Calls, operator.Call{Func: call.Func, Column: len(op.Keys) + i})
	}
	detail := fmt.Sprintf("[%s] by [%s]", expr.List(calls), expr.List(op.Keys))
	first.Child, p.columns = p.op, slices.Concat(op.Keys, results)
	if p = p.then(first, title, detail); first.Partial {
		if p, err = r.grouped(p, op.Keys); err != nil {
			return p, err
		}
		merge.Child = p.op
		p = p.then(merge, "Final aggregate", detail)
	}
	p.sliced, p.unkeyed = true, p.unkeyed || slices.ContainsFunc(calls, plan.Call.DependsOnOrder)
	return p, nil
}

func (r *run) window(n *plan.Node, op plan.Window, need []*expr.Expr) (pipeline, error) {
	results, calls := needed(n, op.Calls, need)
	if len(calls) == 0 {
		return r.lower(n.Inputs[0], need)
	}
	p, err := r.lowerOnly(n.Inputs[0], need, slices.Concat(op.Partition, orderColumns(op.Order), arguments(calls))...)
	if err == nil {
		p, err = r.grouped(p, op.Partition)
	}
	if err != nil {
		return p, err
	}
	var order []plan.Order
	for _, column := range op.Partition {
		order = append(order, plan.Order{Column: column})
	}
	order = append(order, op.Order...)
	sortedBy := fmt.Sprintln(len(op.Partition)) // the order holds only within partitions
	for _, key := range order {
		sortedBy += fmt.Sprintln(key.Column.ID, key.Descending, key.NullsLast)
	}
	if sortedBy != p.sortedBy && len(order) > 0 {
		p = p.sortEach(order, 0)
	}
	window := &operator.Window{Child: p.op, Partition: p.positions(op.Partition), Order: p.sortKeys(op.Order)}
	for _, call := range calls {
		window.Calls = append(window.Calls, operator.WindowCall{Call: p.bind(call), Frame: call.Frame})
	}
	p = p.then(window, "Window", fmt.Sprintf("[%s] by [%s]", expr.List(calls), expr.List(op.Partition)))
	p.columns, p.sortedBy, p.sliced, p.unkeyed, p.costly = slices.Concat(p.columns, results), sortedBy, true, true, true
	return p, nil
}

package physical

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// definition makes a column, either by one call of Python on columns or without Python.
type definition struct {
	column, value *expr.Expr
	callee        *plan.PythonCallee
	args          []*expr.Expr
}

// definitions may each use those before them.
type definitions []definition

// add returns the column of next, or of an earlier definition that is sure to have the same value.
func (d *definitions) add(next definition, varies bool) *expr.Expr {
	for _, old := range *d {
		if !varies && old.value.Equal(next.value) {
			return old.column
		}
	}
	next.column = plan.ColumnsFor(next.value)[0]
	*d = append(*d, next)
	return next.column
}

// withoutPython returns e with a column for each call of Python.
func (d *definitions) withoutPython(e *expr.Expr) *expr.Expr {
	return e.Replace(func(part *expr.Expr) *expr.Expr {
		if !plan.IsPython(part) {
			return nil
		}
		call := *part
		call.Args = slices.Clone(part.Args)
		callee, args := plan.PythonCall(&call)
		for i, arg := range args {
			if arg = d.withoutPython(arg); !arg.IsColumn() {
				arg = d.add(definition{value: arg}, arg.Volatile())
			}
			args[i] = d.original(arg)
		}
		return d.add(definition{value: &call, callee: &callee, args: args}, callee.Nondeterministic)
	})
}

// original sees through a column that is only another's value.
func (d definitions) original(column *expr.Expr) *expr.Expr {
	for _, other := range d {
		if other.column.ID == column.ID && other.value.IsColumn() {
			return d.original(other.value)
		}
	}
	return column
}

func (d definitions) uses() []*expr.Expr {
	_, values := d.split()
	return expr.Columns(values...)
}

// take removes and returns those that are chosen. The choice sees those that were taken before.
func (d *definitions) take(chosen func(next definition, taken definitions) bool) (taken definitions) {
	*d = slices.DeleteFunc(*d, func(next definition) bool {
		if !chosen(next, taken) {
			return false
		}
		taken = append(taken, next)
		return true
	})
	return taken
}

func (d definitions) split() (columns, values []*expr.Expr) {
	for _, each := range d {
		columns, values = append(columns, each.column), append(values, each.value)
	}
	return columns, values
}

// computeWithPython is computeOn in rounds: all that the engine can compute, and then all that one worker can.
func (r *run) computeWithPython(p pipeline, columns, exprs, need []*expr.Expr) pipeline {
	var left definitions
	for i, e := range exprs {
		value := left.withoutPython(e)
		left = append(left, definition{column: columns[i], value: value})
	}
	// An open pipeline may yet be cut into slices, and a worker would start afresh for each.
	p = r.close(p)
	for {
		own := left.take(func(next definition, taken definitions) bool {
			made, _ := taken.split()
			return next.callee == nil && next.value.Within(slices.Concat(p.columns, made))
		})
		if columns, values := own.split(); len(own) > 0 {
			p = r.computeOn(p, columns, values, slices.Concat(need, left.uses()))
		}
		if len(left) == 0 {
			return p
		}
		calls := left.take(func(next definition, taken definitions) bool { return next.joins(taken, p.columns) })
		left = left.needed(need)
		p = p.call(calls, slices.Concat(need, left.uses()), nil)
	}
}

// needed returns those that the columns in need come from.
func (d definitions) needed(need []*expr.Expr) (kept definitions) {
	need = slices.Clone(need)
	for _, each := range slices.Backward(d) {
		if each.column.Within(need) {
			kept, need = append(kept, each), append(need, expr.Columns(each.value)...)
		}
	}
	slices.Reverse(kept)
	return kept
}

// joins reports whether the worker that makes some calls from these columns can make d too. As in Spark, a call whose
// one argument is another call of its kind gets that value unconverted, even if it is not of the declared type.
func (d definition) joins(calls definitions, columns []*expr.Expr) bool {
	if d.callee == nil || len(calls) > 0 && (d.callee.Kind != calls[0].callee.Kind || d.callee.Kind.IsIterator()) {
		return false
	}
	if d.callee.Kind.IsScalar() && len(d.args) == 1 && len(d.callee.Keywords) == 0 {
		made, _ := calls.split()
		columns = slices.Concat(columns, made)
	}
	return d.value.Within(columns)
}

// call adds the columns of one job's calls, and keeps only those that are in need. Unless keys is nil, the rows are
// in groups by them.
func (p pipeline) call(calls definitions, need, keys []*expr.Expr) pipeline {
	made, values := calls.split()
	inputs, passed, results := among(p.columns, slices.Concat(calls.uses(), keys)), among(p.columns, need), among(made, need)
	job := &operator.PythonJob{Results: expr.Types(results)}
	for i, input := range inputs {
		job.Inputs = append(job.Inputs, vector.Field{Name: fmt.Sprint("_", i), Type: input.Type})
	}
	known := pipeline{columns: slices.Concat(inputs, made)}
	if keys != nil {
		job.GroupBy(known.positions(keys))
	}
	for _, call := range calls {
		job.Add(operator.PythonCall{
			Function: call.callee.PythonFunction, Args: known.positions(call.args), Keywords: call.callee.Keywords, Wanted: call.column.Within(need),
		})
	}
	op, sortedBy := &operator.Python{Child: p.op, Job: job, Inputs: p.positions(inputs), Passed: p.positions(passed)}, p.sortedBy
	p = p.then(op, "Call Python", expr.List(values))
	p.columns, p.sortedBy, p.unkeyed, p.costly = slices.Concat(passed, results), sortedBy, true, true
	return p
}

// applyPython runs a function that makes rows, of partitions or of groups.
func (r *run) applyPython(n *plan.Node, op plan.Apply) (pipeline, error) {
	p, err := r.lowerOnly(n.Inputs[0], op.Args)
	if err == nil && !op.Python.Kind.IsMap() {
		var keys []*expr.Expr
		for _, key := range op.Python.Keys {
			keys = append(keys, op.Args[key])
		}
		p, err = r.inGroups(p, keys, nil)
	}
	if err != nil {
		return p, err
	}
	p = r.close(p)
	p = p.then(&operator.Python{Child: p.op, Job: op.Python, Inputs: p.positions(op.Args)}, "Call Python", op.Name)
	p.columns, p.placement, p.unkeyed, p.costly = n.Made, placement{}, true, true
	return p, nil
}

func (r *run) windowInPython(n *plan.Node, op plan.Window, need []*expr.Expr) (pipeline, error) {
	value := op.Calls[0].Arg
	p, err := r.lowerOnly(n.Inputs[0], need, slices.Concat(op.Partition, orderColumns(op.Order), []*expr.Expr{value})...)
	if err == nil {
		p, err = r.inGroups(p, op.Partition, op.Order)
	}
	if err != nil {
		return p, err
	}
	callee, args := plan.PythonCall(value)
	return r.close(p).call(definitions{{n.Made[0], value, &callee, args}}, need, append([]*expr.Expr{}, op.Partition...)), nil
}

// inGroups puts the rows that agree on keys next to each other, in an order.
func (r *run) inGroups(p pipeline, keys []*expr.Expr, within []plan.Order) (pipeline, error) {
	var order []plan.Order
	for _, key := range keys {
		order = append(order, plan.Order{Column: key})
	}
	p, err := r.grouped(p, keys)
	if order = append(order, within...); len(order) > 0 {
		p = p.sortEach(order, 0)
		p.sliced = true
	}
	return p, err
}

package physical

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// lowerTo returns a closed pipeline with just these columns.
func (r *run) lowerTo(n *plan.Node, columns []*expr.Expr) (pipeline, error) {
	p, err := r.lower(n, expr.Columns(columns...))
	if err != nil {
		return p, err
	}
	return r.close(p.keep(columns)), nil
}

// lower returns a pipeline with at least the columns in need, and computes no others that it can do without.
func (r *run) lower(n *plan.Node, need []*expr.Expr) (pipeline, error) {
	n, err := plan.IsolatePython(n)
	if err != nil {
		return pipeline{}, err
	}
	switch op := n.Op.(type) {
	case plan.Scan:
		return r.scan(n, nil, need)
	case plan.Range:
		return pipeline{columns: n.Made, tasks: op.Partitions}.then(&op.Range, "Range", fmt.Sprint("of ", op.Count)), nil
	case plan.Values:
		p, columns := pipeline{columns: n.Made, tasks: len(op.Frames)}, among(n.Made, need)
		values := &operator.Values{Frames: op.Frames, Columns: p.positions(columns), Types: expr.Types(columns)}
		p.columns = columns
		return p.then(values, "Values", plural(op.Rows, "row")), nil
	case plan.Cached:
		return r.cached(n, op, need)
	case plan.Shared:
		return r.shared(n, op.Body, need)
	case plan.Checkpoint:
		return r.checkpoint(n, op.Stored.(*Checkpoint), need), nil
	case plan.Hint:
		return r.lower(n.Inputs[0], need)
	case plan.Expand:
		return r.expand(n, op, need)
	case plan.Filter:
		return r.filter(n.Inputs[0], op.Conditions, need)
	case plan.Compute:
		return r.compute(n, need)
	case plan.Aggregate:
		return r.aggregate(n, op, need)
	case plan.Window:
		if op.Calls[0].Func == plan.InPython && n.Made[0].Within(need) {
			return r.windowInPython(n, op, need)
		}
		return r.window(n, op, need)
	case plan.Join:
		return r.join(n, op, need)
	case plan.Sort:
		return r.sort(n.Inputs[0], op, need)
	case plan.Union:
		return r.union(n, op, need)
	case plan.Repartition:
		return r.repartition(n.Inputs[0], op, need)
	case plan.Recursion:
		return r.recursion(n, op, need)
	case plan.Apply:
		return r.apply(n, op)
	case plan.Explode:
		return r.explode(n, op, need)
	}
	p, err := r.lowerOnly(n.Inputs[0], need)
	if err != nil {
		return p, err
	}
	switch op := n.Op.(type) {
	case plan.Limit:
		return r.limit(p, op.Rows)
	case plan.Offset:
		if p, err = r.grouped(p, nil); err != nil {
			return p, err
		}
		p.unkeyed = true
		return p.then(&operator.Skip{Child: p.op, Rows: op.Rows}, "Offset", fmt.Sprint(op.Rows)), nil
	case plan.Coalesce:
		return r.coalesce(p, op.Partitions)
	}
	panic(fmt.Sprintf("no way to run a %T", n.Op))
}

// lowerOnly returns a pipeline with just the columns of n that are in need or that the expressions use.
func (r *run) lowerOnly(n *plan.Node, need []*expr.Expr, exprs ...*expr.Expr) (pipeline, error) {
	need = needs(n.Columns, need, exprs...)
	p, err := r.lower(n, need)
	if err != nil {
		return p, err
	}
	return p.keep(among(p.columns, need)), nil
}

// needed returns those of a node's own columns that are in need, and their definitions.
func needed[T any](n *plan.Node, definitions []T, need []*expr.Expr) (columns []*expr.Expr, kept []T) {
	wanted := expr.Positions(need)
	for i, column := range n.Made {
		if _, ok := wanted[column.ID]; ok {
			columns, kept = append(columns, column), append(kept, definitions[i])
		}
	}
	return columns, kept
}

// compute lowers a whole run of Compute nodes, since one at a time would take as long as their number squared.
func (r *run) compute(n *plan.Node, need []*expr.Expr) (pipeline, error) {
	var columns, exprs []*expr.Expr
	used, wanted := slices.Clone(need), expr.Positions(need)
	for op, ok := n.Op.(plan.Compute); ok; op, ok = n.Op.(plan.Compute) {
		for i, column := range slices.Backward(n.Made) {
			if _, ok := wanted[column.ID]; ok {
				columns, exprs = append(columns, column), append(exprs, op.Exprs[i])
				for _, input := range expr.Columns(op.Exprs[i]) {
					used, wanted[input.ID] = append(used, input), 0
				}
			}
		}
		n = n.Inputs[0]
	}
	if err := n.CheckCasts(exprs); err != nil {
		return pipeline{}, err
	}
	p, err := r.lower(n, among(n.Columns, used))
	if err != nil || len(exprs) == 0 {
		return p, err
	}
	slices.Reverse(columns)
	slices.Reverse(exprs)
	if slices.ContainsFunc(exprs, plan.UsesPython) {
		return r.computeWithPython(p, columns, exprs, need), nil
	}
	return r.computeOn(p, columns, exprs, need), nil
}

// computeOn adds columns to p, of which each may use those before it, and keeps those that are in need.
func (r *run) computeOn(p pipeline, columns, exprs, need []*expr.Expr) pipeline {
	p = r.closeFor(p, exprs)
	passed, sortedBy := among(p.columns, need), p.sortedBy
	p = p.project(slices.Concat(passed, columns), slices.Concat(passed, exprs))
	p = p.keep(among(p.columns, need))
	p = p.then(p.op, "Compute", expr.List(exprs))
	p.sortedBy = sortedBy
	return p
}

// closeFor settles p's tasks if an expression depends on a row's place in them.
func (r *run) closeFor(p pipeline, exprs []*expr.Expr) pipeline {
	if slices.ContainsFunc(exprs, (*expr.Expr).Positional) {
		return r.close(p)
	}
	return p
}

func (r *run) apply(n *plan.Node, op plan.Apply) (pipeline, error) {
	if op.Python != nil {
		return r.applyPython(n, op)
	}
	p, err := r.lowerTo(n.Inputs[0], op.Args)
	p.columns, p.placement, p.unkeyed, p.costly = n.Made, placement{}, true, true
	return p.then(&operator.Apply{Child: p.op, Name: op.Name, Types: expr.Types(n.Made)}, "Call "+op.Name), err
}

func (r *run) explode(n *plan.Node, op plan.Explode, need []*expr.Expr) (pipeline, error) {
	p, err := r.lowerOnly(n.Inputs[0], need, op.Lists...)
	if err != nil {
		return p, err
	}
	passed := among(p.columns, need)
	p = p.project(slices.Concat(passed, n.Made), append(passed, op.Lists...))
	return p.then(&operator.Explode{Child: p.op, Lists: len(op.Lists)}, "Explode", expr.List(op.Lists)), nil
}

func (r *run) expand(n *plan.Node, op plan.Expand, need []*expr.Expr) (pipeline, error) {
	passed, variants := among(n.Inputs[0].Columns, need), make([][]*expr.Expr, len(op.Variants))
	for i, variant := range op.Variants {
		_, own := needed(n, variant, need)
		variants[i] = slices.Concat(passed, own)
	}
	p, err := r.lowerOnly(n.Inputs[0], nil, slices.Concat(variants...)...)
	if err != nil {
		return p, err
	}
	for i, variant := range variants {
		variants[i] = expr.Bind(p.columns, variant...)
	}
	p.columns, p.costly = slices.Concat(passed, among(n.Made, need)), true
	return p.then(&operator.Expand{Child: p.op, Variants: variants}, "Expand", "into "+plural(len(variants), "variant")), nil
}

func (r *run) limitEach(p pipeline, rows int64) pipeline {
	p = r.close(p)
	p.unkeyed = true
	return p.then(&operator.Limit{Child: p.op, Rows: rows}, "Limit", fmt.Sprint(rows))
}

func (r *run) limit(p pipeline, rows int64) (_ pipeline, err error) {
	if p = r.close(p); p.tasks != 1 {
		p = r.limitEach(p, rows)
	}
	if p, err = r.grouped(p, nil); err != nil {
		return p, err
	}
	return r.limitEach(p, rows), nil
}

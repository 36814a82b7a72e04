package analyzer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// grouping collects the basic functions that an aggregation needs, and then plans them in one pass over its input.
type grouping struct {
	input *scope
	keys  []*expr.Expr // columns of the input, each once
	calls []*callSet
	only  *expr.Expr // in a pivot: the condition on the rows that the calls being bound see

	// With grouping sets, each row is given once for each, with columns of its own to group by.
	sets     [][]*expr.Expr
	variants [][]*expr.Expr
	expanded []*expr.Expr
}

// callSet is the calls that see the same rows: all of a group's, or one for each distinct value of some columns.
type callSet struct {
	distinct []*expr.Expr
	calls    []plan.Call
	results  []*expr.Expr
}

// add returns the column that will hold f of arg, which is nil to count rows.
func (g *grouping) add(f operator.Func, arg *expr.Expr, distinct []*expr.Expr) *expr.Expr {
	at := slices.IndexFunc(g.calls, func(set *callSet) bool { return slices.Equal(set.distinct, distinct) })
	if at < 0 {
		at, g.calls = len(g.calls), append(g.calls, &callSet{distinct: distinct})
	}
	set, call, argType := g.calls[at], plan.Call{Func: f}, vector.Null
	if arg != nil {
		call.Arg, argType = g.input.column(arg, ""), arg.Type
	}
	if i := slices.Index(set.calls, call); i >= 0 {
		return set.results[i]
	}
	result := plan.NewColumn(call.String(), f.Result(argType))
	set.calls, set.results = append(set.calls, call), append(set.results, result)
	return result
}

var errNoGroupingSets = errors.New("grouping and grouping_id belong among the results of a rollup, a cube or grouping sets (UNSUPPORTED_GROUPING_EXPRESSION)")

func (g groupRows) GroupingID(keys []*expr.Expr) (*expr.Expr, error) {
	if g.sets == nil {
		return nil, errNoGroupingSets
	} else if len(keys) == 0 {
		keys = g.keys
	}
	ids := make([]int64, len(g.sets))
	for _, key := range keys {
		column := g.input.column(key, "")
		if !slices.Contains(g.keys, column) {
			return nil, fmt.Errorf("%v is not a key of the grouping", key)
		}
		for i, set := range g.sets {
			ids[i] = ids[i]<<1 | int64(vector.Bit(!slices.Contains(set, column)))
		}
	}
	return g.perSet("grouping_id", vector.Int64, func(i int) *expr.Expr { return expr.Int(vector.Int64, ids[i]) }), nil
}

// perSet adds a column to group by, with a value for each grouping set.
func (g *grouping) perSet(name string, t vector.Type, value func(set int) *expr.Expr) *expr.Expr {
	for i := range g.variants {
		g.variants[i] = append(g.variants[i], value(i))
	}
	g.expanded = append(g.expanded, plan.NewColumn(name, t))
	return g.expanded[len(g.expanded)-1]
}

// expand groups by sets, and returns the column that each key becomes: null in the sets that lack it.
func (g *grouping) expand(sets [][]*expr.Expr) map[expr.ID]*expr.Expr {
	g.sets, g.variants = sets, make([][]*expr.Expr, len(sets))
	moved := map[expr.ID]*expr.Expr{}
	for _, key := range g.keys {
		moved[key.ID] = g.perSet(key.Name, key.Type, func(i int) *expr.Expr { return orNull(key, slices.Contains(sets[i], key)) })
	}
	g.perSet("set", vector.Int32, func(i int) *expr.Expr { return expr.Int(vector.Int32, int64(i)) })
	return moved
}

func orNull(column *expr.Expr, present bool) *expr.Expr {
	if present {
		return column
	}
	return expr.Null(column.Type)
}

func (g *grouping) node() *plan.Node {
	input, keys := g.input.finish().node, g.keys
	if g.sets != nil {
		input, keys = plan.New(plan.Expand{Variants: g.variants}, g.expanded, input), g.expanded
	}
	switch len(g.calls) {
	case 0:
		return plan.New(plan.Aggregate{Keys: keys}, nil, input)
	case 1:
		set := g.calls[0]
		if set.distinct != nil {
			input = plan.New(plan.Aggregate{Keys: expr.Columns(slices.Concat(keys, set.columns())...)}, nil, input)
		}
		return plan.New(plan.Aggregate{Keys: keys, Calls: set.calls}, set.results, input)
	}
	return g.inOnePass(input, keys)
}

// columns returns what the calls read. A distinct call's argument is a function of the distinct columns, so grouping by it
// too changes nothing.
func (set *callSet) columns() []*expr.Expr {
	columns := slices.Clone(set.distinct)
	for _, call := range set.calls {
		if call.Arg != nil {
			columns = append(columns, call.Arg)
		}
	}
	return expr.Columns(columns...)
}

// inOnePass aggregates several sets of calls. Each row is given once for each set, with nulls in the others' columns, which
// calls skip. A first aggregation leaves each distinct value once and computes the plain calls; a second computes the
// distinct ones, and picks each plain result from the one row of its group that has it.
func (g *grouping) inOnePass(input *plan.Node, keys []*expr.Expr) *plan.Node {
	own := &grouping{variants: make([][]*expr.Expr, len(g.calls))}
	which := own.perSet("calls", vector.Int32, func(i int) *expr.Expr { return expr.Int(vector.Int32, int64(i)) })
	var (
		first, second                = plan.Aggregate{Keys: append(slices.Clip(keys), which)}, plan.Aggregate{Keys: keys}
		partial, kept, results, made []*expr.Expr
		picks, values                plan.Compute
	)
	for at, set := range g.calls {
		copies := map[*expr.Expr]*expr.Expr{}
		for _, column := range set.columns() {
			copies[column] = own.perSet(column.Name, column.Type, func(i int) *expr.Expr { return orNull(column, i == at) })
			if set.distinct != nil {
				first.Keys = append(first.Keys, copies[column])
			}
		}
		for i, call := range set.calls {
			columns := plan.ColumnsFor(set.results[i], set.results[i], set.results[i]) // after each of the three steps
			call.Arg = copies[call.Arg]
			results, made, values.Exprs = append(results, set.results[i]), append(made, columns[2]), append(values.Exprs, call.OrOfNoRows(columns[2]))
			if set.distinct == nil {
				isOwn, t := typed(expr.OpEqual, vector.Bool, which, expr.Int(vector.Int32, int64(at))), columns[0].Type
				first.Calls, partial = append(first.Calls, call), append(partial, columns[0])
				picks.Exprs, kept = append(picks.Exprs, typed(expr.OpCase, t, isOwn, columns[0], expr.Null(t))), append(kept, columns[1])
				call = plan.Call{Func: operator.Max, Arg: columns[1]}
			}
			second.Calls = append(second.Calls, call)
		}
	}
	input = plan.New(first, partial, plan.New(plan.Expand{Variants: own.variants}, own.expanded, input))
	return plan.New(values, results, plan.New(second, made, plan.New(picks, kept, input)))
}

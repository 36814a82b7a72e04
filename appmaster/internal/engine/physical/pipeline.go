package physical

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/task"
)

// pipeline is a stage in the making. It is a value: extending one leaves the original as it was.
//
// One that reads shuffle partitions is open until run.close settles which of them each task takes. Until then a join
// can add another shuffle, whose sizes count too.
type pipeline struct {
	op      operator.Operator
	columns []*expr.Expr
	inputs  []input
	steps   []step

	open       bool
	sliced     bool // while open: some operator gains by seeing few partitions at a time
	tasks      int  // once closed
	blocks     [][]task.Block
	inputBytes []int64

	placement
	sortedBy string // the order within tasks, if a window left one

	unkeyed       bool    // a rerun may give other rows
	costly        bool    // too much so to run twice for a sample
	broadcastCost float64 // the memory of its shared tables
	caches        int     // how many Cached operators it has
}

// placement is how a pipeline's rows lie in its tasks.
type placement struct {
	single     bool         // by design, all in one
	partitions int          // of the shuffle by which they came
	hashedBy   [][]expr.ID  // its keys: for each, the columns that equal it
	layout     []task.Range // once closed: each task's partitions
}

// input is a shuffle that a pipeline reads.
type input struct {
	from      *exchange
	ranges    []task.Range // nil until the pipeline is closed
	broadcast bool
	forBlocks bool // read only to fill cached blocks
}

// step is a line of Explain.
type step struct {
	title, detail string
	reads         []*exchange
	depth         int
}

// then puts an operator on top.
func (p pipeline) then(op operator.Operator, title string, detail ...string) pipeline {
	p.op, p.sortedBy = op, ""
	p.steps = append(slices.Clip(p.steps), step{title: title, detail: strings.Join(detail, " ")})
	return p
}

// name is short, for progress and the event log.
func (p pipeline) name() string {
	const most = 4
	var titles []string
	for _, s := range p.steps {
		if !slices.Contains([]string{"Compute", "Filter", "Read", "Shuffle", "Gather"}, s.title) {
			titles = append(titles, strings.ToLower(s.title[:1])+s.title[1:])
		}
	}
	if titles = slices.Compact(titles); len(titles) > most {
		titles = slices.Replace(titles, most-2, len(titles)-1, "...")
	} else if len(titles) == 0 {
		return "shuffle"
	}
	return strings.Join(titles, ", ")
}

func (p pipeline) positions(columns []*expr.Expr) []int {
	positions, known := make([]int, len(columns)), expr.Positions(p.columns)
	for i, column := range columns {
		positions[i] = known[column.ID]
	}
	return positions
}

// project makes the pipeline's columns the given ones, with the values of exprs. Each may use the columns before it.
func (p pipeline) project(columns, exprs []*expr.Expr) pipeline {
	if !slices.EqualFunc(exprs, p.columns, (*expr.Expr).Equal) {
		op, positions := operator.Project{Child: p.op, Width: len(p.columns)}, expr.Positions(p.columns)
		if below, ok := p.op.(*operator.Project); ok {
			op = operator.Project{Child: below.Child, Width: below.Width, Exprs: slices.Clip(below.Exprs)}
			for id, position := range positions {
				positions[id] = below.Output[position]
			}
		}
		for i, e := range exprs {
			e = e.BindAt(positions)
			position := int(e.ID)
			if !e.IsColumn() {
				position, op.Exprs = op.Width+len(op.Exprs), append(op.Exprs, e)
			}
			op.Output, positions[columns[i].ID] = append(op.Output, position), position
		}
		p.op = &op
	}
	p.columns = columns
	if slices.ContainsFunc(exprs, (*expr.Expr).Volatile) {
		p.unkeyed, p.costly = true, true
	}
	return p
}

func (p pipeline) keep(columns []*expr.Expr) pipeline { return p.project(columns, columns) }

// absorb takes other's inputs into p's stage, and returns other's operator as it must then be.
func (p *pipeline) absorb(other pipeline) operator.Operator {
	op := other.op
	if len(p.inputs) > 0 && len(other.inputs) > 0 {
		op = &operator.Shift{Child: op, By: len(p.inputs)}
	}
	p.inputs, p.steps = slices.Concat(p.inputs, other.inputs), slices.Clip(p.steps)
	for _, s := range other.steps {
		s.depth++
		p.steps = append(p.steps, s)
	}
	p.unkeyed, p.costly, p.broadcastCost = p.unkeyed || other.unkeyed, p.costly || other.costly, p.broadcastCost+other.broadcastCost
	p.caches += other.caches
	return op
}

// renamed returns p with other IDs for its columns, as a leaf that stands for its plan has them.
func (p pipeline) renamed(columns []*expr.Expr) pipeline {
	hashedBy := make([][]expr.ID, len(p.hashedBy))
	for k, equals := range p.hashedBy {
		for i, column := range p.columns {
			if slices.Contains(equals, column.ID) {
				hashedBy[k] = append(hashedBy[k], columns[i].ID)
			}
		}
	}
	p.columns, p.hashedBy, p.sortedBy = columns, hashedBy, ""
	return p
}

// keyOrder returns, for each key by which the rows were hashed, its position in columns; or nil if one is missing.
// If not nil, rows that agree on columns are in the same partition.
func (pl placement) keyOrder(columns []*expr.Expr) (order []int) {
	for _, equals := range pl.hashedBy {
		at := slices.IndexFunc(columns, func(column *expr.Expr) bool { return slices.Contains(equals, column.ID) })
		if at < 0 {
			return nil
		}
		order = append(order, at)
	}
	return order
}

// groups reports whether rows that agree on keys are in the same task.
func (pl placement) groups(keys []*expr.Expr) bool { return pl.single || pl.keyOrder(keys) != nil }

// among returns the columns that are in wanted.
func among(columns, wanted []*expr.Expr) []*expr.Expr {
	positions := expr.Positions(wanted)
	return slices.DeleteFunc(slices.Clone(columns), func(column *expr.Expr) bool {
		_, ok := positions[column.ID]
		return !ok
	})
}

// needs returns the columns of from that are in need or that the expressions use.
func needs(from, need []*expr.Expr, exprs ...*expr.Expr) []*expr.Expr {
	return among(from, expr.Columns(slices.Concat(need, exprs)...))
}

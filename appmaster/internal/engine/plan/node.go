// Package plan is a query's logical plan, its estimates, and the passes that optimise it.
//
// Columns are known by IDs that are unique, and a node passes on its inputs' columns unless it says
// otherwise. So selecting, renaming and dropping need no node, and an expression means the same wherever it is moved.
// Package physical prunes the unused columns as it turns a plan into stages. Nodes never change: a pass makes new ones.
//
// The analyzer's plan is a graph, in which every use of a node after the first is a Reuse. Optimize first makes it a
// tree, whose Shared and Cached leaves stand for plans of their own.
package plan

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/task"
)

// Node is an operation applied to inputs.
type Node struct {
	Op      Op
	Inputs  []*Node
	Made    []*expr.Expr // the columns that Op makes
	Columns []*expr.Expr // all that come out

	// Rows estimates how many rows come out.
	Rows func() float64
}

// Op is one of the operations in this file.
type Op interface{ isOp() }

type (
	// Scan makes a column for each of the table's.
	Scan struct{ Table source.Table }
	// Range makes one column of numbers.
	Range struct{ operator.Range }
	// Values makes columns of rows from the driver.
	Values struct {
		Frames [][]byte
		Rows   int
	}
	// Checkpoint makes columns of rows that package physical has stored.
	Checkpoint struct {
		Stored fmt.Stringer
		Rows   int64
	}
	// Cached makes a column for each of its Body's, whose rows the executors keep between queries.
	Cached struct {
		Dataset task.Dataset
		Disk    bool
		Body    *Body
	}
	// Shared makes a column for each of its Body's, which is computed once in the query.
	Shared struct{ Body *Body }
	// Reuse makes a column for each of these of its input, which has other parents, and passes on no others.
	Reuse struct{ Columns []*expr.Expr }
	// Filter keeps the rows that pass all its conditions.
	Filter struct{ Conditions []*expr.Expr }
	// Compute makes a column for each expression.
	Compute struct{ Exprs []*expr.Expr }
	// Aggregate passes on only its keys, and makes a column for each call.
	Aggregate struct {
		Keys  []*expr.Expr
		Calls []Call
	}
	// Window makes a column for each call.
	Window struct {
		Partition []*expr.Expr
		Order     []Order
		Calls     []Call
	}
	// Join pairs the rows of two inputs whose keys are equal and that pass the conditions.
	Join struct {
		Type       JoinType
		Keys       [2][]*expr.Expr
		NullSafe   bool
		Conditions []*expr.Expr
	}
	// Sort orders all rows, and keeps the first Limit if that isn't 0; or else orders the rows of each partition.
	Sort struct {
		Order            []Order
		Limit            int64
		WithinPartitions bool
	}
	// Limit keeps the first rows.
	Limit struct{ Rows int64 }
	// Offset leaves out the first rows.
	Offset struct{ Rows int64 }
	// Union makes its columns from these of each input, and passes on no others.
	Union struct{ Columns [][]*expr.Expr }
	// Explode makes a column of each list, and a row for each element. A row's lists are of one length.
	Explode struct{ Lists []*expr.Expr }
	// Expand gives each row once for each variant, which has a column or a constant for each column that it makes.
	Expand struct{ Variants [][]*expr.Expr }
	// Hint tells a join above whether to broadcast this side, or to shuffle both.
	Hint struct{ Broadcast bool }
	// Repartition shuffles rows by keys, or evenly if there are none.
	Repartition struct {
		Partitions int // if 0, as the settings say, and small ones may be merged
		Keys       []*expr.Expr
		Order      []Order // in place of Keys: each partition gets a range
	}
	// Coalesce joins neighbouring partitions.
	Coalesce struct{ Partitions int }
	// Apply gives some columns to a registered operator.Transform, or to Python, and passes on only what that makes.
	Apply struct {
		Name   string
		Args   []*expr.Expr
		Python *operator.PythonJob // whose inputs are Args
	}
)

func (Scan) isOp()        {}
func (Range) isOp()       {}
func (Values) isOp()      {}
func (Cached) isOp()      {}
func (Checkpoint) isOp()  {}
func (Shared) isOp()      {}
func (Reuse) isOp()       {}
func (Offset) isOp()      {}
func (Expand) isOp()      {}
func (Hint) isOp()        {}
func (Filter) isOp()      {}
func (Compute) isOp()     {}
func (Aggregate) isOp()   {}
func (Window) isOp()      {}
func (Join) isOp()        {}
func (Sort) isOp()        {}
func (Limit) isOp()       {}
func (Union) isOp()       {}
func (Explode) isOp()     {}
func (Repartition) isOp() {}
func (Coalesce) isOp()    {}
func (Apply) isOp()       {}

// Call is an aggregate or window function of a column.
type Call struct {
	Func  operator.Func
	Arg   *expr.Expr // in an Aggregate, nil counts rows
	Frame operator.WindowFrame
}

func (c Call) String() string {
	if c.Arg == nil {
		return string(c.Func) + "(1)"
	}
	return string(c.Func) + "(" + c.Arg.String() + ")"
}

// DependsOnOrder reports whether an aggregate's result changes with the order of its rows.
func (c Call) DependsOnOrder() bool { return c.Func.DependsOnOrder() }

// Order is a column to sort by.
type Order struct {
	Column                *expr.Expr
	Descending, NullsLast bool
}

func (o Order) String() string {
	text := o.Column.String()
	if o.Descending {
		text += " desc"
	}
	if o.NullsLast != o.Descending {
		text += map[bool]string{true: " nulls last", false: " nulls first"}[o.NullsLast]
	}
	return text
}

// JoinType says which rows a join gives. A right join is a left one with its inputs swapped.
type JoinType string

// The types of join.
const (
	Inner JoinType = "inner"
	Left  JoinType = "left"
	Full  JoinType = "full"
	Semi  JoinType = "semi"
	Anti  JoinType = "anti"
)

// HasPairs reports whether the join gives the columns of both inputs.
func (t JoinType) HasPairs() bool { return t != Semi && t != Anti }

// Keeps says which rows of input 0 or 1 come out on their own.
func (t JoinType) Keeps(input int) operator.Keep {
	switch {
	case t == Full, input == 0 && (t == Left || t == Anti):
		return operator.KeepUnmatched
	case input == 0 && t == Semi:
		return operator.KeepMatched
	}
	return operator.KeepNone
}

// attaches reports whether the join just adds the right input's columns to each left row, in their order.
func (op Join) attaches() bool { return op.Type == Left && len(op.Keys[0])+len(op.Conditions) == 0 }

var lastID atomic.Int64

// NewColumn returns a column that is no other.
func NewColumn(name string, t vector.Type) *expr.Expr {
	return expr.Column(expr.ID(lastID.Add(1)), name, t)
}

// ColumnsFor returns a new column for each expression.
func ColumnsFor(exprs ...*expr.Expr) []*expr.Expr {
	columns := make([]*expr.Expr, len(exprs))
	for i, e := range exprs {
		columns[i] = NewColumn(e.String(), e.Type)
	}
	return columns
}

// New makes a node.
func New(op Op, made []*expr.Expr, inputs ...*Node) *Node {
	n := &Node{Op: op, Inputs: inputs, Made: made}
	n.Columns, n.Rows = slices.Concat(n.passed(), made), sync.OnceValue(n.estimateRows)
	return n
}

func (n *Node) passed() []*expr.Expr {
	switch op := n.Op.(type) {
	case Scan, Range, Values, Checkpoint, Cached, Shared, Reuse, Union, Apply, Recursion:
		return nil
	case Aggregate:
		return op.Keys
	case Join:
		if op.Type.HasPairs() {
			return slices.Concat(n.Inputs[0].Columns, n.Inputs[1].Columns)
		}
	}
	return n.Inputs[0].Columns
}

// mapInputs returns n with each input replaced.
func (n *Node) mapInputs(replace func(*Node) *Node) *Node {
	inputs := make([]*Node, len(n.Inputs))
	for i, input := range n.Inputs {
		inputs[i] = replace(input)
	}
	if slices.Equal(inputs, n.Inputs) {
		return n
	}
	return New(n.Op, n.Made, inputs...)
}

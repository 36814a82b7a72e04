package frame

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// JoinType says which rows a join gives.
type JoinType string

// The types of join.
const (
	Inner JoinType = "inner" // the pairs that match
	Left  JoinType = "left"  // and the left rows that have no match, with nulls
	Right JoinType = "right" // and the right rows that have no match
	Full  JoinType = "full"  // and the rows of both sides that have none
	Semi  JoinType = "semi"  // just the left rows that have a match
	Anti  JoinType = "anti"  // just the left rows that have none
)

// Join joins df, the left side, with other. on is any condition, or a name or []string of columns that both sides have:
// those must be equal, and come out once, first. The planner picks the order of joins and what to broadcast.
func (df *DataFrame) Join(other *DataFrame, on any, how JoinType) *DataFrame {
	op := ast.Join{Type: ast.JoinType(how)}
	switch on := on.(type) {
	case string:
		op.Using = []string{on}
	case []string:
		op.Using = slices.Clone(on)
	case Column:
		op.On = on.value()
	default:
		op.On = failed(fmt.Errorf("it joins on a Column, a name or a []string, not a %T", on)).tree
	}
	return df.then(op, treeOf(other))
}

// CrossJoin pairs every row of df with every row of other.
func (df *DataFrame) CrossJoin(other *DataFrame) *DataFrame { return df.Join(other, []string{}, Inner) }

// Hint says how to run a join of which df is a side. With "broadcast", df is sent to every executor whatever the
// threshold, if the type of join allows that and it fits. With "merge" or "shuffle_hash", both sides are shuffled.
func (df *DataFrame) Hint(name string) *DataFrame { return df.then(ast.Hint{Name: name}) }

// Broadcast is df.Hint("broadcast").
func Broadcast(df *DataFrame) *DataFrame { return df.Hint("broadcast") }

// Scalar is the value of df's only column in its only row, or null if it has none. Several rows are an error.
//
// It is a subquery: where df uses a name that it lacks, that means the column of the frame in which Scalar is used.
//
//	usual := pay.Alias("p").Filter(frame.Col("p.dept").Eq(frame.Col("e.dept"))).Agg(frame.Avg("pay"))
//	pay.Alias("e").Filter(frame.Col("pay").Gt(usual.Scalar()))
func (df *DataFrame) Scalar() Column {
	return newColumn("scalarsubquery()", ast.Subquery{Kind: ast.Scalar, Rows: treeOf(df)})
}

// Exists is whether df has a row. It is a subquery; see [DataFrame.Scalar].
func (df *DataFrame) Exists() Column {
	return newColumn("exists()", ast.Subquery{Kind: ast.Exists, Rows: treeOf(df)})
}

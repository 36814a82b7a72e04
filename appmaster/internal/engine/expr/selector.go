package expr

import (
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// A Selector returns the rows of a batch for which a condition is true, valid until the next call.
type Selector func(b *vector.Batch) ([]int32, error)

// NewSelector compiles a bound condition.
func NewSelector(condition *Expr) Selector {
	var rows []int32
	eval := new(compiler).compile(condition)
	column, low, high := IntRange(condition)
	return func(b *vector.Batch) ([]int32, error) {
		rows = vector.Sized(rows, b.Len)
		if column != nil && !b.Columns[column.ID].IsWide() {
			v := b.Columns[column.ID]
			return DropNulls(v, selectRange(rows, v.Ints, low, high)), nil
		}
		truth, err := eval(b, nil)
		if err != nil {
			return nil, err
		}
		return DropNulls(truth, selectRange(rows, truth.Ints, 1, 1)), nil
	}
}

func selectRange(rows []int32, values []int64, low, high int64) []int32 {
	if low > high {
		return rows[:0]
	}
	n, width := 0, uint64(high-low)
	for i, x := range values {
		rows[n] = int32(i)
		n += vector.Bit(uint64(x-low) <= width)
	}
	return rows[:n]
}

// DropNulls removes from rows, in place, those at which v is null.
func DropNulls(v *vector.Vector, rows []int32) []int32 {
	if !v.HasNulls() {
		return rows
	}
	n := 0
	for _, row := range rows {
		rows[n] = row
		n += vector.Bit(!v.Nulls[row])
	}
	return rows[:n]
}

var mirrored = map[string]string{
	OpEqual: OpEqual, OpLess: OpGreater, OpLessEqual: OpGreaterEqual, OpGreater: OpLess, OpGreaterEqual: OpLessEqual,
}

// ColumnComparison reads e as "column op constant", where op is =, <, <=, > or >=. Otherwise column is nil.
func ColumnComparison(e *Expr) (column *Expr, op string, constant *vector.Vector) {
	switch mirror, ok := mirrored[e.Op]; {
	case ok && e.Args[0].IsColumn() && e.Args[1].IsConstant():
		return e.Args[0], e.Op, e.Args[1].Value
	case ok && e.Args[1].IsColumn() && e.Args[0].IsConstant():
		return e.Args[1], mirror, e.Args[0].Value
	}
	return nil, "", nil
}

// IntRange reads e as "low <= column <= high", for a column held in Ints. Otherwise column is nil.
func IntRange(e *Expr) (column *Expr, low, high int64) {
	if e.Op == OpAnd {
		a, aLow, aHigh := IntRange(e.Args[0])
		b, bLow, bHigh := IntRange(e.Args[1])
		if a == nil || b == nil || a.ID != b.ID {
			return nil, 0, 0
		}
		return a, max(aLow, bLow), min(aHigh, bHigh)
	}
	column, op, constant := ColumnComparison(e)
	if column == nil || column.Type.Layout() != vector.LayoutInts || constant.IsWide() {
		return nil, 0, 0
	}
	switch x := constant.Ints[0]; {
	case op == OpEqual:
		return column, x, x
	case op == OpLessEqual:
		return column, math.MinInt64, x
	case op == OpGreaterEqual:
		return column, x, math.MaxInt64
	case op == OpLess && x > math.MinInt64:
		return column, math.MinInt64, x - 1
	case op == OpGreater && x < math.MaxInt64:
		return column, x + 1, math.MaxInt64
	}
	return nil, 0, 0
}

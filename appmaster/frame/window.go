package frame

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// Window says which rows a function sees for each row. The zero value is all rows, which one task then handles.
//
//	byCustomer := frame.Window{}.PartitionBy("customer_id").OrderBy("day")
//	df.WithColumn("so_far", frame.Sum("amount").Over(byCustomer))
//
// With an order, an aggregate runs from the start of the partition to the last row that ties with the current one.
// Without, it covers the whole partition. RowsBetween and RangeBetween change that.
type Window struct {
	partition, order []any
	frame            *ast.Frame
}

// The bounds for RowsBetween and RangeBetween.
const (
	UnboundedPreceding = -ast.Unbounded
	CurrentRow         = 0
	UnboundedFollowing = ast.Unbounded
)

// PartitionBy keeps apart the rows that differ in these columns.
func (w Window) PartitionBy(columns ...any) Window {
	w.partition = columns
	return w
}

// OrderBy orders each partition.
func (w Window) OrderBy(columns ...any) Window {
	w.order = columns
	return w
}

// RowsBetween has aggregates see the rows from from to to, counted from the current row: RowsBetween(-2, 0) is three.
func (w Window) RowsBetween(from, to int64) Window {
	w.frame = &ast.Frame{From: max(from, UnboundedPreceding), To: to}
	return w
}

// RangeBetween has aggregates see the rows whose sort key is from from to to past the current row's. CurrentRow takes in
// all rows that tie. Any other offset needs one sort key: a number, or a date, which counts in days.
//
//	lastWeek := frame.Window{}.OrderBy("day").RangeBetween(-6, frame.CurrentRow)
//	lastHour := frame.Window{}.OrderBy(frame.UnixTimestamp("at")).RangeBetween(-3600, frame.CurrentRow)
func (w Window) RangeBetween(from, to int64) Window {
	w = w.RowsBetween(from, to)
	w.frame.Range = true
	return w
}

// Over computes c's aggregate and window functions over a window, for each row.
func (c Column) Over(w Window) Column {
	partition := items(w.partition...)
	args := slices.Concat([]*ast.Expr{c.value()}, partition, each(cols(w.order), Column.sortKey))
	return Column{name: c.name + " OVER (...)", tree: ast.NewExpr(ast.Over{Partition: len(partition), Frame: w.frame}, args...)}
}

// RowNumber numbers a partition's rows from 1.
func RowNumber() Column { return call("row_number") }

// Rank is 1 more than the number of earlier rows that don't tie with this one.
func Rank() Column { return call("rank") }

// DenseRank is Rank without gaps after ties.
func DenseRank() Column { return call("dense_rank") }

// PercentRank is (Rank - 1) / (the partition's rows - 1), or 0 for a lone row.
func PercentRank() Column { return call("percent_rank") }

// CumeDist is the fraction of the partition's rows that come before this one or tie with it.
func CumeDist() Column { return call("cume_dist") }

// Ntile numbers n runs of a partition's rows from 1. Earlier runs have a row more if the rows don't divide evenly.
func Ntile(n int) Column { return call("ntile", Lit(n)) }

// Lag is the value offset rows earlier in the partition. If there is no such row it is null, or the given default.
func Lag(c any, offset int32, otherwise ...any) Column { return shifted("lag", c, offset, otherwise) }

// Lead is the value offset rows later in the partition; see Lag.
func Lead(c any, offset int32, otherwise ...any) Column { return shifted("lead", c, offset, otherwise) }

func shifted(name string, c any, offset int32, otherwise []any) Column {
	args := []Column{col(c), Lit(offset)}
	if len(otherwise) > 0 {
		args = append(args, Lit(otherwise[0]))
	}
	return callAs(name+"("+list(args[:2])+")", name, args...)
}

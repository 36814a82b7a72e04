package frame

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
)

// Window says which rows a function sees for each row. The zero value is all rows, which one task then handles.
//
//	byCustomer := frame.Window{}.PartitionBy("customer_id").OrderBy("day")
//	df.WithColumn("so_far", frame.Sum("amount").Over(byCustomer))
//
// With an order, an aggregate runs from the start of the partition to the last row that ties with the current one.
// Without, it covers the whole partition. RowsBetween changes that.
type Window struct {
	partition, order []any
	frame            *operator.Frame
}

// The bounds for RowsBetween.
const (
	UnboundedPreceding = -operator.Unbounded
	CurrentRow         = 0
	UnboundedFollowing = operator.Unbounded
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
// From UnboundedPreceding, to must be CurrentRow or UnboundedFollowing; any other frame spans at most 100,000 rows.
func (w Window) RowsBetween(from, to int64) Window {
	w.frame = &operator.Frame{From: from, To: to}
	return w
}

func (w Window) aggregateFrame() (operator.Frame, error) {
	const widest, farthest = 100_000, 1 << 31
	switch f := w.frame; {
	case f == nil && len(w.order) == 0:
		return operator.Frame{From: UnboundedPreceding, To: UnboundedFollowing}, nil
	case f == nil:
		return operator.Frame{From: UnboundedPreceding, Peers: true}, nil
	case f.From == UnboundedPreceding && (f.To == CurrentRow || f.To == UnboundedFollowing),
		-farthest < f.From && f.From <= f.To && f.To < farthest && f.To-f.From < widest:
		return *f, nil
	}
	return operator.Frame{}, fmt.Errorf("RowsBetween takes UnboundedPreceding with CurrentRow or UnboundedFollowing, or two ascending "+
		"offsets less than %d apart; to aggregate to the end of a partition, reverse its order", widest)
}

// Over computes c's aggregate and window functions over a window, for each row.
func (c Column) Over(w Window) Column {
	return Column{name: c.name + " OVER (...)", bind: func(s *scope) (*expr.Expr, error) {
		outer, calls := s.window, s.windowCalls
		s.window = &w
		e, err := c.bindIn(s)
		if s.window = outer; err == nil && s.windowCalls == calls {
			err = fmt.Errorf("%v is no aggregate or window function, so Over doesn't apply", c)
		}
		return e, err
	}}
}

// overWindow applies a formula over the scope's window, with that window's frame unless one is given.
func (s *scope) overWindow(arg Column, frame *operator.Frame, build formula) (*expr.Expr, error) {
	w := s.window
	s.window = nil
	defer func() { s.window = w }()
	s.windowCalls++
	var frameErr error
	if frame == nil {
		frame = new(operator.Frame)
		*frame, frameErr = w.aggregateFrame()
	}
	partition, partitionErr := s.bindColumns(w.partition)
	order, orderErr := s.bindOrder(w.order)
	e, err := arg.bindIn(s)
	if err = errors.Join(frameErr, partitionErr, orderErr, err); err != nil {
		return nil, err
	}
	var unsupported error
	e, err = build(func(f operator.Func, arg *expr.Expr) *expr.Expr {
		if (f == operator.First || f == operator.Last) && frame.From != UnboundedPreceding {
			unsupported = errors.New("over a sliding frame, use Lag or Lead instead of First or Last")
		}
		call := plan.Call{Func: f, Arg: s.column(arg, arg.String()), Frame: *frame}
		return s.addWindowCall(plan.Window{Partition: partition, Order: order}, call)
	}, e)
	return e, errors.Join(err, unsupported)
}

func (s *scope) addWindowCall(op plan.Window, call plan.Call) *expr.Expr {
	result := s.newColumn(call.String(), call.Func.Result(call.Arg.Type))
	if last := s.lastPending(call.Arg); last != nil {
		if same, ok := last.op.(plan.Window); ok && slices.Equal(same.Partition, op.Partition) && slices.Equal(same.Order, op.Order) {
			same.Calls = append(same.Calls, call)
			last.op, last.made = same, append(last.made, result)
			return result
		}
	}
	op.Calls = []plan.Call{call}
	s.pending = append(s.pending, pending{op, []*expr.Expr{result}})
	return result
}

// positional is a function that needs an ordered window, and has a frame of its own.
func positional(name string, f operator.Func, arg Column, frame operator.Frame) Column {
	return Column{name: name, bind: func(s *scope) (*expr.Expr, error) {
		if s.window == nil || len(s.window.order) == 0 {
			return nil, fmt.Errorf("%s must be followed by Over, with a window that has an OrderBy", name)
		}
		return s.overWindow(arg, &frame, just(f))
	}}
}

func rank(f operator.Func) Column { return positional(string(f)+"()", f, Lit(1), operator.Frame{}) }

// RowNumber numbers a partition's rows from 1.
func RowNumber() Column { return rank(operator.RowNumber) }

// Rank is 1 more than the number of earlier rows that don't tie with this one.
func Rank() Column { return rank(operator.Rank) }

// DenseRank is Rank without gaps after ties.
func DenseRank() Column { return rank(operator.DenseRank) }

func partitionRows() Column {
	return positional("count(1)", operator.Count, Lit(1), operator.Frame{From: UnboundedPreceding, To: UnboundedFollowing})
}

// PercentRank is (Rank - 1) / (the partition's rows - 1), or 0 for a lone row.
func PercentRank() Column {
	return When(Rank().Eq(1), 0.0).Otherwise(Rank().Sub(1).Div(partitionRows().Sub(1))).As("percent_rank()")
}

// CumeDist is the fraction of the partition's rows that come before this one or tie with it.
func CumeDist() Column {
	upToHere := positional("cume_dist()", operator.Count, Lit(1), operator.Frame{From: UnboundedPreceding, Peers: true})
	return upToHere.Div(partitionRows()).As("cume_dist()")
}

// Ntile numbers n runs of a partition's rows from 1. Earlier runs have a row more if the rows don't divide evenly.
func Ntile(n int) Column {
	if n < 1 {
		return failed(fmt.Errorf("the number of tiles can't be %d", n))
	}
	quotient := func(a, b Column) Column { return a.Sub(a.Mod(b)).Div(b).Cast("int") }
	row, size, longer := RowNumber().Sub(1), quotient(partitionRows(), Lit(n)), partitionRows().Mod(n)
	return When(row.Lt(longer.Mul(size.Add(1))), quotient(row, size.Add(1))).
		Otherwise(quotient(row.Sub(longer), size)).Add(1).As(fmt.Sprintf("ntile(%d)", n))
}

// Lag is the value offset rows earlier in the partition. If there is no such row it is null, or the given default.
func Lag(c any, offset int32, otherwise ...any) Column {
	return shifted("lag", c, offset, -1, otherwise)
}

// Lead is the value offset rows later in the partition; see Lag.
func Lead(c any, offset int32, otherwise ...any) Column {
	return shifted("lead", c, offset, 1, otherwise)
}

func shifted(name string, c any, offset int32, direction int64, otherwise []any) Column {
	name, frame := fmt.Sprintf("%s(%v, %d)", name, col(c), offset), operator.Frame{From: direction * int64(offset)}
	value := positional(name, operator.Offset, col(c), frame)
	if len(otherwise) == 0 {
		return value
	}
	return When(positional(name, operator.Offset, Lit(1), frame).IsNull(), otherwise[0]).Otherwise(value).As(name)
}

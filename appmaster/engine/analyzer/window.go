package analyzer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/function"
	"github.com/bobbin/bobbin/appmaster/engine/operator"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// window is the rows of an Over.
type window struct {
	scope *scope
	op    plan.Window // without calls
	frame *ast.Frame
	used  bool
}

func over(s *scope, op ast.Over, e *ast.Expr) (v function.Value, err error) {
	if s.inCondition {
		return v, errInCondition
	}
	around, w := s.window, &window{scope: s, frame: op.Frame}
	defer func() { s.window = around }()
	s.window = nil
	if w.op.Partition, err = s.bindColumns(e.Args[1 : 1+op.Partition]); err != nil {
		return v, err
	}
	if w.op.Order, err = s.bindOrder(e.Args[1+op.Partition:]); err != nil {
		return v, err
	}
	s.window = w
	if v, err = s.bind(e.Args[0]); err == nil && !w.used {
		err = fmt.Errorf("%v is no aggregate or window function, so Over doesn't apply", e.Args[0])
	}
	return v, err
}

func isWindowCall(s *scope, _ any, e *ast.Expr) bool {
	return kindOf(e) == function.Window || s.window != nil && kindOf(e) == function.Aggregate
}

func callOverWindow(s *scope, call ast.Call, e *ast.Expr) (function.Value, error) {
	w := s.window
	if kindOf(e) == function.Window && (w == nil || len(w.op.Order) == 0) {
		return function.Value{}, fmt.Errorf("%v must be followed by OVER, with a window that has an order (WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE)", e)
	} else if call.Distinct || call.Filtered {
		return function.Value{}, errors.New("a window function can't be distinct or filtered (DISTINCT_WINDOW_FUNCTION_UNSUPPORTED)")
	}
	s.window, w.used = nil, true
	defer func() { s.window = w }()
	c, err := s.bindRowsCall(call, e.Args)
	if err != nil {
		return function.Value{}, err
	} else if c.TakesWholeWindow(c.order) && (len(w.op.Order) > 0 || w.frame != nil && (!w.FromStart() || w.frame.To != ast.Unbounded)) {
		return function.Value{}, errors.New("this function's window can have neither an order nor a frame (INVALID_WINDOW_SPEC_FOR_AGGREGATION_FUNC)")
	}
	s.settle(c.args)
	return c.CallOrdered(s.context(w), c.args, c.order)
}

// Basic implements function.Rows.
func (w *window) Basic(f operator.Func, arg *expr.Expr, frame *operator.Frame) (*expr.Expr, error) {
	if frame == nil {
		own, err := w.aggregateFrame()
		if frame = &own; err != nil {
			return nil, err
		}
		arg = w.failingOnOverflow(arg, own)
	}
	call := plan.Call{Func: f, Arg: w.scope.column(arg, ""), Frame: *frame}
	result := plan.NewColumn(call.String(), f.Result(arg.Type))
	if last := w.scope.lastPending(call.Arg); last != nil {
		if same, ok := last.op.(plan.Window); ok && slices.Equal(same.Partition, w.op.Partition) && slices.Equal(same.Order, w.op.Order) {
			same.Calls = append(same.Calls, call)
			last.op, last.made = same, append(last.made, result)
			return result, nil
		}
	}
	w.scope.add(plan.Window{Partition: w.op.Partition, Order: w.op.Order, Calls: []plan.Call{call}}, result)
	return result, nil
}

// GroupingID implements function.Rows.
func (*window) GroupingID([]*expr.Expr) (*expr.Expr, error) { return nil, errNoGroupingSets }

// FromStart implements function.Windowed.
func (w *window) FromStart() bool { return w.frame == nil || w.frame.From == -ast.Unbounded }

func (w *window) aggregateFrame() (f operator.Frame, err error) {
	if w.frame == nil {
		return operator.Frame{From: -ast.Unbounded, Range: true}, nil
	}
	f.Range = w.frame.Range
	if f.From, err = w.bound(w.frame.From, w.frame.FromValue); err != nil {
		return f, err
	} else if f.To, err = w.bound(w.frame.To, w.frame.ToValue); err != nil {
		return f, err
	}
	switch {
	case f.From > f.To && (w.frame.From == 0 || w.frame.To == 0):
		return f, ast.Unsupportedf("a window's frame that ends before it starts").Instead("rows before the current one have negative offsets")
	case f.From > f.To || f.From == ast.Unbounded || f.To == -ast.Unbounded:
		return f, errors.New("the window's frame ends before it starts; rows before the current one have negative offsets " +
			"(DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_WRONG_COMPARISON)")
	case f.Range && len(w.op.Order) == 0 && (f.From != -ast.Unbounded || f.To != ast.Unbounded):
		return f, errors.New("a window whose frame is a range needs an order (DATATYPE_MISMATCH.RANGE_FRAME_WITHOUT_ORDER)")
	}
	return f, nil
}

// failingOnOverflow has a call's argument fail where a range that SQL gives ends beyond bigint, as in ANSI mode it must.
func (w *window) failingOnOverflow(arg *expr.Expr, f operator.Frame) *expr.Expr {
	if w.frame == nil || !f.Range || w.scope.mode().Legacy {
		return arg
	}
	for i, offset := range []int64{f.From, f.To} {
		if []*ast.Expr{w.frame.FromValue, w.frame.ToValue}[i] == nil || w.op.Order[0].Column.Type != vector.Int64 {
			continue
		}
		key, op := w.op.Order[0].Column, map[bool]string{false: "+", true: "-"}[w.op.Order[0].Descending]
		end := typed(op, vector.Int64, key, expr.Int(vector.Int64, offset))
		arg = typed(expr.OpCase, arg.Type, typed(expr.OpIsNull, vector.Bool, end), arg, arg)
	}
	return arg
}

// bound returns an end of the frame as an offset: in rows, or in the units in which the sort key is held.
func (w *window) bound(offset int64, written *ast.Expr) (int64, error) {
	value := expr.Int(vector.Int64, offset)
	if written != nil {
		v, err := w.scope.viewing(relation{}).bind(written)
		if value = v.Expr; err != nil {
			return 0, err
		} else if !v.IsConstant() || !w.frame.Range && (!v.Type.IsInteger() || v.Type == vector.Int64) {
			return 0, fmt.Errorf("%v is no constant that can end a window's frame (DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_UNACCEPTED_TYPE)", written)
		}
	} else if offset == 0 || offset == ast.Unbounded || offset == -ast.Unbounded {
		return offset, nil
	} else {
		offset = 1
	}
	if !w.frame.Range {
		return offset * value.Value.Ints[0], nil
	} else if len(w.op.Order) != 1 {
		return 0, fmt.Errorf("a range with an offset needs a window with one sort key, not %d (DATATYPE_MISMATCH.RANGE_FRAME_MULTI_ORDER)", len(w.op.Order))
	}
	distance, err := distanceAlong(w.op.Order[0].Column, value, w.scope.mode())
	return offset * distance, err
}

func distanceAlong(key, value *expr.Expr, m expr.Mode) (int64, error) {
	switch kind, by := key.Type.Kind, value.Type.Kind; {
	case value.Type.IsInteger() && (key.Type.IsNumeric() || kind == vector.KindDate), key.Type.IsInterval() && kind == by:
		return value.Value.Ints[0], nil
	case by == vector.KindDayTime && (kind == vector.KindTimestampNTZ || kind == vector.KindTimestamp):
		// Whole days move the zone's clock, and so aren't all of one length.
		_, fixed := vector.OffsetsOf(m.Location()).Fixed()
		if micros := value.Value.Ints[0]; kind == vector.KindTimestampNTZ || fixed || micros/vector.MicrosPerDay == 0 {
			return micros, nil
		}
	case by == vector.KindDayTime && kind == vector.KindDate && value.Type.To == vector.Day:
		return value.Value.Ints[0] / vector.MicrosPerDay, nil
	case value.Type.IsNumeric() && key.Type.IsNumeric():
		whole, _ := m.TryCast(value, vector.Int64) // Any number can be.
		if same, _ := m.Call(expr.OpEqual, whole, value); same.IsConstant() && same.Value.Ints[0] == 1 {
			return whole.Value.Ints[0], nil
		}
	case value.Type.IsNumeric():
		return 0, fmt.Errorf("a range with a number for its offset needs an order by a number or a date, but %v has type %v; "+
			"for seconds, order by unix_timestamp (DATATYPE_MISMATCH.RANGE_FRAME_INVALID_TYPE)", key, key.Type)
	}
	return 0, ast.Unsupportedf("a window's range of %v along a %v", value, key.Type)
}

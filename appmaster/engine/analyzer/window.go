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
		return function.Value{}, fmt.Errorf("%v must be followed by Over, with a window that has an OrderBy", e)
	}
	s.window, w.used = nil, true
	defer func() { s.window = w }()
	f, args, err := s.bindCall(call, e)
	switch {
	case err != nil:
		return function.Value{}, err
	case call.Distinct:
		return function.Value{}, errors.New("a window function can't be distinct")
	case f.Distinct:
		return function.Value{}, ast.Unsupportedf("%s over a window", call.Name).Instead("use ArrayDistinct of CollectList")
	}
	s.settle(args)
	return f.Call(s.context(w), args)
}

// Basic implements function.Rows.
func (w *window) Basic(f operator.Func, arg *expr.Expr, frame *operator.Frame) (*expr.Expr, error) {
	if frame == nil {
		own, err := w.aggregateFrame()
		if frame = &own; err != nil {
			return nil, err
		}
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

func (w *window) aggregateFrame() (operator.Frame, error) {
	if w.frame == nil {
		return operator.Frame{From: -ast.Unbounded, Range: true}, nil
	}
	isOffset := func(bound int64) bool { return bound != -ast.Unbounded && bound != 0 && bound != ast.Unbounded }
	f, order := operator.Frame{From: w.frame.From, To: w.frame.To, Range: w.frame.Range}, w.op.Order
	switch {
	case f.From > f.To || f.From == ast.Unbounded || f.To == -ast.Unbounded:
		return f, errors.New("the window's frame ends before it starts; rows before the current one have negative offsets")
	case !f.Range || !isOffset(f.From) && !isOffset(f.To):
		return f, nil
	case len(order) != 1:
		return f, fmt.Errorf("RangeBetween with an offset needs one column in OrderBy, not %d", len(order))
	case !order[0].Column.Type.IsNumeric() && order[0].Column.Type.Kind != vector.KindDate:
		return f, fmt.Errorf("RangeBetween with an offset needs an order by a number or a date, but %v has type %v; "+
			"for seconds, order by UnixTimestamp", order[0].Column, order[0].Column.Type)
	}
	return f, nil
}

package analyzer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// window is the rows of an Over.
type window struct {
	scope *scope
	op    plan.Window // without calls
	frame *ast.Frame
	ends  []plan.Order // see operator.WindowFrame.Computed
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
func (w *window) Basic(f operator.Func, arg *expr.Expr, frame *operator.WindowFrame) (*expr.Expr, error) {
	op := w.op
	if frame == nil {
		own, err := w.aggregateFrame()
		if frame = &own; err != nil {
			return nil, err
		}
	}
	if frame.Computed {
		op.Order = slices.Concat(op.Order, w.ends)
	}
	call := plan.Call{Func: f, Arg: w.scope.column(arg, ""), Frame: *frame}
	result := plan.NewColumn(call.String(), f.Result(arg.Type))
	if last := w.scope.lastPending(call.Arg); last != nil {
		if same, ok := last.op.(plan.Window); ok && slices.Equal(same.Partition, op.Partition) && slices.Equal(same.Order, op.Order) {
			same.Calls = append(same.Calls, call)
			last.op, last.made = same, append(last.made, result)
			return result, nil
		}
	}
	op.Calls = []plan.Call{call}
	w.scope.add(op, result)
	return result, nil
}

// GroupingID implements function.Rows.
func (*window) GroupingID([]*expr.Expr) (*expr.Expr, error) { return nil, errNoGroupingSets }

// FromStart implements function.Windowed.
func (w *window) FromStart() bool { return w.frame == nil || w.frame.From == -ast.Unbounded }

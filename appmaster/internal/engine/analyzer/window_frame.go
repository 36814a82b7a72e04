package analyzer

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

var errBackwards = errors.New("the window's frame ends before it starts; rows before the current one have negative offsets " +
	"(DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_WRONG_COMPARISON)")

func isOffset(bound int64) bool {
	return bound != -ast.Unbounded && bound != 0 && bound != ast.Unbounded
}

// aggregateFrame returns the window's frame. If that is computed, it sets ends.
func (w *window) aggregateFrame() (f operator.WindowFrame, err error) {
	if w.frame == nil {
		return operator.WindowFrame{From: -ast.Unbounded, Range: true}, nil
	}
	f, order := operator.WindowFrame{From: w.frame.From, To: w.frame.To, Range: w.frame.Range}, w.op.Order
	var offsets [2]*expr.Expr // as SQL writes them, with their signs
	for i, written := range []*ast.Expr{w.frame.FromValue, w.frame.ToValue} {
		if written != nil {
			if offsets[i], err = w.offset(written, []*int64{&f.From, &f.To}[i]); err != nil {
				return f, err
			}
		}
	}
	switch hasOffset := isOffset(f.From) || isOffset(f.To); {
	case f.Range && len(order) == 0 && (f.From != -ast.Unbounded || f.To != ast.Unbounded):
		return f, errors.New("a window whose frame is a range needs an order (DATATYPE_MISMATCH.RANGE_FRAME_WITHOUT_ORDER)")
	case f.Range && hasOffset && len(order) != 1:
		return f, fmt.Errorf("a range with an offset needs a window with one sort key, not %d (DATATYPE_MISMATCH.RANGE_FRAME_MULTI_ORDER)", len(order))
	case f.From == ast.Unbounded || f.To == -ast.Unbounded:
		return f, errBackwards
	case f.Range && offsets != [2]*expr.Expr{}:
		f.Computed = true
		w.ends, err = w.computedEnds(offsets)
		return f, err
	case f.From > f.To && (w.frame.From == 0 || w.frame.To == 0):
		return f, ast.Unsupportedf("a window's frame that ends before it starts").Instead("rows before the current one have negative offsets")
	case f.From > f.To:
		return f, errBackwards
	case f.Range && hasOffset && !order[0].Column.Type.IsNumeric() && order[0].Column.Type.Kind != vector.KindDate:
		return f, errRangeOf(order[0].Column)
	}
	return f, nil
}

func errRangeOf(key *expr.Expr) error {
	return fmt.Errorf("a range's offset must be a number for an order by a number or a date, or an interval for one by a time, but %v has type %v; "+
		"for seconds, order by unix_timestamp (DATATYPE_MISMATCH.RANGE_FRAME_INVALID_TYPE)", key, key.Type)
}

// offset evaluates one that SQL gives, whose sign is in bound. One of rows takes its place there.
func (w *window) offset(written *ast.Expr, bound *int64) (*expr.Expr, error) {
	if *bound < 0 {
		written = ast.NewCall("negative", written)
	}
	v, err := w.scope.viewing(relation{}).bind(written)
	if err != nil {
		return nil, err
	} else if !v.IsConstant() || !w.frame.Range && v.Type != vector.Int32 {
		return nil, fmt.Errorf("%v is no constant that can end a window's frame (DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_UNACCEPTED_TYPE)", written)
	} else if !w.frame.Range {
		*bound = v.Value.Ints[0]
	}
	return v.Expr, nil
}

// computedEnds adds offsets to the sort key as any expression would, with its months, time zones and overflows.
func (w *window) computedEnds(offsets [2]*expr.Expr) (ends []plan.Order, err error) {
	key, m := w.op.Order[0], w.scope.mode()
	move, _ := function.Lookup(map[bool]string{false: "+", true: "-"}[key.Descending])
	for i, offset := range offsets {
		if ends = append(ends, key); offset == nil {
			continue
		}
		t := key.Column.Type
		switch isTime := t.IsTime(); {
		case t.IsNumeric() && (offset.Type.IsNumeric() || offset.Type == vector.String), t.IsInterval() && t.Kind == offset.Type.Kind:
			if offsets[i], err = m.Cast(offset, t); err != nil || !offsets[i].IsConstant() {
				return nil, cmp.Or[error](err, ast.Unsupportedf("a range's offset, %v, that doesn't fit its key's type", offset))
			}
		case isTime && (offset.Type == vector.String || offset.Type.Kind == vector.KindCalendar):
			return nil, ast.Unsupportedf("a window's range of %v along a %v", offset, t)
		case !isTime || !offset.Type.IsInterval() && (t != vector.Date || offset.Type != vector.Int32):
			return nil, errRangeOf(key.Column)
		}
		end, err := move.Call(w.scope.context(nil), []function.Value{{Expr: key.Column}, {Expr: offsets[i]}})
		if err != nil {
			return nil, err
		} else if end.Type.Kind != t.Kind || end.Type.Scale != t.Scale {
			return nil, ast.Unsupportedf("a window's range of %v along a %v", offset, t)
		}
		ends[i].Column = w.scope.column(end.Expr, "")
	}
	if offsets[0] != nil && offsets[1] != nil {
		if !offsets[0].Type.Equal(offsets[1].Type) {
			return nil, ast.Unsupportedf("a range whose offsets have the types %v and %v", offsets[0].Type, offsets[1].Type)
		} else if vector.Compare(offsets[0].Value, 0, offsets[1].Value, 0) > 0 {
			return nil, errBackwards
		}
	}
	return ends, nil
}

package function

import (
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// TimeWindow lists the windows that a time lies in. It is for the analyzer to make a row of each.
const TimeWindow = "window"

func init() {
	scalar(TimeWindow, arity{2, 4}, always, timeWindows)
	titled(TimeWindow, func([]string) string { return TimeWindow })
	scalar("window_time", one, always, func(b *builder, args []*expr.Expr) *expr.Expr { return b.windowTime(args[0]) })
}

func timeWindows(b *builder, args []*expr.Expr) *expr.Expr {
	at, length, late := args[0], b.duration(args[1]), int64(0)
	slide := length
	if len(args) > 2 {
		slide = b.duration(args[2])
	}
	if len(args) > 3 {
		late = b.duration(args[3])
	}
	if at.Type.Kind == vector.KindStruct {
		at = b.windowTime(at)
	}
	switch {
	case length <= 0 || slide <= 0:
		return b.failf("a window's length and slide must be positive (DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE)")
	case slide > length || late <= -slide || late >= slide:
		return b.failf("a window can't slide by more than its length, or start later than it slides (DATATYPE_MISMATCH.PARAMETER_CONSTRAINT_VIOLATION)")
	}
	windows := b.call(expr.OpTimeWindows, at, expr.Int(vector.Int64, length), expr.Int(vector.Int64, slide), expr.Int(vector.Int64, late))
	return windows.WithInside([]expr.Nulls{{Never: slide == length}})
}

// duration reads a constant such as '10 minutes', or a count, as microseconds.
func (b *builder) duration(e *expr.Expr) int64 {
	if e.Type.Kind != vector.KindString {
		return b.constant(b.expect(e, vector.KindInt32, vector.KindInt64), vector.Int64)
	}
	text := b.text(e)
	x, ok := vector.ParseCalendar([]byte(text))
	total, fits := vector.CalendarInterval{Micros: x.Micros}.Plus(int64(x.Days), vector.CalendarInterval{Micros: vector.MicrosPerDay})
	if !ok && strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), "interval") {
		b.check(nil, ast.Unsupportedf("the duration %q of a time window", text).Instead("write it like '10 minutes'"))
	} else if !ok || !fits || x.Months != 0 {
		b.failf("%q is no duration (CANNOT_PARSE_INTERVAL); write it like '10 minutes', in weeks at most", text)
	}
	return total.Micros
}

// windowTime is the last microsecond of a window.
func (b *builder) windowTime(window *expr.Expr) *expr.Expr {
	end := b.expect(b.field(window, "end"), vector.KindTimestamp, vector.KindTimestampNTZ)
	return b.call(expr.OpAddInterval, end, expr.Int(vector.DayTime, -1))
}

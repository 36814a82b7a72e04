package function

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// The parts of dates and times, and arithmetic on them.
func init() {
	kernels(one, ifAny, "year", "quarter", "month", "dayofmonth", "dayofweek", "weekday", "dayofyear", "weekofyear", "dayname", "monthname",
		"hour", "minute", "second", "last_day")
	alias("dayofmonth", "day")
	scalar("extract", two, ifAny, extract)
	alias("extract", "date_part", "datepart")
	titledLike("extract(%s FROM %s)", "extract")
	titledLike("datepart(%s FROM %s)", "datepart")

	kernels(two, ifAny, "add_months", "datediff")
	kernels(two, always, "next_day", "trunc", "date_trunc")
	for _, name := range []string{"date_add", "date_sub"} {
		scalar(name, two, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.addDays(name, args[0], args[1]) })
	}
	alias("datediff", "date_diff")
	alias("date_add", "dateadd")
	titledAs("dateadd", "date_add", 0)
	withDefaults([]string{"months_between"}, 2, ifAny, calling("months_between"), truth(true))
	for _, name := range []string{"timestampadd", "timestampdiff"} {
		scalar(name, three, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
			return b.call(name, expr.Text(b.text(args[0])), args[1], args[2])
		})
	}
}

// The present, and zones.
func init() {
	for name, t := range map[string]vector.Type{"current_timestamp": vector.Timestamp, "current_date": vector.Date, "localtimestamp": vector.TimestampNTZ} {
		scalar(name, none, never, func(b *builder, _ []*expr.Expr) *expr.Expr { return b.cast(b.now(), t) })
	}
	alias("current_timestamp", "now")
	alias("current_date", "curdate")
	titledAs("curdate", "current_date", 0)
	scalar("current_timezone", none, never, func(b *builder, _ []*expr.Expr) *expr.Expr { return b.zoneName() })
	kernels(two, ifAny, "from_utc_timestamp", "to_utc_timestamp")
	scalar("convert_timezone", arity{2, 3}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call("convert_timezone", slices.Insert(args, 0, b.zoneName())[len(args)-2:]...)
	})
	titledLike("convert_timezone(current_timezone(), %s, %s)", "convert_timezone")
}

func (b *builder) now() *expr.Expr { return expr.Int(vector.Timestamp, b.Now.UnixMicro()) }

// zoneName is the session's zone as it was written.
func (b *builder) zoneName() *expr.Expr {
	return expr.Text(cmp.Or(b.Settings[settings.TimeZone.Name], "UTC"))
}

// lenient is the session's mode with ANSI off, which is what most try_ forms run in.
func (b *builder) lenient() expr.Mode {
	m := b.mode()
	m.Legacy = true
	return m
}

// callIn calls a kernel whose failures are nulls if m isn't ANSI mode. The arguments are cast in the session's mode.
func (b *builder) callIn(m expr.Mode, kernel string, args ...*expr.Expr) *expr.Expr {
	call := b.typed(kernel, args...)
	if b.err != nil {
		return null
	} else if call.Mode = m; m.Legacy {
		b.weakened = append(b.weakened, args...)
	}
	return call.Fold()
}

// addDays takes no bigint. Without ANSI mode, it takes a string only if that is a constant.
func (b *builder) addDays(kernel string, date, days *expr.Expr) *expr.Expr {
	if days.Type.Kind != vector.KindString {
		days = b.expect(days, vector.KindInt8, vector.KindInt16, vector.KindInt32)
	} else if b.mode().Legacy {
		if days = b.check(b.mode().Strict().Cast(days, vector.Int32)); days.Op != expr.OpLiteral {
			return b.failf("%v is no number of days (SECOND_FUNCTION_ARGUMENT_NOT_INTEGER); cast it to int", days.Args[0])
		}
	}
	return b.call(kernel, date, days)
}

// extractFields has the kernel for each name of a field.
var extractFields = map[string]string{}

func init() {
	for kernel, names := range map[string]string{
		"year": "year y years yr yrs", "yearofweek": "yearofweek", "quarter": "quarter qtr", "month": "month mon mons months",
		"weekofyear": "week w weeks", "dayofmonth": "day d days", "dayofweek": "dayofweek dow", "weekday": "dayofweek_iso dow_iso",
		"dayofyear": "doy", "hour": "hour h hours hr hrs", "minute": "minute m min mins minutes", "second_with_fraction": "second s sec seconds secs",
	} {
		for name := range strings.FieldsSeq(names) {
			extractFields[name] = kernel
		}
	}
}

func extract(b *builder, args []*expr.Expr) *expr.Expr {
	if field := b.literal(b.expect(args[0], vector.KindString)); !field.IsConstant() {
		return expr.Null(vector.Double)
	}
	field, t := b.text(args[0]), args[1].Type
	switch kernel := extractFields[strings.ToLower(field)]; {
	case t.IsInterval() || t.Kind == vector.KindCalendar:
		unit := vector.Unit(slices.Index([]string{"year", "month", "dayofmonth", "hour", "minute", "second_with_fraction"}, kernel))
		if unit <= vector.Second && (t.Kind == vector.KindCalendar || t.From <= unit && unit <= t.To) {
			return b.call("interval_"+unit.String(), args[1])
		}
	case kernel == "weekday":
		return b.call("+", b.call(kernel, args[1]), integer(1))
	case kernel != "":
		return b.call(kernel, args[1])
	}
	return b.failf("%v has no field %q (INVALID_EXTRACT_FIELD)", t, field)
}

package function

import (
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

const defaultPattern = "yyyy-MM-dd HH:mm:ss"

var dateFormat = calling("date_format")

// Times to and from strings.
func init() {
	scalar("date_format", two, ifAny, dateFormat)
	withDefaults([]string{"from_unixtime"}, 1, always, func(b *builder, args []*expr.Expr) *expr.Expr {
		micros := b.check(b.lenient().Call("*", b.coerce(args[0], vector.Int64), integer(1e6))) // which wraps around in Spark too
		return b.call("date_format", b.call("timestamp_micros", micros), args[1])
	}, expr.Text(defaultPattern))
	for name, t := range map[string]vector.Type{
		"to_date": vector.Date, "to_timestamp": vector.Timestamp, "to_timestamp_ltz": vector.Timestamp, "to_timestamp_ntz": vector.TimestampNTZ,
		"try_to_date": vector.Date, "try_to_timestamp": vector.Timestamp,
	} {
		scalar(name, arity{1, 2}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.toTime(b.modeOf(name), t, args) })
	}
	withDefaults([]string{"to_unix_timestamp"}, 1, ifAny, unixTimestamp, expr.Text(defaultPattern))
	scalar("unix_timestamp", arity{0, 2}, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return unixTimestamp(b, append(args, []*expr.Expr{b.now(), expr.Text(defaultPattern)}[len(args):]...))
	})
	titledAs("unix_timestamp", "unix_timestamp", 0, "current_timestamp()", defaultPattern)
}

// Times to and from numbers.
func init() {
	kernels(one, ifAny, "date_from_unix_date")
	scalar("unix_date", one, ifAny, uncast("unix_date", vector.KindDate))
	for _, name := range []string{"unix_seconds", "unix_millis", "unix_micros"} {
		scalar(name, one, ifAny, uncast(name, vector.KindTimestamp))
	}
	scalar("timestamp_millis", one, ifAny, uncast("timestamp_millis", integers...))
	scalar("timestamp_micros", one, ifAny, uncast("timestamp_micros", integers...))
	ifInexact := func(args []Value) bool { return args[0].Nullable || !isExact(args[0].Type) }
	scalar("timestamp_seconds", one, ifInexact, func(b *builder, args []*expr.Expr) *expr.Expr {
		if t := args[0].Type; t.IsNumeric() && !t.IsInteger() {
			return b.call("timestamp_of_fraction", args...)
		}
		return uncast("timestamp_seconds", integers...)(b, args)
	})
	scalar("make_date", three, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.callIn(b.mode(), "make_date", args...) })
	for _, name := range []string{"make_timestamp", "make_timestamp_ltz", "make_timestamp_ntz"} {
		scalar(name, arity{1, 7}, ifAny, makeTimestamp(name))
		scalar("try_"+name, arity{1, 7}, ifAny, makeTimestamp("try_"+name))
	}
	titled("try_make_timestamp", func(args []string) string { return bracketed("try_make_timestamp", args[:min(len(args), 6)]) })
}

func isExact(t vector.Type) bool { return t.IsInteger() || t.Kind == vector.KindDecimal }

// modeOf is the mode of a function that may be a try_ form.
func (b *builder) modeOf(name string) expr.Mode {
	if strings.HasPrefix(name, "try_") {
		return b.lenient()
	}
	return b.mode()
}

// uncast is a kernel of one argument, which must be of one of some kinds already.
func uncast(kernel string, kinds ...vector.Kind) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr { return b.call(kernel, b.expect(args[0], kinds...)) }
}

// toTime is a cast in mode m, or with a pattern reads by that.
func (b *builder) toTime(m expr.Mode, t vector.Type, args []*expr.Expr) *expr.Expr {
	value := args[0]
	if !isTime(value) && (t.Kind != vector.KindTimestamp || !value.Type.IsNumeric()) {
		value = b.coerce(value, vector.String)
	}
	if b.noteCast(args[0], value.Type); len(args) == 2 {
		value = b.byPattern(m, t, value, b.coerce(args[1], vector.String))
	}
	if len(args) == 1 && castMakesNullable(value.Type, t) || len(args) == 2 && m.Legacy {
		b.weakened = append(b.weakened, args[0])
	}
	return b.check(m.Cast(value, t))
}

// byPattern reads a string as a timestamp, from which one of type t can be cast. For a time, the pattern is ignored.
func (b *builder) byPattern(m expr.Mode, t vector.Type, value, pattern *expr.Expr) *expr.Expr {
	result := vector.Timestamp
	if t.Kind == vector.KindTimestampNTZ {
		result = t
	}
	switch b.expect(value, vector.KindString, vector.KindDate, vector.KindTimestamp, vector.KindTimestampNTZ).Type.Kind {
	case vector.KindDate:
		value = b.cast(value, vector.Timestamp)
	case vector.KindTimestamp, vector.KindTimestampNTZ:
	default:
		return b.callIn(m, "to_"+t.String(), value, pattern)
	}
	return b.check(expr.Mode{}.Cast(value, result)) // which keeps the count of microseconds, as Spark does
}

func unixTimestamp(b *builder, args []*expr.Expr) *expr.Expr {
	if b.mode().Legacy {
		b.weakened = append(b.weakened, args[0])
	}
	return b.call("unix_timestamp", b.byPattern(b.mode(), vector.Timestamp, args[0], b.expect(args[1], vector.KindString)))
}

func makeTimestamp(name string) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		n, local := len(args), strings.HasSuffix(name, "_ntz")
		switch {
		case n == 1 && strings.HasSuffix(name, "_timestamp"):
			return b.cast(b.expect(args[0], vector.KindDate), vector.Timestamp)
		case n == 2, n == 3 && !local:
			return b.check(nil, ast.Unsupportedf("%s of a date and a TIME", name))
		case n == 6 && local:
			return b.callIn(b.modeOf(name), "make_timestamp_ntz", args...)
		case n >= 6 && !local:
			return b.callIn(b.modeOf(name), "make_timestamp", args...)
		}
		return b.failf("%s doesn't take %d arguments (WRONG_NUM_ARGS.WITHOUT_SUGGESTION)", name, n)
	}
}

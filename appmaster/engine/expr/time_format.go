package expr

import (
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/timepattern"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	text := vector.String
	registerByText("date_format", function{bind: takes(text, vector.Timestamp, text), kernel: dateFormat, total: true}, newFormatter, 1)
	newParser := func(_ Mode, pattern string) (*timepattern.Parser, error) { return timepattern.NewParser(pattern) }
	// to_date is cast afterwards; it has a name of its own for its errors.
	for name, t := range map[string]vector.Type{"to_timestamp": vector.Timestamp, "to_date": vector.Timestamp, "to_timestamp_ntz": vector.TimestampNTZ} {
		registerByText(name, function{bind: takes(t, text, text), kernel: toTimestamp}, newParser, 1)
	}
	registerByText("try_to_timestamp", function{bind: takes(vector.Timestamp, text, text), kernel: toTimestamp, total: true}, newParser, 1)
}

func newFormatter(m Mode, pattern string) (*timepattern.Formatter, error) {
	return timepattern.NewFormatter(pattern, vector.Timestamp, m.Location())
}

func dateFormat(call *Expr) Kernel {
	formatters := remembered(func(pattern string) (*timepattern.Formatter, error) { return newFormatter(call.Mode, pattern) })
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		formatter, err := formatters(args[1], i)
		if err != nil {
			return err
		}
		start := len(out.Bytes)
		if out.Bytes = formatter.Append(out.Bytes, args[0].Ints[i]); len(out.Bytes) > maxBatchText {
			return errTextTooLong
		}
		out.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(out.Bytes))}
		return nil
	})
}

func toTimestamp(call *Expr) Kernel {
	parsers, zone, instead := remembered(timepattern.NewParser), call.Mode.Location(), "try_to_timestamp"
	if call.Op == "to_date" || call.Op == "to_date"+Varying {
		instead = "try_to_date"
	}
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		parser, err := parsers(args[1], i)
		if err != nil {
			return err
		}
		var ok bool
		if out.Type.Kind == vector.KindTimestamp {
			out.Ints[i], ok = parser.Timestamp(args[0].BytesAt(i), zone)
		} else {
			out.Ints[i], _, ok = parser.Clock(args[0].BytesAt(i))
		}
		if ok {
			return nil
		} else if _, isDate := parser.Date(args[0].BytesAt(i)); isDate {
			return errDateRange // in either mode
		} else if call.Mode.Legacy {
			return makeNull(out, nil, i)
		}
		return fmt.Errorf("%s doesn't fit the pattern (CANNOT_PARSE_TIMESTAMP); %s makes such values null", describe(args[0], i), instead)
	})
}

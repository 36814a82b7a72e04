package expr

import (
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/timepattern"
)

func init() {
	text := vector.String
	registerPatterned("date_format", function{bind: takes(text, vector.Timestamp, text)}, 1, dateFormat)
	// to_date is cast afterwards; it has a name of its own for its errors.
	for name, t := range map[string]vector.Type{"to_timestamp": vector.Timestamp, "to_date": vector.Timestamp, "to_timestamp_ntz": vector.TimestampNTZ} {
		registerPatterned(name, function{bind: takes(t, text, text), totalIf: func(call *Expr) bool { return call.Mode.Legacy }}, 1, toTimestamp)
	}
}

func dateFormat(call *Expr, pattern string) (Kernel, error) {
	formatter, err := timepattern.NewFormatter(pattern, vector.Timestamp, call.Mode.Location())
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte { return formatter.Append(dst, args[0].Ints[i]) }), err
}

func toTimestamp(call *Expr, pattern string) (Kernel, error) {
	parser, err := timepattern.NewParser(pattern)
	zone, instead := call.Mode.Location(), "try_"+strings.TrimSuffix(call.Op, "_ntz")
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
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
	}), err
}

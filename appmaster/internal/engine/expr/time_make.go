package expr

import (
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// OpTimeWindows lists the windows that a timestamp lies in, as structs of their start and end. Its other arguments are the
// microseconds that a window lasts, that lie between the starts of two, and by which all start late.
const OpTimeWindows = "time_windows"

func init() {
	integer := vector.Int32
	register("make_date", function{bind: takes(vector.Date, integer, integer, integer), kernel: nullIfLegacy(func(out *vector.Vector, args []*vector.Vector, i int) (err error) {
		out.Ints[i], err = dateOfFields(args, i)
		return err
	})})
	for name, t := range map[string]vector.Type{"make_timestamp": vector.Timestamp, "make_timestamp_ntz": vector.TimestampNTZ} {
		register(name, function{kernel: makeTimestamp, bind: func(m Mode, args []*Expr) (vector.Type, error) {
			return takes(t, []vector.Type{integer, integer, integer, integer, integer, vector.Decimal(16, 6), vector.String}[:len(args)]...)(m, args)
		}})
	}
	register(OpTimeWindows, function{kernel: stateless(perRow(timeWindows)), bind: func(m Mode, args []*Expr) (vector.Type, error) {
		t := anyTimestamp(args[0])
		return takes(vector.List(structOf([]string{"start", "end"}, []vector.Type{t, t})), t, vector.Int64, vector.Int64, vector.Int64)(m, args)
	}})
}

func dateOfFields(args []*vector.Vector, i int) (int64, error) {
	year, month, day := args[0].Ints[i], args[1].Ints[i], args[2].Ints[i]
	if days, ok := vector.DateOf(year, month, day); ok {
		return days, nil
	}
	return 0, fmt.Errorf("there is no date %d-%d-%d (DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION)", year, month, day)
}

func timeOfFields(args []*vector.Vector, i int) (int64, error) {
	hour, minute, micros := args[3].Ints[i], args[4].Ints[i], int64(int32(args[5].Ints[i])) // Spark drops the upper bits too
	switch {
	case micros > 60e6 && micros < 61e6:
		return 0, errors.New("a leap second can't have a fraction (INVALID_FRACTION_OF_SECOND)")
	case uint64(hour) > 23 || uint64(minute) > 59 || uint64(micros) > 60e6:
		return 0, fmt.Errorf("there is no time %d:%d:%s (DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION)", hour, minute, describe(args[5], i))
	}
	return hour*3600e6 + minute*60e6 + micros, nil
}

func makeTimestamp(call *Expr) Kernel {
	zones := zonesAt(none, offsetsFor(call.Type, call.Mode.Location()))
	if len(call.Args) == 7 {
		zones = zonesAt(6, nil)
	}
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		zone, err := zones(args, i)
		if err != nil {
			return err
		}
		var micros int64
		days, err := dateOfFields(args, i)
		if err == nil {
			micros, err = timeOfFields(args, i)
		}
		instant, ok := zone.Join(days, micros)
		switch out.Ints[i] = instant; {
		case err != nil && call.Mode.Legacy:
			return makeNull(out, nil, i)
		case err == nil && !ok:
			return errDateRange
		}
		return err
	})
}

// timeWindows lists the latest window first.
func timeWindows(out *vector.Vector, args []*vector.Vector, i int) error {
	at, length, slide, late := args[0].Ints[i], args[1].Ints[i], args[2].Ints[i], args[3].Ints[i]
	windows, first := out.Elems, out.Elems.Len()
	if length/slide > int64(maxBatchEntries-first) {
		return errTooManyEntries
	}
	last := vector.FloorDiv(at-late, slide)*slide + late
	if last > at || last+length < last || at-length > at {
		return errDateRange
	}
	for start := last; at-start < length && start <= last; start -= slide {
		windows.Fields[0].AppendInt(start)
		windows.Fields[1].AppendInt(start + length)
		windows.EndStruct()
	}
	out.Spans[i] = vector.Span{Start: uint32(first), End: uint32(windows.Len())}
	return nil
}

package govalue

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	decimalType  = reflect.TypeFor[Decimal]()
	durationType = reflect.TypeFor[time.Duration]()
	monthsType   = reflect.TypeFor[Months]()
)

// places are where one field is in each element of a slice.
type places struct {
	first  unsafe.Pointer
	stride uintptr
	n      int
	zone   *time.Location // of the times that are read into them
}

// field is the places of what lies at an offset in each.
func (p places) field(offset uintptr) places {
	p.first = unsafe.Add(p.first, offset)
	return p
}

func at[T any](p places, i int) *T { return (*T)(unsafe.Add(p.first, uintptr(i)*p.stride)) }

// codec moves the values of one Go type.
type codec struct {
	sqlType  vector.Type
	nullable bool                                   // the Go type is a pointer, a slice or a map
	shares   bool                                   // it is, or has one inside
	native   bool                                   // a vector holds the values just as Go does
	read     func(v *vector.Vector, p places) error // sets anything where v is null, unless nullable
	write    func(v *vector.Vector, p places) error // appends
	// reads, if not nil, gives the type to cast a column to. It is sqlType for a column that the Go type can't hold.
	reads func(column vector.Type) vector.Type
}

func (c codec) readable(column vector.Type) vector.Type {
	if c.reads == nil {
		return c.sqlType
	}
	return c.reads(column)
}

// alsoReading lets c read columns of some kinds just as they are.
func (c codec) alsoReading(kinds ...vector.Kind) codec {
	own := c.sqlType
	c.reads = func(column vector.Type) vector.Type {
		if slices.Contains(kinds, column.Kind) {
			return column
		}
		return own
	}
	return c
}

var errNull = errors.New("a value is null; make the Go type a pointer, or filter out the nulls")

func (c codec) checkNulls(v *vector.Vector) error {
	if !c.nullable && slices.Contains(v.Nulls, true) {
		return errNull
	}
	return nil
}

func (c codec) readAll(v *vector.Vector, p places) error {
	if err := c.checkNulls(v); err != nil {
		return err
	}
	return c.read(v, p)
}

var plainCodecs = map[reflect.Kind]codec{
	reflect.Bool: integers[uint8](vector.Bool), reflect.Int: integers[int](vector.Int64),
	reflect.Int8: integers[int8](vector.Int8), reflect.Int16: integers[int16](vector.Int16),
	reflect.Int32: integers[int32](vector.Int32), reflect.Int64: integers[int64](vector.Int64),
	reflect.Float32: floats[float32](vector.Float), reflect.Float64: floats[float64](vector.Double),
	reflect.String: {sqlType: vector.String, read: readStrings, write: writeStrings},
}

// codecOf takes the types that t is inside of.
func codecOf(t reflect.Type, within ...reflect.Type) (codec, error) {
	const defaultScale = 18 // as Spark has for a class's decimal field
	if slices.Contains(within, t) {
		return codec{}, fmt.Errorf("no column can hold a %v, which contains itself", t)
	}
	within = append(within, t)
	switch kind := t.Kind(); {
	case t == timeType:
		return codec{sqlType: vector.Timestamp, read: readTimes, write: writeTimes}.alsoReading(vector.KindDate, vector.KindTimestampNTZ), nil
	case t == decimalType:
		return codec{sqlType: vector.Decimal(vector.MaxPrecision, defaultScale), read: readDecimals, write: writeDecimals}.alsoReading(vector.KindDecimal), nil
	case t == durationType:
		return durations(), nil
	case t == monthsType:
		return integers[int32](vector.YearMonth), nil
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return codec{sqlType: vector.Binary, nullable: true, shares: true, read: readBytes, write: writeBytes}, nil
	case kind == reflect.Slice:
		elem, err := codecOf(t.Elem(), within...)
		return lists(t, elem), err
	case kind == reflect.Pointer:
		elem, err := codecOf(t.Elem(), within...)
		return pointers(t, elem), err
	case kind == reflect.Map:
		return mapsOf(t, within)
	case kind == reflect.Struct:
		return structsOf(t, within)
	case plainCodecs[kind].read != nil:
		return plainCodecs[kind], nil
	}
	return codec{}, fmt.Errorf("no column can hold a %v; use a bool, signed integer, float, string, []byte, time.Time, "+
		"Decimal, or a slice, map, struct or pointer of those", t)
}

// extend adds n rows that aren't null, and returns where they start.
func extend(v *vector.Vector, n int) int {
	old := v.Len()
	if v.Type.Layout() == vector.LayoutFloats {
		v.Floats = vector.Extended(v.Floats, old+n)
	} else {
		v.Ints = vector.Extended(v.Ints, old+n)
	}
	if v.HasNulls() {
		v.Nulls = vector.Extended(v.Nulls, old+n)
	}
	return old
}

func convertTo[To, From int | int8 | int16 | int32 | int64 | uint8 | float32 | float64](p places, values []From) {
	for i, x := range values {
		*at[To](p, i) = To(x)
	}
}

func convertFrom[From, To int | int8 | int16 | int32 | int64 | uint8 | float32 | float64](p places, values []To) {
	for i := range values {
		values[i] = To(*at[From](p, i))
	}
}

func integers[T int | int8 | int16 | int32 | int64 | uint8](t vector.Type) codec {
	return codec{
		sqlType: t, native: reflect.TypeFor[T]().Size() == 8,
		read: func(v *vector.Vector, p places) error { convertTo[T](p, v.Ints); return nil },
		write: func(v *vector.Vector, p places) error {
			from := extend(v, p.n)
			convertFrom[T](p, v.Ints[from:])
			return nil
		},
	}
}

func floats[T float32 | float64](t vector.Type) codec {
	return codec{
		sqlType: t, native: reflect.TypeFor[T]().Size() == 8,
		read: func(v *vector.Vector, p places) error { convertTo[T](p, v.Floats); return nil },
		write: func(v *vector.Vector, p places) error {
			from := extend(v, p.n)
			convertFrom[T](p, v.Floats[from:])
			return nil
		},
	}
}

// readStrings makes one copy for the whole batch, which the strings share. A dictionary never changes, so needs none.
func readStrings(v *vector.Vector, p places) error {
	text, spans := v.Bytes, v.Spans
	if v.Dict == nil || !sameArray(text, v.Dict.Bytes) {
		own := vector.New(v.Type)
		own.Append(v, nil)
		text, spans = own.Bytes, own.Spans
	}
	all := unsafe.String(unsafe.SliceData(text), len(text))
	for i, span := range spans {
		*at[string](p, i) = all[span.Start:span.End]
	}
	return nil
}

func sameArray(a, b []byte) bool { return unsafe.SliceData(a) == unsafe.SliceData(b) }

func writeStrings(v *vector.Vector, p places) error {
	for i := range p.n {
		v.AppendString(*at[string](p, i))
	}
	return nil
}

func readBytes(v *vector.Vector, p places) error {
	for i := range p.n {
		if *at[[]byte](p, i) = nil; !v.IsNull(i) {
			*at[[]byte](p, i) = append([]byte{}, v.BytesAt(i)...)
		}
	}
	return nil
}

func writeBytes(v *vector.Vector, p places) error {
	for i := range p.n {
		if value := *at[[]byte](p, i); value == nil {
			v.AppendNull()
		} else {
			v.AppendBytes(value)
		}
	}
	return nil
}

const secondsPerDay = 24 * 60 * 60

// timeAt gives a date or a clock's reading as the instant that a cast would, so that it means the same when it comes back.
func timeAt(v *vector.Vector, i int, zone *time.Location) time.Time {
	t := time.UnixMicro(v.Ints[i])
	if v.Type.Kind == vector.KindDate {
		t = time.Unix(v.Ints[i]*secondsPerDay, 0)
	}
	if v.Type.Kind == vector.KindTimestamp || zone == time.UTC {
		return t.In(zone)
	}
	clock := t.UnixMicro()
	if t = time.UnixMicro(vector.FromClock(clock, zone)).In(zone); vector.ToClock(t.UnixMicro(), zone) != clock {
		return t.In(time.FixedZone("", int((clock-t.UnixMicro())/1e6))) // The zone's clocks skipped that reading.
	}
	return t
}

func readTimes(v *vector.Vector, p places) error {
	for i := range p.n {
		*at[time.Time](p, i) = timeAt(v, i, p.zone)
	}
	return nil
}

func writeTimes(v *vector.Vector, p places) error {
	for i := range p.n {
		if t := at[time.Time](p, i); v.Type.Kind == vector.KindDate {
			year, month, day := t.Date() // in its own zone, as the job would print it
			v.AppendInt(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
		} else if v.Type.Kind == vector.KindTimestampNTZ {
			v.AppendInt(vector.ToClock(t.UnixMicro(), t.Location()))
		} else {
			v.AppendInt(t.UnixMicro())
		}
	}
	return nil
}

// Months is a year-month interval.
type Months int32

// durations are nanoseconds in a bigint, unless their column is an interval.
func durations() codec {
	nanos := integers[int64](vector.Int64)
	return codec{
		sqlType: nanos.sqlType,
		read: func(v *vector.Vector, p places) error {
			if v.Type.Kind != vector.KindDayTime {
				return nanos.read(v, p)
			}
			for i := range p.n {
				var fits bool
				if *at[time.Duration](p, i), fits = durationAt(v, i); !fits && !v.IsNull(i) {
					return fmt.Errorf("%s doesn't fit a time.Duration; Cast it to a decimal number of seconds", v.AppendText(nil, i))
				}
			}
			return nil
		},
		write: func(v *vector.Vector, p places) error {
			if v.Type.Kind != vector.KindDayTime {
				return nanos.write(v, p)
			}
			for i := range p.n {
				v.AppendInt(v.Type.Truncate(at[time.Duration](p, i).Microseconds()))
			}
			return nil
		},
	}.alsoReading(vector.KindDayTime)
}

func durationAt(v *vector.Vector, i int) (_ time.Duration, fits bool) {
	d := time.Duration(v.Ints[i]) * time.Microsecond
	return d, d.Microseconds() == v.Ints[i]
}

func readDecimals(v *vector.Vector, p places) error {
	for i := range p.n {
		*at[Decimal](p, i) = Decimal{v.DecimalAt(i), v.Type.Scale}
	}
	return nil
}

func writeDecimals(v *vector.Vector, p places) error {
	for i := range p.n {
		d := at[Decimal](p, i)
		unscaled, ok := d.unscaled.Rescale(v.Type.Scale - d.scale)
		if !ok || !unscaled.Fits(v.Type.Precision) {
			return fmt.Errorf("%v doesn't fit %v; give the field a tag such as `bobbin:\",decimal(38,2)\"`", d, v.Type)
		}
		v.AppendDecimal(unscaled)
	}
	return nil
}

func pointers(t reflect.Type, elem codec) codec {
	size := t.Elem().Size()
	return codec{
		sqlType: elem.sqlType, nullable: true, shares: true, reads: elem.reads,
		read: func(v *vector.Vector, p places) error {
			targets := placesIn(newSlice(t.Elem(), p.n), p.zone)
			for i := range p.n {
				if *at[*byte](p, i) = nil; !v.IsNull(i) {
					*at[*byte](p, i) = at[byte](targets, i)
				}
			}
			return elem.read(v, targets)
		},
		write: func(v *vector.Vector, p places) error {
			for i := range p.n {
				if target := *at[unsafe.Pointer](p, i); target == nil {
					v.AppendNull()
				} else if err := elem.write(v, places{first: target, stride: size, n: 1}); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

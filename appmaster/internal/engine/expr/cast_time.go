package expr

import (
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// timeConversion converts from or to a date or a timestamp.
func timeConversion(from, to vector.Type, zone *time.Location) conversion {
	switch {
	case from.Kind == vector.KindString && to.Kind == vector.KindDate:
		return textToDate
	case from.Kind == vector.KindString:
		return textToTimestamp(zone)
	case from.IsTime() && to.IsTime():
		return byClock(from, to, zone)
	case from.IsNumeric() && to.Kind == vector.KindTimestamp:
		return secondsToTimestamp()
	case from.Kind == vector.KindTimestamp && to.IsNumeric():
		return timestampToSeconds
	}
	return nil
}

// SpecialTime is the constant that a cast to t makes of a constant such as 'today', or else e.
func (m Mode) SpecialTime(e *Expr, t vector.Type) *Expr {
	if e.IsConstant() && e.Type.Kind == vector.KindString && t.IsTime() {
		if x, ok := vector.SpecialTime(e.Value.BytesAt(0), t, m.Location(), time.Now()); ok {
			return Int(t, x)
		}
	}
	return e
}

func textToDate(out, in *vector.Vector, i int) (ok bool) {
	out.Ints[i], ok = vector.CastDate(in.BytesAt(i))
	return ok
}

func textToTimestamp(zone *time.Location) conversion {
	reader := &vector.TimestampReader{Zone: zone}
	return func(out, in *vector.Vector, i int) (ok bool) {
		if out.Type.Kind == vector.KindTimestamp {
			out.Ints[i], ok = reader.Timestamp(in.BytesAt(i))
		} else {
			out.Ints[i], _, ok = reader.Clock(in.BytesAt(i))
		}
		return ok
	}
}

// byClock converts among dates and both kinds of timestamp.
func byClock(from, to vector.Type, zone *time.Location) conversion {
	source, target := offsetsFor(from, zone), offsetsFor(to, zone)
	return func(out, in *vector.Vector, i int) (ok bool) {
		days, micros := in.Ints[i], int64(0)
		if in.Type.Kind != vector.KindDate {
			days, micros = source.Split(days)
		}
		if out.Ints[i], ok = days, true; out.Type.Kind != vector.KindDate {
			out.Ints[i], ok = target.Join(days, micros)
		}
		return ok
	}
}

// secondsToTimestamp drops what is less than a microsecond.
func secondsToTimestamp() conversion {
	micros := &vector.Vector{Type: vector.Int64, Ints: []int64{0}}
	return func(out, in *vector.Vector, i int) (ok bool) {
		if in.Type.IsInteger() {
			out.Ints[i] = in.Ints[i] * 1e6
			return out.Ints[i]/1e6 == in.Ints[i]
		}
		scaled := in.Slice(i, i+1)
		if isFloat(in.Type) {
			scaled.Floats = []float64{in.Floats[i] * 1e6}
			ok = truncate(micros, scaled, 0)
		} else {
			scaled.Type.Scale -= 6
			ok = rescale(micros, scaled, 0)
		}
		out.Ints[i] = micros.Ints[0]
		return ok
	}
}

func timestampToSeconds(out, in *vector.Vector, i int) bool {
	switch out.Type.Kind {
	case vector.KindDouble:
		out.Floats[i] = float64(in.Ints[i]) / 1e6
	case vector.KindFloat:
		out.Floats[i] = float64(float32(float64(in.Ints[i]) / 1e6))
	case vector.KindDecimal:
		return rescale(out, &vector.Vector{Type: vector.Decimal(19, 6), Ints: in.Ints}, i)
	default:
		out.Ints[i] = vector.FloorDiv(in.Ints[i], 1e6)
		return out.Ints[i] == wrap(out.Ints[i], out.Type)
	}
	return true
}

// intervalConversion converts between intervals of one family, and between an interval and a count of its last unit.
func intervalConversion(from, to vector.Type) conversion {
	switch {
	case from.Kind == to.Kind:
		return func(out, in *vector.Vector, i int) bool {
			out.Ints[i] = to.Truncate(in.Ints[i])
			return true
		}
	case isExact(to):
		unit, counts := from.To.Size(), &vector.Vector{Type: vector.Int64}
		if from.To == vector.Second {
			unit, counts.Type = 1, vector.Decimal(19, 6)
		}
		return func(out, in *vector.Vector, i int) bool {
			counts.Ints = vector.Sized(counts.Ints, in.Len())
			counts.Ints[i] = in.Ints[i] / unit
			return rescale(out, counts, i)
		}
	case isExact(from):
		return func(out, in *vector.Vector, i int) bool {
			x, small := in.DecimalAt(i).Mul(vector.Int128Of(to.To.Size()))
			x, _ = x.Rescale(-from.Scale)
			out.Ints[i] = int64(x.Lo)
			return small && fits(x, to)
		}
	}
	return nil
}

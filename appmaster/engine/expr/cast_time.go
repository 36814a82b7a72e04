package expr

import (
	"bytes"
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
	case isTime(from) && isTime(to):
		return byClock(zone)
	case from.IsNumeric() && to.Kind == vector.KindTimestamp:
		return secondsToTimestamp()
	case from.Kind == vector.KindTimestamp && to.IsNumeric():
		return timestampToSeconds
	}
	return nil
}

func textToDate(out, in *vector.Vector, i int) bool {
	days, ok := vector.CastDate(bytes.TrimSpace(in.BytesAt(i)))
	if ok {
		out.Ints[i] = days
	}
	return ok
}

// textToTimestamp takes the text's own zone before the session's. For a timestamp without zone, it only checks it.
func textToTimestamp(session *time.Location) conversion {
	const mostZones = 1000
	zones := map[string]*time.Location{} // nil for a name that is none
	return func(out, in *vector.Vector, i int) bool {
		clock, name, ok := vector.CastTimestamp(bytes.TrimSpace(in.BytesAt(i)))
		zone := session
		if ok && len(name) > 0 {
			var known bool
			if zone, known = zones[string(name)]; !known {
				if len(zones) == mostZones {
					clear(zones)
				}
				zone, _ = vector.LoadZone(string(name))
				zones[string(name)] = zone
			}
		}
		if !ok || zone == nil {
			return false
		}
		if out.Ints[i] = clock; out.Type.Kind == vector.KindTimestamp {
			out.Ints[i] = vector.FromClock(clock, zone)
		}
		return true
	}
}

// byClock converts among dates and both kinds of timestamp.
func byClock(zone *time.Location) conversion {
	return func(out, in *vector.Vector, i int) bool {
		clock := in.Ints[i]
		switch in.Type.Kind {
		case vector.KindTimestamp:
			clock = vector.ToClock(clock, zone)
		case vector.KindDate:
			if clock *= microsPerDay; clock/microsPerDay != in.Ints[i] {
				return false
			}
		default:
		}
		switch out.Type.Kind {
		case vector.KindDate:
			out.Ints[i] = floorDiv(clock, microsPerDay)
		case vector.KindTimestamp:
			out.Ints[i] = vector.FromClock(clock, zone)
		default:
			out.Ints[i] = clock
		}
		return true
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
		out.Ints[i] = floorDiv(in.Ints[i], 1e6)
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

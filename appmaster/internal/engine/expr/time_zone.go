package expr

import (
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	text, timestamp, clock := vector.String, vector.Timestamp, vector.TimestampNTZ
	register("from_utc_timestamp", convertsZone(takes(timestamp, timestamp, text), none, 1, 0))
	register("to_utc_timestamp", convertsZone(takes(timestamp, timestamp, text), 1, none, 0))
	register("convert_timezone", convertsZone(takes(clock, text, text, clock), 0, 1, 2))
}

// remembered compiles the text in a row of a vector, once for each different one.
func remembered[T any](compile func(text string) (T, error)) func(v *vector.Vector, i int) (T, error) {
	const most = 1000
	type entry struct {
		text  string
		value T
		err   error
	}
	var last *entry
	known := map[string]*entry{}
	return func(v *vector.Vector, i int) (T, error) {
		if text := v.StringAt(i); last == nil || last.text != text {
			if last = known[text]; last == nil {
				if len(known) == most {
					clear(known)
				}
				last = &entry{text: strings.Clone(text)}
				last.value, last.err = compile(last.text)
				known[last.text] = last
			}
		}
		return last.value, last.err
	}
}

func loadOffsets(name string) (*vector.Offsets, error) {
	zone, err := vector.LoadZone(name)
	return vector.OffsetsOf(zone), err
}

// zonesAt finds each row's zone in the argument at a position. If that is none, the zone is the other.
func zonesAt(position int, other *vector.Offsets) func(args []*vector.Vector, i int) (*vector.Offsets, error) {
	load := remembered(loadOffsets)
	return func(args []*vector.Vector, i int) (*vector.Offsets, error) {
		if position == none {
			return other, nil
		}
		return load(args[position], i)
	}
}

// convertsZone gives what the clocks of one zone show when those of another have a reading. It takes the positions of
// the three; a zone at none is UTC.
func convertsZone(bind binder, from, to, reading int) function {
	isZone := func(call *Expr, position int) bool {
		if position == none || !call.Args[position].IsConstant() {
			return position == none
		}
		_, err := vector.LoadZone(call.Args[position].Value.StringAt(0))
		return err == nil
	}
	return function{bind: bind, totalIf: func(call *Expr) bool { return isZone(call, from) && isZone(call, to) }, kernel: func(*Expr) Kernel {
		sources, targets := zonesAt(from, vector.OffsetsOf(nil)), zonesAt(to, vector.OffsetsOf(nil))
		return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
			source, err := sources(args, i)
			if err != nil {
				return err
			}
			target, err := targets(args, i)
			instant := args[reading].Ints[i] - source.ForClock(args[reading].Ints[i])
			out.Ints[i] = instant + target.At(instant)
			return err
		})
	}}
}

// offsetsFor is the zone in which the values of a type are taken apart.
func offsetsFor(t vector.Type, session *time.Location) *vector.Offsets {
	if t.Kind != vector.KindTimestamp {
		session = nil
	}
	return vector.OffsetsOf(session)
}

// moveClock is the instant of another reading of the zone's clocks. If they have it twice, it keeps the offset of from.
func moveClock(zone *vector.Offsets, from, days, micros int64) (instant int64, ok bool) {
	offset := zone.At(from)
	if instant, ok = vector.JoinClock(days, micros-offset); zone.At(instant) == offset {
		return instant, ok
	}
	return zone.Join(days, micros)
}

package expr

import (
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Varying ends the name of a kernel's twin, whose zones or patterns needn't be constants, and which therefore can fail.
const Varying = "_varying"

func init() {
	text, timestamp, clock := vector.String, vector.Timestamp, vector.TimestampNTZ
	registerByText("from_utc_timestamp", function{total: true, bind: takes(timestamp, timestamp, text), kernel: convertsZone(none, 1, 0)}, loadOffsets, 1)
	registerByText("to_utc_timestamp", function{total: true, bind: takes(timestamp, timestamp, text), kernel: convertsZone(1, none, 0)}, loadOffsets, 1)
	registerByText("convert_timezone", function{total: true, bind: takes(clock, text, text, clock), kernel: convertsZone(0, 1, 2)}, loadOffsets, 0, 1)
}

// registerByText declares a function whose arguments at some positions are compiled, and its twin (see Varying). A
// constant that doesn't compile is an error when the call is made.
func registerByText[T any](name string, f function, compile func(m Mode, text string) (T, error), positions ...int) {
	bind := f.bind
	f.bind = func(m Mode, args []*Expr) (vector.Type, error) {
		t, err := bind(m, args)
		for _, at := range positions {
			if err == nil && args[at].IsConstant() {
				_, err = compile(m, args[at].Value.StringAt(0))
			}
		}
		return t, err
	}
	register(name, f)
	f.total = false
	register(name+Varying, f)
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

func loadOffsets(_ Mode, name string) (*vector.Offsets, error) {
	zone, err := vector.LoadZone(name)
	return vector.OffsetsOf(zone), err
}

// zonesAt finds each row's zone in the argument at a position. If that is none, the zone is the other.
func zonesAt(position int, other *vector.Offsets) func(args []*vector.Vector, i int) (*vector.Offsets, error) {
	load := remembered(func(name string) (*vector.Offsets, error) { return loadOffsets(ansi, name) })
	return func(args []*vector.Vector, i int) (*vector.Offsets, error) {
		if position == none {
			return other, nil
		}
		return load(args[position], i)
	}
}

// convertsZone gives what the clocks of one zone show when those of another have a reading. It takes the positions of
// the three; a zone at none is UTC.
func convertsZone(from, to, reading int) func(*Expr) Kernel {
	return func(*Expr) Kernel {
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
	}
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

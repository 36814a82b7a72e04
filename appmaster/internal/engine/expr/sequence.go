package expr

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() { register("sequence", function{bind: bindSequence, kernel: sequence}) }

func bindSequence(m Mode, args []*Expr) (vector.Type, error) {
	alike := args
	if len(args) == 3 && (args[2].Type.IsInterval() || args[2].Type.Kind == vector.KindCalendar) {
		alike = args[:2]
	}
	if t, err := m.unify(alike); err != nil || t.IsInteger() && len(alike) == len(args) || t.IsTime() && len(alike) == 2 {
		return vector.List(t), err
	}
	return vector.Null, errors.New("it takes integers, or dates or timestamps with an interval as the step (DATATYPE_MISMATCH.SEQUENCE_WRONG_INPUT_TYPES)")
}

func sequence(call *Expr) Kernel {
	t, session := *call.Type.Elem, call.Mode.Location()
	zone := offsetsFor(t, session)
	if t.Kind == vector.KindDate {
		zone = vector.OffsetsOf(session)
	}
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) (err error) {
		start, stop, first := args[0].Ints[i], args[1].Ints[i], out.Elems.Len()
		step := vector.CalendarInterval{Days: int32(1 - 2*vector.Bit(stop < start))}
		if len(args) == 3 && !t.IsInteger() {
			step = partsOf(args[2], i)
		}
		switch {
		case t.IsInteger() && len(args) == 3:
			err = appendNumbers(out.Elems, start, stop, args[2].Ints[i])
		case t.Kind == vector.KindDate && step.Months == 0 && step.Days == 0:
			return errors.New("the step between dates must be a day or more; cast them to timestamp")
		case t.IsInteger(), t.Kind == vector.KindDate && step.Months == 0 && step.Micros == 0:
			err = appendNumbers(out.Elems, start, stop, int64(step.Days))
		case step.Months == 0 && step.Days == 0:
			err = appendNumbers(out.Elems, start, stop, step.Micros)
		default:
			err = appendTimes(out.Elems, zone, start, stop, step)
		}
		if errors.Is(err, errWrongWay) {
			return fmt.Errorf("%w from %s to %s", err, describe(args[0], i), describe(args[1], i))
		}
		out.Spans[i] = vector.Span{Start: uint32(first), End: uint32(out.Elems.Len())}
		return err
	})
}

var errWrongWay = errors.New("the step doesn't lead")

func appendNumbers(numbers *vector.Vector, start, stop, step int64) error {
	var steps uint64
	if direction := int64(cmp.Compare(stop, start)); direction != 0 {
		if int64(cmp.Compare(step, 0)) != direction {
			return errWrongWay
		}
		steps = uint64((stop-start)*direction) / uint64(step*direction)
	}
	if steps >= uint64(maxBatchEntries-numbers.Len()) {
		return errTooManyEntries
	}
	for k := range int64(steps) + 1 {
		numbers.AppendInt(start + k*step)
	}
	return nil
}

// appendTimes counts each from the start, so that a short month doesn't shorten those after it.
func appendTimes(times *vector.Vector, zone *vector.Offsets, start, stop int64, step vector.CalendarInterval) error {
	var ok, fits bool
	dates := times.Type.Kind == vector.KindDate
	if dates {
		start, fits = zone.Join(start, 0)
		if stop, ok = zone.Join(stop, 0); !ok || !fits {
			return errDateRange
		}
	}
	direction := cmp.Compare(float64(step.Micros)+float64(28*int64(step.Months)+int64(step.Days))*vector.MicrosPerDay, 0)
	if direction == 0 || cmp.Compare(start, stop) == direction {
		return errWrongWay
	}
	for at, by := start, step; cmp.Compare(at, stop) != direction; by, _ = by.Plus(1, step) {
		if times.Len() == maxBatchEntries {
			return errTooManyEntries
		} else if dates {
			at, _ = zone.Split(at)
		}
		times.AppendInt(at)
		if at, ok = later(zone, start, by); !ok {
			return errDateRange
		}
	}
	return nil
}

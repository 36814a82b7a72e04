package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() { register("sequence", function{bind: bindSequence, kernel: sequence}) }

func bindSequence(m Mode, args []*Expr) (vector.Type, error) {
	if isTime(args[0].Type) && (len(args) == 2 || args[2].Type.IsInterval()) {
		if t, err := m.unify(args[:2]); err != nil || isTime(t) {
			return vector.List(t), err
		}
	} else if t, err := m.unify(args); err != nil || t.IsInteger() {
		return vector.List(t), err
	}
	return vector.Null, errors.New("it takes integers, or dates or timestamps with an interval as the step")
}

func sequence(call *Expr) Kernel {
	t, stepType, one := *call.Type.Elem, vector.DayTime, int64(microsPerDay)
	if len(call.Args) == 3 {
		stepType = call.Args[2].Type
	}
	add := adder(t, stepType, call.Mode.Location())
	if t.IsInteger() {
		one = 1
	}
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		start, stop := args[0].Ints[i], args[1].Ints[i]
		direction := cmp.Compare(stop, start)
		step := one * int64(direction)
		if len(args) == 3 {
			step = args[2].Ints[i]
		}
		first := out.Elems.Len()
		switch {
		case direction == 0:
			out.Elems.AppendInt(start)
		case cmp.Compare(step, 0) != direction:
			return fmt.Errorf("the step doesn't lead from %s to %s", describe(args[0], i), describe(args[1], i))
		case t.Kind == vector.KindDate && stepType.Kind == vector.KindDayTime && step%microsPerDay != 0:
			return errors.New("the step between dates must be whole days; Cast them to timestamp")
		case t.IsInteger():
			steps := uint64((stop-start)*int64(direction)) / uint64(step*int64(direction))
			if steps >= uint64(maxBatchEntries-first) {
				return errTooManyEntries
			}
			for k := range int64(steps) + 1 {
				out.Elems.AppendInt(start + k*step)
			}
		default:
			if err := appendTimes(out.Elems, start, stop, step, add); err != nil {
				return err
			}
		}
		out.Spans[i] = vector.Span{Start: uint32(first), End: uint32(out.Elems.Len())}
		return nil
	})
}

// appendTimes counts each from the start, so that a short month doesn't shorten those after it.
func appendTimes(times *vector.Vector, start, stop, step int64, add func(x, by int64) (int64, error)) error {
	direction := cmp.Compare(step, 0)
	for k, most := int64(0), math.MaxInt64/max(step, -step, 1); k <= most; k++ {
		x, err := add(start, k*step)
		if err != nil || cmp.Compare(x, stop) == direction {
			break // a time that is out of range is past the end too
		} else if times.Len() == maxBatchEntries {
			return errTooManyEntries
		}
		times.AppendInt(x)
	}
	return nil //nolint:nilerr // see above
}

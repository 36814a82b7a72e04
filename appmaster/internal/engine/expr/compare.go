package expr

import (
	"encoding/binary"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	// Each table has the result for less, equal and greater.
	for op, results := range map[string][3]int64{
		OpEqual: {0, 1, 0}, OpNotEqual: {1, 0, 1}, OpLess: {1, 0, 0},
		OpLessEqual: {1, 1, 0}, OpGreater: {0, 0, 1}, OpGreaterEqual: {0, 1, 1},
	} {
		bind := bindPair
		if results[0] == results[2] {
			bind = bindEquality
		}
		register(op, function{bind: bind, kernel: comparison(results), total: true, infix: true})
	}
	register(OpSame, function{bind: bindEquality, kernel: stateless(same), total: true, seesNulls: true, infix: true})
	register(OpIn, function{bind: bindComparison, lazy: inList, total: true})
}

func comparison(results [3]int64) func(*Expr) Kernel {
	return func(call *Expr) Kernel {
		return func(out *vector.Vector, args []*vector.Vector) error {
			a, b := args[0], args[1]
			switch layout := a.Type.Layout(); {
			case layout == vector.LayoutInts && !a.IsWide() && !b.IsWide():
				truth, ys := out.Ints[:len(a.Ints)], b.Ints[:len(a.Ints)]
				for i, x := range a.Ints {
					truth[i] = results[vector.Bit(x >= ys[i])+vector.Bit(x > ys[i])]
				}
			case layout == vector.LayoutFloats:
				for i, value := range a.Floats {
					x, y := vector.OrderedBits(value), vector.OrderedBits(b.Floats[i])
					out.Ints[i] = results[vector.Bit(x >= y)+vector.Bit(x > y)]
				}
			case layout == vector.LayoutBytes && results[0] == results[2] && call.Args[1].IsConstant():
				equalsText(out.Ints, a, b.BytesAt(0), results[0])
			default:
				for i := range out.Ints {
					out.Ints[i] = results[1+vector.Compare(a, i, b, i)]
				}
			}
			return nil
		}
	}
}

// equalsText sets truth to whether each row is text, inverted if invert is 1. Short text is compared as one word,
// without the branch on length that would be mispredicted.
func equalsText(truth []int64, v *vector.Vector, text []byte, invert int64) {
	var padded [8]byte
	short := copy(padded[:], text) == len(text)
	word, mask := binary.LittleEndian.Uint64(padded[:]), uint64(1)<<(8*len(text))-1
	for i, span := range v.Spans {
		if short && int(span.Start)+8 <= len(v.Bytes) {
			differs := binary.LittleEndian.Uint64(v.Bytes[span.Start:])&mask ^ word | uint64(span.Len()^len(text))
			truth[i] = int64(vector.Bit(differs == 0)) ^ invert
		} else {
			truth[i] = int64(vector.Bit(string(v.Bytes[span.Start:span.End]) == string(text))) ^ invert
		}
	}
}

func same(out *vector.Vector, args []*vector.Vector) error {
	for i := range out.Ints {
		out.Ints[i] = int64(vector.Bit(vector.Compare(args[0], i, args[1], i) == 0))
	}
	return nil
}

// inList looks among the constants of a list, and compares with its other members one by one. Each of those sees only
// the rows that are still open.
func inList(call *Expr, args []evaluator) evaluator {
	var (
		constants []*vector.Vector
		others    []evaluator
		open      []int32
		part      subset
	)
	for i, member := range call.Args[1:] {
		if member.IsConstant() {
			constants = append(constants, member.Value)
		} else {
			others = append(others, args[i+1])
		}
	}
	out, find := vector.New(vector.Bool), finder(call.Args[0].Type, constants)
	return func(b *vector.Batch, rows []int32) (*vector.Vector, error) {
		v, err := args[0](b, rows)
		if err != nil {
			return nil, err
		}
		out.Resize(v.Len())
		addNulls(out, v)
		find(out.Ints, v)
		open = DropNulls(v, selectRange(vector.Sized(open, v.Len()), out.Ints[:v.Len()*min(len(others), 1)], 0, 0))
		for k := 0; k < len(others) && len(open) > 0; k++ {
			member, err := part.eval(others[k], b, rows, open)
			if err != nil {
				return nil, err
			}
			n := 0
			for j, i := range open {
				if member.IsNull(j) {
					out.SetNull(int(i))
				}
				out.Ints[i], open[n] = int64(vector.Bit(vector.Compare(v, int(i), member, j) == 0)), i
				n += 1 - int(out.Ints[i])
			}
			open = open[:n]
		}
		for i := range out.Nulls {
			out.Nulls[i] = v.IsNull(i) || out.Nulls[i] && out.Ints[i] == 0
		}
		return out, nil
	}
}

// finder returns a function that sets found to whether each row is one of the constants.
func finder(t vector.Type, constants []*vector.Vector) func(found []int64, v *vector.Vector) {
	const few = 16
	switch layout := t.Layout(); {
	case layout == vector.LayoutInts && t.Kind != vector.KindDecimal && len(constants) <= few:
		return func(found []int64, v *vector.Vector) {
			clear(found)
			for _, constant := range constants {
				wanted := constant.Ints[0]
				for i, x := range v.Ints {
					found[i] |= int64(vector.Bit(x == wanted))
				}
			}
		}
	case layout == vector.LayoutInts && t.Kind != vector.KindDecimal:
		return findInMap(constants, func(v *vector.Vector, i int) int64 { return v.Ints[i] })
	case layout == vector.LayoutBytes:
		return findInMap(constants, (*vector.Vector).StringAt)
	}
	slices.SortFunc(constants, func(a, b *vector.Vector) int { return vector.Compare(a, 0, b, 0) })
	return func(found []int64, v *vector.Vector) {
		for i := range found {
			_, ok := slices.BinarySearchFunc(constants, i, func(constant *vector.Vector, i int) int { return vector.Compare(constant, 0, v, i) })
			found[i] = int64(vector.Bit(ok))
		}
	}
}

func findInMap[K comparable](constants []*vector.Vector, key func(*vector.Vector, int) K) func([]int64, *vector.Vector) {
	members := make(map[K]int64, len(constants))
	for _, constant := range constants {
		members[key(constant, 0)] = 1
	}
	return func(found []int64, v *vector.Vector) {
		for i := range found {
			found[i] = members[key(v, i)]
		}
	}
}

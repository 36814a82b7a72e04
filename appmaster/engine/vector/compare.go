package vector

import (
	"bytes"
	"cmp"
	"math"
	"slices"
)

// Compare orders row i of a against row j of b, which has the same type. As in Spark, null is less than any value,
// NaN equals NaN and is greater than any other double, and -0.0 equals 0.0. Maps compare by their entries in the
// order of their keys.
func Compare(a *Vector, i int, b *Vector, j int) int {
	if aNull, bNull := a.IsNull(i), b.IsNull(j); aNull || bNull {
		return Bit(bNull) - Bit(aNull)
	}
	switch a.Type.Kind.layout() {
	case LayoutInts:
		if !a.IsWide() && !b.IsWide() {
			return cmp.Compare(a.Ints[i], b.Ints[j])
		}
		return a.DecimalAt(i).Cmp(b.DecimalAt(j))
	case LayoutFloats:
		return cmp.Compare(OrderedBits(a.Floats[i]), OrderedBits(b.Floats[j]))
	case LayoutBytes:
		return bytes.Compare(a.BytesAt(i), b.BytesAt(j))
	case LayoutFields:
		if a.Type.Kind == KindMap {
			return slices.CompareFunc(a.SortedEntries(nil, i), b.SortedEntries(nil, j), func(x, y int32) int {
				return compareFields(a, int(x), b, int(y))
			})
		}
		return compareFields(a, int(a.Spans[i].Start), b, int(b.Spans[j].Start))
	default:
		x, y := a.Spans[i], b.Spans[j]
		for k := range min(x.Len(), y.Len()) {
			if order := Compare(a.Elems, int(x.Start)+k, b.Elems, int(y.Start)+k); order != 0 {
				return order
			}
		}
		return cmp.Compare(x.Len(), y.Len())
	}
}

func compareFields(a *Vector, x int, b *Vector, y int) int {
	for k, field := range a.Fields {
		if order := Compare(field, x, b.Fields[k], y); order != 0 {
			return order
		}
	}
	return 0
}

// SortedEntries lists the rows of Fields that map i has, by their keys, in buffer if it is large enough.
func (v *Vector) SortedEntries(buffer []int32, i int) []int32 {
	rows, keys := Sequence(buffer, int(v.Spans[i].Start), int(v.Spans[i].End)), v.Fields[0]
	slices.SortFunc(rows, func(x, y int32) int { return Compare(keys, int(x), keys, int(y)) })
	return rows
}

// OrderedBits maps doubles to integers that are equal and ordered as Compare has it.
func OrderedBits(x float64) int64 {
	if math.IsNaN(x) {
		return math.MaxInt64
	}
	bits := int64(math.Float64bits(x))
	sign := bits >> 63
	return (bits&math.MaxInt64 ^ sign) - sign
}

package vector

import (
	"bytes"
	"cmp"
	"math"
)

// Compare orders row i of a against row j of b, which has the same type. As in Spark, null is less than any value,
// NaN equals NaN and is greater than any other double, and -0.0 equals 0.0.
func Compare(a *Vector, i int, b *Vector, j int) int {
	if aNull, bNull := a.IsNull(i), b.IsNull(j); aNull || bNull {
		return Bit(bNull) - Bit(aNull)
	}
	switch a.Type.Layout() {
	case LayoutInts:
		return a.DecimalAt(i).Cmp(b.DecimalAt(j))
	case LayoutFloats:
		return cmp.Compare(OrderedBits(a.Floats[i]), OrderedBits(b.Floats[j]))
	case LayoutBytes:
		return bytes.Compare(a.BytesAt(i), b.BytesAt(j))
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

// OrderedBits maps doubles to integers that are equal and ordered as Compare has it.
func OrderedBits(x float64) int64 {
	if math.IsNaN(x) {
		return math.MaxInt64
	}
	bits := int64(math.Float64bits(x))
	sign := bits >> 63
	return (bits&math.MaxInt64 ^ sign) - sign
}

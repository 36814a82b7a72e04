package expr

import (
	"cmp"
	"math"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// OpInSetOrder puts a list of different values in the order of Scala's mutable hash set, in which Spark collects them.
// Spark doesn't promise that order, but gives it on every run of one partition, and for fewer than 12 values, so
// jobs' outputs have it.
const OpInSetOrder = "in_set_order"

func init() {
	register(OpInSetOrder, function{bind: keepsList(), kernel: rearranges(inSetOrder), total: true})
}

// HasSetOrder reports whether OpInSetOrder takes a list of t.
func HasSetOrder(t vector.Type) bool {
	return t.Kind != vector.KindDecimal && t.Kind != vector.KindBinary && t.Kind != vector.KindCalendar && t.Kind != vector.KindNull && !t.IsNested()
}

// inSetOrder sorts by bucket, and within one by hash. The table doubles once it is three quarters full.
func inSetOrder(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
	all, elements := appendSpan(rows, args[0].Spans[i]), args[0].Elems
	own, buckets := all[len(rows):], 16
	for len(own) >= buckets/4*3 {
		buckets *= 2
	}
	type placed struct{ bucket, hash, row int32 }
	places := make([]placed, len(own))
	for k, row := range own {
		h := scalaHash(elements, int(row))
		h ^= h >> 16
		places[k] = placed{int32(h & uint32(buckets-1)), int32(h), row}
	}
	slices.SortFunc(places, func(a, b placed) int {
		return cmp.Or(cmp.Compare(a.bucket, b.bucket), cmp.Compare(a.hash, b.hash), cmp.Compare(a.row, b.row))
	})
	for k, place := range places {
		own[k] = place.row
	}
	return all, nil
}

// scalaHash is the same for a number whatever its type: that of the narrowest type that holds it.
func scalaHash(v *vector.Vector, i int) uint32 {
	const javaFalse, javaTrue = 1237, 1231
	whole := func(x int64) uint32 {
		if x == int64(int32(x)) {
			return uint32(x)
		}
		return uint32(x ^ x>>32)
	}
	switch {
	case v.Type.Kind == vector.KindString:
		return uint32(hashValue(murmur3{}, v, i, firstSeed))
	case v.Type.Kind == vector.KindBool && v.Ints[i] == 0:
		return javaFalse
	case v.Type.Kind == vector.KindBool:
		return javaTrue
	case v.Type.Layout() != vector.LayoutFloats:
		return whole(v.Ints[i])
	}
	x := v.Floats[i]
	if x == math.Trunc(x) && math.Abs(x) < math.MaxInt64 {
		return whole(int64(x))
	} else if float64(float32(x)) == x {
		return math.Float32bits(float32(x))
	}
	return uint32(math.Float64bits(x) ^ math.Float64bits(x)>>32)
}

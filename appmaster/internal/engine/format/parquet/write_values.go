package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// appendPlain encodes a vector that has no nulls.
func appendPlain(dst []byte, physical spec.Type, v *vector.Vector) []byte {
	switch physical {
	case spec.Boolean:
		start := len(dst)
		dst = vector.Extended(dst, start+(len(v.Ints)+7)/8)
		for i, x := range v.Ints {
			dst[start+i/8] |= byte(x) << (i % 8)
		}
	case spec.Int32:
		for _, x := range v.Ints {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(x))
		}
	case spec.Int64:
		dst = append(dst, unsafecast.Slice[byte](v.Ints)...)
	case spec.Int96:
		for _, x := range v.Ints {
			day := vector.FloorDiv(x, microsPerDay)
			dst = binary.LittleEndian.AppendUint64(dst, uint64(x-day*microsPerDay)*1000)
			dst = binary.LittleEndian.AppendUint32(dst, uint32(day+julianEpoch))
		}
	case spec.Float:
		for _, x := range v.Floats {
			dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(x)))
		}
	case spec.Double:
		dst = append(dst, unsafecast.Slice[byte](v.Floats)...)
	case spec.FixedLenByteArray:
		for i := range v.Ints {
			x := v.DecimalAt(i)
			dst = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(x.Hi)), x.Lo)
		}
	default:
		for i := range v.Spans {
			dst = appendPrefixed(dst, v.BytesAt(i))
		}
	}
	return dst
}

// boundsOf returns the least and the greatest value of a vector without nulls, or nil if it is empty.
func boundsOf(v *vector.Vector) *vector.Vector {
	if v.Len() == 0 {
		return nil
	}
	bounds := vector.New(v.Type)
	switch {
	case len(v.Ints) > 0 && !v.IsWide():
		bounds.Ints = extremes(v.Ints)
	case len(v.Floats) > 0:
		bounds.Floats = extremes(v.Floats)
	default:
		least, greatest := 0, 0
		for i := range v.Len() {
			if vector.Compare(v, i, v, least) < 0 {
				least = i
			} else if vector.Compare(v, i, v, greatest) > 0 {
				greatest = i
			}
		}
		bounds.Append(v, []int32{int32(least), int32(greatest)})
	}
	return bounds
}

// extremes is slices.Min and slices.Max in a quarter of their time. If any value is NaN, both are.
func extremes[T int64 | float64](values []T) []T {
	least, greatest := values[0], values[0]
	for _, x := range values {
		switch {
		case x > greatest:
			greatest = x
		case x >= least:
		case x < least:
			least = x
		default:
			return []T{x, x}
		}
	}
	return []T{least, greatest}
}

// statisticsOf encodes bounds, unless they are long, the type has no order, or readers would be misled by a NaN.
func statisticsOf(bounds *vector.Vector, physical spec.Type) (least, greatest []byte) {
	const longest = 256
	if bounds == nil || physical == spec.Int96 || len(bounds.Bytes) > longest || slices.ContainsFunc(bounds.Floats, math.IsNaN) {
		return nil, nil
	}
	if physical == spec.ByteArray {
		if bounds.Spans[1].Len() == 0 {
			return nil, nil
		}
		return bounds.BytesAt(0), bounds.BytesAt(1)
	}
	for i, x := range bounds.Floats {
		if x == 0 {
			bounds.Floats[i] = math.Copysign(0, float64(2*i-1))
		}
	}
	return appendPlain(nil, physical, bounds.Slice(0, 1)), appendPlain(nil, physical, bounds.Slice(1, 2))
}

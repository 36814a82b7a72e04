package parquet

import (
	"bytes"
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
		bounds.Ints = []int64{slices.Min(v.Ints), slices.Max(v.Ints)}
	case len(v.Floats) > 0:
		bounds.Floats = []float64{slices.Min(v.Floats), slices.Max(v.Floats)} // NaN if any is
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

// statisticsOf encodes bounds, unless they are long or readers would be misled by a NaN.
func statisticsOf(bounds *vector.Vector, physical spec.Type) (least, greatest []byte) {
	const longest = 256
	if bounds == nil || len(bounds.Bytes) > longest || slices.ContainsFunc(bounds.Floats, math.IsNaN) {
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

const (
	dictionaryEntries = 1 << 15
	dictionaryBytes   = 1 << 20
)

// dictionary gives a column chunk's values codes, for as long as that saves room.
type dictionary struct {
	entries *vector.Vector
	slots   []uint16 // an open-addressing table of codes plus one
	hashes  []uint64
	open    bool
}

func (d *dictionary) reset(t vector.Type, wanted bool) {
	d.entries, d.open = vector.New(t), wanted
	clear(d.slots)
}

// encode returns the codes of values, or false if they are to be written plain.
func (d *dictionary) encode(codes []int32, values *vector.Vector) ([]int32, bool) {
	n, first := values.Len(), d.entries.Len() == 0
	if !d.open || n == 0 {
		return codes, false
	}
	d.slots = vector.Extended(d.slots, 2*dictionaryEntries)
	d.hashes = (&vector.Batch{Columns: []*vector.Vector{values}, Len: n}).Hash(d.hashes)
	codes = vector.Sized(codes, n)
	for row, hash := range d.hashes {
		slot := uint16(hash >> 32)
		for d.slots[slot] != 0 && !d.same(int(d.slots[slot]-1), values, row) {
			slot++
		}
		if d.slots[slot] == 0 {
			if d.entries.Len() == dictionaryEntries || len(d.entries.Bytes) > dictionaryBytes || first && d.entries.Len() > n*3/4 {
				if d.open = false; first {
					d.entries.Reset()
				}
				return codes, false
			}
			d.entries.AppendRow(values, row)
			d.slots[slot] = uint16(d.entries.Len())
		}
		codes[row] = int32(d.slots[slot] - 1)
	}
	return codes, true
}

// same is stricter than vector.Compare, since -0.0 must stay itself.
func (d *dictionary) same(code int, values *vector.Vector, row int) bool {
	switch {
	case len(values.Ints) > 0:
		return d.entries.Ints[code] == values.Ints[row]
	case len(values.Floats) > 0:
		return math.Float64bits(d.entries.Floats[code]) == math.Float64bits(values.Floats[row])
	default:
		return bytes.Equal(d.entries.BytesAt(code), values.BytesAt(row))
	}
}

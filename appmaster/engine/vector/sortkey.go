package vector

import (
	"encoding/binary"
	"math/bits"
)

// Every value in a sort key starts with a tag. An integer's is around tagZero, and gives its sign and length.
const (
	tagEnd = iota
	tagNull
	tagValue
	tagZero = 0x80
)

// AppendSortKey appends bytes that order as Compare orders row i. It may stop once key has limit bytes.
func (v *Vector) AppendSortKey(key []byte, i, limit int) []byte {
	if v.IsNull(i) {
		return append(key, tagNull)
	}
	layout := v.Type.Kind.layout()
	if layout == LayoutInts {
		return appendIntKey(key, v.DecimalAt(i))
	}
	key = append(key, tagValue)
	switch {
	case layout == LayoutFloats:
		return binary.BigEndian.AppendUint64(key, uint64(OrderedBits(v.Floats[i]))^1<<63)
	case layout == LayoutBytes:
		key = appendTextKey(key, v.BytesAt(i), limit)
	case layout == LayoutList:
		for elem := v.Spans[i].Start; elem < v.Spans[i].End && len(key) < limit; elem++ {
			key = v.Elems.AppendSortKey(key, int(elem), limit)
		}
	case v.Type.Kind == KindMap:
		for _, entry := range v.SortedEntries(nil, i) {
			key = v.appendFieldsKey(key, int(entry), limit)
		}
	default:
		return v.appendFieldsKey(key, int(v.Spans[i].Start), limit)
	}
	return append(key, tagEnd)
}

func (v *Vector) appendFieldsKey(key []byte, row, limit int) []byte {
	for k := 0; k < len(v.Fields) && len(key) < limit; k++ {
		key = v.Fields[k].AppendSortKey(key, row, limit)
	}
	return key
}

// appendIntKey leaves out the bytes that only repeat the sign, so that several small numbers fit in a word.
func appendIntKey(key []byte, x Int128) []byte {
	sign := uint64(x.Hi >> 63)
	low, high := (bits.Len64(x.Lo^sign)+7)/8, (bits.Len64(uint64(x.Hi)^sign)+7)/8
	if high > 0 {
		low = 8
	}
	key = append(key, byte(tagZero+low+high)^byte(sign))
	return appendLastBytes(appendLastBytes(key, uint64(x.Hi), high), x.Lo, low)
}

func appendLastBytes(key []byte, x uint64, n int) []byte {
	return binary.BigEndian.AppendUint64(key, x<<(64-8*n))[:len(key)+n]
}

// appendTextKey writes the bytes 0 and 1 as two each, so that tagEnd comes before any text.
func appendTextKey(key, text []byte, limit int) []byte {
	for _, c := range text[:min(len(text), limit)] {
		if c <= 1 {
			key = append(key, 1)
		}
		key = append(key, c)
	}
	return key
}

package vector

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// Mix folds x into a hash. It is the same in every process, since hashes decide partitions.
func Mix(hash, x uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15
	hi, lo := bits.Mul64(hash^x^0x2d358dccaa6c78a5, golden)
	hi, lo = bits.Mul64(hi^lo, 0xbf58476d1ce4e5b9)
	return hi ^ lo
}

const nullWord = 0x6e756c6c6e756c6c

// Hash returns a hash of each row of b, in buffer if it is large enough. Rows that Compare equal hash alike.
func (b *Batch) Hash(buffer []uint64) []uint64 {
	hashes := Sized(buffer, b.Len)
	clear(hashes)
	for _, v := range b.Columns {
		switch layout := v.Type.Kind.layout(); {
		case layout == LayoutInts && !v.HasNulls():
			for i, x := range v.Ints[:len(hashes)] {
				hashes[i] = Mix(hashes[i], uint64(x))
			}
		case layout == LayoutBytes && !v.HasNulls():
			for i, span := range v.Spans {
				hashes[i] = Mix(hashes[i], textWord(v.Bytes, span))
			}
		default:
			for i := range hashes {
				hashes[i] = Mix(hashes[i], v.word(i))
			}
		}
	}
	return hashes
}

// word reduces row i to 64 bits.
func (v *Vector) word(i int) uint64 {
	if v.IsNull(i) {
		return nullWord
	}
	switch v.Type.Kind.layout() {
	case LayoutInts:
		return uint64(v.Ints[i])
	case LayoutFloats:
		return uint64(OrderedBits(v.Floats[i]))
	case LayoutBytes:
		return textWord(v.Bytes, v.Spans[i])
	case LayoutFields:
		return v.fieldsWord(v.Spans[i])
	}
	var hash uint64
	for elem := v.Spans[i].Start; elem < v.Spans[i].End; elem++ {
		hash = Mix(hash, v.Elems.word(int(elem)))
	}
	return hash
}

// fieldsWord is a sum, because the order of a map's entries doesn't count.
func (v *Vector) fieldsWord(span Span) (sum uint64) {
	for row := span.Start; row < span.End; row++ {
		var hash uint64
		for _, field := range v.Fields {
			hash = Mix(hash, field.word(int(row)))
		}
		sum += hash
	}
	return sum
}

func textWord(text []byte, span Span) uint64 {
	if span.Len() < 8 {
		return Prefix(text, span)
	}
	return xxh3.Hash(text[span.Start:span.End])
}

// Prefix packs the first 7 bytes of a span, and then its length capped at 8, into a word. Words order as their texts
// do, and equal words mean equal texts unless the length is 8.
func Prefix(text []byte, span Span) uint64 {
	var word uint64
	if int(span.Start)+8 <= len(text) {
		word = binary.BigEndian.Uint64(text[span.Start:])
	} else {
		var padded [8]byte
		copy(padded[:], text[span.Start:])
		word = binary.BigEndian.Uint64(padded[:])
	}
	n := min(span.Len(), 8)
	return word&^(1<<(64-8*min(n, 7))-1) | uint64(n)
}

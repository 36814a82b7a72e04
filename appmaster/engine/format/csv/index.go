package csv

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

const (
	eachByte = 0x0101010101010101
	lowBits  = 0x7f * eachByte
	stride   = 64
)

// index is the fast way to tokenize lines that have no quotes: it only notes where the separators are. It returns
// false if a row is blank or of the wrong width, which parseRecord must then see to.
func (d *dialect) index(r *records, lines []byte, width int) bool {
	r.text, r.ends = lines, appendSeparators(r.ends, lines, d.delimiter, d.newline)
	r.returns = bytes.IndexByte(lines, '\r') >= 0
	if len(r.ends)-1 != width*bytes.Count(lines, []byte{d.newline}) {
		return false
	}
	for i := width; i < len(r.ends); i += width {
		start, end := r.ends[i-width]+1, r.ends[i]
		if lines[end] != d.newline {
			return false
		}
		if c := lines[start]; (c <= ' ' || c == d.delimiter) && d.isBlank(lines[start:end]) {
			return false
		}
	}
	return true
}

// appendSeparators appends the offset of every byte that is a or b, which are ASCII.
func appendSeparators(ends []int32, text []byte, a, b byte) []int32 {
	as, bs := uint64(a)*eachByte, uint64(b)*eachByte
	n, at := len(ends), 0
	for ; at+stride <= len(text); at += stride {
		if cap(ends)-n < stride {
			ends = vector.Grown(ends[:n], stride+len(text)/8)
		}
		p := (*[stride]byte)(text[at:])
		mask := matches(p[0:], as, bs) | matches(p[8:], as, bs)<<8 | matches(p[16:], as, bs)<<16 | matches(p[24:], as, bs)<<24 |
			matches(p[32:], as, bs)<<32 | matches(p[40:], as, bs)<<40 | matches(p[48:], as, bs)<<48 | matches(p[56:], as, bs)<<56
		// Writing eight offsets whether or not there are so many avoids a branch that can't be predicted.
		out, base := (*[stride]int32)(ends[n:n+stride]), int32(at)
		n += bits.OnesCount64(mask)
		for i := 0; i < stride; i += 8 {
			o := (*[8]int32)(out[i:])
			o[0], mask = base+int32(bits.TrailingZeros64(mask)), mask&(mask-1)
			o[1], mask = base+int32(bits.TrailingZeros64(mask)), mask&(mask-1)
			o[2], mask = base+int32(bits.TrailingZeros64(mask)), mask&(mask-1)
			o[3], mask = base+int32(bits.TrailingZeros64(mask)), mask&(mask-1)
			o[4], mask = base+int32(bits.TrailingZeros64(mask)), mask&(mask-1)
			o[5], mask = base+int32(bits.TrailingZeros64(mask)), mask&(mask-1)
			o[6], mask = base+int32(bits.TrailingZeros64(mask)), mask&(mask-1)
			o[7], mask = base+int32(bits.TrailingZeros64(mask)), mask&(mask-1)
			if mask == 0 {
				break
			}
		}
	}
	for ends = ends[:n]; at < len(text); at++ {
		if text[at] == a || text[at] == b {
			ends = append(ends, int32(at))
		}
	}
	return ends
}

// matches has a bit for each of eight bytes that equals the byte that fills as, or the one that fills bs.
func matches(text []byte, as, bs uint64) uint64 {
	word := binary.LittleEndian.Uint64(text)
	low := word & lowBits
	differs := ((low^as)+lowBits)&((low^bs)+lowBits) | word
	return (^differs &^ lowBits) * 0x0002040810204081 >> 56
}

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

// index is the fast way to tokenize lines: it only notes where the separators are. It returns false if parseRecord must
// see to them, because a row is blank, a header or of the wrong width, or quotes do more than enclose a field within one line.
func (d *dialect) index(r *records, lines []byte, width int) bool {
	r.text, r.returns, r.quotes = lines, bytes.IndexByte(lines, '\r') >= 0, bytes.IndexByte(lines, quote) >= 0
	if d.padded || r.quotes && d.escape != 0 && bytes.IndexByte(lines, d.escape) >= 0 || !d.findSeparators(r) {
		return false
	}
	if len(r.ends)-1 != width*bytes.Count(lines, []byte{d.newline}) {
		return false
	}
	doubtful := d.mayStartHeader()
	for c := range ' ' + 1 {
		doubtful[c] = true
	}
	doubtful[d.delimiter] = true
	for i := width; i < len(r.ends); i += width {
		start, end := r.ends[i-width]+1, r.ends[i]
		if lines[end] != d.newline {
			return false
		}
		if doubtful[lines[start]] && (d.isBlank(lines[start:end]) || d.isHeader(lines[start:end])) {
			return false
		}
	}
	return true
}

// findSeparators appends to r.ends the offset of every delimiter and newline that is outside quotes.
func (d *dialect) findSeparators(r *records) bool {
	delimiters, newlines := uint64(d.delimiter)*eachByte, uint64(d.newline)*eachByte
	text, ends, n, quoting := r.text, r.ends, len(r.ends), quoting{afterSeparator: 1}
	var last [stride]byte
	for at := 0; at < len(text); at += stride {
		if cap(ends)-n < stride {
			ends = vector.Grown(ends[:n], stride+len(text)/8)
		}
		p := &last
		if at+stride <= len(text) {
			p = (*[stride]byte)(text[at:])
		} else {
			copy(last[:], text[at:])
		}
		mask := strideMatches(p, delimiters, newlines)
		if r.quotes {
			var simple bool
			if mask, simple = quoting.outside(text[at:], mask, strideMatches(p, quote*eachByte, quote*eachByte)); !simple {
				return false
			}
		}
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
	r.ends = ends[:n]
	return true
}

// quoting is what the byte before a stride was, each as one bit.
type quoting struct{ within, afterSeparator, afterClosing uint64 }

// outside drops the separators of a stride that are within quotes. It returns false unless each opening quote starts
// a field and each closing one ends it.
func (q *quoting) outside(text []byte, separators, quotes uint64) (uint64, bool) {
	within := quotes ^ q.within // becomes the parity of the quotes up to each byte
	within ^= within << 1
	within ^= within << 2
	within ^= within << 4
	within ^= within << 8
	within ^= within << 16
	within ^= within << 32
	separators &^= within
	opening, closing := quotes&within, quotes&^within
	simple := opening&^(separators<<1|q.afterSeparator) == 0
	for others := (closing<<1 | q.afterClosing) &^ separators; others != 0 && simple; others &= others - 1 {
		simple = bytes.HasPrefix(text[bits.TrailingZeros64(others):], []byte("\r\n"))
	}
	*q = quoting{within >> 63, separators >> 63, closing >> 63}
	return separators, simple
}

func strideMatches(p *[stride]byte, as, bs uint64) uint64 {
	return matches(p[0:], as, bs) | matches(p[8:], as, bs)<<8 | matches(p[16:], as, bs)<<16 | matches(p[24:], as, bs)<<24 |
		matches(p[32:], as, bs)<<32 | matches(p[40:], as, bs)<<40 | matches(p[48:], as, bs)<<48 | matches(p[56:], as, bs)<<56
}

// matches has a bit for each of eight bytes that equals the byte that fills as, or the one that fills bs.
// Both are ASCII.
func matches(text []byte, as, bs uint64) uint64 {
	word := binary.LittleEndian.Uint64(text)
	low := word & lowBits
	differs := ((low^as)+lowBits)&((low^bs)+lowBits) | word
	return (^differs &^ lowBits) * 0x0002040810204081 >> 56
}

package vector

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
)

// AppendParsed adds text as a value of v's type, or returns false. Space around it is ignored.
func (v *Vector) AppendParsed(text []byte) bool {
	if v.Type.Kind == KindCalendar {
		x, ok := ParseCalendar(text)
		if ok {
			v.AppendCalendar(x)
		}
		return ok
	}
	if v.Type.Kind.layout() == LayoutBytes {
		v.AppendBytes(text)
		return true
	}
	if v.Type.Kind.isNested() {
		return false
	}
	v.AppendInt(0)
	row := len(v.Ints) - 1
	if v.Type.Kind.layout() == LayoutFloats {
		v.Ints, v.Floats, row = v.Ints[:0], append(v.Floats, 0), len(v.Floats)
	}
	if v.setParsed(row, text) {
		return true
	}
	v.Nulls, v.High = v.Nulls[:min(row, len(v.Nulls))], v.High[:min(row, len(v.High))]
	v.Ints, v.Floats = v.Ints[:min(row, len(v.Ints))], v.Floats[:min(row, len(v.Floats))]
	return false
}

// Parse makes v, which is neither a string nor nested, the rows of a string vector as AppendParsed reads them. It returns -1,
// or else the first row that isn't a value of v's type; ParseFrom can then go on after that row.
func (v *Vector) Parse(texts *Vector) (bad int) {
	v.Resize(texts.Len())
	v.Nulls = append(v.Nulls, texts.Nulls...)
	return v.ParseFrom(texts, 0)
}

// ParseFrom continues Parse at a row.
func (v *Vector) ParseFrom(texts *Vector, row int) (bad int) {
	for ; ; row++ {
		switch v.Type.Kind {
		case KindInt32, KindInt64:
			row += shortInts(v.Ints[row:], texts.Bytes, texts.Spans[row:])
		case KindDouble:
			row += shortFloats(v.Floats[row:], texts.Bytes, texts.Spans[row:])
		default:
		}
		if row == len(texts.Spans) {
			return -1
		}
		if !texts.IsNull(row) && !v.setParsed(row, texts.BytesAt(row)) {
			return row
		}
	}
}

func (v *Vector) setParsed(row int, text []byte) (ok bool) {
	text = bytes.TrimSpace(text)
	switch kind := v.Type.Kind; kind {
	case KindBool:
		v.Ints[row], ok = parseBool(text)
	case KindInt8, KindInt16, KindInt32, KindInt64:
		v.Ints[row], ok = ParseInt(text)
		unused := 64 - 8<<(kind-KindInt8)
		ok = ok && v.Ints[row]<<unused>>unused == v.Ints[row]
	case KindFloat:
		v.Floats[row], ok = ParseFloat32(text)
	case KindDouble:
		v.Floats[row], ok = ParseFloat(text)
	case KindDecimal:
		var x Int128
		if x, ok = ParseDecimal(text, v.Type.Scale); ok && x.Fits(v.Type.Precision) {
			v.SetDecimal(row, x)
			return true
		}
		return false
	case KindDate:
		var rest []byte
		if v.Ints[row], rest, ok = cutDate(text); ok && len(rest) > 0 {
			_, ok = ParseTimestamp(text)
		}
	case KindTimestamp:
		v.Ints[row], ok = ParseTimestamp(text)
	case KindTimestampNTZ:
		var zoned bool
		v.Ints[row], zoned, ok = ParseClock(text)
		ok = ok && !zoned
	case KindYearMonth, KindDayTime:
		v.Ints[row], ok = ParseInterval(text, v.Type)
	default:
	}
	return ok
}

func parseBool(text []byte) (value int64, ok bool) {
	for i, word := range [...]string{"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"} {
		if len(text) == len(word) && strings.EqualFold(string(text), word) {
			return int64(i & 1), true
		}
	}
	return 0, false
}

// The loops below read a number of up to eight characters as one word, with no branch on its length.
const (
	eachByte   = 0x0101010101010101
	zeroDigits = '0' * eachByte
)

// allDigits reports whether every byte of the word is 0 to 9.
func allDigits(word uint64) bool { return (word|(word+0x76*eachByte))&(0x80*eachByte) == 0 }

// joinDigits is the number whose eight digits are the word's bytes, the lowest byte first.
func joinDigits(word uint64) uint64 {
	word = (word * (10<<8 + 1)) >> 8 & 0x00ff00ff00ff00ff
	word = (word * (100<<16 + 1)) >> 16 & 0x0000ffff0000ffff
	return (word * (10000<<32 + 1)) >> 32
}

// shortInts parses spans until one isn't one to eight digits, and returns how many it parsed.
func shortInts(dst []int64, text []byte, spans []Span) int {
	dst = dst[:len(spans)]
	for i, span := range spans {
		n, start := span.End-span.Start, int(span.Start)
		if n-1 >= 8 || start+8 > len(text) {
			return i
		}
		word := (binary.LittleEndian.Uint64(text[start:start+8]) ^ zeroDigits) << ((64 - 8*n) & 63)
		if !allDigits(word) {
			return i
		}
		dst[i] = int64(joinDigits(word))
	}
	return len(spans)
}

// shortFloats is shortInts for digits that may have a point among them.
func shortFloats(dst []float64, text []byte, spans []Span) int {
	dst = dst[:len(spans)]
	for i, span := range spans {
		n, start := span.End-span.Start, int(span.Start)
		if n-1 >= 8 || start+8 > len(text) {
			return i
		}
		word := (binary.LittleEndian.Uint64(text[start:start+8]) ^ zeroDigits) << ((64 - 8*n) & 63)
		divisor := 1.0
		if others := (word | (word + 0x76*eachByte)) & (0x80 * eachByte); others != 0 {
			point := bits.TrailingZeros64(others) & 56
			if byte(word>>point) != '.'^'0' || n == 1 {
				return i
			}
			whole := uint64(1)<<point - 1
			word = word&whole<<8 | word&(^whole<<8)
			if !allDigits(word) {
				return i
			}
			divisor = exactPowers[7-point>>3]
		}
		dst[i] = float64(int64(joinDigits(word))) / divisor
	}
	return len(spans)
}

// AllShortNumbers reports whether shortInts, or with point shortFloats, would take each of rows fields. Since it works
// out no value and needs no spans, it is several times quicker. Field i lies between ends[i*step] and the next of ends.
func AllShortNumbers(text []byte, ends []int32, step, rows int, point bool) bool {
	text = text[:cap(text)]
	allowed := uint64(Bit(point))
	for at := 0; at < rows*step; at += step {
		start := int(ends[at]) + 1
		n := uint(int(ends[at+1]) - start)
		if n-1 >= 8 || start+8 > len(text) {
			return false
		}
		word := (binary.LittleEndian.Uint64(text[start:start+8]) ^ zeroDigits) << ((64 - 8*n) & 63)
		// The lowest byte that is no digit must be a point, the only one, and not alone.
		others := (word | (word + 0x76*eachByte)) & (0x80 * eachByte)
		first := (others & -others) >> 7
		if others&(others-1) != 0 || word&(first*0xff) != first*('.'^'0')*allowed || n == 1 && others != 0 {
			return false
		}
	}
	return true
}

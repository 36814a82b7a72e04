package parquet

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/parquet-go/bitpack/unsafecast"
	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// plainValues reads values in the plain encoding. Numbers are cast in place, as bobbin runs only on little-endian machines.
type plainValues struct {
	leaf
	data []byte

	// Byte arrays can only be found in order: the one at position next starts at offset.
	next, offset int
	walked       []vector.Span
	spans        []vector.Span
}

func (p *plainValues) reset(l leaf, data []byte) { p.leaf, p.data, p.next, p.offset = l, data, 0, 0 }

// decode makes v the picked values. Its strings point into the page.
func (p *plainValues) decode(v *vector.Vector, wanted picks) error {
	err := p.decodeStored(v, wanted)
	if p.julian != nil {
		fromJulian(v, p.julian)
	}
	return err
}

func (p *plainValues) decodeStored(v *vector.Vector, wanted picks) error {
	v.Resize(wanted.count())
	switch p.physical {
	case spec.Boolean:
		for i := range v.Ints {
			at := wanted.at(i)
			v.Ints[i] = int64(p.data[at/8] >> (at % 8) & 1)
		}
	case spec.Int32:
		if p.unsigned {
			convert[uint32](v.Ints, p.data, wanted)
		} else {
			convert[int32](v.Ints, p.data, wanted)
		}
	case spec.Int64:
		gather(v.Ints, p.data, wanted)
		return p.adjust(v)
	case spec.Int96:
		for i := range v.Ints {
			value := p.data[12*wanted.at(i):]
			day := int64(int32(binary.LittleEndian.Uint32(value[8:])))
			v.Ints[i] = (day-julianEpoch)*microsPerDay + int64(binary.LittleEndian.Uint64(value))/1000
		}
	case spec.Float:
		convert[float32](v.Floats, p.data, wanted)
	case spec.Double:
		gather(v.Floats, p.data, wanted)
	default:
		if v.Type.Layout() != vector.LayoutFloats {
			return p.decodeBytes(v, wanted)
		}
		for i := range v.Floats {
			v.Floats[i] = float16(binary.LittleEndian.Uint16(p.data[2*wanted.at(i):]))
		}
	}
	return nil
}

func float16(bits uint16) float64 {
	exponent, fraction, sign := int(bits>>10&0x1f), float64(bits&0x3ff), 1-2*float64(bits>>15)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(0x400+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	default:
		return math.NaN()
	}
}

type number interface {
	int32 | uint32 | int64 | float32 | float64
}

func numbers[T number](data []byte) []T { return unsafecast.Slice[T](data[:len(data):len(data)]) }

func gather[T number](dst []T, data []byte, wanted picks) {
	if wanted.rows == nil {
		copy(dst, numbers[T](data)[wanted.first:wanted.first+wanted.n])
	} else {
		convert[T](dst, data, wanted)
	}
}

func convert[From, To number](dst []To, data []byte, wanted picks) {
	src := numbers[From](data)
	if wanted.rows == nil {
		for i, x := range src[wanted.first:][:len(dst)] {
			dst[i] = To(x)
		}
		return
	}
	for i, row := range wanted.rows[:len(dst)] {
		dst[i] = To(src[wanted.first+int(row)])
	}
}

// adjust turns stored 64-bit integers into what the vector's type holds.
func (p *plainValues) adjust(v *vector.Vector) error {
	switch {
	case p.unsigned:
		for i, x := range v.Ints {
			if x < 0 {
				v.SetDecimal(i, vector.Int128{Lo: uint64(x)})
			}
		}
	case p.unit == time.Millisecond:
		for i, x := range v.Ints {
			if x > math.MaxInt64/1000 || x < math.MinInt64/1000 {
				return damaged("the timestamp of %d ms is out of range", x)
			}
			v.Ints[i] = x * 1000
		}
	case p.unit == time.Nanosecond:
		for i, x := range v.Ints {
			v.Ints[i] = x/1000 + (x%1000)>>63
		}
	}
	return nil
}

func (p *plainValues) decodeBytes(v *vector.Vector, wanted picks) error {
	spans := v.Spans
	if v.Type.Kind == vector.KindDecimal {
		p.spans = vector.Sized(p.spans, wanted.count())
		spans = p.spans
	}
	if err := p.locate(spans, wanted); err != nil {
		return err
	}
	if v.Type.Kind != vector.KindDecimal {
		v.Borrow(p.data)
		return nil
	}
	for i, span := range spans {
		if digits := p.data[span.Start:span.End]; len(digits) <= 8 && !v.IsWide() {
			v.Ints[i] = int64(binary.BigEndian.Uint64(padDigits(digits))) >> (64 - 8*len(digits))
		} else {
			v.SetDecimal(i, wideDecimal(digits))
		}
	}
	return nil
}

// padDigits extends a value to eight bytes, with whatever follows it.
func padDigits(digits []byte) []byte {
	if cap(digits) >= 8 {
		return digits[:8]
	}
	return append(digits[:len(digits):len(digits)], make([]byte, 8)...)
}

func wideDecimal(digits []byte) vector.Int128 {
	x := vector.Int128Of(int64(int8(digits[0])))
	for _, b := range digits[1:] {
		x = vector.Int128{Hi: x.Hi<<8 | int64(x.Lo>>56), Lo: x.Lo<<8 | uint64(b)}
	}
	return x
}

// locate finds the picked byte arrays.
func (p *plainValues) locate(spans []vector.Span, wanted picks) error {
	from, to := wanted.span()
	if p.physical == spec.FixedLenByteArray {
		if p.width <= 0 || to*p.width > len(p.data) {
			return damage("a page has fewer values than it should")
		}
		for i := range spans {
			start := wanted.at(i) * p.width
			spans[i] = vector.Span{Start: uint32(start), End: uint32(start + p.width)}
		}
		return nil
	}
	data, offset := p.data, p.offset
	for range from - p.next {
		offset += 4 + int(binary.LittleEndian.Uint32(data[offset:]))
	}
	walked := spans
	if wanted.rows != nil {
		p.walked = vector.Sized(p.walked, to-from)
		walked = p.walked
	}
	for i := range walked {
		start := offset + 4
		offset = start + int(binary.LittleEndian.Uint32(data[offset:]))
		walked[i] = vector.Span{Start: uint32(start), End: uint32(offset)}
	}
	if offset > len(data) {
		return damage("a value is longer than its page")
	}
	// The last value may be picked again, to stand under a null.
	p.next, p.offset = to-1, int(walked[len(walked)-1].Start)-4
	for i, row := range wanted.rows {
		spans[i] = walked[row-wanted.rows[0]]
	}
	return nil
}

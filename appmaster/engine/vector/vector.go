package vector

import (
	"slices"
	"unsafe"
)

// Span is a range of a vector's Bytes, Elems or Fields.
type Span struct{ Start, End uint32 }

// Len is the number of bytes or elements in s.
func (s Span) Len() int { return int(s.End - s.Start) }

// Vector is a column of values of one type. Type.Layout says which fields hold them.
//
// Spans may be in any order, overlap and leave gaps. So a reader can point them into its own buffer (see Borrow), and
// taking rows or substrings copies no text.
type Vector struct {
	Type Type
	// Nulls is empty if no value is null, else has an entry per row. The value under a null means nothing, but its
	// span and code are in range.
	Nulls []bool

	// Ints holds booleans (0 or 1), integers, dates, timestamps, intervals and decimals (times 10^scale).
	Ints []int64
	// High is empty if every decimal fits Ints. Otherwise it holds the upper 64 bits of each, and Ints the lower.
	High   []int64
	Floats []float64
	Spans  []Span
	Bytes  []byte
	Elems  *Vector
	// Fields has a vector for each of Type.Fields, all of one length. A map's span covers its entries there. A struct's
	// covers one row, which need not be the struct's own row number, or perhaps none if the struct is null.
	Fields []*Vector

	// Dict, if not nil, adds that row i of a string vector equals row Codes[i] of Dict, so that work can be done once
	// per entry. Spans are filled all the same. A dictionary has no nulls and never changes: its address is its identity.
	Dict  *Vector
	Codes []int32

	borrowed bool // Bytes, Elems or Fields belong to someone else
}

// New returns an empty vector.
func New(t Type) *Vector {
	v := &Vector{Type: t}
	v.Reset()
	return v
}

// Len is the number of rows.
func (v *Vector) Len() int { return len(v.Ints) + len(v.Floats) + len(v.Spans) }

// Reset empties v and keeps its buffers.
func (v *Vector) Reset() {
	if v.borrowed {
		v.Bytes, v.Elems, v.Fields, v.borrowed = nil, nil, nil, false
	}
	v.Nulls, v.Ints, v.High, v.Floats = v.Nulls[:0], v.Ints[:0], v.High[:0], v.Floats[:0]
	v.Spans, v.Bytes, v.Codes, v.Dict = v.Spans[:0], v.Bytes[:0], v.Codes[:0], nil
	if v.Type.Kind.isNested() {
		v.resetChildren()
	}
}

// Resize resets v to n rows, none null, for the caller to fill in: Ints, Floats or Spans hold leftovers.
func (v *Vector) Resize(n int) {
	v.Reset()
	switch v.Type.Layout() {
	case LayoutInts:
		v.Ints = Sized(v.Ints, n)
	case LayoutFloats:
		v.Floats = Sized(v.Floats, n)
	default:
		v.Spans = Sized(v.Spans, n)
	}
}

// Sized returns a slice of n elements with any content, reusing buffer if it is large enough.
func Sized[T any](buffer []T, n int) []T {
	if cap(buffer) >= n {
		return buffer[:n]
	}
	return make([]T, n, max(n, min(2*cap(buffer), BatchRows)))
}

// Extended returns s lengthened to n elements, the new ones zero.
func Extended[T any](s []T, n int) []T {
	old := len(s)
	if n <= old {
		return s
	}
	s = Grown(s, n-old)[:n]
	clear(s[old:])
	return s
}

// Grown returns s with room for n more elements. It doubles, where append's 25% would copy a large column many times.
func Grown[T any](s []T, n int) []T {
	if cap(s)-len(s) >= n {
		return s
	}
	return append(make([]T, 0, max(len(s)+n, 2*len(s))), s...)
}

// Borrow makes v's spans refer to bytes, which v will never write to. Nothing may be appended until the next Reset.
func (v *Vector) Borrow(bytes []byte) { v.Bytes, v.borrowed = bytes, true }

// SetCodes makes v the rows of dict that codes name. It copies codes, which must be in range.
func (v *Vector) SetCodes(dict *Vector, codes []int32) {
	v.Take(dict, codes)
	if v.Type.Layout() == LayoutBytes {
		v.Dict, v.Codes = dict, append(v.Codes[:0], codes...)
	}
}

// HasNulls reports whether any row may be null.
func (v *Vector) HasNulls() bool { return len(v.Nulls) > 0 }

// IsNull reports whether row i is null.
func (v *Vector) IsNull(i int) bool { return len(v.Nulls) > 0 && v.Nulls[i] }

// SetNull makes row i null.
func (v *Vector) SetNull(i int) {
	v.Nulls = Extended(v.Nulls, v.Len())
	v.Nulls[i] = true
}

// BytesAt is row i of a string or binary vector, valid as long as the vector's content.
func (v *Vector) BytesAt(i int) []byte {
	span := v.Spans[i]
	return v.Bytes[span.Start:span.End]
}

// StringAt is BytesAt as a string. It is no copy: clone it to keep it.
func (v *Vector) StringAt(i int) string {
	bytes := v.BytesAt(i)
	return unsafe.String(unsafe.SliceData(bytes), len(bytes))
}

// IsWide reports whether v is a decimal vector that uses High.
func (v *Vector) IsWide() bool { return len(v.High) > 0 }

// Widen fills High, if it is empty.
func (v *Vector) Widen() {
	if v.IsWide() {
		return
	}
	v.High = Sized(v.High, len(v.Ints))
	for i, low := range v.Ints {
		v.High[i] = low >> 63
	}
}

// DecimalAt is row i of a decimal or integer vector, unscaled.
func (v *Vector) DecimalAt(i int) Int128 {
	if v.IsWide() {
		return Int128{Hi: v.High[i], Lo: uint64(v.Ints[i])}
	}
	return Int128Of(v.Ints[i])
}

// SetDecimal sets row i, widening v if x needs it.
func (v *Vector) SetDecimal(i int, x Int128) {
	v.Ints[i] = int64(x.Lo)
	if v.IsWide() || !x.IsInt64() {
		v.Widen()
		v.High[i] = x.Hi
	}
}

// Slice returns a view of rows from to to, which must only be read.
func (v *Vector) Slice(from, to int) *Vector {
	return &Vector{
		Type: v.Type, Bytes: v.Bytes, Elems: v.Elems, Fields: v.Fields, Dict: v.Dict, borrowed: true,
		Nulls: window(v.Nulls, from, to), Ints: window(v.Ints, from, to), High: window(v.High, from, to),
		Floats: window(v.Floats, from, to), Spans: window(v.Spans, from, to), Codes: window(v.Codes, from, to),
	}
}

func window[T any](s []T, from, to int) []T {
	if len(s) == 0 {
		return nil
	}
	return slices.Clip(s[from:to])
}

// Footprint is the bytes of memory that v's buffers take.
func (v *Vector) Footprint() int64 {
	size := int64(cap(v.Nulls) + 8*(cap(v.Ints)+cap(v.High)+cap(v.Floats)+cap(v.Spans)) + 4*cap(v.Codes) + cap(v.Bytes))
	for _, child := range v.Children() {
		size += child.Footprint()
	}
	return size
}

// DataSize is the bytes that a copy of v's rows would take.
func (v *Vector) DataSize() int64 { return v.sizeOf(Span{0, uint32(v.Len())}) }

func (v *Vector) sizeOf(rows Span) int64 {
	size := int64(rows.Len() * (8 + Bit(v.HasNulls()) + 8*Bit(v.IsWide())))
	children, text := v.Children(), v.Type.Kind.layout() == LayoutBytes
	for _, span := range window(v.Spans, int(rows.Start), int(rows.End)) {
		if text {
			size += int64(span.Len())
		}
		for _, child := range children {
			size += child.sizeOf(span)
		}
	}
	return size
}

// ForgetNullsIfNone empties Nulls if no row is null, which lets what follows take its faster paths.
func (v *Vector) ForgetNullsIfNone() {
	if !slices.Contains(v.Nulls, true) {
		v.Nulls = v.Nulls[:0]
	}
}

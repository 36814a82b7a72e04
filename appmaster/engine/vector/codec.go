package vector

import (
	"encoding/binary"
	"math"
)

// A frame is a batch as bytes, for shuffles, spills, caches and results. It lives no longer than its application,
// whose processes all run one binary, and the runtime checks it for damage; so it has no version, and is trusted.
//
//	frame  = rows, then for each column: size (4 bytes), column
//	column = flags, [nulls], then ints [high] | floats | lengths, text | lengths, columns | entries, column, codes
//
// Integers are stored less their minimum, in as few whole bytes as the largest needs.
const (
	hasNulls = 1 << iota
	isWide
	isCoded
)

// Encoder turns batches into frames. The zero value is ready.
type Encoder struct {
	// Unpacked makes a frame about as large as its rows are in memory.
	Unpacked bool

	ints  []int64
	spans []Span
}

// Encode appends to dst a frame of the given rows of b, or of all if rows is nil.
func (e *Encoder) Encode(dst []byte, b *Batch, rows []int32) []byte {
	n := b.Len
	if rows != nil {
		n = len(rows)
	}
	dst = binary.AppendUvarint(dst, uint64(n))
	for _, column := range b.Columns {
		start := len(dst) + 4
		dst = e.column(append(dst, 0, 0, 0, 0), column, rows, n)
		binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst
}

func (e *Encoder) column(dst []byte, v *Vector, rows []int32, n int) []byte {
	coded := v.Dict != nil && v.Dict.Len() <= n/4 && !e.Unpacked
	dst = append(dst, byte(hasNulls*Bit(v.HasNulls())|isWide*Bit(v.IsWide())|isCoded*Bit(coded)))
	if v.HasNulls() {
		for i := range n {
			dst = append(dst, byte(Bit(v.Nulls[rowAt(rows, i)])))
		}
	}
	e.ints = Sized(e.ints, n)
	switch layout := v.Type.Layout(); {
	case coded:
		dst = e.column(binary.AppendUvarint(dst, uint64(v.Dict.Len())), v.Dict, nil, v.Dict.Len())
		e.ints = Sized(e.ints, n)
		for i := range e.ints {
			e.ints[i] = int64(v.Codes[rowAt(rows, i)])
		}
		return e.pack(dst, e.ints)
	case layout == LayoutInts:
		if dst = e.pack(dst, e.gather(v.Ints, rows)); v.IsWide() {
			dst = e.pack(dst, e.gather(v.High, rows))
		}
		return dst
	case layout == LayoutFloats:
		for i := range e.ints {
			e.ints[i] = int64(math.Float64bits(v.Floats[rowAt(rows, i)]))
		}
		return e.pack(dst, e.ints)
	}
	e.spans = appendRows(e.spans[:0], v.Spans, rows)
	for i, span := range e.spans {
		e.ints[i] = int64(span.Len())
	}
	if dst = e.pack(dst, e.ints); !v.Type.IsNested() {
		return copySpans(dst, v.Bytes, e.spans)
	}
	elems := Elements(e.spans)
	for _, child := range v.Children() {
		dst = e.column(dst, child, elems, len(elems))
	}
	return dst
}

func rowAt(rows []int32, i int) int {
	if rows == nil {
		return i
	}
	return int(rows[i])
}

func (e *Encoder) gather(values []int64, rows []int32) []int64 {
	if rows == nil {
		return values
	}
	return Gather(e.ints, values, rows)
}

// Decoder turns frames back into rows. The zero value is ready.
type Decoder struct{ ints []int64 }

// FrameRows is the number of rows in a frame.
func FrameRows(frame []byte) int {
	n, _ := binary.Uvarint(frame)
	return int(n)
}

// Decode appends copies of a frame's rows to b. If columns is not nil, b has only those of the frame's columns, which
// must ascend.
func (d *Decoder) Decode(b *Batch, frame []byte, columns []int) {
	n, at := binary.Uvarint(frame)
	for position, next := 0, 0; next < len(b.Columns); position++ {
		size := int(binary.LittleEndian.Uint32(frame[at:]))
		if columns == nil || columns[next] == position {
			d.column(b.Columns[next], frame[at+4:], int(n))
			next++
		}
		at += 4 + size
	}
	b.Len += int(n)
}

func (d *Decoder) column(v *Vector, data []byte, n int) (rest []byte) {
	flags, data, old := data[0], data[1:], v.Len()
	if flags&hasNulls != 0 {
		v.Nulls = Extended(v.Nulls, old+n)
		for i, null := range data[:n] {
			v.Nulls[old+i] = null != 0
		}
		data = data[n:]
	} else if v.HasNulls() {
		v.Nulls = Extended(v.Nulls, old+n)
	}
	switch layout := v.Type.Layout(); {
	case flags&isCoded != 0:
		return d.coded(v, data, n)
	case layout == LayoutInts:
		return decodeInts(v, data, n, flags&isWide != 0)
	case layout == LayoutFloats:
		d.ints, data = unpack(d.ints[:0], data, n)
		v.Floats = Grown(v.Floats, n)
		for _, bits := range d.ints {
			v.Floats = append(v.Floats, math.Float64frombits(uint64(bits)))
		}
		return data
	case layout != LayoutBytes:
		data, elems := d.spans(v, data, n, v.ChildLen())
		for _, child := range v.Children() {
			data = d.column(child, data, elems)
		}
		return data
	}
	data, size := d.spans(v, data, n, len(v.Bytes))
	v.Bytes, v.Dict, v.Codes = append(Grown(v.Bytes, size), data[:size]...), nil, v.Codes[:0]
	return data[size:]
}

func decodeInts(v *Vector, data []byte, n int, wide bool) []byte {
	if wide {
		v.Widen()
	}
	v.Ints, data = unpack(v.Ints, data, n)
	if wide {
		v.High, data = unpack(v.High, data, n)
	} else if v.IsWide() {
		for _, low := range v.Ints[len(v.High):] {
			v.High = append(v.High, low>>63)
		}
	}
	return data
}

// spans appends n adjacent spans from start on, and returns their total length.
func (d *Decoder) spans(v *Vector, data []byte, n, start int) (rest []byte, total int) {
	d.ints, data = unpack(d.ints[:0], data, n)
	v.Spans = Grown(v.Spans, n)
	at := uint32(start)
	for _, length := range d.ints {
		v.Spans = append(v.Spans, Span{at, at + uint32(length)})
		at += uint32(length)
	}
	return data, int(at) - start
}

func (d *Decoder) coded(v *Vector, data []byte, n int) []byte {
	entries, size := binary.Uvarint(data)
	dict := New(v.Type)
	data = d.column(dict, data[size:], int(entries))
	d.ints, data = unpack(d.ints[:0], data, n)
	base, first := uint32(len(v.Bytes)), v.Len() == 0
	v.Bytes, v.Spans, v.Dict, v.Codes = append(v.Bytes, dict.Bytes...), Grown(v.Spans, n), nil, v.Codes[:0]
	for _, code := range d.ints {
		span := dict.Spans[code]
		v.Spans = append(v.Spans, Span{base + span.Start, base + span.End})
	}
	if first {
		v.Dict = dict
		for _, code := range d.ints {
			v.Codes = append(v.Codes, int32(code))
		}
	}
	return data
}

// GobEncode lets constants travel in plans.
func (v *Vector) GobEncode() ([]byte, error) {
	return new(Encoder).Encode(appendType(nil, v.Type), &Batch{Columns: []*Vector{v}, Len: v.Len()}, nil), nil
}

// GobDecode implements gob.GobDecoder.
func (v *Vector) GobDecode(data []byte) error {
	t, frame := cutType(data)
	*v = *New(t)
	new(Decoder).Decode(&Batch{Columns: []*Vector{v}}, frame, nil)
	return nil
}

func appendType(dst []byte, t Type) []byte {
	dst = append(dst, byte(t.Kind), byte(t.Precision), byte(t.Scale), byte(t.From), byte(t.To))
	if t.Kind == KindList {
		return appendType(dst, *t.Elem)
	}
	dst = binary.AppendUvarint(dst, uint64(len(t.Fields())))
	for _, field := range t.Fields() {
		dst = appendType(append(binary.AppendUvarint(dst, uint64(len(field.Name))), field.Name...), field.Type)
	}
	return dst
}

func cutType(data []byte) (t Type, rest []byte) {
	t = Type{Kind: Kind(data[0]), Precision: int(data[1]), Scale: int(data[2]), From: Unit(data[3]), To: Unit(data[4])}
	if data = data[5:]; t.Kind == KindList {
		t, data = cutType(data)
		return List(t), data
	}
	count, size := binary.Uvarint(data)
	for data = data[size:]; count > 0; count-- {
		length, size := binary.Uvarint(data)
		field := Field{Name: string(data[size:][:length])}
		field.Type, data = cutType(data[size+int(length):])
		fields := append(t.Fields(), field)
		t.Members = &fields
	}
	return t, data
}

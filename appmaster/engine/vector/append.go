package vector

// appended keeps Nulls and High as long as the values, after one was added.
func (v *Vector) appended() {
	if v.HasNulls() {
		v.Nulls = append(v.Nulls, false)
	}
	if v.IsWide() {
		v.High = append(v.High, v.Ints[len(v.Ints)-1]>>63)
	}
}

// AppendInt adds a row to a vector of LayoutInts.
func (v *Vector) AppendInt(x int64) {
	v.Ints = append(v.Ints, x)
	v.appended()
}

// AppendBool adds a row to a boolean vector.
func (v *Vector) AppendBool(x bool) { v.AppendInt(int64(Bit(x))) }

// Bit is 1 for true and 0 for false. It compiles without a branch.
func Bit(x bool) int {
	if x {
		return 1
	}
	return 0
}

// AppendDecimal adds an unscaled decimal.
func (v *Vector) AppendDecimal(x Int128) {
	v.AppendInt(0)
	v.SetDecimal(len(v.Ints)-1, x)
}

// AppendFloat adds a row to a double vector, or to a float vector if a float32 holds it.
func (v *Vector) AppendFloat(x float64) {
	v.Floats = append(v.Floats, x)
	v.appended()
}

// AppendBytes adds a copy of x to a string or binary vector.
func (v *Vector) AppendBytes(x []byte) {
	v.Bytes = append(Grown(v.Bytes, len(x)), x...)
	v.EndValue(len(v.Bytes) - len(x))
}

// AppendString adds a copy of x to a string or binary vector.
func (v *Vector) AppendString(x string) {
	v.Bytes = append(Grown(v.Bytes, len(x)), x...)
	v.EndValue(len(v.Bytes) - len(x))
}

// EndValue adds a row made of what the caller appended from start on: to Bytes, for a list to Elems, and for a map or a
// struct to each of Fields.
func (v *Vector) EndValue(start int) {
	end := len(v.Bytes)
	if v.Type.Kind.isNested() {
		end = v.ChildLen()
	}
	v.Spans = append(v.Spans, Span{uint32(start), uint32(end)})
	v.appended()
}

// AppendNull adds a null.
func (v *Vector) AppendNull() {
	switch v.Type.Kind.layout() {
	case LayoutInts:
		v.Ints = append(v.Ints, 0)
	case LayoutFloats:
		v.Floats = append(v.Floats, 0)
	default:
		v.Spans = append(v.Spans, Span{})
	}
	v.appended()
	v.SetNull(v.Len() - 1)
}

// AppendRow adds a copy of row i of src.
func (v *Vector) AppendRow(src *Vector, i int) {
	if src.IsNull(i) {
		v.AppendNull()
		return
	}
	switch v.Type.Kind.layout() {
	case LayoutInts:
		v.AppendDecimal(src.DecimalAt(i))
	case LayoutFloats:
		v.AppendFloat(src.Floats[i])
	case LayoutBytes:
		v.AppendBytes(src.BytesAt(i))
	case LayoutList, LayoutFields:
		start := v.ChildLen()
		v.AppendEntries(src, src.Spans[i])
		v.EndValue(start)
	}
}

// Append adds copies of the given rows of src, or of all if rows is nil.
func (v *Vector) Append(src *Vector, rows []int32) {
	old := v.Len()
	switch v.Type.Kind.layout() {
	case LayoutInts:
		v.appendInts(src, rows)
	case LayoutFloats:
		v.Floats = appendRows(v.Floats, src.Floats, rows)
	case LayoutBytes:
		v.Spans = appendRows(v.Spans, src.Spans, rows)
		v.Bytes = copySpans(v.Bytes, src.Bytes, v.Spans[old:])
	case LayoutList, LayoutFields:
		v.Spans = appendRows(v.Spans, src.Spans, rows)
		start, entries := uint32(v.ChildLen()), Elements(v.Spans[old:])
		for i, child := range v.Children() {
			child.Append(src.Children()[i], entries)
		}
		for i, span := range v.Spans[old:] {
			v.Spans[old+i] = Span{start, start + span.End - span.Start}
			start += span.End - span.Start
		}
	}
	if src.HasNulls() {
		v.Nulls = appendRows(Extended(v.Nulls, old), src.Nulls, rows)
	} else if v.HasNulls() {
		v.Nulls = Extended(v.Nulls, v.Len())
	}
}

// Elements lists the rows that spans cover, one span after another. It is never nil.
func Elements(spans []Span) []int32 {
	rows := make([]int32, 0, len(spans))
	for _, span := range spans {
		for row := span.Start; row < span.End; row++ {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

func (v *Vector) appendInts(src *Vector, rows []int32) {
	old := len(v.Ints)
	if src.IsWide() {
		v.Widen()
		v.High = appendRows(v.High, src.High, rows)
	}
	v.Ints = appendRows(v.Ints, src.Ints, rows)
	if v.IsWide() && !src.IsWide() {
		for _, low := range v.Ints[old:] {
			v.High = append(v.High, low>>63)
		}
	}
}

func appendRows[T any](dst, src []T, rows []int32) []T {
	if rows == nil {
		return append(Grown(dst, len(src)), src...)
	}
	old := len(dst)
	dst = Grown(dst, len(rows))[:old+len(rows)]
	Gather(dst[old:], src, rows)
	return dst
}

// copySpans appends the bytes of spans to dst and points the spans there.
func copySpans(dst, src []byte, spans []Span) []byte {
	const short = 32
	if len(spans) == 0 {
		return dst
	}
	total, first, gaps := 0, spans[0].Start, uint32(0)
	for _, span := range spans {
		total, gaps = total+span.Len(), gaps|(span.Start-first^uint32(total))
	}
	at := len(dst)
	if gaps == 0 {
		for i, span := range spans {
			spans[i] = Span{span.Start - first + uint32(at), span.End - first + uint32(at)}
		}
		return append(Grown(dst, total+short), src[first:][:total]...)
	}
	dst = Grown(dst, total+short)[:at+total+short]
	for i, span := range spans {
		start, n := int(span.Start), span.Len()
		if n <= short && start+short <= len(src) {
			// Two fixed moves cost a fraction of a call to memmove; the next value overwrites the excess.
			to, from := (*[short]byte)(dst[at:]), (*[short]byte)(src[start:])
			*(*[16]byte)(to[:]), *(*[16]byte)(to[16:]) = [16]byte(from[:]), [16]byte(from[16:])
		} else {
			copy(dst[at:], src[start:start+n])
		}
		spans[i] = Span{uint32(at), uint32(at + n)}
		at += n
	}
	return dst[:at]
}

// Gather sets dst[i] to src[rows[i]], in a buffer that it reuses as Sized does.
func Gather[T any](dst, src []T, rows []int32) []T {
	dst = Sized(dst, len(rows))
	for i, row := range rows {
		dst[i] = src[row]
	}
	return dst
}

// Take makes v the given rows of src, which may repeat and be in any order. Text, elements and fields stay src's.
func (v *Vector) Take(src *Vector, rows []int32) {
	v.Elems, v.Fields, v.Bytes, v.Dict, v.borrowed = src.Elems, src.Fields, src.Bytes, src.Dict, true
	v.Nulls, v.High, v.Codes = take(v.Nulls, src.Nulls, rows), take(v.High, src.High, rows), take(v.Codes, src.Codes, rows)
	v.Ints, v.Floats, v.Spans = take(v.Ints, src.Ints, rows), take(v.Floats, src.Floats, rows), take(v.Spans, src.Spans, rows)
}

func take[T any](dst, src []T, rows []int32) []T {
	if len(src) == 0 {
		return dst[:0]
	}
	return Gather(dst, src, rows)
}

// Repeat makes v n times row i of src, sharing its text as Take does.
func (v *Vector) Repeat(src *Vector, i, n int) {
	v.Elems, v.Fields, v.Bytes, v.Dict, v.borrowed = src.Elems, src.Fields, src.Bytes, src.Dict, true
	v.Nulls, v.High, v.Codes = repeat(v.Nulls, src.Nulls, i, n), repeat(v.High, src.High, i, n), repeat(v.Codes, src.Codes, i, n)
	v.Ints, v.Floats, v.Spans = repeat(v.Ints, src.Ints, i, n), repeat(v.Floats, src.Floats, i, n), repeat(v.Spans, src.Spans, i, n)
}

func repeat[T any](dst, src []T, i, n int) []T {
	if len(src) == 0 {
		return dst[:0]
	}
	dst = Sized(dst, n)
	for j := range dst {
		dst[j] = src[i]
	}
	return dst
}

// SetAllNull makes v n nulls.
func (v *Vector) SetAllNull(n int) {
	v.Resize(n)
	clear(v.Ints)
	clear(v.Floats)
	clear(v.Spans)
	v.Nulls = repeat(v.Nulls, []bool{true}, 0, n)
}

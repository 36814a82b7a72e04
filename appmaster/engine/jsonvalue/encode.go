package jsonvalue

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Encoder writes values as Spark does: a struct leaves out its null fields, a map's keys become text, and binary is base64.
type Encoder struct {
	Zone *time.Location // in which timestamps are written, with their offset; nil is UTC
	// Millis gives every timestamp three digits of a second, as Spark does. Otherwise each has as many as it needs.
	Millis bool
}

// Append appends a row of v.
func (e *Encoder) Append(dst []byte, v *vector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case vector.KindString:
		return AppendString(dst, v.BytesAt(row))
	case vector.KindBinary:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.BytesAt(row)), '"')
	case vector.KindTimestamp, vector.KindTimestampNTZ:
		return append(e.AppendTime(append(dst, '"'), v.Ints[row], v.Type.Kind == vector.KindTimestamp), '"')
	case vector.KindList:
		return append(e.appendElements(append(dst, '['), v.Elems, v.Spans[row]), ']')
	case vector.KindStruct:
		return append(e.appendFields(append(dst, '{'), v, int(v.Spans[row].Start)), '}')
	case vector.KindMap:
		return append(e.appendEntries(append(dst, '{'), v.Fields[0], v.Fields[1], v.Spans[row]), '}')
	case vector.KindFloat, vector.KindDouble:
		if x := v.Floats[row]; !math.IsNaN(x) && !math.IsInf(x, 0) {
			return v.AppendText(dst, row)
		}
	case vector.KindDate, vector.KindYearMonth, vector.KindDayTime:
	default:
		return v.AppendText(dst, row)
	}
	return append(v.AppendText(append(dst, '"'), row), '"')
}

// AppendTime appends a timestamp, with or without a zone, in ISO 8601 and no quotes.
func (e *Encoder) AppendTime(dst []byte, micros int64, zoned bool) []byte {
	at := time.UnixMicro(micros).UTC()
	if zoned && e.Zone != nil {
		// An offset is written without its seconds, which some had long ago.
		if _, offset := at.In(e.Zone).Zone(); offset%60 == 0 || e.Millis {
			at = at.In(e.Zone)
		}
	}
	const offset = "Z07:00"
	layout := "2006-01-02T15:04:05.999999" + offset
	if e.Millis {
		layout = "2006-01-02T15:04:05.000" + offset
	}
	if !zoned {
		layout = layout[:len(layout)-len(offset)]
	}
	return at.AppendFormat(dst, layout)
}

func (e *Encoder) appendElements(dst []byte, elements *vector.Vector, span vector.Span) []byte {
	for row := span.Start; row < span.End; row++ {
		if row > span.Start {
			dst = append(dst, ',')
		}
		dst = e.Append(dst, elements, int(row))
	}
	return dst
}

func (e *Encoder) appendFields(dst []byte, v *vector.Vector, row int) []byte {
	start := len(dst)
	for i, field := range v.Type.Fields() {
		if v.Fields[i].IsNull(row) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = e.Append(append(AppendString(dst, []byte(field.Name)), ':'), v.Fields[i], row)
	}
	return dst
}

func (e *Encoder) appendEntries(dst []byte, keys, values *vector.Vector, span vector.Span) []byte {
	for row := int(span.Start); row < int(span.End); row++ {
		if row > int(span.Start) {
			dst = append(dst, ',')
		}
		start := len(dst)
		if dst = e.Append(dst, keys, row); dst[start] != '"' {
			dst = AppendString(dst[:start], bytes.Clone(dst[start:]))
		}
		dst = e.Append(append(dst, ':'), values, row)
	}
	return dst
}

// AppendString writes U+FFFD for bytes that aren't UTF-8, which JSON can't hold.
func AppendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	plain := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if size > 1 {
			i += size - 1
			continue
		}
		dst, plain = append(dst, text[plain:i]...), i+1
		if short := strings.IndexByte("\"\\\n\r\t\b\f", c); short >= 0 {
			dst = append(dst, '\\', `"\nrtbf`[short])
		} else {
			dst = fmt.Appendf(dst, `\u%04X`, r)
		}
	}
	return append(append(dst, text[plain:]...), '"')
}

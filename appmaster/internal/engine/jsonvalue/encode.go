package jsonvalue

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// Encoder writes values as Spark does: a struct leaves out its null fields, a map's keys become text, and binary is base64.
type Encoder struct {
	Zone *time.Location // in which timestamps are written, with their offset; nil is UTC

	printer   *textvalue.Printer // if it follows Rules. Otherwise a timestamp has as many digits as it needs
	keepNulls bool
	field     []byte
	keys      map[*vector.Schema][][]byte
}

// Append appends a row of v.
func (e *Encoder) Append(dst []byte, v *vector.Vector, row int) []byte {
	if v.IsNull(row) {
		return append(dst, "null"...)
	}
	if kind := v.Type.Kind; e.printer != nil && kind == vector.KindDecimal {
		return e.printer.Append(dst, v, row)
	} else if e.printer != nil && v.Type.IsTime() {
		e.field = e.printer.Append(e.field[:0], v, row)
		return AppendString(dst, e.field)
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
		return e.AppendObject(dst, e.keysOf(v.Type), v.Fields, int(v.Spans[row].Start))
	case vector.KindMap:
		return append(e.appendEntries(append(dst, '{'), v.Fields[0], v.Fields[1], v.Spans[row]), '}')
	case vector.KindFloat, vector.KindDouble:
		if x := v.Floats[row]; !math.IsNaN(x) && !math.IsInf(x, 0) {
			return v.AppendText(dst, row)
		}
	case vector.KindDate, vector.KindYearMonth, vector.KindDayTime, vector.KindCalendar:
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
		if _, offset := at.In(e.Zone).Zone(); offset%60 == 0 {
			at = at.In(e.Zone)
		}
	}
	const offset = "Z07:00"
	layout := "2006-01-02T15:04:05.999999" + offset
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

// Keys writes the names of some columns for AppendObject.
func Keys(schema vector.Schema) [][]byte {
	keys := make([][]byte, len(schema))
	for i, field := range schema {
		keys[i] = append(AppendString(nil, []byte(field.Name)), ':')
	}
	return keys
}

func (e *Encoder) keysOf(t vector.Type) [][]byte {
	if e.keys == nil {
		e.keys = map[*vector.Schema][][]byte{}
	}
	keys, ok := e.keys[t.Members]
	if !ok {
		keys = Keys(t.Fields())
		e.keys[t.Members] = keys
	}
	return keys
}

// AppendObject appends a row of some columns.
func (e *Encoder) AppendObject(dst []byte, keys [][]byte, columns []*vector.Vector, row int) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for i, column := range columns {
		if column.IsNull(row) && !e.keepNulls {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = e.Append(append(dst, keys[i]...), column, row)
	}
	return append(dst, '}')
}

func (e *Encoder) appendEntries(dst []byte, keys, values *vector.Vector, span vector.Span) []byte {
	for row := int(span.Start); row < int(span.End); row++ {
		if row > int(span.Start) {
			dst = append(dst, ',')
		}
		start := len(dst)
		if e.printer != nil && keys.Type.Kind >= vector.KindDate && keys.Type.Layout() == vector.LayoutInts { // Spark shows how it holds them.
			dst = strconv.AppendInt(dst, keys.Ints[row], 10)
		} else if e.printer != nil && keys.Type.Kind == vector.KindStruct {
			dst = AppendString(dst, appendBracketed(nil, keys, row))
		} else {
			dst = e.Append(dst, keys, row)
		}
		if dst[start] != '"' {
			dst = AppendString(dst[:start], bytes.Clone(dst[start:]))
		}
		dst = e.Append(append(dst, ':'), values, row)
	}
	return dst
}

// appendBracketed appends a struct of plain values as in [1,a].
func appendBracketed(dst []byte, v *vector.Vector, row int) []byte {
	for i, field := range v.Fields {
		dst = field.AppendCast(append(dst, "[,"[min(i, 1)]), int(v.Spans[row].Start))
	}
	return append(dst, ']')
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

package jsonl

import (
	"encoding/base64"
	"fmt"
	"io"
	"math"
	"time"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Encoding is JSON lines with a user's options for writing it. As in Spark, a null's key is left out.
type Encoding struct{ Compression format.Compression }

// Extension implements format.Encoding.
func (e Encoding) Extension(vector.Schema) (string, error) {
	extension, err := e.Compression.Extension()
	return ".json" + extension, err
}

// NewEncoder implements format.Encoding.
func (e Encoding) NewEncoder(w io.Writer, schema vector.Schema) (format.Encoder, error) {
	prefixes := make([][]byte, len(schema))
	for i, field := range schema {
		prefixes[i] = append(appendString(nil, []byte(field.Name)), ':')
	}
	return format.NewTextEncoder(w, e.Compression, nil, func(dst []byte, batch *vector.Batch, row int) []byte {
		dst = append(dst, '{')
		start := len(dst)
		for i, column := range batch.Columns {
			if column.IsNull(row) {
				continue
			}
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = appendValue(append(dst, prefixes[i]...), column, row)
		}
		return append(dst, '}', '\n')
	})
}

func appendValue(dst []byte, v *vector.Vector, row int) []byte {
	switch kind := v.Type.Kind; {
	case v.IsNull(row):
		return append(dst, "null"...)
	case kind == vector.KindString:
		return appendString(dst, v.BytesAt(row))
	case kind == vector.KindBinary:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.BytesAt(row)), '"')
	case kind == vector.KindTimestamp:
		return time.UnixMicro(v.Ints[row]).UTC().AppendFormat(dst, `"2006-01-02T15:04:05.999999Z07:00"`)
	case kind == vector.KindDate || kind == vector.KindDouble && (math.IsNaN(v.Floats[row]) || math.IsInf(v.Floats[row], 0)):
		return append(v.AppendText(append(dst, '"'), row), '"')
	case kind != vector.KindList:
		return v.AppendText(dst, row)
	}
	dst = append(dst, '[')
	for span, i := v.Spans[row], 0; i < span.Len(); i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendValue(dst, v.Elems, int(span.Start)+i)
	}
	return append(dst, ']')
}

// appendString writes U+FFFD for bytes that aren't UTF-8, which JSON can't hold.
func appendString(dst, text []byte) []byte {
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
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		default:
			dst = fmt.Appendf(dst, `\u%04x`, r)
		}
	}
	return append(append(dst, text[plain:]...), '"')
}

package jsonl

import (
	"cmp"
	"io"

	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/jsonvalue"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Encoding is JSON lines with a user's options for writing it. As in Spark, a null's key is left out.
type Encoding struct {
	Compression format.Compression
	Zone        string // in which timestamps are written; empty means UTC
}

// Extension implements format.Encoding.
func (e Encoding) Extension(vector.Schema) (string, error) {
	extension, err := e.Compression.Extension()
	return ".json" + extension, err
}

// NewEncoder implements format.Encoding.
func (e Encoding) NewEncoder(w io.Writer, schema vector.Schema) (format.Encoder, error) {
	zone, err := vector.LoadZone(cmp.Or(e.Zone, "UTC"))
	if err != nil {
		return nil, err
	}
	prefixes, values := make([][]byte, len(schema)), &jsonvalue.Encoder{Zone: zone}
	for i, field := range schema {
		prefixes[i] = append(jsonvalue.AppendString(nil, []byte(field.Name)), ':')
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
			dst = values.Append(append(dst, prefixes[i]...), column, row)
		}
		return append(dst, '}', '\n')
	})
}

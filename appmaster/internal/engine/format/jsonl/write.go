package jsonl

import (
	"cmp"
	"io"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
)

// Encoding is JSON lines with a user's options for writing it. As in Spark, a null's key is left out.
type Encoding struct {
	format.TextOutput
	Zone  string           // in which timestamps are written; empty means UTC
	Rules *jsonvalue.Rules // if given, values are written as Spark writes them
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
	values, end := &jsonvalue.Encoder{Zone: zone}, e.LineEnding()
	if e.Rules != nil {
		if values, err = e.Rules.NewEncoder(vector.Struct(schema...)); err != nil {
			return nil, err
		}
	}
	keys := jsonvalue.Keys(schema)
	return e.NewTextEncoder(w, nil, func(dst []byte, batch *vector.Batch, row int) []byte {
		return append(values.AppendObject(dst, keys, batch.Columns, row), end...)
	})
}

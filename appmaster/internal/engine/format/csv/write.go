package csv

import (
	"bytes"
	"cmp"
	"io"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/csvvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
)

// Encoding is CSV with a user's options for writing it.
type Encoding struct {
	Header    bool
	Delimiter byte // 0 means a comma
	NullValue string
	format.TextOutput
	Zone string // timestamps are written in it, with their offset; empty or UTC writes none

	// Rules, if given, has the files written as Spark writes them, in place of Delimiter, NullValue and Zone.
	Rules  *csvvalue.Rules
	Suffix string // if not csv
}

// Extension implements format.Encoding.
func (e Encoding) Extension(schema vector.Schema) (string, error) {
	extension, err := e.Compression.Extension()
	return "." + cmp.Or(e.Suffix, "csv") + extension, cmp.Or(err, checkFlat(schema, e.Rules != nil))
}

// CheckAppend implements format.Appender. A first row is a header if it has some column's name.
func (e Encoding) CheckAppend(existing *format.Piece, schema vector.Schema) error {
	f, err := Format{Header: true, HasSkipLines: true, Delimiter: cmp.Or(e.Delimiter, ',')}.open(existing)
	if err != nil || f.width == 0 {
		return nil //nolint:nilerr // It may be read with options that a write doesn't know, such as an encoding.
	}
	named := 0
	for _, name := range f.names {
		named += vector.Bit(schema.Index(name) >= 0)
	}
	switch {
	case e.Header && named == 0:
		return existing.Invalid("starts with none of this write's column names; leave out frame.Header, or match the table's names and delimiter")
	case !e.Header && named == f.width:
		return existing.Invalid("has a header, so the rows of a file without one would be misread; add frame.Header")
	}
	return nil
}

// NewEncoder implements format.Encoding.
func (e Encoding) NewEncoder(w io.Writer, schema vector.Schema) (format.Encoder, error) {
	if e.Rules != nil {
		return e.newRuledEncoder(w, schema)
	}
	zone, err := vector.LoadZone(cmp.Or(e.Zone, "UTC"))
	if err != nil {
		return nil, err
	}
	rows := &rowWriter{times: jsonvalue.Encoder{Zone: zone}, dialect: dialect{delimiter: cmp.Or(e.Delimiter, ',')}, null: e.NullValue}
	for _, c := range []byte{rows.delimiter, quote, '\n', '\r'} {
		rows.special[c] = true
	}
	var header []byte
	if e.Header {
		// Quoted, no name can be taken for another delimiter.
		forHeader := *rows
		for _, c := range []byte(delimiters) {
			forHeader.special[c] = true
		}
		header = forHeader.appendRow(nil, namesOf(schema), 0)
	}
	return e.NewTextEncoder(w, header, rows.appendRow)
}

func namesOf(schema vector.Schema) *vector.Batch {
	names := &vector.Batch{Len: 1}
	for i, field := range schema {
		names.Columns = append(names.Columns, vector.New(vector.String))
		names.Columns[i].AppendString(field.Name)
	}
	return names
}

func (e Encoding) newRuledEncoder(w io.Writer, schema vector.Schema) (format.Encoder, error) {
	end := e.LineEnding()
	rows, err := e.Rules.NewWriter(vector.Struct(schema...), end)
	if err != nil {
		return nil, err
	}
	appendRow := func(dst []byte, batch *vector.Batch, row int) []byte {
		if record := rows.Append(dst, batch.Columns, row); len(record) > len(dst) {
			return append(record, end...)
		}
		return dst // Spark leaves out a lone null.
	}
	var header []byte
	if e.Header {
		header = appendRow(nil, namesOf(schema), 0)
	}
	return e.NewTextEncoder(w, header, appendRow)
}

type rowWriter struct {
	dialect
	null    string
	special [256]bool // characters that need quotes
	field   []byte
	times   jsonvalue.Encoder
}

func (w *rowWriter) appendRow(dst []byte, batch *vector.Batch, row int) []byte {
	start := len(dst)
	for i, column := range batch.Columns {
		if i > 0 {
			dst = append(dst, w.delimiter)
		}
		field := len(dst)
		if column.IsNull(row) {
			dst = append(dst, w.null...)
		} else if dst = w.appendValue(dst, column, row); w.needsQuotes(dst[field:]) {
			dst = w.quote(dst, field)
		}
	}
	if w.isBlank(dst[start:]) {
		// Readers skip a blank line, and this is a row: it has only nulls.
		dst = append(dst, `""`...)
	}
	return append(dst, '\n')
}

func (w *rowWriter) appendValue(dst []byte, v *vector.Vector, row int) []byte {
	if v.Type.Kind == vector.KindTimestamp && w.times.Zone != time.UTC {
		return w.times.AppendTime(dst, v.Ints[row], true)
	}
	return v.AppendText(dst, row)
}

func (w *rowWriter) needsQuotes(text []byte) bool {
	for _, c := range text {
		if w.special[c] {
			return true
		}
	}
	return len(text) == 0 || text[0] <= ' ' || string(text) == w.null
}

// quote puts what dst has from start on in quotes.
func (w *rowWriter) quote(dst []byte, start int) []byte {
	w.field = append(w.field[:0], dst[start:]...)
	dst = append(dst[:start], quote)
	for part := range bytes.SplitAfterSeq(w.field, []byte{quote}) {
		dst = append(append(dst, part...), quote)
	}
	return dst
}

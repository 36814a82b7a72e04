package csv

import (
	"bytes"
	"errors"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

// reader reads the files of one table.
type reader struct {
	Format  Format
	Columns vector.Schema
	First   string   // the name of the file that gave Columns
	Keys    []string // see format.Input
	Commas  []bool   // for each column, whether its numbers have a decimal comma
}

// chunk is some rows of a block of records.
type chunk struct {
	*reader
	piece    *format.Piece
	file     *file
	fields   []int // where each of the table's columns is in the file
	records  records
	offset   int64 // of the block
	first, n int   // the rows

	wanted         []int
	values         []*vector.Vector
	texts, pointed *vector.Vector
}

func (r *reader) Read(piece *format.Piece, request source.Request, emit func(source.Chunk) error) error {
	if r.Format.Rules != nil {
		return r.readByRules(piece, request, emit)
	}
	c := &chunk{reader: r, wanted: request.Columns}
	for _, column := range request.Columns {
		c.values = append(c.values, vector.New(r.Columns[column].Type))
	}
	return c.each(piece, func() error { return emit(c) })
}

// each makes c every chunk of a piece in turn.
func (c *chunk) each(piece *format.Piece, use func() error) (err error) {
	c.piece, c.texts, c.pointed = piece, vector.New(vector.String), vector.New(vector.String)
	if c.file, err = c.Format.open(piece); err != nil || c.file.width == 0 {
		return err
	}
	text := c.file.text
	if c.fields, err = c.fieldsIn(c.file); err != nil {
		return err
	}
	start, err := c.file.firstRecord()
	if err != nil || start >= text.End {
		return err
	}
	lines, err := text.Lines(start)
	if err != nil {
		return err
	}
	defer lines.Close()
	for used := 0; lines.Offset+int64(used) < text.End; {
		more, err := lines.Next(used)
		if err != nil {
			return err
		} else if !more && len(lines.Block) > 0 {
			return text.Invalid(lines.Offset, "%w", errUnclosed)
		} else if !more {
			break
		}
		if used, err = c.eachInBlock(lines, use); err != nil {
			return err
		}
	}
	text.Done()
	return nil
}

func (c *chunk) eachInBlock(lines *format.Lines, use func() error) (int, error) {
	f := c.file
	used, wrong := f.tokenize(&c.records, lines.Block, len(lines.Before(f.text.End)), f.width)
	if c.records.skipped >= 0 && c.Format.EmptyRows == EmptyRowsByOrigin && c.piece.Notice == "" {
		var err error
		if c.piece.Notice, err = f.skippedEmptyRow(c.piece.Location, lines.Offset+int64(c.records.skipped)); err != nil {
			return 0, err
		}
	}
	rows := (len(c.records.ends) - 1) / f.width
	if c.offset, c.first = lines.Offset, 0; wrong == nil && rows > 0 && f.doubts(c.Format.Totals) {
		var err error
		if rows, err = c.aboveTotals(lines, used, rows); err != nil {
			return 0, err
		}
	}
	for ; c.first < rows; c.first += c.n {
		c.n = min(rows-c.first, vector.BatchRows)
		if err := use(); err != nil {
			return 0, err
		}
	}
	offset := lines.Offset + int64(used)
	switch {
	case wrong == nil || errors.Is(wrong, errUnclosed):
		return used, nil
	case !errors.As(wrong, new(widthError)):
		return 0, f.text.Invalid(offset, "%w", wrong)
	case c.Format.Header && rows == 0 && lines.Offset == f.data:
		return 0, f.text.Invalid(offset, "%w as the header has; %s, or else mend the row or add frame.Lenient", wrong, skipHint)
	default:
		return 0, f.text.Invalid(offset, "%w; mend it, or add frame.Lenient to pad short rows and cut long ones", wrong)
	}
}

func (c *chunk) Len() int { return c.n }

func (c *chunk) Column(i int, rows []int32) (*vector.Vector, error) {
	if rows == nil {
		rows = vector.AllRows(c.n)
	}
	column, values := c.wanted[i], c.values[i]
	if c.fields[column] == absent {
		values.SetAllNull(len(rows))
		return values, nil
	}
	if values.Type.Layout() == vector.LayoutBytes {
		c.gather(values, c.fields[column], rows)
		return values, c.checkText(values, rows)
	}
	texts := c.textsOf(column, rows, values.Type.IsNumeric() && c.Commas[column])
	for bad := values.Parse(texts); bad >= 0; bad = values.ParseFrom(texts, bad+1) {
		if !c.Format.Lenient && !c.Format.Header && bytes.EqualFold(c.texts.BytesAt(bad), []byte(c.Columns[column].Name)) {
			return nil, c.file.text.Invalid(c.offsetOf(rows[bad]), "the row has the columns' names; add frame.Header")
		} else if !c.Format.Lenient {
			return nil, c.file.text.Invalid(c.offsetOf(rows[bad]), "%s in the column %q is not of type %v; mend it or the schema, "+
				"or see frame.NullValue, frame.DecimalComma and frame.Lenient", format.Excerpt(c.texts.BytesAt(bad)), c.Columns[column].Name, values.Type)
		}
		values.SetNull(bad)
	}
	format.PutInZone(values, texts, c.file.text.Zone)
	return values, nil
}

func (c *chunk) textsOf(column int, rows []int32, decimalComma bool) *vector.Vector {
	c.gather(c.texts, c.fields[column], rows)
	if !decimalComma {
		return c.texts
	}
	c.pointed.Reset()
	for row := range rows {
		start := len(c.pointed.Bytes)
		c.pointed.Bytes = format.AppendWithPoint(c.pointed.Bytes, c.texts.BytesAt(row))
		c.pointed.EndValue(start)
	}
	c.pointed.Nulls = append(c.pointed.Nulls, c.texts.Nulls...)
	return c.pointed
}

// endsOf returns the separators from the one before a field of the chunk's first row.
func (c *chunk) endsOf(field int) []int32 {
	return c.records.ends[c.first*c.file.width+field:]
}

// fillSpans returns 0 if a field is empty. Inlined, its loop would run out of registers.
//
//go:noinline
func fillSpans(spans []vector.Span, ends, rows []int32, width int) (shortest uint32) {
	spans, shortest = spans[:len(rows)], 1
	for i, row := range rows {
		pair := ends[int(row)*width:][:2]
		start, end := uint32(pair[0]+1), uint32(pair[1])
		if spans[i] = (vector.Span{Start: start, End: end}); start == end {
			shortest = 0
		}
	}
	return shortest
}

// dropQuotes returns 0 if a field is then empty. Most columns have no quotes, so it first looks without writing.
func dropQuotes(spans []vector.Span, text []byte) (shortest uint32) {
	for len(spans) > 0 && text[spans[0].Start] != quote {
		spans = spans[1:]
	}
	shortest = 1
	for i, span := range spans {
		quoted := uint32(vector.Bit(text[span.Start] == quote))
		spans[i] = vector.Span{Start: span.Start + quoted, End: span.End - quoted}
		shortest = min(shortest, spans[i].End-spans[i].Start)
	}
	return shortest
}

// gather points a string vector at one field of each row.
func (c *chunk) gather(v *vector.Vector, field int, rows []int32) {
	text, width := c.records.text, c.file.width
	v.Resize(len(rows))
	v.Borrow(text)
	spans := v.Spans[:len(rows)]
	shortest := fillSpans(spans, c.endsOf(field), rows, width)
	if field == width-1 && c.records.returns {
		for i, span := range spans {
			spans[i].End = span.Start + uint32(len(trimReturns(text[span.Start:span.End])))
			shortest = min(shortest, spans[i].End-span.Start)
		}
	}
	if c.records.quotes {
		shortest = min(shortest, dropQuotes(spans, text))
	}
	null := c.Format.NullValue
	if c.Format.Rules != nil {
		null = c.Format.Rules.Null
	}
	if shortest == 0 || null != "" {
		for i, span := range spans {
			if span.Len() == 0 && !c.records.spelled || string(text[span.Start:span.End]) == null {
				v.SetNull(i)
			}
		}
	}
}

func (c *chunk) checkText(v *vector.Vector, rows []int32) error {
	if v.Type.Kind == vector.KindBinary || c.records.isUTF8() {
		return nil
	}
	for i, row := range rows {
		if err := c.file.text.CheckUTF8(c.offsetOf(row), v.BytesAt(i)); err != nil {
			return err
		}
	}
	return nil
}

func (c *chunk) offsetOf(row int32) int64 {
	if len(c.records.starts) > 0 {
		return c.offset + int64(c.records.starts[c.first+int(row)])
	}
	return c.offset + int64(c.records.ends[(c.first+int(row))*c.file.width]) + 1
}

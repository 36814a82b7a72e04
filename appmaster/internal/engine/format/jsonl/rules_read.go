package jsonl

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// ruledChunk is a chunk that is read by Rules. A record that isn't a strict object is rewritten after the end of its block.
type ruledChunk struct {
	*chunk
	piece *format.Piece
	emit  func(source.Chunk) error

	stored   int     // the length of the block as it was read
	extended []byte  // the buffer for a block with rewritten records
	origins  []int32 // for each byte of those, where it was
	document jsonvalue.Document

	parsed  vector.Type    // the wanted columns with all their fields, but that for malformed records
	corrupt int            // the position of that column among the wanted, or -1
	judged  *vector.Vector // a list of parsed, if it matters which records are malformed
}

func (r *reader) readByRules(piece *format.Piece, request source.Request, emit func(source.Chunk) error) (err error) {
	rules := r.Format.Rules
	c := &ruledChunk{chunk: r.newChunk(request), piece: piece, emit: emit, document: jsonvalue.Document{Syntax: rules.Syntax}}
	c.Lenient, c.corrupt = true, slices.Index(request.Columns, rules.CorruptIn(r.Columns))
	if c.decoder, err = rules.NewDecoder(); err != nil {
		return err
	}
	// Where Spark has the bytes at hand, what it reads as a string is the JSON as it was written.
	if r.Format.Encoding == "" && !(r.Format.MultiLine && format.IsCompressed(piece.Location)) {
		c.decoder.Source = c.source
	}
	var parsed vector.Schema
	positions := map[string]int{}
	for i, column := range request.Columns {
		if i != c.corrupt {
			parsed, positions[r.Columns[column].Name] = append(parsed, r.Columns[column]), i+1
		}
	}
	c.parsed, c.column = vector.Struct(parsed...), func(name string) int { return positions[name] - 1 }
	if c.corrupt >= 0 || rules.Mode != textvalue.Permissive {
		c.judged = vector.New(vector.List(c.parsed))
	}
	if c.text, err = format.OpenText(piece, r.Format.TextOptions); err != nil {
		return err
	} else if c.text.Doubt != "" {
		c.text.Notify("%s", c.text.Doubt)
	} else if piece.Start == 0 && !c.MultiLine && c.LineSep == "" && spansLines(c.text) && !bytes.HasPrefix(c.text.Head[c.text.First:], []byte("[{")) {
		c.text.Notify("seems to have objects that span lines, but each line was read alone, as in Spark; add multiLine=True")
	}
	return r.Format.eachRecords(c.text, c.readBlock)
}

func (c *ruledChunk) source(start, end int) []byte {
	if start >= c.stored {
		start, end = int(c.origins[start-c.stored]), int(c.origins[end-c.stored])
	}
	return c.block[start:end]
}

func (c *ruledChunk) readBlock(block []byte, cut func(int) (int, int)) (err error) {
	c.block, c.stored, c.origins, c.mayEscape = block, len(block), c.origins[:0], bytes.IndexByte(block, '\\') >= 0
	for at, valid := 0, utf8.Valid(block); at < len(block) && err == nil; {
		end, next := cut(at)
		record := vector.Span{Start: uint32(at), End: uint32(end)}
		switch {
		case !valid && !utf8.Valid(block[at:end]):
			err = c.malformed(record)
		case c.judged == nil && block[at] == '{' && block[end] < ' ' && c.takeObject(block[:end+1], at):
			err = c.endRow(vector.Span{})
		default:
			err = c.readRecord(record)
		}
		at = next
	}
	if err != nil {
		return err
	}
	return c.flush()
}

func (c *ruledChunk) takeObject(text []byte, at int) bool {
	end, _ := c.readObject(text, at, c.note) // which is lenient
	if end < 0 {
		c.clearRow()
	}
	return end >= 0
}

// endRow takes the record's place if it is malformed.
func (c *ruledChunk) endRow(record vector.Span) error {
	if c.corrupt >= 0 {
		c.columns[c.corrupt].found[c.n] = record
	}
	if c.n++; c.n < vector.BatchRows {
		return nil
	}
	return c.flush()
}

func (c *ruledChunk) flush() (err error) {
	if c.n > 0 {
		err = c.emit(c)
	}
	c.clear()
	return err
}

// readRecord takes any record, the slow way.
func (c *ruledChunk) readRecord(record vector.Span) (err error) {
	d := &c.document
	valid := d.Read(c.block[record.Start:record.End])
	if !valid && d.IsBlank() {
		return nil
	} else if !valid && (c.Rules.Mode != textvalue.Permissive || !c.salvage(c.block[record.Start:record.End])) {
		return c.malformed(record)
	}
	start, end := c.place(record)
	objects := []int{start}
	if c.block[start] == '[' {
		objects = objects[:0]
		jsonvalue.EachItem(c.block, start, func(at int) int {
			objects = append(objects, at)
			return jsonvalue.SkipValue(c.block, at, 0)
		})
	}
	if slices.ContainsFunc(objects, func(at int) bool { return c.block[at] != '{' }) {
		return c.malformed(record)
	} else if valid && c.fits(start, end) {
		record = vector.Span{}
	} else if c.Rules.Mode != textvalue.Permissive {
		return c.malformed(record)
	}
	for i := 0; i < len(objects) && err == nil; i++ {
		c.takeObject(c.block, objects[i])
		err = c.endRow(record)
	}
	return err
}

func (c *ruledChunk) salvage(record []byte) bool {
	d, t := &c.document, c.parsed
	if d.Text[d.Start] == '[' {
		t = vector.List(t)
	}
	return d.Salvage(record, t, c.Encoding == "")
}

// place returns where the document's value is in the block, to which it adds one that was rewritten.
func (c *ruledChunk) place(record vector.Span) (start, end int) {
	d := &c.document
	if len(d.Origins) == 0 {
		return int(record.Start) + d.Start, int(record.Start) + d.End
	}
	if len(c.block) == c.stored {
		c.extended = append(c.extended[:0], c.block...)
	}
	start, c.extended = len(c.extended), append(c.extended, d.Text...)
	for _, origin := range d.Origins {
		c.origins = append(c.origins, int32(record.Start)+origin)
	}
	c.block, c.mayEscape = c.extended, true
	return start + d.Start, start + d.End
}

// fits reports whether the wanted values of a record are all of their types, if that matters.
func (c *ruledChunk) fits(start, end int) bool {
	if c.judged == nil {
		return true
	}
	c.judged.Reset()
	if c.block[start] == '{' {
		return c.decoder.AppendChecked(c.judged.Elems, c.block, start, end) == nil
	}
	return c.decoder.AppendChecked(c.judged, c.block, start, end) == nil
}

func (c *ruledChunk) malformed(record vector.Span) error {
	switch text := c.block[record.Start:record.End]; c.Rules.Mode {
	case textvalue.FailFast:
		return c.piece.Invalid("%w", textvalue.Malformed(text))
	case textvalue.DropMalformed:
		return nil
	default:
		if c.corrupt < 0 && c.piece.Notice == "" {
			c.text.Notify(`has %s, which is no JSON object and was read as nulls, as in Spark; to refuse such records add mode="FAILFAST"`, format.Excerpt(text))
		}
		return c.endRow(record)
	}
}

func (c *ruledChunk) Column(i int, rows []int32) (*vector.Vector, error) {
	if rows == nil {
		rows = vector.AllRows(c.n)
	}
	column := &c.columns[i]
	switch v := column.values; {
	case i == c.corrupt:
		v = column.pointing
		v.Resize(len(rows))
		v.Borrow(c.block)
		for i, row := range rows {
			if v.Spans[i] = column.found[row]; v.Spans[i].Len() == 0 {
				v.SetNull(i)
			}
		}
		return v, nil
	case v.Type.Kind == vector.KindString && c.allStartWith(column.found, rows, '"', '"') && c.point(column.pointing, column.found, rows):
		return column.pointing, nil
	case v.Type.IsNumeric() && c.allStartWith(column.found, rows, '-', '9') && c.point(c.texts, column.found, rows) && v.Parse(c.texts) < 0:
		return v, nil
	}
	return c.decode(column, rows)
}

// allStartWith reports whether the first byte of each value is in a range, and none is -0.
func (c *ruledChunk) allStartWith(found []vector.Span, rows []int32, least, greatest byte) bool {
	for _, row := range rows {
		if span := found[row]; span.Len() > 0 && c.block[span.Start]-least > greatest-least || string(c.block[span.Start:span.End]) == "-0" {
			return false
		}
	}
	return true
}

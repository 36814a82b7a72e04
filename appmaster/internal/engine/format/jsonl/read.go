package jsonl

import (
	"bytes"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
)

// reader reads the files of one table.
type reader struct {
	Format  Format
	Columns vector.Schema
}

// chunk is some rows of a block.
type chunk struct {
	objects
	n         int
	mayEscape bool // the block has a backslash
	columns   []chunkColumn
	texts     *vector.Vector
	decoder   *jsonvalue.Decoder
}

type chunkColumn struct {
	name  string
	found []vector.Span // each row's value in the block; empty if it has none
	// A vector that points into the block loses its own buffer, so there is one for each way.
	values, pointing *vector.Vector
}

func (r *reader) newChunk(request source.Request) *chunk {
	c := &chunk{objects: objects{Format: r.Format, lastRow: make([]int64, len(request.Columns))}, texts: vector.New(vector.String)}
	for i, column := range request.Columns {
		t := request.Type(r.Columns, i)
		c.columns = append(c.columns, chunkColumn{r.Columns[column].Name, make([]vector.Span, vector.BatchRows), vector.New(t), vector.New(t)})
	}
	return c
}

func (r *reader) Read(piece *format.Piece, request source.Request, emit func(source.Chunk) error) error {
	if r.Format.Rules != nil {
		return r.readByRules(piece, request, emit)
	}
	c, wanted := r.newChunk(request), keys{}
	for _, column := range c.columns {
		wanted.add(strings.ToLower(column.name))
	}
	c.decoder = &jsonvalue.Decoder{IgnoreCase: true}
	c.column = func(name string) int {
		if column, ok := wanted[strings.ToLower(name)]; ok {
			return column
		}
		return -1
	}
	return c.eachBlock(piece, func() (err error) {
		c.decoder.Zone = c.text.Zone
		c.mayEscape = bytes.IndexByte(c.block, '\\') >= 0
		for at := 0; at < len(c.block) && err == nil; {
			if at, err = c.fill(at); err == nil && c.n > 0 {
				err = emit(c)
			}
		}
		return err
	})
}

// fill takes rows from an offset in the block, and returns the offset after them.
func (c *chunk) fill(at int) (next int, err error) {
	for c.clear(); at < len(c.block) && c.n < vector.BatchRows; {
		var kind rowKind
		if at, kind, err = c.readRow(at, c.note); err != nil {
			return 0, err
		} else if kind == malformedRow {
			c.clearRow()
		}
		c.n += vector.Bit(kind != noRow)
	}
	return at, nil
}

// note says where a value of the next row is.
func (c *chunk) note(column, start, end int) {
	if c.block[start] == 'n' {
		start, end = 0, 0
	}
	c.columns[column].found[c.n] = vector.Span{Start: uint32(start), End: uint32(end)}
}

func (c *chunk) clearRow() {
	for _, column := range c.columns {
		column.found[c.n] = vector.Span{}
	}
}

func (c *chunk) clear() {
	for _, column := range c.columns {
		clear(column.found[:c.n])
	}
	c.n = 0
}

func (c *chunk) Len() int { return c.n }

func (c *chunk) Column(i int, rows []int32) (*vector.Vector, error) {
	if rows == nil {
		rows = vector.AllRows(c.n)
	}
	column := &c.columns[i]
	v := column.values
	switch v.Type.Kind {
	case vector.KindString:
		if c.point(column.pointing, column.found, rows) {
			return column.pointing, nil
		}
	case vector.KindInt32, vector.KindInt64, vector.KindDouble, vector.KindDecimal, vector.KindDate, vector.KindTimestamp:
		if c.point(c.texts, column.found, rows) && v.Parse(c.texts) < 0 {
			format.PutInZone(v, c.texts, c.text.Zone)
			return v, nil
		}
	default:
	}
	return c.decode(column, rows)
}

func (c *chunk) decode(column *chunkColumn, rows []int32) (*vector.Vector, error) {
	v := column.values
	v.Reset()
	for _, row := range rows {
		span := column.found[row]
		if span.Len() == 0 {
			v.AppendNull()
		} else if wrong := c.decoder.AppendChecked(v, c.block, int(span.Start), int(span.End)); wrong != nil && !c.Lenient {
			if wrong.Repeated {
				return nil, c.repeatedKey(wrong.Start)
			}
			return nil, c.text.Invalid(c.offset+int64(wrong.Start), "%s under the key %q is not of type %v; mend it or the schema, or add frame.Lenient",
				format.Excerpt(c.block[wrong.Start:wrong.End]), column.name, wrong.Type)
		}
	}
	return v, nil
}

// point makes v's strings the values where they are in the block, and returns false if one has an escape.
func (c *chunk) point(v *vector.Vector, found []vector.Span, rows []int32) bool {
	v.Resize(len(rows))
	v.Borrow(c.block)
	for i, row := range rows {
		span := found[row]
		if span.Len() == 0 {
			v.SetNull(i)
		} else if c.block[span.Start] == '"' {
			span.Start, span.End = span.Start+1, span.End-1
			if c.mayEscape && bytes.IndexByte(c.block[span.Start:span.End], '\\') >= 0 {
				return false
			}
		}
		v.Spans[i] = span
	}
	return true
}

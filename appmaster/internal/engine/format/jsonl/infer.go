package jsonl

import (
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
)

// maxColumns stops a file whose keys are data, such as ids, from making a schema as large as itself.
const maxColumns = 10_000

// finding is what one piece shows.
type finding struct {
	Rows    int64
	Columns members
}

// observer takes the values of a piece into shapes.
type observer struct {
	objects
	fields    int // that it has added to structs
	unescaped []byte
}

// Summarize implements format.Summarizer.
func (r *reader) Summarize(piece *format.Piece) (any, error) {
	if r.Format.Rules != nil {
		return r.summarizeByRules(piece)
	}
	var found finding
	o, columns := &observer{objects: objects{Format: r.Format}}, &found.Columns
	o.column = func(name string) int {
		column := columns.number(name)
		o.lastRow = vector.Extended(o.lastRow, len(columns.Names))
		return column
	}
	observe := func(column, start, end int) { o.observe(columns.Shapes[column], start, end, 0) }
	err := o.eachBlock(piece, func() (err error) {
		for at := 0; at < len(o.block) && err == nil; found.Rows++ {
			at, _, err = o.readRow(at, observe)
		}
		if len(columns.Names) > maxColumns || o.fields > vector.MaxFields {
			return piece.Invalid("has more than %d different keys, or %d nested ones; name the ones to read with frame.Schema", maxColumns, vector.MaxFields)
		}
		return err
	})
	return found, err
}

// observe takes in the value at block[start:end], which is within depth others of its column.
func (o *observer) observe(s *shape, start, end, depth int) {
	switch first := o.block[start]; {
	case first == 'n' || s.Text:
	case first == '"' || (first == '[' || first == '{') && depth == vector.MaxDepth:
		s.Text = true
	case first == '[':
		elements := made(&s.Elements)
		jsonvalue.EachItem(o.block, start, func(at int) int { return o.observeAt(elements, at, depth+1) })
	case first == '{':
		o.observeObject(s, start, depth+1)
	default:
		s.Scalars.AddLiteral(o.block[start:end])
	}
}

func (o *observer) observeAt(s *shape, start, depth int) (end int) {
	end = jsonvalue.SkipValue(o.block, start, 0)
	o.observe(s, start, end, depth)
	return end
}

// observeObject makes a map of what no struct can hold: too many keys, or two that differ only in case.
func (o *observer) observeObject(s *shape, start, depth int) {
	if s.Values == nil {
		made(&s.Fields).objects++
	}
	usual := 0
	jsonvalue.EachItem(o.block, start, func(at int) int {
		key, value := jsonvalue.SkipKey(o.block, at)
		if m := s.Fields; m != nil {
			known := len(m.Names)
			o.unescaped = jsonvalue.AppendUnescaped(o.unescaped[:0], key)
			usual = m.numberAt(o.unescaped, usual)
			o.fields += len(m.Names) - known
			if len(m.Names) <= maxFields && m.last[usual] != m.objects {
				m.last[usual] = m.objects
				usual++
				return o.observeAt(m.Shapes[usual-1], value, depth)
			}
			s.becomeMap()
		}
		return o.observeAt(s.Values, value, depth)
	})
}

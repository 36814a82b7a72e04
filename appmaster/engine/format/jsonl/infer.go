package jsonl

import (
	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/jsonvalue"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// maxColumns stops a file whose keys are data, such as ids, from making a schema as large as itself.
const maxColumns = 10_000

// shape is what a key's values have been.
type shape struct {
	Scalars  format.Guess
	Text     bool // strings or objects
	Elements *shape
}

func (s *shape) merge(other *shape) {
	s.Scalars.Merge(other.Scalars)
	s.Text = s.Text || other.Text
	if other.Elements != nil {
		s.elements().merge(other.Elements)
	}
}

func (s *shape) elements() *shape {
	if s.Elements == nil {
		s.Elements = new(shape)
	}
	return s.Elements
}

// observe takes in the value at line[start:end].
func (s *shape) observe(line []byte, start, end int) {
	switch line[start] {
	case 'n':
	case '"', '{':
		s.Text = true
	case '[':
		elements := s.elements()
		jsonvalue.EachItem(line, start, func(at int) int {
			end := jsonvalue.SkipValue(line, at, 0)
			elements.observe(line, at, end)
			return end
		})
	default:
		s.Scalars.Add(line[start:end])
	}
}

// dataType follows Spark: whole numbers are bigints, and values that have no type in common are strings.
func (s *shape) dataType() vector.Type {
	switch t := s.Scalars.Type(); {
	case s.Text || s.Elements != nil && s.Scalars != (format.Guess{}):
		return vector.String
	case s.Elements != nil:
		return vector.List(s.Elements.dataType())
	case t.IsInteger():
		return vector.Int64
	default:
		return t
	}
}

// finding is what one piece shows.
type finding struct {
	Rows   int64
	Names  []string
	Shapes []shape
}

func (f *finding) shapeOf(column int, name string) *shape {
	if column == len(f.Names) {
		f.Names, f.Shapes = append(f.Names, name), append(f.Shapes, shape{})
	}
	return &f.Shapes[column]
}

// Survey implements format.Surveyor.
func (r *reader) Survey(piece *format.Piece) (any, error) {
	var found finding
	columns := keys{}
	o := &objects{Format: r.Format}
	o.column = func(name string) int {
		column := columns.add(name)
		found.shapeOf(column, name)
		o.lastLine = vector.Extended(o.lastLine, len(columns))
		return column
	}
	observe := func(column, start, end int) { found.Shapes[column].observe(o.block, start, end) }
	err := o.eachBlock(piece, func() (err error) {
		for at := 0; at < len(o.block) && err == nil; found.Rows++ {
			at, _, err = o.readLine(at, observe)
		}
		if len(columns) > maxColumns {
			return piece.Invalid("has more than %d different keys; name the ones to read with frame.Schema", maxColumns)
		}
		return err
	})
	return found, err
}

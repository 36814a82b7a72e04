package jsonl

import (
	"cmp"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// maxFields is the most keys that the objects in one place may have between them and still be a struct.
const maxFields = 1000

// shape is what the values in one place have been. The order in which they came doesn't matter.
type shape struct {
	Scalars  format.Guess
	Text     bool   // strings, or what is nested too deep for a type
	Elements *shape // of arrays
	Fields   *members
	Values   *shape // of objects, in place of Fields once those are known to be maps
}

// members are the keys that some objects have had.
type members struct {
	Names  []string
	Shapes []*shape

	numbers keys
	objects int   // seen so far
	last    []int // for each key, the last object that had it
}

// number finds a key, and adds it if it is new.
func (m *members) number(name string) int {
	if m.numbers == nil {
		m.numbers = keys{}
	}
	i := m.numbers.add(name)
	if i == len(m.Names) {
		m.Names, m.Shapes, m.last = append(m.Names, name), append(m.Shapes, new(shape)), append(m.last, 0)
	}
	return i
}

func (m *members) merge(other *members) {
	for i, name := range other.Names {
		at := m.number(name)
		m.Shapes[at].merge(other.Shapes[i])
	}
}

func (m *members) schema() vector.Schema {
	schema := make(vector.Schema, len(m.Names))
	for i, name := range m.Names {
		schema[i] = vector.Field{Name: name, Type: m.Shapes[i].dataType()}
	}
	slices.SortFunc(schema, func(a, b vector.Field) int { return cmp.Compare(a.Name, b.Name) })
	return schema
}

func made[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}

func (s *shape) merge(other *shape) {
	s.Scalars.Merge(other.Scalars)
	s.Text = s.Text || other.Text
	if other.Elements != nil {
		made(&s.Elements).merge(other.Elements)
	}
	if other.Fields != nil {
		made(&s.Fields).merge(other.Fields)
	}
	if other.Values != nil {
		made(&s.Values).merge(other.Values)
	}
	if s.Fields != nil && (s.Values != nil || len(s.Fields.Names) > maxFields) {
		s.becomeMap()
	}
}

func (s *shape) becomeMap() {
	values := made(&s.Values)
	for _, field := range s.Fields.Shapes {
		values.merge(field)
	}
	s.Fields = nil
}

// dataType follows Spark: whole numbers are bigints, and values that have no type in common are strings. Objects that
// never have a key, which Spark leaves out, are maps.
func (s *shape) dataType() vector.Type {
	isObject := s.Fields != nil || s.Values != nil
	switch t := s.Scalars.Type(); {
	case s.Text || vector.Bit(s.Scalars.Seen != 0)+vector.Bit(s.Elements != nil)+vector.Bit(isObject) > 1:
		return vector.String
	case s.Elements != nil:
		return vector.List(s.Elements.dataType())
	case s.Fields != nil && len(s.Fields.Names) > 0:
		return vector.Struct(s.Fields.schema()...)
	case isObject:
		return vector.Map(vector.String, made(&s.Values).dataType())
	case t.IsInteger():
		return vector.Int64
	default:
		return t
	}
}

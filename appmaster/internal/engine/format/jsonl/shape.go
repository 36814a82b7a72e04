package jsonl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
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

	// These are for Rules.
	Inferred vector.Type // in place of Scalars
	Repeated bool        // some object has this key twice
}

// members are the keys that some objects have had.
type members struct {
	Names  []string
	Shapes []*shape
	Exact  bool // the case of a key counts, and there may be any number

	numbers keys
	objects int   // seen so far
	last    []int // for each key, the last object that had it
}

// number finds a key, and adds it if it is new.
func (m *members) number(name string) int {
	if m.numbers == nil {
		m.numbers = keys{}
	}
	key := name
	if !m.Exact {
		key = strings.ToLower(name)
	}
	i := m.numbers.add(key)
	if i == len(m.Names) {
		m.Names, m.Shapes, m.last = append(m.Names, name), append(m.Shapes, new(shape)), append(m.last, 0)
	}
	return i
}

// numberAt is number for a key that is probably at its usual place.
func (m *members) numberAt(name []byte, usual int) int {
	if usual < len(m.Names) && m.Names[usual] == string(name) {
		return usual
	}
	return m.number(string(name))
}

func (m *members) merge(other *members) {
	m.Exact = m.Exact || other.Exact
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
	return sortedByName(schema)
}

func sortedByName(schema vector.Schema) vector.Schema {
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
	s.Text, s.Inferred, s.Repeated = s.Text || other.Text, textvalue.Wider(s.Inferred, other.Inferred), s.Repeated || other.Repeated
	if other.Elements != nil {
		made(&s.Elements).merge(other.Elements)
	}
	if other.Fields != nil {
		made(&s.Fields).merge(other.Fields)
	}
	if other.Values != nil {
		made(&s.Values).merge(other.Values)
	}
	if s.Fields != nil && !s.Fields.Exact && (s.Values != nil || len(s.Fields.Names) > maxFields) {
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

// kinds counts which of scalars, arrays and objects there have been.
func (s *shape) kinds() int {
	isScalar := s.Scalars.Seen != 0 || s.Inferred.Kind != vector.KindNull
	return vector.Bit(isScalar) + vector.Bit(s.Elements != nil) + vector.Bit(s.Fields != nil || s.Values != nil)
}

// dataType follows Spark: whole numbers are bigints, and values that have no type in common are strings. Objects that
// never have a key, which Spark leaves out, are maps.
func (s *shape) dataType() vector.Type {
	isObject := s.Fields != nil || s.Values != nil
	switch t := s.Scalars.Type(); {
	case s.Text || s.kinds() > 1:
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

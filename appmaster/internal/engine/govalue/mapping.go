// Package govalue converts between batches and Go values: structs, their fields, and plain values.
//
// Reflection runs once for each type. Values then move a column at a time, by their offsets in a slice's memory.
package govalue

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Mapping relates a Go type to a row: a struct has a column for each exported field, and anything else is one column.
type Mapping struct {
	Fields []Field
	// IsStruct is false if the type is a single value, whose column's name doesn't matter.
	IsStruct bool
}

// Field is one column of a Mapping.
type Field struct {
	vector.Field
	goName string
	offset uintptr
	codec  codec
}

// Of returns the mapping of a type. A field's tag may give a name and a type, as in `bobbin:"price,decimal(10,2)"`,
// or be "-" to leave it out.
func Of(t reflect.Type) (*Mapping, error) {
	if t.Kind() != reflect.Struct || t == timeType || t == decimalType {
		return OfValue(t)
	}
	m := &Mapping{IsStruct: true}
	err := m.addFields(t, 0, []reflect.Type{t})
	if err == nil && len(m.Fields) == 0 && t.NumField() > 0 {
		err = fmt.Errorf("%v has no exported fields; start their names with a capital letter", t)
	}
	return m, err
}

// OfValue returns the mapping of a type to one column, even if it is a struct.
func OfValue(t reflect.Type) (*Mapping, error) {
	c, err := codecOf(t)
	value := Field{Field: vector.Field{Name: "value", Type: c.sqlType}, goName: t.String(), codec: c}
	return &Mapping{Fields: []Field{value}}, cmp.Or(err, c.sqlType.Check())
}

func (m *Mapping) addFields(t reflect.Type, offset uintptr, within []reflect.Type) error {
	for f := range t.Fields() {
		tag := f.Tag.Get("bobbin")
		var err error
		switch embedded := f.Anonymous && f.Type.Kind() == reflect.Struct && f.Type != timeType && f.Type != decimalType; {
		case tag == "-":
		case f.Anonymous && !f.IsExported() && f.Type.Kind() == reflect.Pointer:
			err = errors.New(`the fields behind an embedded pointer can't be columns; embed the struct itself, or tag it "-"`)
		case embedded && (tag == "" || !f.IsExported()):
			err = m.addFields(f.Type, offset+f.Offset, within)
		case f.IsExported():
			err = m.addField(f, tag, offset, within)
		}
		if err != nil {
			return fmt.Errorf("the field %s of %v: %w", f.Name, t, err)
		}
	}
	return nil
}

func (m *Mapping) addField(f reflect.StructField, tag string, offset uintptr, within []reflect.Type) error {
	c, err := codecOf(f.Type, within...)
	if err != nil {
		return err
	}
	name, typeName, typed := strings.Cut(tag, ",")
	field := Field{Field: vector.Field{Name: cmp.Or(name, f.Name), Type: c.sqlType}, goName: f.Name, offset: offset + f.Offset, codec: c}
	if typed {
		if field.Type, err = vector.ParseType(typeName); err != nil {
			return err
		}
		if !c.writes(field.Type) {
			return fmt.Errorf("a %v can't be a %v; its tag may make a time.Time a date or a timestamp_ntz, "+
				"make a time.Duration an interval, or size a Decimal", f.Type, field.Type)
		}
	}
	m.Fields = append(m.Fields, field)
	return field.Type.Check()
}

// Schema lists the columns that Write makes.
func (m *Mapping) Schema() vector.Schema {
	schema := make(vector.Schema, len(m.Fields))
	for i, f := range m.Fields {
		schema[i] = f.Field
	}
	return schema
}

// HasReferences reports whether a row has a pointer, a slice or a map, through which it can change after it was copied.
func (m *Mapping) HasReferences() bool {
	return slices.ContainsFunc(m.Fields, func(f Field) bool { return f.codec.shares })
}

// Reads returns the type to which a column must be cast for Read.
func (f Field) Reads(column vector.Type) vector.Type { return f.codec.readable(column) }

// Read sets rows, a slice of the mapping's type as long as b, to copies of b's rows.
func (m *Mapping) Read(b *vector.Batch, rows reflect.Value, zone *time.Location) error {
	for i, f := range m.Fields {
		v := b.Columns[i]
		err := f.codec.readAll(v, placesIn(rows, zone).field(f.offset))
		if err != nil {
			return fmt.Errorf("read %s: %w", f.goName, err)
		}
	}
	return nil
}

// Write appends rows, a slice of the mapping's type, to b.
func (m *Mapping) Write(b *vector.Batch, rows reflect.Value) error {
	if rows.Len() == 0 {
		return nil
	}
	for i, f := range m.Fields {
		if err := f.codec.write(b.Columns[i], placesIn(rows, nil).field(f.offset)); err != nil {
			return fmt.Errorf("write %s: %w", f.goName, err)
		}
	}
	b.Len += rows.Len()
	return nil
}

type (
	// Struct is the values of a struct's fields.
	Struct []any
	// Map is a map's entries in their order. A Go map would lose that, and can't have every type of key.
	Map []Entry
	// Entry is a key of a Map and its value.
	Entry struct{ Key, Value any }
)

// Value returns row i as nil, a bool, int64, float64, Decimal, string, []byte, time.Time, time.Duration, Months, []any,
// Struct or Map. An interval too long for a time.Duration is a Decimal, in seconds.
func Value(v *vector.Vector, i int, zone *time.Location) any {
	if v.IsNull(i) {
		return nil
	}
	switch v.Type.Kind {
	case vector.KindBool:
		return v.Ints[i] == 1
	case vector.KindFloat, vector.KindDouble:
		return v.Floats[i]
	case vector.KindDecimal:
		return Decimal{v.DecimalAt(i), v.Type.Scale}
	case vector.KindString:
		return string(v.BytesAt(i))
	case vector.KindBinary:
		return []byte(string(v.BytesAt(i)))
	case vector.KindDate, vector.KindTimestamp, vector.KindTimestampNTZ:
		return timeAt(v, i, zone)
	case vector.KindYearMonth:
		return Months(v.Ints[i])
	case vector.KindDayTime:
		if d, fits := durationAt(v, i); fits {
			return d
		}
		return Decimal{v.DecimalAt(i), 6}
	case vector.KindCalendar:
		return v.CalendarAt(i).String()
	case vector.KindStruct:
		fields := make(Struct, len(v.Fields))
		for k, field := range v.Fields {
			fields[k] = Value(field, int(v.Spans[i].Start), zone)
		}
		return fields
	case vector.KindMap:
		entries := make(Map, v.Spans[i].Len())
		for j := range entries {
			row := int(v.Spans[i].Start) + j
			entries[j] = Entry{Value(v.Fields[0], row, zone), Value(v.Fields[1], row, zone)}
		}
		return entries
	case vector.KindList:
		list := make([]any, v.Spans[i].Len())
		for j := range list {
			list[j] = Value(v.Elems, int(v.Spans[i].Start)+j, zone)
		}
		return list
	default:
		return v.Ints[i]
	}
}

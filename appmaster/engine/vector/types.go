// Package vector holds typed columns of values, and batches of them: what flows between the engine's operators.
//
// A batch is dense: a filter works on a selection (ascending row numbers) and then takes the rows that are left.
// Whoever hands on a batch may reuse its buffers once the call returns, so a receiver copies what it keeps, with
// Append, and never changes what it was given.
package vector

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds of value.
const (
	KindNull Kind = iota // the type of an untyped NULL
	KindBool
	KindInt8
	KindInt16
	KindInt32
	KindInt64
	KindFloat // held as the double of the same value
	KindDouble
	KindDecimal
	KindString
	KindBinary
	KindDate         // days since 1970-01-01
	KindTimestamp    // microseconds since 1970-01-01 00:00:00 UTC
	KindTimestampNTZ // a clock's reading in no zone: microseconds since 1970-01-01 00:00:00
	KindYearMonth    // an interval, in months
	KindDayTime      // an interval, in microseconds
	KindCalendar     // an interval of months, days and microseconds; see CalendarInterval
	KindList
	KindStruct
	KindMap         // its keys are distinct and never null
	KindUnsupported // a file's column that can't be read; an error only if a job uses it
)

// MaxPrecision is the most digits that a decimal has.
const MaxPrecision = 38

// MaxDepth is how deep lists, structs and maps may be nested in one another.
const MaxDepth = 100

// Type is the type of a column. Every column, element and field may hold nulls.
type Type struct {
	Kind             Kind
	From, To         Unit    // the largest and the smallest unit of an interval
	Precision, Scale int     // of a decimal
	Elem             *Type   // of a list
	Members          *Schema // see Fields; a pointer, so that jobs can compare types with ==
	Name             string  // what the file calls an unsupported type
}

// The types that have no parameters.
var (
	Null         = Type{Kind: KindNull}
	Bool         = Type{Kind: KindBool}
	Int8         = Type{Kind: KindInt8}
	Int16        = Type{Kind: KindInt16}
	Int32        = Type{Kind: KindInt32}
	Int64        = Type{Kind: KindInt64}
	Float        = Type{Kind: KindFloat}
	Double       = Type{Kind: KindDouble}
	String       = Type{Kind: KindString}
	Binary       = Type{Kind: KindBinary}
	Date         = Type{Kind: KindDate}
	Timestamp    = Type{Kind: KindTimestamp}
	TimestampNTZ = Type{Kind: KindTimestampNTZ}
	Calendar     = Type{Kind: KindCalendar}
)

// Decimal is the type of exact numbers with precision digits, scale of them after the point.
func Decimal(precision, scale int) Type {
	return Type{Kind: KindDecimal, Precision: precision, Scale: scale}
}

// List is the type of lists of elem.
func List(elem Type) Type { return Type{Kind: KindList, Elem: &elem} }

// Struct is the type of records with those fields.
func Struct(fields ...Field) Type { return Type{Kind: KindStruct, Members: (*Schema)(&fields)} }

// Map is the type of maps from key to value.
func Map(key, value Type) Type {
	return Type{Kind: KindMap, Members: &Schema{{"key", key}, {"value", value}}}
}

// Fields are a struct's, or a map's two, key and value. They must only be read.
func (t Type) Fields() Schema {
	if t.Members == nil {
		return nil
	}
	return *t.Members
}

// Unsupported stands for a file's type of that name.
func Unsupported(name string) Type { return Type{Kind: KindUnsupported, Name: name} }

var kindNames = [...]string{
	"void", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "string", "binary", "date",
	"timestamp", "timestamp_ntz", KindCalendar: "interval",
}

// String is the type's name in Spark SQL.
func (t Type) String() string {
	switch t.Kind {
	case KindDecimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case KindList:
		return "array<" + t.Elem.String() + ">"
	case KindMap:
		return "map<" + t.Fields()[0].Type.String() + "," + t.Fields()[1].Type.String() + ">"
	case KindStruct:
		parts := make([]string, len(t.Fields()))
		for i, field := range t.Fields() {
			parts[i] = quoted(field.Name) + ":" + field.Type.String()
		}
		return "struct<" + strings.Join(parts, ",") + ">"
	case KindYearMonth, KindDayTime:
		return "interval " + t.units()
	case KindUnsupported:
		return t.Name
	default:
		return kindNames[t.Kind]
	}
}

// Equal reports whether the types are the same, down to the names of their fields. (== would compare the
// addresses of what is nested.)
func (t Type) Equal(o Type) bool {
	return t.Kind == o.Kind && t.Precision == o.Precision && t.Scale == o.Scale && t.From == o.From && t.To == o.To &&
		t.Name == o.Name && (t.Elem == nil || t.Elem.Equal(*o.Elem)) &&
		slices.EqualFunc(t.Fields(), o.Fields(), func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// IsTimestamp reports whether t is a timestamp, with or without a zone.
func (t Type) IsTimestamp() bool { return t.Kind == KindTimestamp || t.Kind == KindTimestampNTZ }

// IsTime reports whether t is a date or a timestamp.
func (t Type) IsTime() bool { return t.Kind == KindDate || t.IsTimestamp() }

// IsInterval reports whether t is a year-month or a day-time interval.
func (t Type) IsInterval() bool { return t.Kind == KindYearMonth || t.Kind == KindDayTime }

// IsInteger reports whether t is tinyint, smallint, int or bigint.
func (t Type) IsInteger() bool { return t.Kind >= KindInt8 && t.Kind <= KindInt64 }

// IsNumeric reports whether t is an integer, float, double or decimal.
func (t Type) IsNumeric() bool { return t.Kind >= KindInt8 && t.Kind <= KindDecimal }

// Layout says which fields of a Vector hold its values.
type Layout uint8

// The layouts.
const (
	LayoutInts   Layout = iota // Ints, and High for wide decimals
	LayoutFloats               // Floats
	LayoutBytes                // Spans of Bytes
	LayoutList                 // Spans of Elems
	LayoutFields               // Spans of Fields
)

// Layout is how values of type t are held.
func (t Type) Layout() Layout { return t.Kind.layout() }

// layout is for what runs for each row, where Layout's copy of the Type would be most of the cost.
func (k Kind) layout() Layout {
	switch k {
	case KindFloat, KindDouble:
		return LayoutFloats
	case KindString, KindBinary, KindCalendar:
		return LayoutBytes
	case KindList:
		return LayoutList
	case KindStruct, KindMap:
		return LayoutFields
	default:
		return LayoutInts
	}
}

// Field is a named column.
type Field struct {
	Name string
	Type Type
}

// Schema lists the columns of a table.
type Schema []Field

// Index finds the first column with that name, in any case, or returns -1.
func (s Schema) Index(name string) int {
	for i, field := range s {
		if strings.EqualFold(field.Name, name) {
			return i
		}
	}
	return -1
}

// Names lists the columns' names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, field := range s {
		names[i] = field.Name
	}
	return names
}

// Types lists the columns' types.
func (s Schema) Types() []Type {
	types := make([]Type, len(s))
	for i, field := range s {
		types[i] = field.Type
	}
	return types
}

// String reads like "id bigint, name string".
func (s Schema) String() string {
	parts := make([]string, len(s))
	for i, field := range s {
		parts[i] = field.Name + " " + field.Type.String()
	}
	return strings.Join(parts, ", ")
}

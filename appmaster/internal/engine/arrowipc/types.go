// Package arrowipc turns batches into Arrow IPC streams and back, with Spark's mapping of types. Jobs written in Go
// must not link it.
//
// A Writer gathers the rows of any number of batches, and writes them as a whole stream of one record batch. A Table
// reads a whole stream. Both work a column at a time, and reuse their buffers.
package arrowipc

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// Options say how a schema is written.
type Options struct {
	Zone        string // of timestamps; UTC if empty
	NotNull     []bool // which columns are declared to have no nulls; may be nil
	UniqueNames bool   // a struct that repeats a field's name is an error; otherwise a and a become a_0 and a_1
	KeepNames   bool   // a and a stay as they are
}

var plainTypes = map[vector.Kind]arrow.DataType{
	vector.KindNull: arrow.Null, vector.KindBool: arrow.FixedWidthTypes.Boolean,
	vector.KindInt8: arrow.PrimitiveTypes.Int8, vector.KindInt16: arrow.PrimitiveTypes.Int16,
	vector.KindInt32: arrow.PrimitiveTypes.Int32, vector.KindInt64: arrow.PrimitiveTypes.Int64,
	vector.KindFloat: arrow.PrimitiveTypes.Float32, vector.KindDouble: arrow.PrimitiveTypes.Float64,
	vector.KindString: arrow.BinaryTypes.String, vector.KindBinary: arrow.BinaryTypes.Binary,
	vector.KindDate: arrow.FixedWidthTypes.Date32, vector.KindTimestampNTZ: &arrow.TimestampType{Unit: arrow.Microsecond},
	vector.KindYearMonth: arrow.FixedWidthTypes.MonthInterval, vector.KindDayTime: arrow.FixedWidthTypes.Duration_us,
}

func (o Options) fields(schema vector.Schema) (fields []arrow.Field, err error) {
	fields = make([]arrow.Field, len(schema))
	for i, field := range schema {
		fields[i] = arrow.Field{Name: field.Name, Nullable: true}
		if fields[i].Type, err = o.arrowType(field.Type); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func (o Options) arrowType(t vector.Type) (arrow.DataType, error) {
	switch {
	case t.Kind == vector.KindDecimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}, nil
	case t.Kind == vector.KindTimestamp:
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: cmp.Or(o.Zone, "UTC")}, nil
	case t.IsNested():
		return o.nestedType(t)
	case plainTypes[t.Kind] == nil:
		return nil, ast.Unsupportedf("sending a column of type %s as Arrow", t)
	}
	return plainTypes[t.Kind], nil
}

func (o Options) nestedType(t vector.Type) (arrow.DataType, error) {
	members := t.Fields()
	if t.Kind == vector.KindList {
		members = vector.Schema{{Name: "element", Type: *t.Elem}}
	}
	fields, err := o.fields(members)
	switch {
	case err != nil:
		return nil, err
	case t.Kind == vector.KindList:
		return arrow.ListOfField(fields[0]), nil
	case t.Kind == vector.KindMap:
		return arrow.MapOf(fields[0].Type, fields[1].Type), nil
	}
	uses, numbered := map[string]int{}, map[string]int{}
	for _, field := range fields {
		uses[field.Name]++
	}
	if o.UniqueNames && len(uses) < len(fields) {
		return nil, fmt.Errorf("%s repeats a field's name; rename one (DUPLICATED_FIELD_NAME_IN_ARROW_STRUCT)", t)
	}
	for i, field := range fields {
		if uses[field.Name] > 1 && !o.KeepNames {
			fields[i].Name = fmt.Sprintf("%s_%d", field.Name, numbered[field.Name])
			numbered[field.Name]++
		}
	}
	return arrow.StructOf(fields...), nil
}

func schemaOf(fields []arrow.Field, depth int) (schema vector.Schema, err error) {
	if depth > vector.MaxDepth {
		return nil, vector.ErrTooDeep
	}
	schema = make(vector.Schema, len(fields))
	for i, field := range fields {
		// Spark sends these types as structs, and marks one field.
		if at := slices.IndexFunc(field.Metadata.Keys(), isMark); at >= 0 && depth > 0 {
			return nil, ast.Unsupportedf("the type %s", field.Metadata.Keys()[at])
		}
		schema[i].Name = field.Name
		if schema[i].Type, err = typeOf(field.Type, depth); err != nil {
			return nil, err
		}
	}
	return schema, nil
}

func isMark(key string) bool { return key == "variant" || key == "geometry" || key == "geography" }

// typeOf takes every layout of Spark's types. Like Spark, it refuses unsigned integers and other units of time.
func typeOf(t arrow.DataType, depth int) (vector.Type, error) {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return typeOf(t.ValueType, depth)
	case *arrow.LargeStringType, *arrow.StringViewType:
		return vector.String, nil
	case *arrow.LargeBinaryType, *arrow.BinaryViewType, *arrow.FixedSizeBinaryType:
		return vector.Binary, nil
	case *arrow.MonthIntervalType:
		return vector.YearMonth, nil
	case *arrow.Time64Type:
		return vector.Type{}, ast.Unsupportedf("the type time")
	case *arrow.MonthDayNanoIntervalType:
		return vector.Type{}, ast.Unsupportedf("the type interval, with both months and days")
	case *arrow.DurationType:
		if t.Unit == arrow.Microsecond {
			return vector.DayTime, nil
		}
	case *arrow.TimestampType:
		if t.Unit == arrow.Microsecond && t.TimeZone != "" {
			return vector.Timestamp, nil
		}
	case *arrow.Decimal128Type:
		if t.Precision >= 1 && t.Precision <= vector.MaxPrecision && t.Scale >= 0 && t.Scale <= t.Precision {
			return vector.Decimal(int(t.Precision), int(t.Scale)), nil
		}
	case *arrow.MapType:
		return nestedTypeOf([]arrow.Field{t.KeyField(), t.ItemField()}, depth, func(s ...vector.Field) vector.Type {
			return vector.Map(s[0].Type, s[1].Type)
		})
	case arrow.ListLikeType:
		return nestedTypeOf([]arrow.Field{t.ElemField()}, depth, func(s ...vector.Field) vector.Type { return vector.List(s[0].Type) })
	case *arrow.StructType:
		return nestedTypeOf(t.Fields(), depth, vector.Struct)
	}
	for kind, plain := range plainTypes {
		if arrow.TypeEqual(t, plain) {
			return vector.Type{Kind: kind}, nil
		}
	}
	return vector.Type{}, fmt.Errorf("the Arrow type %s has no type in Spark; cast it first (UNSUPPORTED_ARROWTYPE)", t)
}

func nestedTypeOf(fields []arrow.Field, depth int, nest func(...vector.Field) vector.Type) (vector.Type, error) {
	members, err := schemaOf(fields, depth+1)
	if err != nil {
		return vector.Type{}, err
	}
	return nest(members...), nil
}

// storage has the integers that hold the kinds of time.
var storage = map[vector.Kind]vector.Kind{
	vector.KindDate: vector.KindInt32, vector.KindYearMonth: vector.KindInt32,
	vector.KindTimestamp: vector.KindInt64, vector.KindTimestampNTZ: vector.KindInt64, vector.KindDayTime: vector.KindInt64,
}

// canBeReadAs ignores names, and what integers stand for, as Spark does.
func canBeReadAs(sent, t vector.Type) bool {
	return sent.Kind == vector.KindNull || cmp.Or(storage[sent.Kind], sent.Kind) == cmp.Or(storage[t.Kind], t.Kind) &&
		sent.Scale == t.Scale && slices.EqualFunc(sent.Children(), t.Children(), canBeReadAs)
}

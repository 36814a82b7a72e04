// Package datatype converts types and constants between the engine and Spark Connect.
package datatype

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
	"github.com/bobbin/bobbin/proto/spark"
)

// Type is a type, and where its values can be null.
type Type struct {
	vector.Type
	Nulls vector.Nulls
}

// Row is the type of rows whose columns are nullable as listed, or all if that is nil.
func Row(schema vector.Schema, nullable []bool) Type {
	t := Type{Type: vector.Struct(schema...)}
	for _, may := range nullable {
		t.Nulls.Inside = append(t.Nulls.Inside, vector.Nulls{Never: !may})
	}
	return t
}

// IsNullable reports whether one of t's Children may be null.
func (t Type) IsNullable(child int) bool { return !t.Nulls.Child(child).Never }

// Nullable lists IsNullable for a struct's fields.
func (t Type) Nullable() []bool { return Flip(t.NotNull()) }

// NotNull is the opposite of Nullable.
func (t Type) NotNull() []bool {
	never := make([]bool, len(t.Fields()))
	for i := range never {
		never[i] = !t.IsNullable(i)
	}
	return never
}

// Flip turns which columns are nullable into which aren't, and back.
func Flip(flags []bool) (flipped []bool) {
	for _, flag := range flags {
		flipped = append(flipped, !flag)
	}
	return flipped
}

func (t Type) children() []Type {
	var children []Type
	for i, child := range t.Children() {
		children = append(children, Type{child, t.Nulls.Child(i)})
	}
	return children
}

// within returns the Nulls of t as a child.
func (t Type) within(nullable bool) vector.Nulls {
	return vector.Nulls{Never: !nullable, Inside: t.Nulls.Inside}
}

func nested(t vector.Type, inside ...vector.Nulls) Type { return Type{t, vector.Nulls{Inside: inside}} }

var empty = &spark.Empty{}

var plain = map[vector.Kind]*spark.DataType{
	vector.KindNull:         {Kind: &spark.DataType_Null{Null: empty}},
	vector.KindBool:         {Kind: &spark.DataType_Boolean{Boolean: empty}},
	vector.KindInt8:         {Kind: &spark.DataType_Byte{Byte: empty}},
	vector.KindInt16:        {Kind: &spark.DataType_Short{Short: empty}},
	vector.KindInt32:        {Kind: &spark.DataType_Integer{Integer: empty}},
	vector.KindInt64:        {Kind: &spark.DataType_Long{Long: empty}},
	vector.KindFloat:        {Kind: &spark.DataType_Float{Float: empty}},
	vector.KindDouble:       {Kind: &spark.DataType_Double{Double: empty}},
	vector.KindString:       {Kind: &spark.DataType_Text{Text: &spark.StringType{Collation: binaryCollation}}},
	vector.KindBinary:       {Kind: &spark.DataType_Binary{Binary: empty}},
	vector.KindDate:         {Kind: &spark.DataType_Date{Date: empty}},
	vector.KindTimestamp:    {Kind: &spark.DataType_Timestamp{Timestamp: empty}},
	vector.KindCalendar:     {Kind: &spark.DataType_CalendarInterval{CalendarInterval: empty}},
	vector.KindTimestampNTZ: {Kind: &spark.DataType_TimestampNtz{TimestampNtz: empty}},
}

const binaryCollation = "UTF8_BINARY"

// Message returns t as a client takes it.
func (t Type) Message() (_ *spark.DataType, err error) {
	children := make([]*spark.DataType, len(t.Children()))
	for i, child := range t.children() {
		if children[i], err = child.Message(); err != nil {
			return nil, err
		}
	}
	m := &spark.DataType{}
	switch t.Kind {
	case vector.KindDecimal:
		m.Kind = &spark.DataType_Decimal{Decimal: &spark.DecimalType{Precision: new(int32(t.Precision)), Scale: new(int32(t.Scale))}}
	case vector.KindYearMonth:
		m.Kind = &spark.DataType_YearMonthInterval{YearMonthInterval: unitsOf(t.Type)}
	case vector.KindDayTime:
		m.Kind = &spark.DataType_DayTimeInterval{DayTimeInterval: unitsOf(t.Type)}
	case vector.KindList:
		m.Kind = &spark.DataType_Array{Array: &spark.ArrayType{Element: children[0], ContainsNull: t.IsNullable(0)}}
	case vector.KindMap:
		m.Kind = &spark.DataType_Map{Map: &spark.MapType{Key: children[0], Value: children[1], ValueContainsNull: t.IsNullable(1)}}
	case vector.KindStruct:
		fields := make([]*spark.StructField, len(children))
		for i, f := range t.Fields() {
			fields[i] = &spark.StructField{Name: strings.ToValidUTF8(f.Name, "\uFFFD"), Type: children[i], Nullable: t.IsNullable(i)}
		}
		m.Kind = &spark.DataType_Struct{Struct: &spark.StructType{Fields: fields}}
	default:
		if m = plain[t.Kind]; m == nil {
			return nil, ast.Unsupportedf("the type %v", t.Type)
		}
	}
	return m, nil
}

// unitsOf counts an interval's units from the largest of its family.
func unitsOf(t vector.Type) *spark.IntervalType {
	largest := t.Widest().From
	return &spark.IntervalType{StartField: new(int32(t.From - largest)), EndField: new(int32(t.To - largest))}
}

// Of reads a type that a client has sent.
func Of(m *spark.DataType) (Type, error) {
	t, err := of(m)
	if err != nil {
		return Type{}, err
	}
	return t, t.Check()
}

func of(m *spark.DataType) (t Type, err error) {
	switch kind := m.GetKind().(type) {
	case nil:
		err = errors.New("a type is missing")
	case *spark.DataType_Unparsed:
		return Parse(kind.Unparsed.GetValue())
	case *spark.DataType_Text:
		if t.Type = vector.String; !strings.EqualFold(cmp.Or(kind.Text.GetCollation(), binaryCollation), binaryCollation) {
			err = ast.Unsupportedf("the collation %s", kind.Text.Collation)
		}
	case *spark.DataType_Decimal:
		t.Type, err = decimal(cmp.Or(int(kind.Decimal.GetPrecision()), 10), int(kind.Decimal.GetScale()))
	case *spark.DataType_YearMonthInterval:
		t.Type, err = interval(vector.YearMonth, kind.YearMonthInterval)
	case *spark.DataType_DayTimeInterval:
		t.Type, err = interval(vector.DayTime, kind.DayTimeInterval)
	case *spark.DataType_Array:
		element, err := of(kind.Array.GetElement())
		return nested(vector.List(element.Type), element.within(kind.Array.GetContainsNull())), err
	case *spark.DataType_Map:
		key, keyErr := of(kind.Map.GetKey())
		value, err := of(kind.Map.GetValue())
		return nested(vector.Map(key.Type, value.Type), key.within(false), value.within(kind.Map.GetValueContainsNull())), cmp.Or(keyErr, err)
	case *spark.DataType_Struct:
		return structOf(kind.Struct.GetFields())
	default:
		for kind, known := range plain {
			if proto.Equal(m, known) {
				return Type{Type: vector.Type{Kind: kind}}, nil
			}
		}
		err = ast.Unsupportedf("the type %s", spark.KindName(m))
	}
	return t, err
}

func structOf(fields []*spark.StructField) (Type, error) {
	schema, inside := make(vector.Schema, len(fields)), make([]vector.Nulls, len(fields))
	for i, f := range fields {
		t, err := of(f.Type)
		if err = cmp.Or(err, CheckMetadata(f.GetMetadata())); err != nil {
			return Type{}, err
		}
		schema[i], inside[i] = vector.Field{Name: f.Name, Type: t.Type}, t.within(f.Nullable)
	}
	return nested(vector.Struct(schema...), inside...), nil
}

var errMetadata = ast.Unsupportedf("a column's metadata or comment")

// CheckMetadata refuses a column's metadata, as JSON, unless there is nothing in it. A schema would come back without it.
func CheckMetadata(text string) error {
	if strings.Trim(text, "{} \n") != "" {
		return errMetadata
	}
	return nil
}

func decimal(precision, scale int) (vector.Type, error) {
	if scale < 0 {
		return vector.Null, ast.Unsupportedf("the type %v", textvalue.NegativeScale)
	} else if precision < max(scale, 1) || precision > vector.MaxPrecision {
		return vector.Null, fmt.Errorf("there is no type decimal(%d,%d); the precision is at most %d, and the scale from 0 to that", precision, scale, vector.MaxPrecision)
	}
	return vector.Decimal(precision, scale), nil
}

func interval(widest vector.Type, m *spark.IntervalType) (vector.Type, error) {
	if m.StartField == nil {
		return widest, nil
	}
	from, to := *m.StartField, *cmp.Or(m.EndField, m.StartField)
	if from < 0 || from > to || to > int32(widest.To-widest.From) {
		return vector.Null, fmt.Errorf("no interval has the fields %d to %d", from, to)
	}
	return vector.Interval(widest.From+vector.Unit(from), widest.From+vector.Unit(to)), nil
}

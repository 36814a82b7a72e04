package datatype

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

// Value reads a constant, as a vector of one row.
func Value(m *spark.Literal) (*vector.Vector, error) {
	ints := func(t vector.Type, x int64) (*vector.Vector, error) {
		return &vector.Vector{Type: t, Ints: []int64{x}}, nil
	}
	switch kind := m.GetKind().(type) {
	case nil:
		return nil, errors.New("a constant has no value")
	case *spark.Literal_Null:
		t, err := Of(kind.Null)
		v := vector.New(t.Type)
		v.AppendNull()
		return v, err
	case *spark.Literal_Boolean:
		return ints(vector.Bool, int64(vector.Bit(kind.Boolean)))
	case *spark.Literal_Byte:
		return ints(vector.Int8, int64(int8(kind.Byte)))
	case *spark.Literal_Short:
		return ints(vector.Int16, int64(int16(kind.Short)))
	case *spark.Literal_Integer:
		return ints(vector.Int32, int64(kind.Integer))
	case *spark.Literal_Long:
		return ints(vector.Int64, kind.Long)
	case *spark.Literal_Date:
		return ints(vector.Date, int64(kind.Date))
	case *spark.Literal_Timestamp:
		return ints(vector.Timestamp, kind.Timestamp)
	case *spark.Literal_TimestampNtz:
		return ints(vector.TimestampNTZ, kind.TimestampNtz)
	case *spark.Literal_YearMonthInterval:
		return ints(vector.YearMonth, int64(kind.YearMonthInterval))
	case *spark.Literal_DayTimeInterval:
		return ints(vector.DayTime, kind.DayTimeInterval)
	case *spark.Literal_Float:
		return &vector.Vector{Type: vector.Float, Floats: []float64{float64(kind.Float)}}, nil
	case *spark.Literal_Double:
		return &vector.Vector{Type: vector.Double, Floats: []float64{kind.Double}}, nil
	case *spark.Literal_Text:
		v := vector.New(vector.String)
		v.AppendString(kind.Text)
		return v, nil
	case *spark.Literal_Binary:
		v := vector.New(vector.Binary)
		v.AppendBytes(kind.Binary)
		return v, nil
	case *spark.Literal_Decimal:
		return decimalValue(kind.Decimal)
	case *spark.Literal_Array:
		return listValue(kind.Array, m.Type)
	}
	return nil, ast.Unsupportedf("a constant of the type %s", spark.KindName(m))
}

var number = regexp.MustCompile(`^[-+]?(\d*)\.?(\d*)(?:[eE]([-+]?\d{1,4}))?$`)

// decimalValue widens the declared precision and scale to those of the digits.
func decimalValue(m *spark.DecimalLiteral) (*vector.Vector, error) {
	parts := number.FindStringSubmatch(m.GetValue())
	if parts == nil || parts[1]+parts[2] == "" {
		return nil, fmt.Errorf("%q is no decimal", m.GetValue())
	}
	exponent, _ := strconv.Atoi(parts[3]) // 0 without one
	digits, scale := len(strings.TrimLeft(parts[1]+parts[2], "0")), len(parts[2])-exponent
	digits, scale = digits-min(scale, 0), max(scale, int(m.GetScale()), 0)
	t, err := decimal(max(digits, int(m.GetPrecision()), scale, 1), scale)
	if err != nil {
		return nil, err
	}
	v := vector.New(t)
	if !v.AppendParsed([]byte(m.Value)) {
		return nil, fmt.Errorf("%s doesn't fit %v", m.Value, t)
	}
	return v, nil
}

// listValue takes the elements' type from the message, or from the list's type, or else from the first of them.
func listValue(m *spark.ArrayLiteral, listType *spark.DataType) (list *vector.Vector, err error) {
	if declared := cmp.Or(m.GetElementType(), listType.GetArray().GetElement()); declared != nil || len(m.GetElements()) == 0 {
		t, err := Of(declared)
		if err != nil {
			return nil, err
		}
		list = vector.New(vector.List(t.Type))
	}
	for _, element := range m.GetElements() {
		v, err := Value(element)
		if err != nil {
			return nil, err
		} else if list == nil {
			list = vector.New(vector.List(v.Type))
		}
		if v.IsNull(0) {
			list.Elems.AppendNull()
		} else if v.Type.Equal(list.Elems.Type) {
			list.Elems.AppendRow(v, 0)
		} else {
			return nil, ast.Unsupportedf("a constant %v with an element of the type %v", list.Type, v.Type)
		}
	}
	list.EndValue(0)
	return list, list.Type.Check()
}

// Literal returns row i of v as a client takes it. v's type must pass CheckLiteral.
func Literal(v *vector.Vector, i int) *spark.Literal {
	m := &spark.Literal{}
	if v.IsNull(i) {
		t, _ := Type{Type: v.Type}.Message()
		return &spark.Literal{Kind: &spark.Literal_Null{Null: t}}
	}
	switch v.Type.Kind {
	case vector.KindBool:
		m.Kind = &spark.Literal_Boolean{Boolean: v.Ints[i] != 0}
	case vector.KindInt8, vector.KindInt16, vector.KindInt32, vector.KindInt64: // Python has one kind of each.
		m.Kind = &spark.Literal_Long{Long: v.Ints[i]}
	case vector.KindFloat, vector.KindDouble:
		m.Kind = &spark.Literal_Double{Double: v.Floats[i]}
	case vector.KindDecimal:
		m.Kind = &spark.Literal_Decimal{Decimal: &spark.DecimalLiteral{Value: string(v.AppendText(nil, i))}}
	case vector.KindString:
		m.Kind = &spark.Literal_Text{Text: string([]rune(v.StringAt(i)))}
	case vector.KindBinary:
		m.Kind = &spark.Literal_Binary{Binary: v.BytesAt(i)}
	case vector.KindDate:
		m.Kind = &spark.Literal_Date{Date: int32(v.Ints[i])}
	case vector.KindTimestamp:
		m.Kind = &spark.Literal_Timestamp{Timestamp: v.Ints[i]}
	case vector.KindTimestampNTZ:
		m.Kind = &spark.Literal_TimestampNtz{TimestampNtz: v.Ints[i]}
	case vector.KindDayTime:
		m.Kind = &spark.Literal_DayTimeInterval{DayTimeInterval: v.Ints[i]}
	}
	return m
}

// CheckLiteral refuses a type that Literal can't write.
func CheckLiteral(t vector.Type) error {
	if t.Kind == vector.KindYearMonth || t.Kind > vector.KindDayTime {
		return ast.Unsupportedf("observing a value of the type %v", t)
	}
	return nil
}

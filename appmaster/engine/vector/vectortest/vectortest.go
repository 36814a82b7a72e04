// Package vectortest draws random types and vectors for property tests.
package vectortest

import (
	"math"

	"pgregory.net/rapid"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Flat has a type of each kind that isn't nested.
var Flat = []vector.Type{
	vector.Int64, vector.String, vector.Bool, vector.Int8, vector.Int16, vector.Int32, vector.Float, vector.Double,
	vector.Decimal(38, 2), vector.Decimal(9, 3), vector.Binary, vector.Date, vector.Timestamp, vector.TimestampNTZ,
	vector.YearMonth, vector.DayTime,
}

// Type draws a type that is nested at most depth deep.
func Type(t *rapid.T, depth int) vector.Type {
	switch rapid.IntRange(0, 3*min(depth, 1)).Draw(t, "shape") {
	case 1:
		fields := make(vector.Schema, rapid.IntRange(1, 3).Draw(t, "fields"))
		for i := range fields {
			fields[i] = vector.Field{Name: []string{"a", "b c", "D`"}[i], Type: Type(t, depth-1)}
		}
		return vector.Struct(fields...)
	case 2:
		return vector.List(Type(t, depth-1))
	case 3:
		return vector.Map(Type(t, 0), Type(t, depth-1))
	default:
		return rapid.SampledFrom(Flat).Draw(t, "type")
	}
}

// Vector draws that many rows. Values repeat often, so that they make useful keys.
func Vector(t *rapid.T, typ vector.Type, rows int) *vector.Vector {
	v := vector.New(typ)
	for range rows {
		appendAny(t, v)
	}
	return v
}

func appendAny(t *rapid.T, v *vector.Vector) {
	switch rapid.IntRange(0, 11).Draw(t, "null") {
	case 5:
		v.AppendNull()
	case 6: // a null may have a value under it
		appendValue(t, v)
		v.SetNull(v.Len() - 1)
	default:
		appendValue(t, v)
	}
}

func appendValue(t *rapid.T, v *vector.Vector) {
	switch start := v.ChildLen(); v.Type.Kind {
	case vector.KindStruct:
		for _, field := range v.Fields {
			appendAny(t, field)
		}
		v.EndStruct()
	case vector.KindList:
		for range rapid.IntRange(0, 3).Draw(t, "elements") {
			appendAny(t, v.Elems)
		}
		v.EndValue(start)
	case vector.KindMap:
		for range rapid.IntRange(0, 3).Draw(t, "entries") {
			appendEntry(t, v, start)
		}
		v.EndValue(start)
	case vector.KindFloat:
		v.AppendFloat(float64(rapid.OneOf(rapid.SampledFrom([]float32{0, 0.1, float32(math.NaN())}), rapid.Float32()).Draw(t, "float")))
	case vector.KindDouble:
		v.AppendFloat(rapid.OneOf(rapid.SampledFrom([]float64{0, math.Copysign(0, -1), math.NaN()}), rapid.Float64()).Draw(t, "double"))
	case vector.KindString, vector.KindBinary:
		v.AppendString(rapid.OneOf(rapid.SampledFrom([]string{"", "a", "longer than a word"}), rapid.StringN(0, 9, -1)).Draw(t, "text"))
	case vector.KindDecimal:
		x, _ := vector.Int128Of(drawInt(t, -999_999_999, 999_999_999)).Rescale(v.Type.Precision - 9)
		v.AppendDecimal(x)
	default:
		bounds := intBounds[v.Type.Kind]
		v.AppendInt(drawInt(t, bounds[0], bounds[1]))
	}
}

// intBounds keeps dates and times within the years 1 to 9999.
var intBounds = map[vector.Kind][2]int64{
	vector.KindBool: {0, 1}, vector.KindInt8: {math.MinInt8, math.MaxInt8}, vector.KindInt16: {math.MinInt16, math.MaxInt16},
	vector.KindInt32: {math.MinInt32, math.MaxInt32}, vector.KindInt64: {math.MinInt64, math.MaxInt64},
	vector.KindDate: {-719162, 2932896}, vector.KindTimestamp: {-62135596800e6, 253402300799e6},
	vector.KindTimestampNTZ: {-62135596800e6, 253402300799e6},
	vector.KindYearMonth:    {math.MinInt32, math.MaxInt32}, vector.KindDayTime: {math.MinInt64, math.MaxInt64},
}

func drawInt(t *rapid.T, low, high int64) int64 {
	return rapid.OneOf(rapid.Int64Range(0, 1), rapid.Int64Range(low, high)).Draw(t, "int")
}

// appendEntry adds nothing if the key that it draws is already in the map, which began at start.
func appendEntry(t *rapid.T, v *vector.Vector, start int) {
	keys, key := v.Fields[0], vector.New(v.Fields[0].Type)
	appendValue(t, key)
	for row := start; row < keys.Len(); row++ {
		if vector.Compare(keys, row, key, 0) == 0 {
			return
		}
	}
	keys.AppendRow(key, 0)
	appendAny(t, v.Fields[1])
}

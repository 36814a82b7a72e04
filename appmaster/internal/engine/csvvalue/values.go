package csvvalue

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// Converter turns fields into values, and infers their types.
type Converter struct {
	*Rules
	parser *textvalue.Parser
}

// NewConverter compiles the patterns.
func (r *Rules) NewConverter() (*Converter, error) {
	parser, err := r.NewParser()
	return &Converter{r, parser}, err
}

// Convert makes v, which is neither a string nor nested, the values of some texts. One that isn't of the type is null,
// and malformed gets its row.
func (c *Converter) Convert(v, texts *vector.Vector, malformed func(row int)) {
	convert := func(row int) {
		if !texts.IsNull(row) && !c.set(v, row, texts.BytesAt(row)) {
			v.SetNull(row)
			malformed(row)
		}
	}
	if kind := v.Type.Kind; !v.Type.IsInteger() && (kind != vector.KindDouble || c.NaN != "NaN" || c.Infinity != "Inf" || c.NegativeInfinity != "-Inf") {
		v.Resize(texts.Len())
		v.Nulls = append(v.Nulls, texts.Nulls...)
		for row := range texts.Len() {
			convert(row)
		}
		return
	}
	// The vector's own parsing is much faster, and agrees on what starts with no space and ends with a digit.
	for bad := v.Parse(texts); bad >= 0; bad = v.ParseFrom(texts, bad+1) {
		convert(bad)
	}
	for row, span := range texts.Spans {
		if span.Len() > 0 && (texts.Bytes[span.Start]-'+' > '9'-'+' || texts.Bytes[span.End-1]-'0' > 9) && !v.IsNull(row) {
			convert(row)
		}
	}
}

// Append adds a field to a vector that isn't nested, or else a null, and then returns false.
func (c *Converter) Append(v *vector.Vector, text []byte) bool {
	switch x, isNonNumber := c.nonNumber(text); {
	case string(text) == c.Null:
		v.AppendNull()
	case v.Type.Kind == vector.KindString || v.Type.Kind == vector.KindBinary:
		v.AppendBytes(text)
	case isNonNumber && v.Type.Layout() == vector.LayoutFloats:
		v.AppendFloat(x)
	default:
		return c.parser.Append(v, text)
	}
	return true
}

func (c *Converter) set(v *vector.Vector, row int, text []byte) bool {
	if v.Type.Layout() == vector.LayoutFloats {
		if x, ok := c.nonNumber(text); ok {
			v.Floats[row] = x
			return true
		}
	}
	return c.parser.Set(v, row, text)
}

func (c *Converter) nonNumber(text []byte) (float64, bool) {
	switch string(text) {
	case c.NaN:
		return math.NaN(), true
	case c.NegativeInfinity:
		return math.Inf(-1), true
	case c.Infinity:
		return math.Inf(1), true
	}
	return 0, false
}

// Infer returns a column's type once it has another field. It starts as vector.Null, and a field is tried only as the
// types from the column's on: after a date, 2024 is a timestamp.
func (c *Converter) Infer(column vector.Type, text []byte) vector.Type {
	if len(text) == 0 || string(text) == c.Null || column.Kind == vector.KindString {
		return column
	}
	own := c.typeFrom(column.Kind, text)
	if own.Kind == column.Kind && own.Kind != vector.KindDecimal {
		return column
	}
	return c.Wider(column, own)
}

func (c *Converter) typeFrom(least vector.Kind, text []byte) vector.Type {
	switch least {
	case vector.KindNull, vector.KindInt32, vector.KindInt64:
		if x, ok := textvalue.Int(text, vector.Int64); ok && x == int64(int32(x)) && least != vector.KindInt64 {
			return vector.Int32
		} else if ok {
			return vector.Int64
		}
		fallthrough
	case vector.KindDecimal:
		if precision, scale, ok := textvalue.Digits(text); ok && scale == 0 && precision <= vector.MaxPrecision {
			return vector.Decimal(precision, 0)
		} else if ok && scale < 0 && c.NegativeScales {
			return textvalue.NegativeScale
		}
		fallthrough
	case vector.KindDouble:
		if _, ok := textvalue.Float(text, vector.Double); ok {
			return vector.Double
		} else if _, ok := c.nonNumber(text); ok {
			return vector.Double
		}
		fallthrough
	case vector.KindDate:
		if _, ok := c.parser.Date(text); ok && c.PreferDate {
			return vector.Date
		}
		fallthrough
	case vector.KindTimestamp:
		if _, ok := c.parser.Timestamp(text); ok {
			return vector.Timestamp
		}
	default:
	}
	if _, ok := textvalue.Bool(text); ok {
		return vector.Bool
	}
	return vector.String
}

// castDates are the patterns of dates that a cast to timestamp reads too.
var castDates = []string{"", "yyyy-MM-dd", "yyyy-M-d", "yyyy-M-dd", "yyyy-MM-d", "yyyy-MM", "yyyy-M", "yyyy"}

// Wider is the type of a column whose parts were inferred to be of two types.
func (r *Rules) Wider(a, b vector.Type) vector.Type {
	if min(a.Kind, b.Kind) == vector.KindDate && max(a.Kind, b.Kind) == vector.KindTimestamp && r.Timestamp == "" && slices.Contains(castDates, r.Date) {
		return vector.Timestamp
	}
	return textvalue.Wider(a, b)
}

// TypeOf infers the struct of one line, as schema_of_csv does.
func (r *Rules) TypeOf(line []byte) (vector.Type, error) {
	c, err := r.NewConverter()
	t := r.NewTokenizer(NoLineSep)
	if err != nil || len(line) == 0 || r.IsComment(line) {
		return vector.Null, cmp.Or(err, errors.New("the text has no fields"))
	}
	t.Line(line)
	fields := make(vector.Schema, t.Len())
	for i := range fields {
		fields[i] = vector.Field{Name: fmt.Sprint("_c", i), Type: cmp.Or(c.Infer(vector.Null, t.At(i)), vector.String)}
	}
	return vector.Struct(fields...), nil
}

package vector

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"
)

// year10000 is the first day whose year is written with a sign.
const year10000 = 2932897

// TextStyle says how values become text.
type TextStyle struct {
	Null string         // stands for a null inside a list, struct or map
	Zone *time.Location // in which timestamps are written; nil is UTC
	Hex  bool           // binary is written as in [6A 0F], and not as it is
}

// AppendText appends row i, which is not null, as Spark shows it in UTC.
func (v *Vector) AppendText(dst []byte, i int) []byte {
	return (&TextStyle{Null: "NULL"}).Append(dst, v, i)
}

// AppendCast is AppendText as Spark's cast to string writes it, which spells nested nulls in lower case.
func (v *Vector) AppendCast(dst []byte, i int) []byte {
	return (&TextStyle{Null: "null"}).Append(dst, v, i)
}

// Append appends row i of v.
func (s *TextStyle) Append(dst []byte, v *Vector, i int) []byte {
	if v.IsNull(i) {
		return append(dst, s.Null...)
	}
	switch v.Type.Kind {
	case KindBool:
		return strconv.AppendBool(dst, v.Ints[i] != 0)
	case KindFloat:
		return appendFloat(dst, v.Floats[i], 32)
	case KindDouble:
		return AppendDouble(dst, v.Floats[i])
	case KindDecimal:
		return appendDecimal(dst, v.DecimalAt(i), v.Type.Scale)
	case KindString, KindBinary:
		if s.Hex && v.Type.Kind == KindBinary {
			return fmt.Appendf(dst, "[% X]", v.BytesAt(i))
		}
		return append(dst, v.BytesAt(i)...)
	case KindDate:
		if v.Ints[i] >= year10000 {
			dst = append(dst, '+')
		}
		return time.Unix(v.Ints[i]*secondsPerDay, 0).UTC().AppendFormat(dst, time.DateOnly)
	case KindTimestamp:
		return appendClock(dst, ToClock(v.Ints[i], s.Zone))
	case KindTimestampNTZ:
		return appendClock(dst, v.Ints[i])
	case KindYearMonth, KindDayTime:
		return appendInterval(dst, v.Ints[i], v.Type)
	case KindList:
		return append(s.appendEntries(append(dst, '['), v, v.Spans[i], ""), ']')
	case KindStruct:
		return append(s.appendEntries(append(dst, '{'), v, v.Spans[i], ", "), '}')
	case KindMap:
		return append(s.appendEntries(append(dst, '{'), v, v.Spans[i], " -> "), '}')
	default:
		return strconv.AppendInt(dst, v.Ints[i], 10)
	}
}

func (s *TextStyle) appendEntries(dst []byte, v *Vector, span Span, betweenFields string) []byte {
	for row := span.Start; row < span.End; row++ {
		if row > span.Start {
			dst = append(dst, ", "...)
		}
		for k, child := range v.Children() {
			if k > 0 {
				dst = append(dst, betweenFields...)
			}
			dst = s.Append(dst, child, int(row))
		}
	}
	return dst
}

func appendClock(dst []byte, clock int64) []byte {
	if clock >= year10000*secondsPerDay*1e6 {
		dst = append(dst, '+')
	}
	return time.UnixMicro(clock).UTC().AppendFormat(dst, "2006-01-02 15:04:05.999999")
}

// AppendDouble writes x as Java does: 1.0, 1.0E7, 1.0E-4.
func AppendDouble(dst []byte, x float64) []byte { return appendFloat(dst, x, 64) }

func appendFloat(dst []byte, x float64, bits int) []byte {
	size := math.Abs(x)
	switch {
	case math.IsNaN(x):
		return append(dst, "NaN"...)
	case math.IsInf(x, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(x, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || size >= 1e-3 && size < 1e7:
		dst = strconv.AppendFloat(dst, x, 'f', -1, bits)
		if x == math.Trunc(x) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	var buffer [32]byte
	digits, exponent, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], x, 'e', -1, bits), []byte("e"))
	dst = append(dst, digits...)
	if bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	power, _ := ParseInt(exponent)
	return strconv.AppendInt(append(dst, 'E'), power, 10)
}

func appendDecimal(dst []byte, x Int128, scale int) []byte {
	if x.Hi < 0 {
		dst, x = append(dst, '-'), x.Neg()
	}
	var buffer [40]byte
	var digits []byte
	if x.Hi == 0 {
		digits = strconv.AppendUint(buffer[:0], x.Lo, 10)
	} else {
		digits = x.Big().Append(nil, 10)
	}
	whole := len(digits) - scale
	if whole > 0 {
		dst, digits = append(dst, digits[:whole]...), digits[whole:]
	} else {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for range -whole {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

package vector

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"
)

// TextStyle says how values become text.
type TextStyle struct {
	Null string         // stands for a null inside a list, struct or map
	Zone *time.Location // in which timestamps are written; nil is UTC
	Hex  bool           // binary is written as in [6A 0F], and not as it is
	// Scientific has a decimal below a millionth written as in 1.5E-8, as Spark's cast does without ANSI mode.
	Scientific bool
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
		if s.Scientific && v.Type.Scale > 6 && v.DecimalAt(i).Fits(v.Type.Scale-6) {
			return appendTinyDecimal(dst, v.DecimalAt(i), v.Type.Scale)
		}
		return appendDecimal(dst, v.DecimalAt(i), v.Type.Scale)
	case KindString, KindBinary:
		if s.Hex && v.Type.Kind == KindBinary {
			return fmt.Appendf(dst, "[% X]", v.BytesAt(i))
		}
		return append(dst, v.BytesAt(i)...)
	case KindDate:
		return appendDate(dst, v.Ints[i])
	case KindTimestamp:
		return appendTimestamp(dst, v.Ints[i], s.Zone)
	case KindTimestampNTZ:
		return appendTimestamp(dst, v.Ints[i], nil)
	case KindYearMonth, KindDayTime:
		return appendInterval(dst, v.Ints[i], v.Type)
	case KindCalendar:
		return append(dst, v.CalendarAt(i).String()...)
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

func appendDate(dst []byte, days int64) []byte {
	year, month, day := SplitDate(days)
	if year < 0 {
		dst = append(dst, '-')
	} else if year > 9999 {
		dst = append(dst, '+')
	}
	year = max(year, -year)
	dst = AppendPadded(AppendPadded(dst, year/100, 2), year%100, 2)
	return AppendPadded(append(AppendPadded(append(dst, '-'), month, 2), '-'), day, 2)
}

func appendTimestamp(dst []byte, instant int64, zone *time.Location) []byte {
	days, micros := OffsetsOf(zone).Split(instant)
	dst = AppendPadded(append(appendDate(dst, days), ' '), micros/3600e6, 2)
	dst = AppendPadded(append(dst, ':'), micros/60e6%60, 2)
	return appendFraction(AppendPadded(append(dst, ':'), micros/1e6%60, 2), micros%1e6)
}

// appendFraction writes what is less than a second, if anything is.
func appendFraction(dst []byte, micros int64) []byte {
	if micros == 0 {
		return dst
	}
	return bytes.TrimRight(AppendPadded(append(dst, '.'), micros, 6), "0")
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
	digits, exponent, _ := bytes.Cut(AppendDigits(buffer[:0], x, bits), []byte("e"))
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

func appendTinyDecimal(dst []byte, x Int128, scale int) []byte {
	digits := 1
	for !x.Fits(digits) {
		digits++
	}
	return strconv.AppendInt(append(appendDecimal(dst, x, digits-1), 'E'), int64(digits-1-scale), 10)
}

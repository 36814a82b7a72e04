package textvalue

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javatext"
)

// Trim drops spaces and control characters from both ends, as Java does.
func Trim(text []byte) []byte { return TrimRight(TrimLeft(text)) }

// TrimLeft is Trim for the start.
func TrimLeft(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

// TrimRight is Trim for the end.
func TrimRight(text []byte) []byte {
	for len(text) > 0 && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	return text
}

// plainDigits rewrites the digits of other scripts, which Java takes in integers and decimals.
func plainDigits(text []byte) []byte {
	if len(text) == 0 || text[len(text)-1] < utf8.RuneSelf {
		return text
	}
	return bytes.Map(func(r rune) rune {
		if value, ok := javatext.Digit(r); ok {
			return '0' + rune(value)
		}
		return r
	}, text)
}

// Int reads an integer of a type. No space may be around it.
func Int(text []byte, t vector.Type) (int64, bool) {
	x, ok := vector.ParseInt(plainDigits(text))
	unused := 64 - 8<<(t.Kind-vector.KindInt8)
	return x, ok && x<<unused>>unused == x
}

var javaFloat = regexp.MustCompile(`^[-+]?(NaN|Infinity|((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|0[xX]([[:xdigit:]]+\.?|[[:xdigit:]]*\.[[:xdigit:]]+)[pP][-+]?\d+)[dDfF]?)$`)

// Float reads a float or a double. It may have space around it and end in d or f, and one that is too large is infinite.
func Float(text []byte, t vector.Type) (float64, bool) {
	parse, bits := vector.ParseFloat, 64
	if t.Kind == vector.KindFloat {
		parse, bits = vector.ParseFloat32, 32
	}
	if text = Trim(text); len(text) == 0 || text[0] > '9' && text[0] != 'N' && text[0] != 'I' {
		return 0, false
	} else if isDigit(text[len(text)-1]) {
		if x, ok := parse(text); ok {
			return x, true
		}
	}
	switch {
	case !javaFloat.Match(text):
		return 0, false
	case bytes.HasSuffix(text, []byte("NaN")):
		return math.NaN(), true
	}
	x, err := strconv.ParseFloat(string(bytes.TrimRight(text, "dDfF")), bits)
	return x, err == nil || errors.Is(err, strconv.ErrRange)
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// Digits returns the precision and the scale of a number as it is written. The scale of 1e3 is -3.
func Digits(text []byte) (precision, scale int, ok bool) {
	if text = plainDigits(text); len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		text = text[1:]
	}
	point := false
	for i, c := range text {
		switch {
		case isDigit(c):
			precision, scale, ok = precision+vector.Bit(precision > 0 || c != '0'), scale+vector.Bit(point), true
		case c == '.' && !point:
			point = true
		case c|0x20 == 'e':
			exponent, whole := Int(text[i+1:], vector.Int32)
			return max(precision, 1), scale - int(exponent), ok && whole
		default:
			return 0, 0, false
		}
	}
	return max(precision, 1), scale, ok
}

// Decimal reads a decimal of a type, rounding half up. Commas mean nothing in it.
func Decimal(text []byte, t vector.Type) (vector.Int128, bool) {
	x, ok := vector.ParseDecimal(text, t.Scale)
	if !ok {
		x, ok = vector.ParseDecimal(plainDigits(bytes.ReplaceAll(text, []byte(","), nil)), t.Scale)
	}
	return x, ok && x.Fits(t.Precision)
}

// Wider is the type of a column whose values were inferred to be of two types, in CSV and JSON alike.
func Wider(a, b vector.Type) vector.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == vector.KindNull || a.Equal(b):
		return b
	case b.Kind == vector.KindNull:
		return a
	case a.Equal(NegativeScale) || b.Equal(NegativeScale):
		return NegativeScale
	case !a.IsNumeric() || !b.IsNumeric():
		return vector.String
	case a.Kind == vector.KindDouble || b.Kind == vector.KindDouble:
		return vector.Double
	case b.IsInteger():
		return b
	case a.IsInteger():
		a = vector.Decimal(10+10*vector.Bit(a.Kind == vector.KindInt64), 0)
	}
	scale := max(a.Scale, b.Scale)
	if precision := max(a.Precision-a.Scale, b.Precision-b.Scale) + scale; precision <= vector.MaxPrecision {
		return vector.Decimal(precision, scale)
	}
	return vector.Double
}

// NegativeScale stands for a type such as decimal(1,-3), which a setting has Spark give to 1E3.
var NegativeScale = vector.Unsupported("decimal with a negative scale")

// NegativeScales reports whether a session has that setting.
func NegativeScales(settings map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(settings["spark.sql.legacy.allowNegativeScaleOfDecimal"]), "true")
}

// appendDecimal writes a small decimal with an exponent, as 1.2E-7 or 0E-10.
func appendDecimal(dst []byte, v *vector.Vector, row int) []byte {
	const mostZeros = 6
	dst = v.AppendText(dst, row)
	point := len(dst) - v.Type.Scale - 1
	if v.Type.Scale <= mostZeros || !v.DecimalAt(row).Fits(v.Type.Scale-mostZeros) {
		return dst
	}
	digits := dst[min(len(dst)-len(bytes.TrimLeft(dst[point+1:], "0")), len(dst)-1):]
	exponent := len(digits) - 1 - v.Type.Scale
	if dst = append(dst[:point-1], digits[0]); len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	return strconv.AppendInt(append(dst, 'E'), int64(exponent), 10)
}

package vector

import (
	"bytes"
	"math"
	"strconv"
	"unsafe"
)

// exactPowers are powers of ten that a double holds exactly, so that dividing by one rounds correctly.
var exactPowers = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// plainNumber reads up to 18 digits with an optional sign and point. Places is -1 if there is no point.
func plainNumber(text []byte) (digits int64, places int, negative, ok bool) {
	text, negative = cutSign(text)
	places = -1
	if len(text) == 0 || len(text) > 18 {
		return 0, 0, false, false
	}
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			digits = digits*10 + int64(c-'0')
		case c == '.' && places < 0 && len(text) > 1:
			places = len(text) - i - 1
		default:
			return 0, 0, false, false
		}
	}
	return digits, places, negative, true
}

func asString(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// ParseInt reads digits with an optional sign.
func ParseInt(text []byte) (int64, bool) {
	if len(text) > 18 {
		x, err := strconv.ParseInt(asString(text), 10, 64)
		return x, err == nil
	}
	x, places, negative, ok := plainNumber(text)
	if negative {
		x = -x
	}
	return x, ok && places < 0
}

// ParseFloat reads a decimal number with an optional exponent, NaN, Inf or Infinity. A number too large is refused.
func ParseFloat(text []byte) (float64, bool) {
	if digits, places, negative, ok := plainNumber(text); ok && digits < 1<<53 {
		x := float64(digits) / exactPowers[max(places, 0)]
		if negative {
			x = math.Copysign(x, -1)
		}
		return x, true
	}
	x, err := strconv.ParseFloat(asString(text), 64)
	return x, err == nil && !bytes.ContainsAny(text, "xX_")
}

// ParseFloat32 is ParseFloat for a float. It rounds once, where going by way of a double would round twice.
func ParseFloat32(text []byte) (float64, bool) {
	x, err := strconv.ParseFloat(asString(text), 32)
	return x, err == nil && !bytes.ContainsAny(text, "xX_")
}

// ParseDecimal reads a number with an optional exponent, times 10^scale and rounded half up.
func ParseDecimal(text []byte, scale int) (x Int128, ok bool) {
	digits, places, negative, ok := plainNumber(text)
	if ok {
		x, ok = Int128Of(digits).Rescale(scale - max(places, 0))
	} else {
		text, negative = cutSign(text)
		x, ok = longDecimal(text, scale)
	}
	if negative {
		x = x.Neg()
	}
	return x, ok
}

func longDecimal(text []byte, scale int) (x Int128, ok bool) {
	if at := bytes.IndexAny(text, "eE"); at >= 0 {
		exponent, ok := ParseInt(text[at+1:])
		if !ok || exponent != int64(int32(exponent)) {
			return x, false
		}
		text, scale = text[:at], scale+int(exponent)
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	wanted := len(whole) + scale // digits left to take; the one after them rounds
	ok = len(whole)+len(fraction) > 0
	for _, part := range [][]byte{whole, fraction} {
		for _, c := range part {
			switch {
			case !ok || c-'0' > 9:
				return x, false
			case wanted > 0:
				if x, ok = x.Mul(Int128Of(10)); ok {
					x, ok = x.Add(Int128Of(int64(c - '0')))
				}
			case wanted == 0 && c >= '5':
				x, ok = x.Add(Int128Of(1))
			}
			wanted--
		}
	}
	if !ok {
		return x, false
	}
	return x.Rescale(max(wanted, 0))
}

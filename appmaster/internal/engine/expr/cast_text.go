package expr

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javatext"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// fromText reads a string as a boolean, a number or an interval.
func fromText(to vector.Type) conversion {
	switch {
	case to.IsInteger():
		unused := 64 - integerBits(to.Kind)
		return func(out, in *vector.Vector, i int) (ok bool) {
			out.Ints[i], ok = vector.ParseInt(vector.TrimBlanks(in.BytesAt(i)))
			return ok && out.Ints[i]<<unused>>unused == out.Ints[i]
		}
	case isFloat(to):
		return textToFloat
	case to.Kind == vector.KindDecimal:
		return textToDecimal
	}
	parsed := vector.New(to)
	return func(out, in *vector.Vector, i int) bool {
		text := vector.TrimBlanks(in.BytesAt(i))
		// AppendParsed would take off Unicode's spaces too.
		if parsed.Reset(); len(bytes.TrimSpace(text)) < len(text) || !parsed.AppendParsed(text) {
			return false
		}
		out.Ints[i] = parsed.Ints[0]
		return true
	}
}

func textToFloat(out, in *vector.Vector, i int) (ok bool) {
	text, parse, bits := textvalue.Trim(in.BytesAt(i)), vector.ParseFloat, 64
	if out.Type.Kind == vector.KindFloat {
		parse, bits = vector.ParseFloat32, 32
	}
	if out.Floats[i], ok = parse(text); ok {
		return true
	}
	// Java also reads 1d, 1.0f, -NaN, hexadecimal, and numbers too large for their type.
	if n := len(text) - 1; n > 0 && (text[n]|0x20 == 'd' || text[n]|0x20 == 'f') && (text[n-1]-'0' <= 9 || text[n-1] == '.') {
		text = text[:n]
	} else if string(text) == "+NaN" || string(text) == "-NaN" {
		text = text[1:]
	}
	x, err := strconv.ParseFloat(string(text), bits)
	out.Floats[i] = x
	return (err == nil || errors.Is(err, strconv.ErrRange)) && bytes.IndexByte(text, '_') < 0
}

// textToDecimal takes the digits of any script, as Java does.
func textToDecimal(out, in *vector.Vector, i int) bool {
	text := textvalue.Trim(in.BytesAt(i))
	return setDecimal(out, i, text) || utf8.RuneCount(text) < len(text) && setDecimal(out, i, bytes.Map(func(c rune) rune {
		if digit, ok := javatext.Digit(c); ok {
			return rune('0' + digit)
		}
		return c
	}, text))
}

func setDecimal(out *vector.Vector, i int, text []byte) bool {
	x, ok := vector.ParseDecimal(text, out.Type.Scale)
	if ok = ok && x.Fits(out.Type.Precision); ok {
		out.SetDecimal(i, x)
	}
	return ok
}

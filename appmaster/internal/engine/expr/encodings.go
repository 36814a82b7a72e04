package expr

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javatext"
)

func init() {
	text, data := vector.String, vector.Binary
	registerTotal("base64", takes(text, data), buildsText(toBase64))
	register("unbase64", function{bind: takes(data, text), kernel: stateless(buildsTextOrFails(fromBase64))})
	register("strict_unbase64", function{bind: takes(data, text), kernel: stateless(converts(isBase64, fromBase64))})
	registerTotal("hex", bindHex, buildsText(toHex))
	registerTotal("unhex", takes(data, text), buildsTextOrFails(fromHex))
	register("strict_unhex", function{bind: takes(data, text), kernel: stateless(converts(isHex, fromHex))})
	registerTotal("bin", takes(text, vector.Int64), buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		return strconv.AppendUint(dst, uint64(args[0].Ints[i]), 2)
	}))
	register("conv", function{bind: takes(text, text, vector.Int32, vector.Int32), kernel: conv})
}

func toBase64(dst []byte, args []*vector.Vector, i int) []byte {
	const perLine = 57 // which make 76 characters
	data := args[0].BytesAt(i)
	for ; len(data) > perLine; data = data[perLine:] {
		dst = append(base64.StdEncoding.AppendEncode(dst, data[:perLine]), "\r\n"...)
	}
	return base64.StdEncoding.AppendEncode(dst, data)
}

func isBase64Digit(c byte) bool { return c|0x20-'a' < 26 || c-'0' < 10 || c == '+' || c == '/' }

// fromBase64 skips what is no digit, as MIME does. It gathers the digits after dst, and decodes them into their place.
func fromBase64(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
	text, padding, padded := bytes.Cut(args[0].BytesAt(i), []byte("="))
	start := len(dst)
	for _, c := range text {
		if isBase64Digit(c) {
			dst = append(dst, c)
		}
	}
	end := len(dst)
	odd := (end - start) % 4
	if odd == 1 || padded && (odd == 0 || odd == 2 && !bytes.HasPrefix(padding, []byte("=")) || slices.ContainsFunc(padding, isBase64Digit)) {
		return nil, fmt.Errorf("%s doesn't end as Base64 does (CONVERSION_INVALID_INPUT); use try_to_binary", describe(args[0], i))
	}
	dst, err := base64.RawStdEncoding.AppendDecode(dst, dst[start:end])
	return append(dst[:start], dst[end:]...), err
}

// isBase64 allows only digits and space, and then padding.
func isBase64(text []byte) bool {
	digits := bytes.TrimRight(text, "=")
	n, padding := 0, len(text)-len(digits)
	for _, c := range string(digits) {
		if c < utf8.RuneSelf && isBase64Digit(byte(c)) {
			n++
		} else if !javatext.IsSpace(c) {
			return false
		}
	}
	return padding == 0 && n%4 != 1 || padding <= 2 && (n+padding)%4 == 0
}

func isHex(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return digitOf(c) >= 16 })
}

// converts is to_binary, which fails on what its decoder would overlook.
func converts(valid func([]byte) bool, decode func([]byte, []*vector.Vector, int) ([]byte, error)) Kernel {
	return buildsTextOrFails(func(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
		if !valid(args[0].BytesAt(i)) {
			return nil, fmt.Errorf("%s isn't in that format (CONVERSION_INVALID_INPUT); use try_to_binary", describe(args[0], i))
		}
		return decode(dst, args, i)
	})
}

func bindHex(m Mode, args []*Expr) (vector.Type, error) {
	if t := args[0].Type; t.IsNumeric() || t.Kind == vector.KindNull {
		return takes(vector.String, vector.Int64)(m, args)
	}
	return takes(vector.String, textOrBinary(args...))(m, args)
}

func toHex(dst []byte, args []*vector.Vector, i int) []byte {
	if args[0].Type.Kind == vector.KindInt64 {
		return inCapitals(strconv.AppendUint(dst, uint64(args[0].Ints[i]), 16), len(dst))
	}
	return inCapitals(hex.AppendEncode(dst, args[0].BytesAt(i)), len(dst))
}

// inCapitals changes ASCII letters in place, from a position on.
func inCapitals(text []byte, from int) []byte {
	for i := from; i < len(text); i++ {
		text[i] = casing{first: 'a'}.ascii(text[i])
	}
	return text
}

// digitOf is the value of a digit in any base up to 36, or more if c is none.
func digitOf(c byte) uint64 {
	if c-'0' < 10 {
		return uint64(c - '0')
	}
	return uint64(c|0x20-'a') + 10
}

func fromHex(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
	text := args[0].BytesAt(i)
	if !isHex(text) {
		return nil, errNull
	} else if len(text)%2 == 1 {
		dst, text = append(dst, byte(digitOf(text[0]))), text[1:]
	}
	return hex.AppendDecode(dst, text)
}

// conv reads as many digits as there are, as 64 bits without a sign. Only a negative base writes one.
func conv(call *Expr) Kernel {
	return buildsTextOrFails(func(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
		text, from, to := bytes.Trim(args[0].BytesAt(i), " "), args[1].Ints[i], args[2].Ints[i]
		base := max(to, -to)
		if len(text) == 0 || min(from, base) < 2 || max(from, base) > 36 {
			return nil, errNull
		}
		var x uint64
		text, negative := bytes.CutPrefix(text, []byte("-"))
		for ; len(text) > 0 && digitOf(text[0]) < uint64(from); text = text[1:] {
			if x <= (math.MaxUint64-digitOf(text[0]))/uint64(from) {
				x = x*uint64(from) + digitOf(text[0])
			} else if x = math.MaxUint64; !call.Mode.Legacy {
				return nil, fmt.Errorf("%s doesn't fit 64 bits (ARITHMETIC_OVERFLOW)", describe(args[0], i))
			}
		}
		switch large := int64(x) < 0; {
		case to > 0 && negative && large:
			x = math.MaxUint64
		case to > 0 && negative:
			x = -x
		case to < 0 && large:
			x, dst = -x, append(dst, '-')
		case negative:
			dst = append(dst, '-')
		}
		return inCapitals(strconv.AppendUint(dst, x, int(base)), len(dst)), nil
	})
}

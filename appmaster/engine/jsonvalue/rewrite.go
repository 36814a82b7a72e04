package jsonvalue

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// AppendRewritten appends valid JSON as Spark writes it again: with no spaces, and its own numbers and escapes.
func AppendRewritten(dst []byte, json string) []byte {
	for json != "" {
		size := 1
		switch c := json[0]; {
		case c == '"':
			token := gjson.Parse(json)
			dst, size = appendJSONString(dst, token.Str), len(token.Raw)
		case c == '-' && json[1] != 'I' || c-'0' <= 9:
			size = len(json) - len(strings.TrimLeft(json, "0123456789+-.eE"))
			dst = appendJSONNumber(dst, json[:size])
		case c > ' ':
			dst = append(dst, c)
		}
		json = json[size:]
	}
	return dst
}

func appendJSONNumber(dst []byte, number string) []byte {
	if number == "-0" {
		return append(dst, '0')
	}
	if !strings.ContainsAny(number, ".eE") {
		return append(dst, number...)
	}
	x, _ := strconv.ParseFloat(number, 64) // infinite if it is out of range
	if math.IsInf(x, 0) {
		return append(vector.AppendDouble(append(dst, '"'), x), '"')
	}
	return vector.AppendDouble(dst, x)
}

func appendJSONString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, r := range text {
		switch {
		case r > 0xffff:
			high, low := utf16.EncodeRune(r)
			dst = fmt.Appendf(dst, `\u%04X\u%04X`, high, low)
		case r >= ' ' && r != '"' && r != '\\':
			dst = utf8.AppendRune(dst, r)
		default:
			if at := strings.IndexRune("\"\\\b\f\n\r\t", r); at >= 0 {
				dst = append(dst, '\\', `"\bfnrt`[at])
			} else {
				dst = fmt.Appendf(dst, `\u%04X`, r)
			}
		}
	}
	return append(dst, '"')
}

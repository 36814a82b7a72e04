package jsonvalue

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// AppendRewritten appends text[at:end], which has been checked, as Spark writes it again: with no spaces, and its own
// numbers and escapes.
func AppendRewritten(dst, text []byte, at, end int) []byte {
	for at < end {
		next := at + 1
		switch c := text[at]; {
		case c == '"':
			next = skipString(text, at+1)
			dst = appendJSONString(dst, text[at+1:next-1])
		case c == '-' || c-'0' <= 9 || c == 'N' || c == 'I':
			next = SkipValue(text, at, 0)
			dst = appendJSONNumber(dst, string(text[at:next]))
		case c > ' ':
			dst = append(dst, c)
		}
		at = next
	}
	return dst
}

func appendJSONNumber(dst []byte, number string) []byte {
	if number == "-0" {
		return append(dst, '0')
	}
	if !strings.ContainsAny(number, ".eENI") {
		return append(dst, number...)
	}
	x, _ := strconv.ParseFloat(number, 64) // infinite if it is out of range
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return append(vector.AppendDouble(append(dst, '"'), x), '"')
	}
	return vector.AppendDouble(dst, x)
}

func appendJSONString(dst []byte, text []byte) []byte {
	if bytes.IndexByte(text, '\\') >= 0 {
		text = AppendUnescaped(nil, text)
	}
	dst = append(dst, '"')
	for _, r := range string(text) {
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

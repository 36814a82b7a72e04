// Package jsonvalue turns JSON values into rows of vectors, and back. Files of JSON and the functions over JSON text
// share it.
package jsonvalue

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// The functions here take a text that ends in a line ending, which no token runs past, and return the offset after what
// they read, or -1 if it is not JSON.

// MaxDepth is how deep arrays and objects may be nested.
const MaxDepth = 500

const (
	eachByte = 0x0101010101010101
	spaces   = 1<<' ' | 1<<'\t' | 1<<'\r' | 1<<'\n'
)

// SkipSpace stops at the text's last byte.
func SkipSpace(line []byte, at int) int {
	for line[at] <= ' ' && at < len(line)-1 && uint64(spaces)>>line[at]&1 != 0 {
		at++
	}
	return at
}

// skipString starts after the opening quote.
func skipString(line []byte, at int) int {
	for {
		for at+8 <= len(line) {
			// The lowest bit of this marks the first quote, backslash or control character.
			word := binary.LittleEndian.Uint64(line[at : at+8])
			special := ((word ^ '"'*eachByte) - eachByte) | ((word ^ '\\'*eachByte) - eachByte) | (word - ' '*eachByte)
			if special &= ^word & (0x80 * eachByte); special != 0 {
				at += bits.TrailingZeros64(special) >> 3
				break
			}
			at += 8
		}
		switch c := line[at]; {
		case c == '"':
			return at + 1
		case c < ' ':
			return -1
		case c != '\\':
			at++
		case escapes[line[at+1]] != 0:
			at += 2
		case hexEscape(line[at:]) >= 0:
			at += 6
		default:
			return -1
		}
	}
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// hexEscape reads \uXXXX, or returns -1.
func hexEscape(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	r, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(r)
}

// AppendUnescaped takes the inside of a string that SkipValue or SkipKey has passed.
func AppendUnescaped(dst, text []byte) []byte {
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 {
			return append(dst, text...)
		}
		if dst, text = append(dst, text[:at]...), text[at:]; text[1] != 'u' {
			dst, text = append(dst, escapes[text[1]]), text[2:]
			continue
		}
		r := hexEscape(text)
		if pair := utf16.DecodeRune(r, hexEscape(text[6:])); pair != utf8.RuneError {
			r, text = pair, text[6:]
		}
		dst, text = utf8.AppendRune(dst, r), text[6:]
	}
}

func skipDigits(line []byte, at int) int {
	start := at
	for line[at]-'0' <= 9 {
		at++
	}
	if at == start {
		return -1
	}
	return at
}

func skipNumber(line []byte, at int) int {
	if line[at] == '-' {
		at++
	}
	if line[at] == '0' {
		at++
	} else if at = skipDigits(line, at); at < 0 {
		return -1
	}
	if line[at] == '.' {
		if at = skipDigits(line, at+1); at < 0 {
			return -1
		}
	}
	if line[at]|0x20 != 'e' {
		return at
	}
	if at++; line[at] == '+' || line[at] == '-' {
		at++
	}
	return skipDigits(line, at)
}

// words include the three that Python writes for numbers that JSON lacks.
var words = [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"}

// SkipValue checks a value that is within depth others.
func SkipValue(line []byte, at, depth int) int {
	switch c := line[at]; {
	case c == '"':
		return skipString(line, at+1)
	case c-'0' <= 9 || c == '-' && line[at+1] != 'I':
		return skipNumber(line, at)
	case c == '[' && depth < MaxDepth:
		return EachItem(line, at, func(at int) int { return SkipValue(line, at, depth+1) })
	case c == '{' && depth < MaxDepth:
		return EachItem(line, at, func(at int) int {
			if _, at = SkipKey(line, at); at < 0 {
				return -1
			}
			return SkipValue(line, at, depth+1)
		})
	}
	for _, word := range words {
		if end := at + len(word); end < len(line) && string(line[at:end]) == word {
			return end
		}
	}
	return -1
}

// SkipKey returns the inside of a key as it is written, and where its value starts.
func SkipKey(line []byte, at int) (key []byte, value int) {
	if line[at] != '"' {
		return nil, -1
	}
	end := skipString(line, at+1)
	if end < 0 {
		return nil, -1
	}
	colon := SkipSpace(line, end)
	if line[colon] != ':' {
		return nil, -1
	}
	return line[at+1 : end-1], SkipSpace(line, colon+1)
}

// EachItem has skip read each element of the array, or member of the object, that starts at an offset.
func EachItem(line []byte, at int, skip func(at int) int) int {
	closing := line[at] + (']' - '[') // as '}' - '{' is
	if at = SkipSpace(line, at+1); line[at] == closing {
		return at + 1
	}
	for {
		if at = skip(at); at < 0 {
			return -1
		}
		switch at = SkipSpace(line, at); line[at] {
		case closing:
			return at + 1
		case ',':
			at = SkipSpace(line, at+1)
		default:
			return -1
		}
	}
}

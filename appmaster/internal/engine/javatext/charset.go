// Package javatext reads and writes text as Java's library does, where Go's differs: character sets, URIs, and the formats
// of java.util.Formatter and java.text.DecimalFormat in the US locale.
package javatext

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// IsSpace is Character.isWhitespace.
func IsSpace(c rune) bool {
	return unicode.IsSpace(c) && !strings.ContainsRune("\u0085\u00a0\u2007\u202f", c) || 0x1c <= c && c <= 0x1f
}

// Digit is the value of a decimal digit of any script that Java holds in one char.
func Digit(c rune) (value int, ok bool) {
	if c < utf8.RuneSelf {
		return int(c - '0'), '0' <= c && c <= '9'
	}
	for _, digits := range unicode.Nd.R16 {
		if rune(digits.Lo) <= c && c <= rune(digits.Hi) {
			return int(c - rune(digits.Lo)), true
		}
	}
	return 0, false
}

// AppendValid appends text with a U+FFFD for each longest start of a character that isn't completed.
func AppendValid(dst, text []byte) []byte {
	if utf8.Valid(text) {
		return append(dst, text...)
	}
	for len(text) > 0 {
		c, size := utf8.DecodeRune(text)
		for size < len(text) && !utf8.FullRune(text[:size+1]) {
			size++
		}
		dst, text = utf8.AppendRune(dst, c), text[size:]
	}
	return dst
}

// Charset is one of the character sets that Spark has.
type Charset struct {
	unit         int // bytes, or 0 for UTF-8
	last         rune
	littleEndian bool
	// readsMark has a byte order mark decide the order, and writesMark has one written.
	readsMark, writesMark bool
}

var charsets = map[string]Charset{
	"utf-8": {}, "us-ascii": {unit: 1, last: unicode.MaxASCII}, "iso-8859-1": {unit: 1, last: unicode.MaxLatin1},
	"utf-16be": {unit: 2, last: unicode.MaxRune}, "utf-16le": {unit: 2, last: unicode.MaxRune, littleEndian: true},
	"utf-16": {unit: 2, last: unicode.MaxRune, readsMark: true, writesMark: true}, "utf-32": {unit: 4, last: unicode.MaxRune, readsMark: true},
}

const byteOrderMark = 0xfeff

// CharsetNamed takes a name in any case.
func CharsetNamed(name string) (Charset, error) {
	c, ok := charsets[strings.ToLower(name)]
	if !ok {
		return c, fmt.Errorf("there is no character set %q (INVALID_PARAMETER_VALUE.CHARSET); use one of %s", name, strings.Join(slices.Sorted(maps.Keys(charsets)), ", "))
	}
	return c, nil
}

// shift is where byte i of a unit lies in its value.
func (c Charset) shift(i int) int {
	if c.littleEndian {
		return 8 * i
	}
	return 8 * (c.unit - 1 - i)
}

func (c Charset) appendUnit(dst []byte, unit rune) []byte {
	for i := range c.unit {
		dst = append(dst, byte(unit>>c.shift(i)))
	}
	return dst
}

// readUnit gives -1 if there is no whole unit.
func (c Charset) readUnit(data []byte) (unit rune, rest []byte) {
	if len(data) < c.unit {
		return -1, nil
	}
	for i, b := range data[:c.unit] {
		unit |= rune(b) << c.shift(i)
	}
	return unit, data[c.unit:]
}

// Encode appends text, or returns false if the set lacks one of its characters.
func (c Charset) Encode(dst, text []byte) ([]byte, bool) {
	if c.unit == 0 {
		return AppendValid(dst, text), true
	} else if !utf8.Valid(text) {
		text = AppendValid(nil, text)
	}
	if c.writesMark && len(text) > 0 {
		dst = c.appendUnit(dst, byteOrderMark)
	}
	for _, r := range string(text) {
		if r > c.last {
			return nil, false
		} else if c.unit == 2 && utf16.RuneLen(r) == 2 {
			high, low := utf16.EncodeRune(r)
			dst, r = c.appendUnit(dst, high), low
		}
		dst = c.appendUnit(dst, r)
	}
	return dst, true
}

// Decode appends data as UTF-8, or returns false if it is malformed.
func (c Charset) Decode(dst, data []byte) ([]byte, bool) {
	if c.unit == 0 {
		return append(dst, data...), utf8.Valid(data)
	}
	for _, order := range []Charset{c, {unit: c.unit, last: c.last, littleEndian: true}} {
		if unit, rest := order.readUnit(data); c.readsMark && unit == byteOrderMark {
			c, data = order, rest
			break
		}
	}
	for len(data) > 0 {
		var r, low rune
		if r, data = c.readUnit(data); c.unit == 2 && utf16.IsSurrogate(r) {
			low, data = c.readUnit(data)
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return nil, false
			}
		}
		if r > c.last || !utf8.ValidRune(r) {
			return nil, false
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst, true
}

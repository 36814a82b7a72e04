package javatext

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// Formatter is Java's String.format for arguments of known types, held as Spark holds them: a date is an int, a timestamp
// is a long, and a decimal is no number. It is for one goroutine.
type Formatter struct {
	specifiers []specifier
	last       string // the text after them
	digits     Digits
	text       []byte
}

type specifier struct {
	before, written  string
	flags            string
	argument         int // -1 for %% and %n
	width, precision int // -1 if not given
	conversion       byte
	capitals         bool
}

func (s *specifier) has(flag byte) bool { return strings.IndexByte(s.flags, flag) >= 0 }

var specifierSyntax = regexp.MustCompile(`^%(?:(\d+)\$)?([-#+ 0,(<]*)(\d+)?(?:\.(\d+))?([a-zA-Z%])`)

// flagsOf lists the conversions, with the flags that each takes, and a point if it takes a precision.
var flagsOf = map[byte]string{
	's': "-<.", 'b': "-<.", 'c': "-<", 'd': "-<+ 0,(", 'o': "-<#0", 'x': "-<#0", 'e': "-<#+ 0(.", 'f': "-<#+ 0,(.", 'g': "-<+ 0,(.", '%': "-", 'n': "",
}

// NewFormatter reads a format.
func NewFormatter(format string, types []vector.Type) (*Formatter, error) {
	const widest = 1 << 20
	f, next, previous := new(Formatter), 0, -1
	for at := strings.IndexByte(format, '%'); at >= 0; at = strings.IndexByte(format, '%') {
		parts := specifierSyntax.FindStringSubmatch(format[at:])
		if parts == nil {
			return nil, fmt.Errorf("%.10q starts no conversion; write a plain %% as %%%%", format[at:])
		}
		s := specifier{before: format[:at], written: parts[0], flags: parts[2], width: numberOr(parts[3], -1), precision: numberOr(parts[4], -1)}
		s.conversion, s.capitals = parts[5][0]|0x20, strings.Contains("SBCXEG", parts[5])
		switch {
		case strings.Contains("hat", string(s.conversion)) || max(s.width, s.precision) > widest:
			return nil, ast.Unsupportedf("the conversion %s", s.written)
		case !s.isValid() || s.conversion != parts[5][0] && !s.capitals:
			return nil, fmt.Errorf("%s is no conversion, or has flags that don't suit it", s.written)
		case s.conversion == '%' || s.conversion == 'n':
			s.argument = -1
		default:
			if !s.has('<') {
				if previous = numberOr(parts[1], next+1) - 1; parts[1] == "" {
					next++
				}
			}
			if s.argument = previous; previous < 0 || previous >= len(types) {
				return nil, fmt.Errorf("%s has no argument; they are counted from 1 (INVALID_PARAMETER_VALUE)", s.written)
			} else if t := types[previous]; s.conversion == 's' && (t.IsNested() || t.Kind == vector.KindBinary) {
				return nil, ast.Unsupportedf("%s of %v", s.written, t).Instead("cast it to string")
			}
		}
		f.specifiers, format = append(f.specifiers, s), format[at+len(s.written):]
	}
	f.last = format
	return f, nil
}

func numberOr(digits string, otherwise int) int {
	if digits == "" {
		return otherwise
	}
	n, _ := strconv.Atoi(digits) // the largest, if it is larger
	return n
}

func (s *specifier) isValid() bool {
	allowed, known := flagsOf[s.conversion]
	for _, flag := range s.flags {
		known = known && strings.ContainsRune(allowed, flag) && strings.Count(s.flags, string(flag)) == 1
	}
	return known && (s.precision < 0 || strings.HasSuffix(allowed, ".")) && (s.width >= 0 || !s.has('-') && !s.has('0')) &&
		!(s.has('-') && s.has('0')) && !(s.has('+') && s.has(' ')) && !(s.conversion == 'n' && s.width >= 0)
}

// Append appends the format with row i of the arguments.
func (f *Formatter) Append(dst []byte, args []*vector.Vector, i int) (_ []byte, err error) {
	for k := range f.specifiers {
		s := &f.specifiers[k]
		dst = append(dst, s.before...)
		start := len(dst)
		if s.argument < 0 {
			dst = append(dst, "%\n"[vector.Bit(s.conversion == 'n')])
		} else if dst, err = f.convert(dst, s, args[s.argument], i); err != nil {
			return nil, err
		}
		if s.capitals {
			dst = append(dst[:start], cases.Upper(language.Und).Bytes(dst[start:])...)
		}
		if _, length := javaLength(dst[start:], s.width); s.has('-') {
			dst = insertRepeated(dst, len(dst), ' ', s.width-length)
		} else {
			dst = insertRepeated(dst, start, ' ', s.width-length)
		}
	}
	return append(dst, f.last...), nil
}

// javaLength passes up to n of Java's chars, and returns their bytes and their number.
func javaLength(text []byte, n int) (offset, length int) {
	for length < n && offset < len(text) {
		c, size := utf8.DecodeRune(text[offset:])
		offset, length = offset+size, length+utf16.RuneLen(c)
	}
	return offset, length
}

func insertRepeated(text []byte, at int, c byte, n int) []byte {
	if n <= 0 {
		return text
	}
	text = append(text, make([]byte, n)...)
	copy(text[at+n:], text[at:])
	for k := range n {
		text[at+k] = c
	}
	return text
}

// bitsOf is the size of the integer that Spark holds a value as, or 0.
func bitsOf(k vector.Kind) int {
	switch k {
	case vector.KindInt8, vector.KindInt16, vector.KindInt32, vector.KindInt64:
		return 8 << (k - vector.KindInt8)
	case vector.KindDate, vector.KindYearMonth:
		return 32
	case vector.KindTimestamp, vector.KindTimestampNTZ, vector.KindDayTime:
		return 64
	}
	return 0
}

func (f *Formatter) convert(dst []byte, s *specifier, v *vector.Vector, i int) ([]byte, error) {
	start, bits := len(dst), bitsOf(v.Type.Kind)
	switch c := s.conversion; {
	case c == 'b':
		dst = strconv.AppendBool(dst, !v.IsNull(i) && (v.Type.Kind != vector.KindBool || v.Ints[i] == 1))
	case c == 's' && bits > 0 && !v.IsNull(i):
		dst = strconv.AppendInt(dst, v.Ints[i], 10)
	case c == 's' || v.IsNull(i):
		dst = (&vector.TextStyle{Null: "null", Scientific: true}).Append(dst, v, i)
	case c == 'c' && bits > 0 && bits < 64 && utf8.ValidRune(rune(v.Ints[i])):
		return utf8.AppendRune(dst, rune(v.Ints[i])), nil
	case c == 'd' && bits > 0:
		f.text = strconv.AppendInt(f.text[:0], v.Ints[i], 10)
		return f.appendNumber(dst, s, f.digits.SetText(f.text), 0, nil), nil
	case (c == 'o' || c == 'x') && bits > 0:
		prefix, base := "0x", 16
		if c == 'o' {
			prefix, base = "0", 8
		}
		prefix = prefix[:len(prefix)*vector.Bit(s.has('#'))]
		dst = strconv.AppendUint(append(dst, prefix...), uint64(v.Ints[i])<<(64-bits)>>(64-bits), base)
		return s.padWithZeros(dst, start, start+len(prefix)), nil
	case (c == 'e' || c == 'f' || c == 'g') && len(v.Floats) > 0:
		return f.appendFloat(dst, s, v.Floats[i]), nil
	default:
		return nil, fmt.Errorf("%s can't write this %v; cast it to bigint for %%d, or to double for %%f", s.written, v.Type)
	}
	if offset, length := javaLength(dst[start:], s.precision); length > max(s.precision, 0) { // half of a pair is left
		return append(dst[:start+offset-utf8.UTFMax], '?'), nil
	} else if s.precision >= 0 {
		return dst[:start+offset], nil
	}
	return dst, nil
}

func (s *specifier) padWithZeros(dst []byte, start, at int) []byte {
	return insertRepeated(dst, at, '0', (s.width-(len(dst)-start))*vector.Bit(s.has('0')))
}

// signs are what goes before and after a number.
func (s *specifier) signs(negative bool) (before, after string) {
	switch {
	case negative && s.has('('):
		return "(", ")"
	case negative:
		return "-", ""
	case s.has('+'):
		return "+", ""
	case s.has(' '):
		return " ", ""
	}
	return "", ""
}

func (f *Formatter) appendNumber(dst []byte, s *specifier, d *Digits, places int, exponent []byte) []byte {
	start := len(dst)
	before, after := s.signs(d.Negative)
	if dst = d.AppendWhole(append(dst, before...), 1, 3*vector.Bit(s.has(','))); places > 0 || s.has('#') {
		dst = d.AppendFraction(append(dst, '.'), places)
	}
	return s.padWithZeros(append(append(dst, exponent...), after...), start, start+len(before))
}

// appendFloat rounds the shortest digits, and not the exact value as C does.
func (f *Formatter) appendFloat(dst []byte, s *specifier, x float64) []byte {
	if math.IsNaN(x) {
		return append(dst, "NaN"...)
	} else if before, after := s.signs(x < 0); math.IsInf(x, 0) {
		return append(dst, before+"Infinity"+after...)
	}
	d, places := f.digits.SetFloat(x), s.precision
	if places < 0 {
		places = 6
	}
	if s.conversion == 'f' {
		return f.appendNumber(dst, s, d.Round(places, false), places, nil)
	}
	if s.conversion == 'g' { // whose precision counts every digit
		places = max(places, 1) - 1
	}
	power := (d.Round(places+1-d.point, false).point - 1) * vector.Bit(x != 0)
	if s.conversion == 'g' && power >= -4 && power <= places {
		return f.appendNumber(dst, s, d, places-power, nil)
	}
	d.point, f.text = 1, fmt.Appendf(f.text[:0], "e%+03d", power)
	return f.appendNumber(dst, s, d, places, f.text)
}

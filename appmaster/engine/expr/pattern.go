package expr

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	text, test := vector.String, takes(vector.Bool, vector.String, vector.String)
	registerTotal("startswith", test, comparesText(bytes.HasPrefix))
	registerTotal("endswith", test, comparesText(bytes.HasSuffix))
	registerTotal("contains", test, comparesText(func(text, part []byte) bool { return indexOf(text, part) >= 0 }))
	registerPrepared("like", function{bind: test, total: true}, 1, like)
	registerPrepared("rlike", function{bind: test, total: true}, 1, withRegexp(rlike))
	registerPrepared("regexp_extract", function{bind: bindExtract, total: true}, 1, withRegexp(regexpExtract))
	registerPrepared("regexp_replace", function{bind: takes(text, text, text, text), total: true}, 1, withRegexp(regexpReplace))
	registerPrepared("split", function{bind: takes(vector.List(text), text, text), total: true}, 1, withRegexp(split))
}

func comparesText(test func(text, part []byte) bool) Kernel {
	return computesInt(func(args []*vector.Vector, i int) int64 {
		return int64(vector.Bit(test(args[0].BytesAt(i), args[1].BytesAt(i))))
	})
}

func matchesText(match func([]byte) bool) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		for i := range out.Ints {
			out.Ints[i] = int64(vector.Bit(match(args[0].BytesAt(i))))
		}
		return nil
	}
}

// indexOf is bytes.Index, made for texts of a few dozen bytes: it tries eight places at once, on the part's first and
// last byte. It may read past the end of text, within its capacity.
func indexOf(text, part []byte) int {
	const eachByte = 0x0101010101010101
	n := len(part)
	if n < 2 || cap(text)-len(text) < 8 {
		return bytes.Index(text, part)
	}
	first, last, padded := uint64(part[0])*eachByte, uint64(part[n-1])*eachByte, text[:len(text)+8]
	for at := 0; at+n <= len(text); at += 8 {
		differs := (binary.LittleEndian.Uint64(padded[at:at+8]) ^ first) | (binary.LittleEndian.Uint64(padded[at+n-1:at+n+7]) ^ last)
		for maybe := (differs - eachByte) &^ differs & (0x80 * eachByte); maybe != 0; maybe &= maybe - 1 {
			if i := at + bits.TrailingZeros64(maybe)>>3; i+n <= len(text) && string(text[i:i+n]) == string(part) {
				return i
			}
		}
	}
	return -1
}

// like matches the pieces between the % signs one after another. Only a pattern with _ needs a regular expression.
func like(pattern string) (Kernel, error) {
	pieces, expression, hasAnyOne := [][]byte{nil}, "", false
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '%':
			pieces, expression = append(pieces, nil), expression+".*"
			continue
		case '_':
			hasAnyOne, expression = true, expression+"."
			continue
		case '\\':
			if i++; i == len(pattern) || !strings.Contains(`%_\`, pattern[i:i+1]) {
				return nil, errors.New(`in a LIKE pattern, \ must come before %, _ or another \`)
			}
		}
		pieces[len(pieces)-1], expression = append(pieces[len(pieces)-1], pattern[i]), expression+regexp.QuoteMeta(pattern[i:i+1])
	}
	if hasAnyOne || len(pieces) == 1 {
		return withRegexp(rlike)("(?s)^" + expression + "$")
	}
	prefix, middle, suffix := pieces[0], pieces[1:len(pieces)-1], pieces[len(pieces)-1]
	return matchesText(func(text []byte) bool {
		if len(prefix) > 0 && !bytes.HasPrefix(text, prefix) {
			return false
		}
		text = text[len(prefix):]
		for _, piece := range middle {
			at := indexOf(text, piece)
			if at < 0 {
				return false
			}
			text = text[at+len(piece):]
		}
		return len(suffix) == 0 || bytes.HasSuffix(text, suffix)
	}), nil
}

func withRegexp(kernel func(*matcher) Kernel) func(string) (Kernel, error) {
	return func(pattern string) (Kernel, error) {
		re, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("%w (patterns are in Go's syntax, which has no look-around or back-references)", err)
		}
		return kernel(newMatcher(re)), nil
	}
}

func rlike(m *matcher) Kernel {
	var match []int
	return computesInt(func(args []*vector.Vector, i int) int64 {
		match = m.find(match[:0], args[0].StringAt(i), 1)
		return int64(vector.Bit(len(match) > 0))
	})
}

func bindExtract(m Mode, args []*Expr) (vector.Type, error) {
	t, err := takes(vector.String, vector.String, vector.String, vector.Int32)(m, args)
	if err != nil || !args[1].IsConstant() {
		return t, err
	}
	if re, err := regexp.Compile(args[1].Value.StringAt(0)); err == nil && (!args[2].IsConstant() || uint64(args[2].Value.Ints[0]) > uint64(re.NumSubexp())) {
		return t, fmt.Errorf("the pattern has no group %v; it has %d", args[2], re.NumSubexp())
	}
	return t, nil
}

func regexpExtract(m *matcher) Kernel {
	var match []int
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		group, start := int(args[2].Ints[i]), args[0].Spans[i].Start
		out.Borrow(args[0].Bytes)
		if match = m.find(match[:0], args[0].StringAt(i), 1); len(match) > 0 && match[2*group] >= 0 {
			out.Spans[i] = vector.Span{Start: start + uint32(match[2*group]), End: start + uint32(match[2*group+1])}
		}
		return nil
	})
}

var javaReference = regexp.MustCompile(`(?s)\$\d|\\.`)

// regexpReplace takes Java's replacements, in which $1x is group 1 and an x, and \$ is a dollar.
func regexpReplace(m *matcher) Kernel {
	var (
		java, template []byte
		matches        []int
	)
	return buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		if !bytes.Equal(java, args[2].BytesAt(i)) {
			java = bytes.Clone(args[2].BytesAt(i))
			template = javaReference.ReplaceAllFunc(java, func(reference []byte) []byte {
				if reference[0] == '$' {
					return []byte{'$', '{', reference[1], '}'}
				}
				return bytes.ReplaceAll(reference[1:], []byte("$"), []byte("$$"))
			})
		}
		text, from := args[0].BytesAt(i), 0
		matches = m.find(matches[:0], args[0].StringAt(i), -1)
		for match := range slices.Chunk(matches, len(m.groups)) {
			if dst, from = append(dst, text[from:match[0]]...), match[1]; len(dst) > maxBatchText {
				break
			} else if slices.Contains(template, '$') {
				dst = m.re.Expand(dst, template, text, match)
			} else {
				dst = append(dst, template...)
			}
		}
		return append(dst, text[from:]...)
	})
}

func split(m *matcher) Kernel {
	var matches []int
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		text, parts, whole := args[0].StringAt(i), out.Elems, args[0].Spans[i]
		first, at := len(parts.Spans), whole.Start
		parts.Borrow(args[0].Bytes)
		matches = m.find(matches[:0], text, -1)
		for match := range slices.Chunk(matches, len(m.groups)) {
			if match[1] > 0 && match[0] < len(text) {
				parts.Spans, at = append(parts.Spans, vector.Span{Start: at, End: whole.Start + uint32(match[0])}), whole.Start+uint32(match[1])
			}
		}
		parts.Spans = append(parts.Spans, vector.Span{Start: at, End: whole.End})
		out.Spans[i] = vector.Span{Start: uint32(first), End: uint32(len(parts.Spans))}
		return nil
	})
}

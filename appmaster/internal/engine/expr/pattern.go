package expr

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

func init() {
	test := func(m Mode, args []*Expr) (vector.Type, error) {
		t := textOrBinary(args...)
		return takes(vector.Bool, t, t)(m, args)
	}
	registerTotal("startswith", test, comparesText(bytes.HasPrefix))
	registerTotal("endswith", test, comparesText(bytes.HasSuffix))
	registerTotal("contains", test, comparesText(func(text, part []byte) bool { return indexOf(text, part) >= 0 }))
	// The third argument, if there is one, is a constant: the character that escapes.
	registerPatterned("like", function{bind: takesAll(vector.Bool, vector.String)}, 1, func(call *Expr, pattern string) (Kernel, error) {
		if len(call.Args) < 3 {
			return like(pattern, '\\')
		}
		escape, _ := utf8.DecodeRune(call.Args[2].Value.BytesAt(0))
		return like(pattern, escape)
	})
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

// These are for eight bytes at once.
const eachByte, topBits = 0x0101010101010101, 0x8080808080808080

// indexOf is bytes.Index, made for texts of a few dozen bytes: it tries eight places at once, on the part's first and
// last byte. It may read past the end of text, within its capacity.
func indexOf(text, part []byte) int {
	n := len(part)
	if n < 2 || cap(text)-len(text) < 8 {
		return bytes.Index(text, part)
	}
	first, last, padded := uint64(part[0])*eachByte, uint64(part[n-1])*eachByte, text[:len(text)+8]
	for at := 0; at+n <= len(text); at += 8 {
		differs := (binary.LittleEndian.Uint64(padded[at:at+8]) ^ first) | (binary.LittleEndian.Uint64(padded[at+n-1:at+n+7]) ^ last)
		for maybe := (differs - eachByte) &^ differs & topBits; maybe != 0; maybe &= maybe - 1 {
			if i := at + bits.TrailingZeros64(maybe)>>3; i+n <= len(text) && string(text[i:i+n]) == string(part) {
				return i
			}
		}
	}
	return -1
}

// anyOne stands for _ in a piece of a pattern. No UTF-8 has that byte.
const anyOne = 0xff

// like matches the pieces between the % signs one after another.
func like(pattern string, escape rune) (Kernel, error) {
	pieces, hasAnyOne := [][]byte{nil}, false
	for rest := []rune(pattern); len(rest) > 0; rest = rest[1:] {
		switch last := &pieces[len(pieces)-1]; rest[0] {
		case escape:
			if rest = rest[1:]; len(rest) == 0 || !slices.Contains([]rune{'%', '_', escape}, rest[0]) {
				return nil, fmt.Errorf("in a LIKE pattern, %c must come before %%, _ or another %[1]c (INVALID_FORMAT)", escape)
			}
			*last = utf8.AppendRune(*last, rest[0])
		case '%':
			pieces = append(pieces, nil)
		case '_':
			*last, hasAnyOne = append(*last, anyOne), true
		default:
			*last = utf8.AppendRune(*last, rest[0])
		}
	}
	if hasAnyOne || len(pieces) == 1 {
		return matchesText(func(text []byte) bool { return matchesPieces(text, pieces) }), nil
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

// matchesPieces is like's way for pieces that may have an anyOne. The first must be at the start, and the last at the end.
func matchesPieces(text []byte, pieces [][]byte) bool {
	for k, piece := range pieces {
		isLast := k == len(pieces)-1
		if k > 0 && len(piece) == 0 {
			continue
		}
		rest, ok := cutPiece(text, piece)
		for ; !ok || isLast && len(rest) > 0; rest, ok = cutPiece(text, piece) {
			if k == 0 || len(text) == 0 {
				return false
			}
			text = text[characters.after(text, 1):]
		}
		text = rest
	}
	return true
}

func cutPiece(text, piece []byte) (rest []byte, ok bool) {
	for _, c := range piece {
		if len(text) == 0 || c != anyOne && c != text[0] {
			return nil, false
		} else if c == anyOne {
			text = text[min(width(text[0]), len(text)):]
		} else {
			text = text[1:]
		}
	}
	return text, true
}

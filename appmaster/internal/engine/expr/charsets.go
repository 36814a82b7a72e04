package expr

import (
	"fmt"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javatext"
)

func init() {
	text, data := vector.String, vector.Binary
	canFail := func(*Expr) bool { return false }
	registerPatterned("encode", function{bind: takes(data, text, text), totalIf: canFail}, 1, recodes(javatext.Charset.Encode))
	registerPatterned("decode", function{bind: takes(text, data, text), totalIf: canFail}, 1, recodes(javatext.Charset.Decode))
	registerTotal("is_valid_utf8", takes(vector.Bool, text), matchesText(utf8.Valid))
	registerTotal("make_valid_utf8", takes(text, text), buildsText(makeValidUTF8))
	register("validate_utf8", function{bind: takes(text, text), kernel: stateless(buildsTextOrFails(validateUTF8))})
	registerTotal("chr", takes(text, vector.Int64), buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		if args[0].Ints[i] < 0 {
			return dst
		}
		return utf8.AppendRune(dst, rune(byte(args[0].Ints[i])))
	}))
	registerTotal("ascii", takes(vector.Int32, text), computesInt(func(args []*vector.Vector, i int) int64 {
		c, size := utf8.DecodeRune(args[0].BytesAt(i))
		return int64(c) * int64(min(size, 1))
	}))
}

func recodes(recode func(c javatext.Charset, dst, src []byte) ([]byte, bool)) preparer {
	return func(_ *Expr, name string) (Kernel, error) {
		charset, err := javatext.CharsetNamed(name)
		return buildsTextOrFails(func(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
			if dst, ok := recode(charset, dst, args[0].BytesAt(i)); ok {
				return dst, nil
			}
			return nil, fmt.Errorf("%s doesn't suit %s (MALFORMED_CHARACTER_CODING)", describe(args[0], i), name)
		}), err
	}
}

func makeValidUTF8(dst []byte, args []*vector.Vector, i int) []byte {
	return javatext.AppendValid(dst, args[0].BytesAt(i))
}

func validateUTF8(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
	if !utf8.Valid(args[0].BytesAt(i)) {
		return nil, fmt.Errorf("%s isn't UTF-8 (INVALID_UTF8_STRING); use try_validate_utf8 or make_valid_utf8", describe(args[0], i))
	}
	return append(dst, args[0].BytesAt(i)...), nil
}

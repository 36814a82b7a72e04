package expr

import (
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/javatext"
)

// The functions that match, check and hide names and numbers.
func init() {
	text := vector.String
	register("levenshtein", function{bind: takes(vector.Int32, text, text, vector.Int32), kernel: levenshtein, total: true})
	registerTotal("soundex", takes(text, text), buildsText(soundex))
	registerTotal("luhn_check", takes(vector.Bool, text), matchesText(passesLuhn))
	register("mask", function{bind: takesAll(text, text), kernel: mask, total: true, seesNulls: true})
}

// levenshtein gives -1 for a distance above its third argument.
func levenshtein(*Expr) Kernel {
	var (
		second []rune
		costs  []int64 // from what has been read of the first text to each start of the second
	)
	return computesInt(func(args []*vector.Vector, i int) int64 {
		second, costs = second[:0], append(costs[:0], 0)
		for _, c := range args[1].StringAt(i) {
			second, costs = append(second, c), append(costs, int64(len(costs)))
		}
		for _, c := range args[0].StringAt(i) {
			diagonal := costs[0]
			costs[0]++
			for j, other := range second {
				diagonal, costs[j+1] = costs[j+1], min(costs[j]+1, costs[j+1]+1, diagonal+int64(vector.Bit(c != other)))
			}
		}
		if distance := costs[len(second)]; distance <= args[2].Ints[i] {
			return distance
		}
		return -1
	})
}

func soundex(dst []byte, args []*vector.Vector, i int) []byte {
	const codes, vowel, silent = "0123012-02245501262301-202", '0', '-' // of A to Z
	letter := func(c byte) byte { return c | 0x20 - 'a' }
	text := args[0].BytesAt(i)
	if len(text) == 0 || letter(text[0]) >= 26 {
		return append(dst, text...)
	}
	end, last := len(dst)+4, codes[letter(text[0])]
	dst = append(dst, 'A'+letter(text[0]))
	for _, c := range text[1:] {
		code := byte(vowel)
		if letter(c) < 26 {
			code = codes[letter(c)]
		}
		if code == silent {
			continue
		} else if code != vowel && code != last {
			dst = append(dst, code)
		}
		last = code
	}
	return append(dst, "000"...)[:end]
}

func passesLuhn(text []byte) bool {
	sum, doubled := 0, utf8.RuneCount(text)%2 == 0
	for _, c := range string(text) {
		digit, ok := javatext.Digit(c)
		if !ok {
			return false
		} else if doubled {
			digit = 2*digit%10 + digit/5
		}
		sum, doubled = sum+digit, !doubled
	}
	return len(text) > 0 && sum%10 == 0
}

// mask takes, after the text, a constant for capitals, small letters, digits and the rest. A null leaves those alone.
func mask(*Expr) Kernel {
	masked := onValidText(buildsText(func(dst []byte, args []*vector.Vector, i int) []byte {
		for _, c := range args[0].StringAt(i) {
			by := args[4]
			switch {
			case utf16.RuneLen(c) == 2: // which Java sees as two characters of no kind
			case unicode.IsUpper(c):
				by = args[1]
			case unicode.IsLower(c):
				by = args[2]
			case unicode.IsDigit(c):
				by = args[3]
			}
			if by.IsNull(0) {
				dst = utf8.AppendRune(dst, c)
			} else if dst = append(dst, by.BytesAt(0)...); utf16.RuneLen(c) == 2 {
				dst = append(dst, by.BytesAt(0)...)
			}
		}
		return dst
	}))
	return func(out *vector.Vector, args []*vector.Vector) error {
		addNulls(out, args[0])
		return masked(out, args)
	}
}

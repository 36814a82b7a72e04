package javaregex

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

func (t *translator) terminators() set {
	if t.flags.has('d') {
		return setOf("\n")
	}
	return setOf(terminators)
}

// anchor translates ^, $, or the letter of \A, \z, \Z, \G, \b or \B.
func (t *translator) anchor(c rune) term {
	const notWithinCRLF = `(?!(?<=\r)\n)`
	var linear, full string
	switch lineEnd, multiline := t.terminators().String(), t.flags.has('m'); {
	case c == 'A' || c == '^' && !multiline:
		linear, full = `\A`, `\A`
	case c == 'z':
		linear, full = `\z`, `\z`
	case c == 'G':
		full, t.backtracks = `\G`, true
	case c == 'b' || c == 'B':
		linear, full, t.seesWords = `\`+string(c), t.boundary(c == 'b'), true
	case c == '^':
		linear, full, t.seesLines = `\A`, `(?:\A|(?<=`+lineEnd+`))(?!\z)`+notWithinCRLF, true
	case c == '$' && multiline:
		linear, full, t.seesLines = `\z`, `(?=\z|`+lineEnd+`)`+notWithinCRLF, true
	case t.flags.has('d'):
		linear, full, t.seesLastLine = `\z`, `(?=\n?\z)`, true
	default:
		linear, full, t.seesLastLine = `\z`, `(?=(?:\r\n|`+lineEnd+`)?\z)`+notWithinCRLF, true
	}
	if t.flags.has('d') {
		full = strings.TrimSuffix(full, notWithinCRLF)
	}
	if t.full {
		return term{text: full, mayBeEmpty: true}
	}
	return term{text: linear, mayBeEmpty: true}
}

// boundary is \b or \B. Words are of any script's letters and digits, with the marks that follow them.
func (t *translator) boundary(wanted bool) string {
	if t.flags.has('U') {
		t.unsupported(`\b under the flag U`)
	}
	const base, mark = `[\p{L}\p{Nd}]`, `\p{Mn}`
	before, after := `(?<=_|`+base+mark+`*)`, `(?=_|`+base+`|(?<=`+base+mark+`*)`+mark+`)`
	if wanted {
		return `(?:` + before + `(?!` + after + `)|(?!` + before + `)` + after + `)`
	}
	return `(?:` + before + after + `|(?!` + before + `)(?!` + after + `))`
}

// escape reads what follows a backslash outside a class.
func (t *translator) escape() term {
	if t.rest != "" && '1' <= t.rest[0] && t.rest[0] <= '9' {
		var group int
		group, t.rest = t.groupNumber(t.rest)
		return t.backReference(group)
	}
	switch c := t.next(); {
	case c == 'X' || c == 'b' && strings.HasPrefix(t.rest, "{g"):
		t.unsupported("a grapheme cluster")
	case strings.ContainsRune("AzZGbB", c):
		return t.anchor(c)
	case c == 'R':
		if strings.ContainsRune("*+?{", t.peek()) { // when Java never parts a \r from its \n
			t.backtracks = true
			return term{text: `(?>\r\n|` + verticalSpace.String() + `)`, varies: true}
		}
		return term{text: `(?:\r\n|` + verticalSpace.String() + `)`, varies: true}
	case c == 'k':
		if t.skip("<") {
			if group := t.names[t.groupName()]; group > 0 {
				return t.backReference(group)
			}
		}
		t.invalid(`a \k names no group`)
	default:
		if class, ok := t.namedClass(c); ok {
			return term{text: class.String()}
		}
		c = t.character(c)
		return term{text: t.between(c, c).String()}
	}
	return term{}
}

func (t *translator) backReference(group int) term {
	if t.backtracks = true; group > t.groups {
		t.unsupported("a reference to a group that isn't before it")
	} else if t.flags.has('i') {
		t.unsupported("a back-reference that ignores case")
	}
	t.traits[group] |= referredTo
	return term{text: fmt.Sprintf(`\k<%d>`, group), mayBeEmpty: true, endless: true, varies: true}
}

// character reads the rest of an escape that stands for one character.
func (t *translator) character(c rune) rune {
	if at := strings.IndexRune("aefnrt", c); at >= 0 {
		return rune("\a\x1b\f\n\r\t"[at])
	}
	switch {
	case c == '0':
		n := 0
		for n < min(3, len(t.rest)) && t.rest[n]-'0' < 8 && (n < 2 || t.rest[0] <= '3') {
			n++
		}
		return t.number(n, 8)
	case c == 'x' && t.skip("{"):
		c = t.number(strings.IndexByte(t.rest, '}'), 16)
		t.next()
	case c == 'x':
		return t.number(2, 16)
	case c == 'u':
		return t.codeUnits()
	case c == 'c':
		return t.next() ^ 64
	case c == 'N':
		t.unsupported("a character's name")
	case isLetter(c) || isDigit(c):
		t.invalid(fmt.Sprintf(`\%c means nothing`, c))
	}
	return c
}

// codeUnits reads what follows \u, and a second \u if the two are a surrogate pair.
func (t *translator) codeUnits() rune {
	c := t.number(4, 16)
	if rest := t.rest; utf16.IsSurrogate(c) && t.skip(`\u`) {
		if pair := utf16.DecodeRune(c, t.number(4, 16)); pair != unicode.ReplacementChar || t.err != nil {
			return pair
		}
		t.rest = rest
	}
	return c
}

func (t *translator) number(digits, base int) rune {
	if digits >= 0 && digits <= len(t.rest) {
		if n, err := strconv.ParseUint(t.rest[:digits], base, 32); err == nil && n <= unicode.MaxRune {
			t.rest = t.rest[digits:]
			return rune(n)
		}
	}
	t.invalid("an escape lacks the digits of a character")
	return 0
}

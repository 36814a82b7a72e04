package sql

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenWord             // a keyword, or a name without quotes
	tokenQuoted           // a name in backquotes
	tokenString
	tokenNumber
	tokenSymbol
	tokenUnclosed // the rest of the text, after a quote or a comment's start
)

type token struct {
	kind       tokenKind
	start, end int
	key        string // a word in upper case, or a symbol
	position   int    // of a ?, among all
}

// Each comes before those that it starts with.
var longSymbols = []string{"<=>", ">>>", "/*+", "<=", ">=", "<>", "!=", "!<", "!>", "==", "||", "|>", "::", "->", "=>", "<<", ">>"}

// lexer cuts any text into tokens, and leaves it to the parser to refuse them.
type lexer struct {
	text    string
	at      int
	inHint  bool
	markers int                  // how many ? have been read
	comment func(start, end int) // may be nil
}

func (l *lexer) next() token {
	closed := l.skipSpace()
	t := token{start: l.at}
	rest := l.text[l.at:]
	n := 0
	switch {
	case !closed:
		n = -1
	case rest == "":
	case rest[0] == '`':
		t.kind, n = tokenQuoted, quotedLength(rest, false)
	case rest[0] == '\'' || rest[0] == '"':
		t.kind, n = tokenString, quotedLength(rest, true)
	case len(rest) > 1 && rest[0]|' ' == 'r' && (rest[1] == '\'' || rest[1] == '"'):
		if t.kind, n = tokenString, strings.IndexByte(rest[2:], rest[1]); n >= 0 {
			n += 3
		}
	default:
		// As 1a is a name, the longer wins.
		number, word := numberLength(rest), wordLength(rest)
		switch {
		case number > 0 && number >= word:
			t.kind, n = tokenNumber, number
		case word > 0:
			t.kind, n, t.key = tokenWord, word, strings.ToUpper(rest[:word])
		default:
			t.kind, t.key = tokenSymbol, l.symbol(rest)
			if n = len(t.key); t.key == "?" {
				t.position, l.markers = l.markers, l.markers+1
			}
		}
	}
	if n < 0 {
		t.kind, n = tokenUnclosed, len(rest)
	}
	l.at += n
	t.end = l.at
	return t
}

func (l *lexer) symbol(rest string) string {
	if l.inHint && strings.HasPrefix(rest, "*/") {
		l.inHint = false
		return "*/"
	}
	for _, symbol := range longSymbols {
		if strings.HasPrefix(rest, symbol) {
			l.inHint = l.inHint || symbol == "/*+"
			return symbol
		}
	}
	_, n := utf8.DecodeRuneInString(rest)
	return rest[:n]
}

// skipSpace skips comments too, and stops at one that has no end.
func (l *lexer) skipSpace() (closed bool) {
	for {
		rest := strings.TrimLeftFunc(l.text[l.at:], unicode.IsSpace)
		l.at = len(l.text) - len(rest)
		n := commentLength(rest)
		if n <= 0 {
			return n == 0
		}
		if l.comment != nil {
			l.comment(l.at, l.at+n)
		}
		l.at += n
	}
}

// commentLength is 0 if text starts with no comment, and -1 if that has no end.
func commentLength(text string) int {
	opens := func(at int) bool { return strings.HasPrefix(text[at:], "/*") && !strings.HasPrefix(text[at:], "/*+") }
	if strings.HasPrefix(text, "--") {
		for i := 2; i < len(text); i++ {
			if strings.HasPrefix(text[i:], "\\\n") {
				i++
			} else if text[i] == '\n' || text[i] == '\r' {
				return i
			}
		}
		return len(text)
	} else if !opens(0) {
		return 0
	}
	for i, depth := 2, 1; i < len(text); i++ {
		if opens(i) {
			depth, i = depth+1, i+1
		} else if strings.HasPrefix(text[i:], "*/") {
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// quotedLength is -1 if the quote that text starts with is not closed.
func quotedLength(text string, escapes bool) int {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\' && escapes, text[i] == text[0] && i+1 < len(text) && text[i+1] == text[0]:
			i++
		case text[i] == text[0]:
			return i + 1
		}
	}
	return -1
}

func wordLength(text string) int {
	return len(text) - len(strings.TrimLeftFunc(text, func(c rune) bool { return c == '_' || '0' <= c && c <= '9' || unicode.IsLetter(c) }))
}

func skipDigits(text string, at int) int {
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

// numberLength counts a suffix too. A number with a point can't run into a word: 1.a is 1, a dot and a.
func numberLength(text string) int {
	whole := skipDigits(text, 0)
	n := whole
	if strings.HasPrefix(text[n:], ".") {
		n = skipDigits(text, n+1)
	}
	if whole == 0 && n <= 1 {
		return 0
	}
	if n+1 < len(text) && text[n]|' ' == 'e' {
		digits := n + 1
		if text[digits] == '+' || text[digits] == '-' {
			digits++
		}
		if end := skipDigits(text, digits); end > digits {
			n = end
		}
	}
	suffix := text[n : n+wordLength(text[n:])]
	switch strings.ToUpper(suffix) {
	case "", "D", "F", "BD":
		return n + len(suffix)
	case "L", "S", "Y":
		if n == whole {
			return n + 1
		}
	}
	return whole
}

// Split cuts a script into its statements, and leaves out those that have only comments.
func Split(script string) (statements []string) {
	for _, span := range Spans(script) {
		statements = append(statements, script[span.Start:span.End])
	}
	return statements
}

// Span is where a statement is in its script, in bytes.
type Span struct{ Start, End int }

// Spans finds the statements that [Split] returns.
func Spans(script string) (statements []Span) {
	l := lexer{text: script}
	for start, end := -1, 0; ; {
		t := l.next()
		if t.kind != tokenEnd && t.key != ";" {
			if end = t.end; start < 0 {
				start = t.start
			}
			continue
		}
		if start >= 0 {
			statements, start = append(statements, Span{start, end}), -1
		}
		if t.kind == tokenEnd {
			return statements
		}
	}
}

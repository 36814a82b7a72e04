package javaregex

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// facts are what the translation of a pattern finds out.
type facts struct {
	groups int
	names  map[string]int
	traits map[int]traits
	// backtracks is set if no text can go to the linear engine, and the others if some can't: see linearSuits.
	backtracks, seesLastLine, seesLines, seesWords bool
}

// flags are the letters of (?idmsuxU) that are on.
type flags string

func (f flags) has(letter rune) bool { return strings.ContainsRune(string(f), letter) }

// A translator reads a pattern from the front. After the first error nothing is left to read.
type translator struct {
	facts
	pattern, rest string
	full          bool // write for the backtracking engine
	flags         flags
	depth         int
	err           error
}

// A term is a translated part of a pattern.
type term struct {
	text       string
	mayBeEmpty bool
	varies     bool // in length
	endless    bool // Java knows no greatest length
}

const (
	deepest = 200
	// longestTranslation allows for a few hundred of Unicode's large classes.
	longestTranslation = 4 << 20
)

func translate(pattern string, full bool) (string, facts, error) {
	t := &translator{facts: facts{names: map[string]int{}, traits: map[int]traits{}}, pattern: pattern, rest: unquoted(pattern), full: full}
	whole := t.alternatives()
	if t.rest != "" {
		t.invalid("a ) closes nothing")
	}
	for group := range t.groups {
		if err := t.CheckGroup(group + 1); err != nil && t.traits[group+1]&referredTo != 0 {
			t.fail(err)
		}
	}
	return whole.text, t.facts, t.err
}

// unquoted escapes what is between \Q and \E.
func unquoted(pattern string) string {
	var out []byte
	for quoted := false; pattern != ""; {
		c, size := utf8.DecodeRuneInString(pattern)
		switch {
		case !quoted && strings.HasPrefix(pattern, `\Q`), quoted && strings.HasPrefix(pattern, `\E`):
			quoted, size = !quoted, 2
		case quoted && c < utf8.RuneSelf && !isLetter(c):
			out = fmt.Appendf(out, `\x%02x`, c)
		case c == '\\':
			size = min(2, len(pattern))
			fallthrough
		default:
			out = append(out, pattern[:size]...)
		}
		pattern = pattern[size:]
	}
	return string(out)
}

func (t *translator) fail(err error) {
	if t.rest = ""; t.err == nil {
		t.err = err
	}
}

func (t *translator) invalid(why string) {
	if t.flags.has('x') { // where Java skips space in more places than this does
		t.unsupported("space at this place")
	}
	t.fail(fmt.Errorf("%q is no regular expression: %s (INVALID_PARAMETER_VALUE.PATTERN)", t.pattern, why))
}

func (t *translator) unsupported(what string) {
	t.fail(ast.Unsupportedf("%s in the regular expression %.200q", what, t.pattern))
}

const end = -1

// peek is the next character, after any comments.
func (t *translator) peek() rune {
	for t.flags.has('x') {
		if t.rest = strings.TrimLeft(t.rest, " \t\n\v\f\r"); !strings.HasPrefix(t.rest, "#") {
			break
		}
		t.rest = strings.TrimLeftFunc(t.rest, func(c rune) bool { return !t.terminators().has(c) })
	}
	if t.rest == "" {
		return end
	}
	c, _ := utf8.DecodeRuneInString(t.rest)
	return c
}

// next reads the very next character.
func (t *translator) next() rune {
	c, size := utf8.DecodeRuneInString(t.rest)
	if t.rest = t.rest[size:]; size == 0 {
		t.invalid("it ends too soon")
		return end
	}
	return c
}

func (t *translator) skip(prefix string) (found bool) {
	t.peek()
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) takeWhile(test func(rune) bool) (taken string) {
	rest := strings.TrimLeftFunc(t.rest, test)
	taken, t.rest = t.rest[:len(t.rest)-len(rest)], rest
	return taken
}

func isDigit(c rune) bool  { return '0' <= c && c <= '9' }
func isLetter(c rune) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// nest counts a level of brackets, and returns what leaves it.
func (t *translator) nest() func() {
	if t.depth++; t.depth > deepest {
		t.unsupported(fmt.Sprintf("more than %d levels of brackets", deepest))
	}
	return func() { t.depth-- }
}

func (t *translator) alternatives() (all term) {
	var text strings.Builder
	for first, isChoice := t.groups, false; ; isChoice = true {
		mayBeEmpty := true
		for c := t.peek(); c != end && c != '|' && c != ')'; c = t.peek() {
			before := t.groups
			one, repeatable := t.atom()
			if repeatable {
				one = t.repetition(one, before)
			}
			if text.WriteString(one.text); text.Len() > longestTranslation {
				t.unsupported("so much")
			}
			mayBeEmpty, all.endless, all.varies = mayBeEmpty && one.mayBeEmpty, all.endless || one.endless, all.varies || one.varies
		}
		if all.mayBeEmpty = all.mayBeEmpty || mayBeEmpty; !t.skip("|") {
			if all.text = text.String(); isChoice {
				t.mark(first, optional)
			}
			return all
		}
		text.WriteByte('|')
		all.varies = true
	}
}

// atom reads what a quantifier can follow, or flags, which none can.
func (t *translator) atom() (_ term, repeatable bool) {
	if t.peek() == '{' { // to Java, a count of nothing
		return term{mayBeEmpty: true}, true
	}
	switch c := t.next(); c {
	case '(':
		return t.group()
	case '[':
		return term{text: t.class().String()}, true
	case '\\':
		return t.escape(), true
	case '^', '$':
		return t.anchor(c), true
	case '.':
		if t.flags.has('s') {
			return term{text: set{}.inverse().String()}, true
		}
		return term{text: t.terminators().inverse().String()}, true
	case '*', '+', '?':
		t.invalid(fmt.Sprintf("a %c repeats nothing", c))
		return term{}, false
	default:
		return term{text: t.between(c, c).String()}, true
	}
}

// repetition reads a quantifier, if one follows. The groups after the first so many are in body.
func (t *translator) repetition(body term, before int) term {
	least, most := 0, -1
	switch {
	case t.skip("*"):
	case t.skip("+"):
		least = 1
	case t.skip("?"):
		most = 1
	case t.skip("{"):
		least, most = t.counts()
	default:
		return body
	}
	if body.mayBeEmpty && body.varies && least > 1 { // Java stops after a turn that takes nothing, however many are due
		t.unsupported("a count of what may be empty")
	}
	t.markRepeated(before, body, least, most)
	repeated := term{
		text: fmt.Sprintf("(?:%s){%d,", body.text, least), mayBeEmpty: body.mayBeEmpty || least == 0,
		endless: body.endless || most < 0 || body.varies && most > 1, varies: body.varies || least != most,
	}
	if most >= 0 {
		repeated.text += strconv.Itoa(most)
	}
	if repeated.text += "}"; body.mayBeEmpty && most != 1 { // the engines differ on a turn that takes nothing
		t.backtracks = true
	}
	if t.skip("?") {
		repeated.text += "?"
	} else if t.skip("+") {
		repeated.text, t.backtracks = "(?>"+repeated.text+")", true
		repeated.endless = repeated.varies // to keep it out of a look-behind
		t.mark(before, committed)
	}
	return repeated
}

// counts reads what follows a {. most is -1 if there is no limit.
func (t *translator) counts() (least, most int) {
	count := func() int {
		n, err := strconv.ParseInt(t.takeWhile(isDigit), 10, 32)
		if err != nil {
			t.invalid("a { starts no count")
		}
		return int(n)
	}
	least = count()
	if most = least; t.skip(",") {
		if most = -1; t.peek() != '}' {
			most = count()
		}
	}
	if !t.skip("}") || most >= 0 && most < least {
		t.invalid("a count must be like {2}, {2,} or {2,5}")
	}
	return least, most
}

func (t *translator) group() (_ term, repeatable bool) {
	defer t.nest()()
	outer, groups, opening := t.flags, t.groups, "("
	switch {
	case !t.skip("?"):
		t.groups++
	case t.skip("<="):
		opening = "(?<="
	case t.skip("<!"):
		opening = "(?<!"
	case t.skip("<"):
		name := t.groupName()
		if t.groups++; t.names[name] > 0 {
			t.invalid("two groups are named " + name)
		}
		t.names[name] = t.groups
	case strings.ContainsRune("=!>", t.peek()):
		opening = "(?" + string(t.next())
	default:
		if t.readFlags(); t.skip(")") {
			return term{mayBeEmpty: true}, false
		} else if opening = "(?:"; !t.skip(":") {
			t.invalid("a (? starts no kind of group")
		}
	}
	body := t.alternatives()
	if !t.skip(")") {
		t.invalid("a ( isn't closed")
	}
	t.flags, body.text = outer, opening+body.text+")"
	if opening == "(" || opening == "(?:" {
		return body, true
	}
	t.mark(groups, committed)
	if t.backtracks = true; opening == "(?>" {
		body.endless = body.varies // to keep it out of a look-behind
		return body, true
	} else if strings.HasSuffix(opening, "!") {
		t.mark(groups, stale)
	}
	// Java reads a look-behind forwards, from as far back as it can reach.
	if opening[2] == '<' && (body.endless || body.varies && t.groups > groups) {
		t.unsupported("a look-behind of no greatest length, or of several lengths and with a group,")
	}
	return term{text: body.text, mayBeEmpty: true}, true
}

// groupName reads a name and the > after it.
func (t *translator) groupName() string {
	name := t.takeWhile(func(c rune) bool { return isLetter(c) || isDigit(c) })
	if name == "" || !isLetter(rune(name[0])) || !t.skip(">") {
		t.invalid("a group's name must be letters and digits within < and >")
	}
	return name
}

func (t *translator) readFlags() {
	for on := true; strings.ContainsRune("idmsuxUc", t.peek()) || on && t.peek() == '-'; {
		letters := string(t.next())
		if letters == "U" {
			letters = "Uu"
		}
		switch {
		case letters == "-":
			on = false
		case letters == "c":
			t.unsupported("canonical equivalence")
		case on:
			t.flags += flags(letters)
		default:
			t.flags = flags(strings.Join(strings.FieldsFunc(string(t.flags), flags(letters).has), ""))
		}
	}
}

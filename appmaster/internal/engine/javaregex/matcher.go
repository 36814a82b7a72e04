package javaregex

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// matcher finds what package regexp finds, several times sooner in strings as short as a column's usually are.
//
// It backtracks through the same compiled program, but knows for each instruction which bytes can come next, and runs
// through a repeated class in one loop. It keeps no record of where it has been, so it counts its steps, and leaves to
// package regexp a text that takes too many. That keeps the time linear.
type matcher struct {
	re      *regexp.Regexp
	resumed *regexp.Regexp // re after one character of context; see slowly
	literal string         // all that the pattern is, if so
	program []instruction  // nil if too long
	start   uint32
	opening *instruction // the class that the pattern starts by repeating, if it does

	text   string
	steps  int // left
	groups []int
}

type instruction struct {
	syntax.Inst
	next  [256]bool    // the bytes with which a match from here may go on
	loops *instruction // of a greedy repetition of one class: that class
}

func newMatcher(re *regexp.Regexp) *matcher {
	const mostInstructions = 500
	m := &matcher{re: re, groups: make([]int, 2*re.NumSubexp()+2)}
	tree, _ := syntax.Parse(re.String(), syntax.Perl)
	if tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0 {
		m.literal = string(tree.Rune)
	}
	compiled, err := syntax.Compile(tree.Simplify())
	if err != nil || len(compiled.Inst) > mostInstructions {
		return m
	}
	m.program, m.start = make([]instruction, len(compiled.Inst)), uint32(compiled.Start)
	for pc, inst := range compiled.Inst {
		m.program[pc].Inst = inst
		for c := 0; c < len(m.program[pc].next) && (m.program[pc].consumes() || inst.Op == syntax.InstMatch); c++ {
			m.program[pc].next[c] = inst.Op == syntax.InstMatch || c >= utf8.RuneSelf || inst.MatchRune(rune(c))
		}
	}
	for pc := range m.program {
		inst := &m.program[pc]
		m.addNext(&inst.next, uint32(pc), make([]bool, len(m.program)))
		if body := &m.program[inst.Out]; inst.Op == syntax.InstAlt && body.consumes() && body.Out == uint32(pc) {
			inst.loops = body
		}
	}
	first := &m.program[m.start]
	for first.Op == syntax.InstCapture {
		first = &m.program[first.Out]
	}
	if m.opening = first.loops; m.program[first.Out].loops == first {
		m.opening = first
	}
	return m
}

func (i *instruction) consumes() bool { return i.Op >= syntax.InstRune }

func (m *matcher) addNext(next *[256]bool, pc uint32, seen []bool) {
	inst := &m.program[pc]
	if seen[pc] || inst.Op == syntax.InstFail {
		return
	}
	if seen[pc] = true; inst.consumes() || inst.Op == syntax.InstMatch {
		for c, may := range &inst.next {
			next[c] = next[c] || may
		}
		return
	}
	if m.addNext(next, inst.Out, seen); inst.Op == syntax.InstAlt {
		m.addNext(next, inst.Arg, seen)
	}
}

// reset starts on a text, which must be valid UTF-8.
func (m *matcher) reset(text string) {
	const longest, stepsPerByte = 16 << 10, 16
	if m.text, m.steps = text, stepsPerByte*(len(text)+stepsPerByte); m.program == nil || len(text) > longest {
		m.steps = 0
	}
}

// find returns the first match from a place on, as the start and end of the whole and then of every group, or nil.
func (m *matcher) find(from int) []int {
	if m.literal != "" {
		at := strings.Index(m.text[from:], m.literal)
		if m.groups[0], m.groups[1] = from+at, from+at+len(m.literal); at < 0 {
			return nil
		}
		return m.groups
	}
	if found := m.search(from); m.steps <= 0 {
		return m.slowly(from)
	} else if found {
		return m.groups
	}
	return nil
}

// slowly is find by package regexp. That can't start within a text, so it is given the character before to skip, which
// keeps ^ and \b right.
func (m *matcher) slowly(from int) []int {
	if from == 0 {
		return m.re.FindStringSubmatchIndex(m.text)
	}
	if m.resumed == nil {
		m.resumed = regexp.MustCompile(resumed(m.re.String()))
	}
	_, size := utf8.DecodeLastRuneInString(m.text[:from])
	match := m.resumed.FindStringSubmatchIndex(m.text[from-size:])
	for i, at := range match {
		if at >= 0 {
			match[i] += from - size
		}
	}
	return match[min(2, len(match)):]
}

// resumed prints the pattern afresh, since a \Q without an \E would swallow the closing bracket.
func resumed(pattern string) string {
	tree, _ := syntax.Parse(pattern, syntax.Perl)
	return `\A(?s:..*?)(` + tree.String() + `)`
}

func (m *matcher) search(at int) bool {
	for i := range m.groups {
		m.groups[i] = -1
	}
	for text, first := m.text, &m.program[m.start].next; at <= len(text) && m.steps > 0; at++ {
		if at < len(text) && !(first[text[at]] && utf8.RuneStart(text[at])) {
			continue
		}
		if m.groups[0] = at; m.run(m.start, at) {
			return true
		}
		if m.opening != nil { // a later start within the same run would try nothing new
			at = m.opening.after(text, at)
		}
	}
	return false
}

// size is the length of the character at a place if the instruction takes it, and otherwise 0.
func (i *instruction) size(text string, at int) int {
	switch {
	case at == len(text) || !i.next[text[at]]:
		return 0
	case text[at] < utf8.RuneSelf:
		return 1
	}
	if r, size := utf8.DecodeRuneInString(text[at:]); i.MatchRune(r) {
		return size
	}
	return 0
}

// after is the end of the run of characters that the instruction takes.
func (i *instruction) after(text string, at int) int {
	for size := 1; size > 0 && at < len(text) && i.next[text[at]]; at += size {
		if size = 1; text[at] >= utf8.RuneSelf {
			size = i.size(text, at)
		}
	}
	return at
}

// run reports whether the program matches from an instruction and a place on.
func (m *matcher) run(pc uint32, at int) bool {
	for text := m.text; m.steps > 0; m.steps-- {
		inst := &m.program[pc]
		if at < len(text) && !inst.next[text[at]] {
			return false
		}
		switch pc = inst.Out; inst.Op {
		case syntax.InstMatch:
			m.groups[1] = at
			return true
		case syntax.InstFail:
			return false
		case syntax.InstNop:
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^surroundings(text, at) != 0 {
				return false
			}
		case syntax.InstCapture:
			return m.capture(inst, at)
		case syntax.InstAlt:
			if m.steps--; inst.loops != nil {
				return m.repeat(inst, at)
			} else if m.run(inst.Out, at) {
				return true
			}
			pc = inst.Arg
		default:
			size := inst.size(text, at)
			if at += size; size == 0 {
				return false
			}
		}
	}
	return false
}

func (m *matcher) capture(inst *instruction, at int) bool {
	old := m.groups[inst.Arg]
	if m.groups[inst.Arg] = at; m.run(inst.Out, at) {
		return true
	}
	m.groups[inst.Arg] = old
	return false
}

func (m *matcher) repeat(inst *instruction, from int) bool {
	text, next := m.text, &m.program[inst.Arg].next
	at := inst.loops.after(text, from)
	for m.steps -= at - from; at >= from; at-- {
		if (at == len(text) || next[text[at]] && utf8.RuneStart(text[at])) && m.run(inst.Arg, at) {
			return true
		}
	}
	return false
}

// surroundings says which of ^, $, \b and the like hold at a place. Those look only at ASCII, so bytes will do.
func surroundings(text string, at int) syntax.EmptyOp {
	before, after := rune(-1), rune(-1)
	if at > 0 {
		before = rune(text[at-1])
	}
	if at < len(text) {
		after = rune(text[at])
	}
	return syntax.EmptyOpContext(before, after)
}

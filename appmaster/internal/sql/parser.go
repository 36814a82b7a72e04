package sql

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// parser reads one text. Its methods stop at a mistake with a panic, which attempt recovers.
type parser struct {
	Parser
	text   string
	code   string // text, with spaces for its comments
	tokens []token
	at     int
	groups map[int]group // by the index of the opening bracket
	depth  int

	asName  int // the index of a word that is no keyword, or -1
	deadEnd int // one past the index of a token that wasn't expected

	// mistake is the first error of something that the text names. It waits, as a syntax error after it comes first.
	mistake error

	ctes       map[string][]*cte         // by the name in lower case, the innermost last
	defining   *cte                      // the one being read, if that is under WITH RECURSIVE
	recurses   bool                      // whether one has named itself
	windowUses []windowUse               // those that wait for a WINDOW clause
	rows       map[*ast.Expr][]*ast.Expr // the values of each (a, b) and STRUCT(a, b)
	expanded   int                       // the tokens that uses of named windows stand for
	parameters int                       // how many have been read
}

// group is what is between two brackets.
type group struct {
	end     int // the index of the closing one
	query   bool
	wrapped bool // the query is nothing but another in brackets
}

type stop struct{ err error }

func parse[T any](with Parser, text string, read func(*parser) T) (result T, err error) {
	if text, err = with.substituted(text); err != nil {
		return result, err
	}
	first := &parser{Parser: with, text: text, asName: -1}
	result, err = attempt(first, read)
	// A keyword just before a dead end may have been a name, as in FROM t offset WHERE a.
	for i := first.deadEnd - 1; i >= max(first.deadEnd-mostRetries, 0); i-- {
		if first.tokens[i].kind == tokenWord {
			retry := &parser{Parser: with, text: text, asName: i}
			if other, otherErr := attempt(retry, read); otherErr == nil || ast.IsUnsupported(otherErr) && retry.at >= first.deadEnd {
				return other, otherErr
			}
		}
	}
	return result, err
}

const mostRetries = 8

func attempt[T any](p *parser, read func(*parser) T) (result T, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case stop:
			err = r.err
		default:
			panic(r)
		}
	}()
	p.groups, p.ctes, p.rows = map[int]group{}, map[string][]*cte{}, map[*ast.Expr][]*ast.Expr{}
	p.scan()
	value := read(p)
	if p.peek(0).kind != tokenEnd {
		p.expected("the end of the text")
	} else if p.mistake != nil {
		return result, p.mistake
	}
	return value, nil
}

// scan makes the tokens, and finds out which brackets hold queries, so that the parser never has to try both ways.
func (p *parser) scan() {
	code := []byte(p.text)
	l := lexer{text: p.text, comment: func(start, end int) { copy(code[start:], strings.Repeat(" ", end-start)) }}
	var open []int
	for done := false; !done; {
		t := l.next()
		if len(p.tokens) == p.asName {
			t.key = ""
		} else if len(p.tokens) > MaxTokens {
			p.refuse("SQL text of more than %d words and symbols", MaxTokens)
		}
		p.tokens, done = append(p.tokens, t), t.kind == tokenEnd
		if t.key == "(" {
			if open = append(open, len(p.tokens)-1); len(open) > MaxNesting {
				p.tooDeep()
			}
		}
		for len(open) > 0 && (done || t.key == ")") {
			p.endGroup(open[len(open)-1])
			if open = open[:len(open)-1]; !done {
				break
			}
		}
	}
	p.code, p.at = string(code), 0
}

func (p *parser) endGroup(start int) {
	p.at = start + 1
	g := group{end: len(p.tokens) - 1}
	if inner, nested := p.groups[p.at]; !nested {
		g.query = p.startsQuery()
	} else if p.at = inner.end + 1; inner.query {
		g.wrapped = p.at == g.end
		g.query = g.wrapped || p.isAny("UNION", "INTERSECT", "EXCEPT", "MINUS", "|>") || p.startsOrganization()
	}
	p.groups[start] = g
}

// peek returns the token that is n after the next.
func (p *parser) peek(n int) token { return p.tokens[min(p.at+n, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.peek(0)
	p.at++
	return t
}

func (p *parser) textOf(t token) string { return p.text[t.start:t.end] }

// is reports whether these keywords and symbols come next.
func (p *parser) is(keys ...string) bool {
	for i, key := range keys {
		if p.peek(i).key != key {
			return false
		}
	}
	return true
}

func (p *parser) isAny(keys ...string) bool { return slices.Contains(keys, p.peek(0).key) }

func (p *parser) accept(keys ...string) bool {
	found := p.is(keys...)
	if found {
		p.at += len(keys)
	}
	return found
}

// acceptAny returns the one of keys that was next, or "".
func (p *parser) acceptAny(keys ...string) string {
	if p.isAny(keys...) {
		return p.next().key
	}
	return ""
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		p.expectAny(key)
	}
}

func (p *parser) expectAny(keys ...string) string {
	if !p.isAny(keys...) {
		p.expected(strings.Join(keys, " or "))
	}
	return p.next().key
}

func (p *parser) expected(what string) {
	t := p.peek(0)
	p.deadEnd = min(p.at+1, len(p.tokens))
	switch found := p.textOf(t); {
	case t.kind == tokenEnd:
		p.failf("expected %s, but the text ends", what)
	case t.kind == tokenUnclosed && found[0] == '/':
		p.failAs("UNCLOSED_BRACKETED_COMMENT", "the comment has no end")
	case t.kind == tokenUnclosed:
		p.failf("the quote has no end")
	default:
		p.failf("expected %s, not %.40q", what, found)
	}
}

func (p *parser) failf(format string, args ...any) { p.failAs("PARSE_SYNTAX_ERROR", format, args...) }

// failAs stops with a syntax error at the next token.
func (p *parser) failAs(class, format string, args ...any) {
	before := p.text[:p.peek(0).start]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	panic(stop{&SyntaxError{strings.Count(before, "\n") + 1, column + 1, fmt.Sprintf(format, args...), class}})
}

// refuse stops at something that only Spark can do.
func (p *parser) refuse(format string, args ...any) { panic(stop{ast.Unsupportedf(format, args...)}) }

func (p *parser) tooDeep() { p.refuse("SQL nested more than %d deep", MaxNesting) }

// nest counts a level of recursion, which the function that it returns takes back.
func (p *parser) nest() func() {
	if p.depth++; p.depth > MaxNesting {
		p.tooDeep()
	}
	return func() { p.depth-- }
}

// postpone notes a mistake, and returns what stands for the thing that couldn't be made.
func (p *parser) postpone(err error) ast.Invalid {
	if p.mistake == nil {
		p.mistake = err
	}
	return ast.Invalid{Err: err}
}

// commaList reads one or more items.
func commaList[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

func inBrackets[T any](p *parser, read func() T) T {
	p.expect("(")
	value := read()
	p.expect(")")
	return value
}

func bracketedList[T any](p *parser, item func() T) []T {
	return inBrackets(p, func() []T { return commaList(p, item) })
}

// maybeList reads an item, or several in brackets.
func maybeList[T any](p *parser, item func() T) []T {
	if p.is("(") {
		return bracketedList(p, item)
	}
	return []T{item()}
}

// listOrNone reads brackets that may be empty.
func listOrNone[T any](p *parser, item func() T) []T {
	if p.accept("(", ")") {
		return nil
	}
	return bracketedList(p, item)
}

func (p *parser) relation(op ast.Op, inputs ...*ast.Relation) *ast.Relation {
	return ast.At(p.Site, op, inputs...)
}

func is[Op ast.ExprOp](e *ast.Expr) bool {
	_, ok := e.Op.(Op)
	return ok
}

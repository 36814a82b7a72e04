// Package javaregex runs regular expressions that are written for java.util.regex, with the meaning that they have in
// Java 17.
//
// A pattern is translated, with every class spelled out as ranges, for two engines. One in linear time takes the patterns
// and texts for which Go's rules give Java's answer. A backtracking one takes the rest: look-around, back-references,
// possessive quantifiers, and texts on which $ or \b differ. What neither can run is an *ast.Unsupported.
package javaregex

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// longestSearch bounds the backtracking for one match.
const longestSearch = 10 * time.Second

// Regexp is a compiled pattern. It is for one goroutine, and its texts must be valid UTF-8.
type Regexp struct {
	facts
	pattern string
	goRules bool
	linear  *matcher        // nil if it can't run the pattern
	full    *regexp2.Regexp // nil until needed

	runes   []rune
	offsets []int // of runes, and of the end
	matches []int
}

// Compile takes a pattern in Java's syntax.
func Compile(pattern string) (*Regexp, error) {
	translated, found, err := translate(pattern, false)
	if err != nil {
		return nil, err
	}
	r := &Regexp{facts: found, pattern: pattern}
	if !r.backtracks && r.compileLinear(translated) == nil {
		return r, nil
	}
	return r, r.compileFull()
}

// CompileGo takes a pattern in the syntax of package regexp, and follows that package's rules for empty matches too.
func CompileGo(pattern string) (*Regexp, error) {
	r := &Regexp{pattern: pattern, goRules: true}
	if err := r.compileLinear(pattern); err != nil {
		return nil, fmt.Errorf("%w (patterns are in Go's syntax, which has no look-around or back-references)", err)
	}
	r.groups, r.names = r.linear.re.NumSubexp(), map[string]int{}
	for group, name := range r.linear.re.SubexpNames() {
		r.names[name] = group
	}
	return r, nil
}

func (r *Regexp) compileLinear(pattern string) error {
	const surelySmall = 500 // for the limits on a pattern, which the wrapping of resumed might pass
	re, err := regexp.Compile(pattern)
	if err == nil && len(pattern) > surelySmall {
		_, err = regexp.Compile(resumed(pattern))
	}
	if err == nil {
		r.linear = newMatcher(re)
	}
	return err
}

func (r *Regexp) compileFull() error {
	translated, _, err := translate(r.pattern, true)
	if err != nil {
		return err
	}
	if r.full, err = regexp2.Compile(translated); err != nil {
		return ast.Unsupportedf("the regular expression %q", r.pattern)
	}
	r.full.MatchTimeout = longestSearch
	return nil
}

// Groups is the number of groups, not counting the whole match.
func (r *Regexp) Groups() int { return r.groups }

// Find returns the first n matches, or with -1 all, one after another. Each is the start and end of the whole and then of
// every group, in bytes, with -1 for a group that took no part. The result is valid until the next call.
func (r *Regexp) Find(text string, n int) ([]int, error) {
	r.matches = r.matches[:0]
	if r.linear == nil || !r.linearSuits(text) {
		err := r.findByBacktracking(text, n)
		return r.matches, err
	}
	r.linear.reset(text)
	for from, lastEnd := 0, -1; n != 0 && from <= len(text); {
		match := r.linear.find(from)
		if len(match) == 0 {
			break
		}
		if !r.goRules || match[1] != lastEnd {
			r.matches, n = append(r.matches, match...), n-1
		}
		if from, lastEnd = match[1], match[1]; match[0] == match[1] {
			_, size := utf8.DecodeRuneInString(text[from:])
			from += max(size, 1)
		}
	}
	return r.matches, nil
}

const terminators = "\n\r\u0085\u2028\u2029"

// linearSuits reports whether the plain anchors of the linear translation mean what Java's do in this text.
func (r *Regexp) linearSuits(text string) bool {
	if r.seesLastLine {
		if last, _ := utf8.DecodeLastRuneInString(text); (last < ' ' || last >= utf8.RuneSelf) && strings.ContainsRune(terminators, last) {
			return false
		}
	}
	return !(r.seesLines && (text == "" || strings.ContainsAny(text, terminators))) && !(r.seesWords && utf8.RuneCountInString(text) < len(text))
}

func (r *Regexp) findByBacktracking(text string, n int) error {
	if r.full == nil {
		if err := r.compileFull(); err != nil {
			return err
		}
	}
	r.runes, r.offsets = r.runes[:0], r.offsets[:0]
	for at, c := range text {
		r.runes, r.offsets = append(r.runes, c), append(r.offsets, at)
	}
	r.offsets = append(r.offsets, len(text))
	match, err := r.full.FindRunesMatch(r.runes)
	for ; match != nil; match, err = r.full.FindNextMatch(match) {
		for number := range r.groups + 1 {
			if group := match.GroupByNumber(number); len(group.Captures) > 0 {
				r.matches = append(r.matches, r.offsets[group.RuneIndex], r.offsets[group.RuneIndex+group.RuneLength])
			} else {
				r.matches = append(r.matches, -1, -1)
			}
		}
		if n--; n == 0 {
			break
		}
	}
	if err != nil { // whose message has the whole text
		return fmt.Errorf("the regular expression %q backtracks too much on a text of %d bytes; simplify its repetitions", r.pattern, len(text))
	}
	return nil
}

// Split appends the start and end of the parts between the matches, as Spark's split has them. If limit is positive, there
// are no more parts than that.
func (r *Regexp) Split(dst [][2]int, text string, limit int) ([][2]int, error) {
	if limit <= 0 {
		limit = -1
	}
	matches, err := r.Find(text, limit)
	at, first := 0, len(dst)
	for ; len(matches) > 0 && len(dst)-first != limit-1; matches = matches[2*r.groups+2:] {
		if matches[1] > 0 && (matches[0] < len(text) || !r.goRules && r.pattern != "") {
			dst, at = append(dst, [2]int{at, matches[0]}), matches[1]
		}
	}
	return append(dst, [2]int{at, len(text)}), err
}

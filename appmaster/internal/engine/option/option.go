// Package option reads the options that Spark's readers, writers and functions take as pairs of strings. Code asks for
// each that it follows, and Done then refuses the rest, so that none is ignored by oversight.
package option

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
)

// Set is a user's options, whose names may be in any case. It keeps the first mistake for Done.
type Set struct {
	names map[string]string // as given, by their lower case
	given map[string]string
	asked map[string]bool
	err   error
}

// New makes a Set.
func New(given map[string]string) *Set {
	s := &Set{names: map[string]string{}, given: map[string]string{}, asked: map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		s.Default(name, given[name])
	}
	return s
}

// Default gives an option a value, unless it has one.
func (s *Set) Default(name, value string) {
	if _, ok := s.names[strings.ToLower(name)]; !ok {
		s.names[strings.ToLower(name)], s.given[name] = name, value
	}
}

// Lookup finds an option by the first of its names that is given.
func (s *Set) Lookup(names ...string) (value string, found bool) {
	for _, name := range slices.Backward(names) {
		if given, ok := s.names[strings.ToLower(name)]; ok {
			value, found, s.asked[given] = s.given[given], true, true
		}
	}
	return value, found
}

// Text is an option, or its default.
func (s *Set) Text(name, usual string) string {
	if value, ok := s.Lookup(name); ok {
		return value
	}
	return usual
}

// Flag is an option that is true or false.
func (s *Set) Flag(name string, usual bool) bool {
	value := strings.ToLower(s.Text(name, strconv.FormatBool(usual)))
	if value != "true" && value != "false" {
		s.Invalid(name, "give true or false")
	}
	return value == "true"
}

// Number is an option that is a whole number.
func (s *Set) Number(name string, usual int) int {
	n, err := strconv.Atoi(s.Text(name, strconv.Itoa(usual)))
	if err != nil {
		s.Invalid(name, "give a whole number")
	}
	return n
}

// Ignore accepts options that change no answer.
func (s *Set) Ignore(names ...string) { s.Lookup(names...) }

// Only refuses an option unless it has one of some values, in any case.
func (s *Set) Only(name string, values ...string) {
	if value, ok := s.Lookup(name); ok && !slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(v, value) }) {
		s.Refuse(name, "")
	}
}

// Fail notes a mistake, if err is one.
func (s *Set) Fail(err error) { s.err = cmp.Or(s.err, err) }

// Invalid notes a value that Spark doesn't take either.
func (s *Set) Invalid(name, advice string) {
	s.Fail(fmt.Errorf("the option %s can't be %q; %s", name, s.Text(name, ""), advice))
}

// Refuse notes a value that is unsupported. The advice may be empty.
func (s *Set) Refuse(name, advice string) {
	s.Fail(refusal.Errorf("the option %s=%.100q", name, s.Text(name, "")).Instead(advice))
}

// Done returns the first mistake, or refuses an option that wasn't asked for. It leaves out the value, which may be a secret.
func (s *Set) Done() error {
	for _, name := range slices.Sorted(maps.Values(s.names)) {
		if !s.asked[name] {
			s.Fail(refusal.Errorf("the option %q", name))
		}
	}
	return s.err
}

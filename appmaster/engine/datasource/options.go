package datasource

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
)

// options hands out a user's options, whose keys may be in any case. It keeps the first mistake, and knows which no one asked for.
type options struct {
	given map[string]string
	asked map[string]bool
	err   error
}

func newOptions(given map[string]string) *options {
	o := &options{given: map[string]string{}, asked: map[string]bool{}}
	for key, value := range given {
		o.given[strings.ToLower(key)] = value
	}
	return o
}

// lookup returns the first that is given of an option's names.
func (o *options) lookup(names ...string) (value string, found bool) {
	for _, name := range slices.Backward(names) {
		name = strings.ToLower(name)
		o.asked[name] = true
		if v, ok := o.given[name]; ok {
			value, found = v, true
		}
	}
	return value, found
}

func (o *options) text(name, usual string) string {
	if value, ok := o.lookup(name); ok {
		return value
	}
	return usual
}

func (o *options) fail(err error) { o.err = cmp.Or(o.err, err) }

func (o *options) flag(name string, usual bool) bool {
	value := strings.ToLower(o.text(name, strconv.FormatBool(usual)))
	if value != "true" && value != "false" {
		o.fail(fmt.Errorf("the option %s is %q; give true or false", name, value))
	}
	return value == "true"
}

func (o *options) number(name string, usual int) int {
	n, err := strconv.Atoi(o.text(name, strconv.Itoa(usual)))
	if err != nil {
		o.fail(fmt.Errorf("the option %s is %q; give a whole number", name, o.text(name, "")))
	}
	return n
}

// ignore takes options that change no answer.
func (o *options) ignore(names ...string) { o.lookup(names...) }

func (o *options) refuse(name string) {
	o.fail(ast.Unsupportedf("the option %s=%q", name, o.text(name, "")))
}

// only refuses all values of an option but those given.
func (o *options) only(name string, values ...string) {
	if value, ok := o.lookup(name); ok && !slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(v, value) }) {
		o.refuse(name)
	}
}

// done refuses the options that were never asked for.
func (o *options) done() error {
	for _, name := range slices.Sorted(maps.Keys(o.given)) {
		if !o.asked[name] {
			o.refuse(name)
		}
	}
	return o.err
}

package function

import (
	"fmt"
	"strings"
)

// A title makes the name that Spark gives a call's column, from those of its arguments.
type title func(args []string) string

// titles has those that aren't the name in lower case with the arguments in brackets. A function's aliases each have
// their own, as in Spark.
var titles = map[string]title{}

// Title is the name of the column of a call that has no alias.
func Title(name string, args []string) string {
	if name = strings.ToLower(name); titles[name] != nil {
		return titles[name](args)
	}
	return bracketed(name, args)
}

func bracketed(name string, args []string) string { return name + "(" + strings.Join(args, ", ") + ")" }

func titled(name string, t title) { titles[strings.ToLower(name)] = t }

// titledAs has calls of name shown as calls of another, with defaults for the arguments from position first that they
// leave out.
func titledAs(name, shown string, first int, defaults ...string) {
	titled(name, func(args []string) string {
		given := min(max(len(args)-first, 0), len(defaults))
		return bracketed(shown, append(args[:len(args):len(args)], defaults[given:]...))
	})
}

// titledLike has a call shown by a format of its arguments, if it has that many, as in "(%s IS NULL)".
func titledLike(format string, names ...string) {
	for _, name := range names {
		other := titles[strings.ToLower(name)]
		titled(name, func(args []string) string {
			if len(args) == strings.Count(format, "%")-2*strings.Count(format, "%%") {
				return fmt.Sprintf(format, anys(args)...)
			} else if other != nil {
				return other(args)
			}
			return bracketed(strings.ToLower(name), args)
		})
	}
}

func anys(texts []string) []any {
	values := make([]any, len(texts))
	for i, text := range texts {
		values[i] = text
	}
	return values
}

// titledInfix has operators shown between their two arguments.
func titledInfix(operators ...string) {
	for _, op := range operators {
		titledLike("(%s "+strings.ReplaceAll(op, "%", "%%")+" %s)", op)
	}
}

// titledInCapitals is for the functions whose names Spark shows so.
func titledInCapitals(names ...string) {
	for _, name := range names {
		titledAs(name, strings.ToUpper(name), 0)
	}
}

// aliases maps other names of functions to those that they are registered by.
var aliases = map[string]string{}

func alias(of string, names ...string) {
	for _, name := range names {
		aliases[name] = of
	}
}

package function

import "strings"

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

// aliases maps other names of functions to those that they are registered by.
var aliases = map[string]string{}

func alias(of string, names ...string) {
	for _, name := range names {
		aliases[name] = of
	}
}

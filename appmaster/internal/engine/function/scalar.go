package function

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// kernels registers the functions that are just the kernel of their name.
func kernels(takes arity, nulls nulls, names ...string) {
	for _, name := range names {
		scalar(name, takes, nulls, calling(name))
	}
}

func scalar(name string, takes arity, nulls nulls, build formula) {
	register(name, Function{Kind: Scalar, takes: takes, nulls: nulls, build: build})
}

// omitted has, for each function of withDefaults, what each argument is if it is left out, or nil if it can't be.
var omitted = map[string][]*expr.Expr{}

// withDefaults registers a function, under all of its names, whose arguments after the required ones may be left out.
// Its title shows them all the same.
func withDefaults(names []string, required int, nulls nulls, build formula, defaults ...*expr.Expr) {
	scalar(names[0], arity{required, required + len(defaults)}, nulls, func(b *builder, args []*expr.Expr) *expr.Expr {
		return build(b, append(args, defaults[len(args)-required:]...))
	})
	alias(names[0], names[1:]...)
	omitted[names[0]] = append(make([]*expr.Expr, required), defaults...)
	shown := make([]string, len(defaults))
	for i, value := range defaults {
		shown[i] = string(value.Value.AppendText(nil, 0))
	}
	for _, name := range names {
		titledAs(name, name, required, shown...)
	}
}

// calling is the formula that is just a kernel.
func calling(kernel string) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr { return b.call(kernel, args...) }
}

// trying makes null of whatever fails in a formula, or in its arguments.
func trying(build formula) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr { return expr.Try(build(b, args)) }
}

// catching is trying for a function whose arguments' failures are still failures.
func catching(build formula) formula {
	return func(b *builder, args []*expr.Expr) *expr.Expr {
		if !slices.ContainsFunc(args, func(arg *expr.Expr) bool { return arg.CanFail() || arg.Volatile() }) {
			return trying(build)(b, args)
		}
		return expr.Let(args, func(args []*expr.Expr) *expr.Expr { return trying(build)(b, args) })
	}
}

var (
	none  = arity{0, 0}
	one   = arity{1, 1}
	two   = arity{2, 2}
	three = arity{3, 3}
)

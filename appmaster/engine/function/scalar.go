package function

import (
	"github.com/bobbin/bobbin/appmaster/engine/expr"
)

// kernels registers the functions that are just the kernel of their name.
func kernels(takes arity, nulls nulls, names ...string) {
	for _, name := range names {
		scalar(name, takes, nulls, func(b *builder, args []*expr.Expr) *expr.Expr { return b.call(name, args...) })
	}
}

func scalar(name string, takes arity, nulls nulls, build formula) {
	register(name, Function{Kind: Scalar, takes: takes, nulls: nulls, build: build})
}

var (
	none  = arity{0, 0}
	one   = arity{1, 1}
	two   = arity{2, 2}
	three = arity{3, 3}
)

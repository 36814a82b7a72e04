package function

import (
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// Lambda is an argument that is a function.
type Lambda struct {
	Params int
	// Apply types the body with a value for each parameter.
	Apply func(params []*expr.Expr) (*expr.Expr, error)
}

// CallWith is Call for a function whose last arguments are lambdas.
func (f *Function) CallWith(c Context, args []Value, lambdas []Lambda) (Value, error) {
	return f.call(&builder{Context: c, lambdas: lambdas}, args)
}

// higherOrder registers a function of that many values, and then lambdas. params has the parameters of each lambda, of
// which the last may be left out if there is a title for that. As in Spark, a value in a lambda's place is a lambda that
// gives it.
func higherOrder(name string, values int, params []int, omitted string, nulls nulls, build formula) {
	required := values + len(params) - vector.Bit(omitted != "")
	register(name, Function{Kind: Scalar, takes: arity{values, values + len(params)}, lambdas: arity{0, len(params)}, nulls: func(args []Value) bool {
		return nulls(args[:values])
	}, build: func(b *builder, args []*expr.Expr) *expr.Expr {
		for k, value := range slices.Backward(args[values:]) {
			b.lambdas = slices.Insert(b.lambdas, 0, Lambda{params[k], func([]*expr.Expr) (*expr.Expr, error) { return value, nil }})
		}
		if n := values + len(b.lambdas); n < required || n > values+len(params) {
			return b.failf("%s doesn't take %d arguments (WRONG_NUM_ARGS.WITHOUT_SUGGESTION)", name, n)
		} else if !args[0].Type.IsNested() || strings.HasSuffix(name, "zip_with") && !args[1].Type.IsNested() {
			return b.failf("%s takes an array or a map (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE)", name)
		}
		return build(b, args[:values])
	}})
	titled(name, func(args []string) string {
		args = slices.Clone(args)
		for k := values; k < min(len(args), values+len(params)); k++ {
			if !strings.HasPrefix(args[k], "lambdafunction(") {
				args[k] = lambdaTitle(args[k], params[k-values])
			}
		}
		if len(args) == required && omitted != "" {
			args = append(args, lambdaTitle(strings.ReplaceAll(omitted, "_", paramTitle), params[len(params)-1]))
		}
		return bracketed(name, args)
	})
}

const paramTitle = "namedlambdavariable()"

func lambdaTitle(body string, params int) string {
	return "lambdafunction(" + body + strings.Repeat(", "+paramTitle, params) + ")"
}

func init() {
	higherOrder("transform", 1, []int{1}, "", ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.transform(args[0], b.indexed) })
	higherOrder("filter", 1, []int{1}, "", ifAny, func(b *builder, args []*expr.Expr) *expr.Expr { return b.filter(args[0], b.indexed) })
	higherOrder("exists", 1, []int{1}, "", always, func(b *builder, args []*expr.Expr) *expr.Expr { return b.check(expr.Exists(args[0], b.holds)) })
	higherOrder("forall", 1, []int{1}, "", always, func(b *builder, args []*expr.Expr) *expr.Expr {
		fails := func(x, _ *expr.Expr) *expr.Expr { return b.call(expr.OpNot, b.holds(x, nil)) }
		return b.call(expr.OpNot, b.check(expr.Exists(args[0], fails)))
	})
	higherOrder("aggregate", 2, []int{2, 1}, "_", always, reduce)
	higherOrder("reduce", 2, []int{2, 1}, "_", always, reduce)
	const nullsLast = "(IF(((_ IS NULL) AND (_ IS NULL)), 0, (IF((_ IS NULL), 1, (IF((_ IS NULL), -1, (IF((_ < _), -1, (IF((_ > _), 1, 0))))))))))"
	higherOrder("array_sort", 1, []int{2}, nullsLast, ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		if len(b.lambdas) == 0 {
			return b.call("array_sort", args...)
		}
		return b.check(expr.SortBy(args[0], func(x, y *expr.Expr) *expr.Expr { return b.apply(0, x, y) }))
	})
	higherOrder("zip_with", 2, []int{2}, "", ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.transform(b.check(expr.Zip([]string{"first", "second"}, args, false)), b.ofFields)
	})
	higherOrder("map_filter", 1, []int{2}, "", ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.call(expr.OpAsMap, b.filter(b.call(expr.OpMapEntries, args[0]), b.ofFields))
	})
	higherOrder("transform_keys", 1, []int{2}, "", ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.mapOf(b.transform(b.call(expr.OpMapEntries, args[0]), func(entry, _ *expr.Expr) *expr.Expr {
			return b.structOf(entryNames, b.ofFields(entry, nil), b.field(entry, "value"))
		}))
	})
	higherOrder("transform_values", 1, []int{2}, "", ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		return b.withValues(b.call(expr.OpMapEntries, args[0]))
	})
	higherOrder("map_zip_with", 2, []int{3}, "", ifAny, func(b *builder, args []*expr.Expr) *expr.Expr {
		entries := b.call(expr.OpZipMaps, args...)
		for _, arg := range args {
			if b.err == nil && castMakesNullable(arg.Type.Children()[0], entries.Type.Elem.Children()[0]) {
				return b.failf("the keys of %v and %v don't mix (DATATYPE_MISMATCH.MAP_ZIP_WITH_DIFF_TYPES); cast one to the other", args[0].Type, args[1].Type)
			}
		}
		return b.withValues(entries)
	})
}

func (b *builder) transform(list *expr.Expr, lambda expr.Lambda) *expr.Expr {
	return b.check(expr.Transform(list, lambda))
}

func (b *builder) filter(list *expr.Expr, lambda expr.Lambda) *expr.Expr {
	return b.check(expr.Filter(list, lambda))
}

// apply is the body of one of the call's lambdas.
func (b *builder) apply(lambda int, params ...*expr.Expr) *expr.Expr {
	if n := b.lambdas[lambda].Params; n != len(params) {
		return b.failf("the lambda has %d parameters, but needs %d (INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH)", n, len(params))
	} else if b.err != nil {
		return null
	}
	return b.check(b.lambdas[lambda].Apply(params))
}

// indexed applies a lambda that may or may not want an element's index.
func (b *builder) indexed(x, index *expr.Expr) *expr.Expr {
	if b.lambdas[0].Params == 2 {
		return b.apply(0, x, index)
	}
	return b.apply(0, x)
}

// ofFields applies a lambda with a parameter for each field of a struct.
func (b *builder) ofFields(x, _ *expr.Expr) *expr.Expr {
	var params []*expr.Expr
	for _, name := range x.Type.Fields().Names() {
		params = append(params, b.field(x, name))
	}
	return b.apply(0, params...)
}

// withValues makes a map of the keys of some entries, and what a lambda makes of each entry.
func (b *builder) withValues(entries *expr.Expr) *expr.Expr {
	return b.call(expr.OpAsMap, b.transform(entries, func(entry, _ *expr.Expr) *expr.Expr {
		return b.structOf(entryNames, b.field(entry, "key"), b.ofFields(entry, nil))
	}))
}

func (b *builder) holds(x, _ *expr.Expr) *expr.Expr {
	condition := b.apply(0, x)
	if !slices.Contains([]vector.Kind{vector.KindBool, vector.KindNull}, condition.Type.Kind) {
		return b.failf("the lambda gives %v where boolean is needed (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE); compare it with something", condition.Type)
	}
	return b.cast(condition, vector.Bool)
}

func reduce(b *builder, args []*expr.Expr) *expr.Expr {
	result := b.check(expr.Reduce(args[0], args[1], func(x, soFar *expr.Expr) *expr.Expr { return b.apply(0, soFar, x) }))
	if len(b.lambdas) == 2 {
		result = b.transform(result, func(x, _ *expr.Expr) *expr.Expr { return b.apply(1, x) })
	}
	return b.call(expr.OpGet, result, integer(0))
}

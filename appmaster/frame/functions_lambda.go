package frame

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

// ElementFunc is a function of a list's element, or of an element and its index from 0. Like every function that is given
// to those below, it runs once, to build an expression. That may also use the row's columns.
type ElementFunc interface {
	func(x Column) Column | func(x, index Column) Column
}

var lastParam atomic.Int64

// lambda makes an argument of what body builds of that many parameters.
func lambda(n int, missing bool, body func(params []Column) Column) Column {
	if missing {
		return failed(errors.New("the function to apply is nil"))
	}
	params, names := make([]Column, n), make([]string, n)
	for i := range params {
		// A name of its own hides no column, nor a parameter of a lambda around this one.
		names[i] = fmt.Sprint("lambda ", lastParam.Add(1))
		params[i] = newColumn("xyz"[i:i+1], ast.Column{Parts: names[i : i+1]})
	}
	result := body(params)
	return newColumn("("+list(params)+") -> "+result.name, ast.Lambda{Params: names}, result)
}

func lambda1(f func(x Column) Column) Column {
	return lambda(1, f == nil, func(p []Column) Column { return f(p[0]) })
}

func lambda2(f func(x, y Column) Column) Column {
	return lambda(2, f == nil, func(p []Column) Column { return f(p[0], p[1]) })
}

func elementLambda[F ElementFunc](f F) Column {
	if plain, ok := any(f).(func(Column) Column); ok {
		return lambda1(plain)
	}
	return lambda2(any(f).(func(Column, Column) Column))
}

// Transform is the list of what f makes of each element.
//
//	frame.Transform("prices", func(x frame.Column) frame.Column { return x.Mul(frame.Col("rate")) })
func Transform[F ElementFunc](c any, f F) Column { return call("transform", col(c), elementLambda(f)) }

// Filter keeps the elements of a list for which f is true.
func Filter[F ElementFunc](c any, f F) Column { return call("filter", col(c), elementLambda(f)) }

// Exists reports whether f is true for some element. If it is for none but is null for one, the answer is null.
func Exists(c any, f func(x Column) Column) Column { return call("exists", col(c), lambda1(f)) }

// ForAll reports whether f is true for every element. If it is false for none but is null for one, the answer is null.
func ForAll(c any, f func(x Column) Column) Column { return call("forall", col(c), lambda1(f)) }

// Aggregate merges each element in turn into a result, which keeps the type of start. finish, if given, converts the last.
func Aggregate(c, start any, merge func(soFar, x Column) Column, finish ...func(result Column) Column) Column {
	args := []Column{col(c), col(start), lambda2(merge)}
	for _, f := range finish {
		args = append(args, lambda1(f))
	}
	return call("aggregate", args...)
}

// ArraySortBy sorts a list by an int that is negative if x comes before y, positive if after, and else 0.
func ArraySortBy(c any, compare func(x, y Column) Column) Column {
	return call("array_sort", col(c), lambda2(compare))
}

// ZipWith is the list of what f makes of two lists' elements, with null for those that the shorter lacks.
func ZipWith(a, b any, f func(x, y Column) Column) Column {
	return call("zip_with", col(a), col(b), lambda2(f))
}

// MapFilter keeps the entries of a map for which f is true.
func MapFilter(c any, f func(key, value Column) Column) Column {
	return call("map_filter", col(c), lambda2(f))
}

// TransformKeys gives each entry of a map the key that f makes.
func TransformKeys(c any, f func(key, value Column) Column) Column {
	return call("transform_keys", col(c), lambda2(f))
}

// TransformValues gives each entry of a map the value that f makes.
func TransformValues(c any, f func(key, value Column) Column) Column {
	return call("transform_values", col(c), lambda2(f))
}

// MapZipWith has each key of either map, with what f makes of its value in each, which is null in one that lacks it.
func MapZipWith(a, b any, f func(key, x, y Column) Column) Column {
	return call("map_zip_with", col(a), col(b), lambda(3, f == nil, func(p []Column) Column { return f(p[0], p[1], p[2]) }))
}

package expr

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Spark casts less for the functions of lists and maps than for an operator, and the same in either mode.

// ElementType is the type in which elements meet a value. A string meets only a string. Unless wider is set, a decimal
// meets only an integer that it can hold.
func ElementType(a, b vector.Type, wider bool) (_ vector.Type, err error) {
	if a.IsNested() && sameNames(a, b) {
		children := a.Children()
		for i, other := range b.Children() {
			if children[i], err = ElementType(children[i], other, wider); err != nil {
				return a, err
			}
		}
		return a.WithChildren(children), nil
	}
	common, err := Mode{Legacy: true}.CommonType(a, b)
	switch {
	case a.Kind == vector.KindNull || b.Kind == vector.KindNull || a.Equal(b):
		return common, err
	case err != nil, a.Kind == vector.KindString, b.Kind == vector.KindString:
	case wider, a.Kind != vector.KindDecimal && b.Kind != vector.KindDecimal,
		a.IsInteger() && IsSafeCast(a, b), b.IsInteger() && IsSafeCast(b, a):
		return common, nil
	}
	return a, fmt.Errorf("the types %v and %v don't mix here (DATATYPE_MISMATCH.ARRAY_FUNCTION_DIFF_TYPES); cast one to the other", a, b)
}

// searches binds a function of a list and a value to look for in it.
func searches(result vector.Type, wider bool) binder {
	return func(m Mode, args []*Expr) (vector.Type, error) {
		if err := CheckKind(args[0], vector.KindList); err != nil {
			return result, err
		} else if args[1].Type.Kind == vector.KindNull && (wider || args[0].Type.Elem.Kind == vector.KindNull) {
			return result, errors.New("the null to look for needs a type (DATATYPE_MISMATCH.NULL_TYPE); cast it")
		}
		common, err := ElementType(*args[0].Type.Elem, args[1].Type, wider)
		if err = cmp.Or(err, CheckOrdered(common)); err != nil {
			return common, err
		}
		return takes(result, vector.List(common), common)(m, args)
	}
}

// OrEmpty gives an untyped null the type of a list or a map of nothing, as most functions of those do.
func OrEmpty(e *Expr, kind vector.Kind) *Expr {
	switch {
	case e.Type.Kind != vector.KindNull || kind == vector.KindStruct:
		return e
	case kind == vector.KindMap:
		return Null(vector.Map(vector.Null, vector.Null))
	}
	return Null(vector.List(vector.Null))
}

// on binds a function whose first argument must be of a kind.
func on(kind vector.Kind, bind func(m Mode, first vector.Type, args []*Expr) (vector.Type, error)) binder {
	return func(m Mode, args []*Expr) (vector.Type, error) {
		args[0] = OrEmpty(args[0], kind)
		if err := CheckKind(args[0], kind); err != nil {
			return vector.Null, err
		}
		return bind(m, args[0].Type, args)
	}
}

// CheckKind refuses e unless it is a list, a map or a struct, as kind says.
func CheckKind(e *Expr, kind vector.Kind) error {
	if e.Type.Kind != kind {
		return fmt.Errorf("%v has type %v, but must be %s (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE)",
			e, e.Type, [...]string{"an array", "a struct", "a map"}[kind-vector.KindList])
	}
	return nil
}

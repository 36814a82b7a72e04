package expr

import (
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Coerce casts e to t where SQL does so unasked: to a wider number, between dates and timestamps, from and to strings.
func Coerce(e *Expr, t vector.Type) (*Expr, error) {
	if !coercible(e.Type, t) {
		return nil, fmt.Errorf("%v has type %v where %v is needed; convert it with Cast", e, e.Type, t)
	}
	return Cast(e, t)
}

func coercible(from, to vector.Type) bool {
	switch {
	case from.Kind == vector.KindNull || from.Equal(to):
		return true
	case from.Kind == vector.KindList || to.Kind == vector.KindList:
		return from.Kind == to.Kind && coercible(*from.Elem, *to.Elem)
	case from.Kind == vector.KindString || to.Kind == vector.KindString:
		return true
	case to.IsInteger():
		return from.IsInteger()
	default:
		return from.IsNumeric() && to.IsNumeric() || isTime(from) && isTime(to)
	}
}

func isTime(t vector.Type) bool { return t.Kind == vector.KindDate || t.Kind == vector.KindTimestamp }

// CommonType is the type in which values of both types meet.
func CommonType(a, b vector.Type) (vector.Type, error) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == vector.KindNull || a.Equal(b), b.IsInteger() && a.IsInteger(), isTime(a) && isTime(b):
		return b, nil
	case a.Kind == vector.KindList && b.Kind == vector.KindList:
		elem, err := CommonType(*a.Elem, *b.Elem)
		return vector.List(elem), err
	case a.IsNumeric() && b.IsNumeric():
		if a.Kind == vector.KindDouble || b.Kind == vector.KindDouble {
			return vector.Double, nil
		}
		a, b = asDecimal(a), asDecimal(b)
		whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
		scale := min(max(a.Scale, b.Scale), vector.MaxPrecision-whole)
		return vector.Decimal(whole+scale, scale), nil
	case b.Kind == vector.KindString && a.IsInteger():
		return vector.Int64, nil
	case b.Kind == vector.KindString && a.IsNumeric():
		return vector.Double, nil
	case b.Kind == vector.KindString:
		return a, nil
	case a.Kind == vector.KindString && b.Kind != vector.KindList:
		return b, nil
	}
	return a, fmt.Errorf("the types %v and %v don't mix; convert one with Cast", a, b)
}

// asDecimal is the decimal type that holds every value of an integer or decimal type.
func asDecimal(t vector.Type) vector.Type {
	if !t.IsInteger() {
		return t
	}
	return vector.Decimal([...]int{3, 5, 10, 20}[t.Kind-vector.KindInt8], 0)
}

// unify casts args in place to their common type.
func unify(args []*Expr) (vector.Type, error) {
	common := vector.Null
	var err error
	for _, arg := range args {
		if common, err = CommonType(common, arg.Type); err != nil {
			return common, err
		}
	}
	for i, arg := range args {
		if args[i], err = Cast(arg, common); err != nil {
			return common, err
		}
	}
	return common, nil
}

// bindComparison unifies args. Where it can, it converts constants to the type of what they are compared with, which
// leaves a column bare for its file's statistics.
func bindComparison(args []*Expr) (vector.Type, error) {
	subject := args[0]
	if subject.Op == OpLiteral {
		subject = args[len(args)-1]
	}
	for i, arg := range args {
		if arg.IsConstant() && isExact(arg.Type) && isExact(subject.Type) {
			if converted := fold(castOf(OpCast, arg, subject.Type)); converted.IsConstant() && fold(castOf(OpCast, converted, arg.Type)).Equal(arg) {
				args[i] = converted
			}
		}
	}
	_, err := unify(args)
	return vector.Bool, err
}

func isExact(t vector.Type) bool { return t.IsInteger() || t.Kind == vector.KindDecimal }

package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Coerce casts e to t where SQL does so unasked: to a wider number, between dates and timestamps, from and to strings.
func (m Mode) Coerce(e *Expr, t vector.Type) (*Expr, error) {
	if !m.coercible(e.Type, t) {
		return nil, fmt.Errorf("%v has type %v where %v is needed; %s", e, e.Type, t, conversionHint(e.Type, t))
	}
	return m.Cast(e, t)
}

// conversionHint advises a cast only where that is likely to be what is wanted.
func conversionHint(from, to vector.Type) string {
	switch {
	case from.Kind == vector.KindStruct && to.Kind == vector.KindStruct:
		return "check the names of the fields"
	case from.Kind == vector.KindStruct:
		return `reach a field as Col("column.field"), or make JSON of it with ToJSON`
	case from.IsNested() && from.Kind != to.Kind:
		return "take its elements with Explode, Transform or GetItem"
	}
	return "convert it with Cast"
}

func (m Mode) coercible(from, to vector.Type) bool {
	switch {
	case from.Kind == vector.KindNull || from.Equal(to):
		return true
	case from.IsNested() || to.IsNested():
		return sameNames(from, to) && slices.EqualFunc(from.Children(), to.Children(), m.coercible)
	case from.Kind == vector.KindString || to.Kind == vector.KindString:
		return true
	case to.IsInteger() && !m.Legacy:
		return from.IsInteger()
	default:
		return from.IsNumeric() && to.IsNumeric() || isTime(from) && isTime(to) || from.IsInterval() && from.Kind == to.Kind
	}
}

// sameNames reports whether the types are of one kind and have the same fields, in any case.
func sameNames(a, b vector.Type) bool {
	return a.Kind == b.Kind && slices.EqualFunc(a.Fields(), b.Fields(), func(x, y vector.Field) bool { return strings.EqualFold(x.Name, y.Name) })
}

// sameShape reports whether the types differ in no more than the names of fields.
func sameShape(a, b vector.Type) bool {
	return a.Equal(b) || a.IsNested() && a.Kind == b.Kind && slices.EqualFunc(a.Children(), b.Children(), sameShape)
}

func isTime(t vector.Type) bool { return t.Kind == vector.KindDate || isTimestamp(t) }

func isTimestamp(t vector.Type) bool {
	return t.Kind == vector.KindTimestamp || t.Kind == vector.KindTimestampNTZ
}

func isFloat(t vector.Type) bool { return t.Layout() == vector.LayoutFloats }

// CommonType is the type in which values of both types meet.
func (m Mode) CommonType(a, b vector.Type) (_ vector.Type, err error) {
	if a.IsNested() && sameNames(a, b) {
		children := a.Children()
		for i, other := range b.Children() {
			if children[i], err = m.CommonType(children[i], other); err != nil {
				return a, err
			}
		}
		return a.WithChildren(children), nil
	}
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == vector.KindNull || a.Equal(b):
		return b, nil
	case a.IsNumeric() && b.IsNumeric():
		return m.commonNumber(a, b), nil
	case a.Kind == vector.KindTimestamp && isTime(b):
		return a, nil
	case isTime(a) && isTime(b):
		return b, nil
	case a.IsInterval() && a.Kind == b.Kind:
		return vector.Interval(min(a.From, b.From), max(a.To, b.To)), nil
	case b.Kind == vector.KindString:
		a, b = b, a
	}
	if a.Kind == vector.KindString {
		if common, ok := m.commonWithString(b); ok {
			return common, nil
		}
	}
	return a, fmt.Errorf("the types %v and %v don't mix; convert one with Cast", a, b)
}

// CommonByPosition is CommonType for a comparison or a union, where structs of one shape may have different names.
func (m Mode) CommonByPosition(a, b vector.Type) (vector.Type, error) {
	if sameShape(a, b) {
		return a, nil
	}
	return m.CommonType(a, b)
}

// commonNumber takes different types, in the order of their kinds.
func (m Mode) commonNumber(a, b vector.Type) vector.Type {
	switch {
	case b.IsInteger(), b.Kind == vector.KindFloat && m.Legacy:
		return b
	case isFloat(a) || isFloat(b):
		return vector.Double
	}
	a, b = asDecimal(a), asDecimal(b)
	whole := max(a.Precision-a.Scale, b.Precision-b.Scale)
	scale := min(max(a.Scale, b.Scale), vector.MaxPrecision-whole)
	return vector.Decimal(whole+scale, scale)
}

func (m Mode) commonWithString(t vector.Type) (_ vector.Type, ok bool) {
	switch {
	case t.IsNested():
		return t, false
	case m.Legacy:
		return vector.String, t.Kind != vector.KindBool && t.Kind != vector.KindBinary
	case t.IsInteger():
		return vector.Int64, true
	case t.IsNumeric():
		return vector.Double, true
	}
	return t, !t.IsInterval()
}

// asDecimal is the decimal type that holds every value of an integer or decimal type.
func asDecimal(t vector.Type) vector.Type {
	if !t.IsInteger() {
		return t
	}
	return vector.Decimal([...]int{3, 5, 10, 20}[t.Kind-vector.KindInt8], 0)
}

// unify casts args in place to their common type.
func (m Mode) unify(args []*Expr) (vector.Type, error) { return m.unifyBy(m.CommonType, args) }

func (m Mode) unifyBy(meet func(a, b vector.Type) (vector.Type, error), args []*Expr) (common vector.Type, err error) {
	for _, arg := range args {
		if common, err = meet(common, arg.Type); err != nil {
			return common, err
		}
	}
	for i, arg := range args {
		if args[i], err = m.Cast(arg, common); err != nil {
			return common, err
		}
	}
	return common, nil
}

// CheckOrdered refuses a type whose values can't be compared.
func CheckOrdered(t vector.Type) error {
	if t.Has(vector.KindMap) {
		return fmt.Errorf("values of type %v can't be compared or sorted, as a map has no order; use SortArray of MapEntries", t)
	}
	return nil
}

// bindPair is bindComparison for an operator. Without ANSI mode, that reads a string as what it is compared with.
func bindPair(m Mode, args []*Expr) (_ vector.Type, err error) {
	for i, arg := range args {
		if other := args[1-i].Type; m.Legacy && arg.Type.Kind == vector.KindString && other.Kind != vector.KindNull && !other.IsNested() {
			if other.Kind == vector.KindDecimal {
				other = vector.Double
			}
			if args[i], err = m.Cast(arg, other); err != nil {
				return vector.Bool, err
			}
		}
	}
	return bindComparison(m, args)
}

// bindComparison unifies args. Where it can, it converts constants to the type of what they are compared with, which
// leaves a column bare for its file's statistics.
func bindComparison(m Mode, args []*Expr) (vector.Type, error) {
	subject := args[0]
	if subject.Op == OpLiteral {
		subject = args[len(args)-1]
	}
	for i, arg := range args {
		if arg.IsConstant() && isExact(arg.Type) && isExact(subject.Type) {
			if converted := fold(ansi.castOf(OpCast, arg, subject.Type)); converted.IsConstant() && fold(ansi.castOf(OpCast, converted, arg.Type)).Equal(arg) {
				args[i] = converted
			}
		}
	}
	common, err := m.unifyBy(m.CommonByPosition, args)
	return vector.Bool, cmp.Or(err, CheckOrdered(common))
}

func isExact(t vector.Type) bool { return t.IsInteger() || t.Kind == vector.KindDecimal }

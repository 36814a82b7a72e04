package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Coerce casts e to t where SQL does so unasked: between numbers, between dates and timestamps, from and to strings.
func (m Mode) Coerce(e *Expr, t vector.Type) (*Expr, error) {
	if !m.coercible(e.Type, t) {
		return nil, wrongType(e, t)
	}
	return m.Cast(e, t)
}

// Pass is Coerce for a value that goes to Go code. That is always in ANSI mode, and never cuts off a fraction.
func (m Mode) Pass(e *Expr, t vector.Type) (*Expr, error) {
	if dropsFraction(e.Type, t) {
		return nil, wrongType(e, t)
	}
	return m.Strict().Coerce(e, t)
}

func dropsFraction(from, to vector.Type) bool {
	return anyPair(from, to, func(from, to vector.Type) bool { return to.IsInteger() && from.IsNumeric() && !from.IsInteger() })
}

// anyPair reports whether test holds for the types, or for any two at the same place within them.
func anyPair(a, b vector.Type, test func(a, b vector.Type) bool) bool {
	as, bs := a.Children(), b.Children()
	for k := range min(len(as), len(bs)) {
		if anyPair(as[k], bs[k], test) {
			return true
		}
	}
	return test(a, b)
}

func wrongType(e *Expr, t vector.Type) error {
	return fmt.Errorf("%v has type %v where %v is needed (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE); %s", e, e.Type, t, conversionHint(e.Type, t))
}

func mismatch(a, b vector.Type) error {
	return fmt.Errorf("the types %v and %v don't mix (DATATYPE_MISMATCH.DATA_DIFF_TYPES); convert one with cast", a, b)
}

// conversionHint advises a cast only where that is likely to be what is wanted.
func conversionHint(from, to vector.Type) string {
	switch {
	case from.Kind == vector.KindStruct && to.Kind == vector.KindStruct:
		return "check the names of the fields"
	case from.Kind == vector.KindStruct:
		return "reach a field as column.field, or make JSON of it with to_json"
	case from.IsNested() && from.Kind != to.Kind:
		return "take its elements with explode, transform or element_at"
	}
	return "convert it with cast"
}

func (m Mode) coercible(from, to vector.Type) bool {
	switch {
	case from.Kind == vector.KindNull || from.Equal(to):
		return true
	case from.IsNested() || to.IsNested():
		return sameNames(from, to) && slices.EqualFunc(from.Children(), to.Children(), m.coercible)
	case to.Kind == vector.KindString:
		return from.Kind != vector.KindCalendar || !m.Legacy
	case from.Kind == vector.KindString:
		return to.Kind != vector.KindCalendar && (!m.Legacy || to.Kind != vector.KindBool && !to.IsInterval())
	default:
		return from.IsNumeric() && to.IsNumeric() || from.IsTime() && to.IsTime() || from.IsInterval() && from.Kind == to.Kind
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
	case a.Kind == vector.KindTimestamp && b.IsTime():
		return a, nil
	case a.IsTime() && b.IsTime():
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
	return a, mismatch(a, b)
}

// promotesString reports whether one type is a string, and would have to change or to change the other.
func promotesString(a, b vector.Type) bool {
	return (a.Kind == vector.KindString) != (b.Kind == vector.KindString) && min(a.Kind, b.Kind) != vector.KindNull
}

func (m Mode) commonWithoutStrings(a, b vector.Type) (vector.Type, error) {
	if anyPair(a, b, promotesString) {
		return a, mismatch(a, b)
	}
	return m.CommonType(a, b)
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
	case t.IsNested() || t.Kind == vector.KindCalendar:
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
	isText := func(arg *Expr) bool { return arg.Type.Kind == vector.KindString }
	if at := slices.IndexFunc(args, isText); at >= 0 && m.Legacy { // so that types that mix only with a string do
		common = args[at].Type
	}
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
		return fmt.Errorf("values of type %v can't be compared or sorted, as a map has no order (DATATYPE_MISMATCH.INVALID_ORDERING_TYPE); use sort_array of map_entries", t)
	} else if t.Has(vector.KindCalendar) {
		return fmt.Errorf("values of type %v can't be compared or sorted, as a month has no one length (DATATYPE_MISMATCH.INVALID_ORDERING_TYPE)", t)
	}
	return nil
}

// bindPair is bindComparison for an operator. Without ANSI mode, that reads a string as what it is compared with.
func bindPair(m Mode, args []*Expr) (_ vector.Type, err error) {
	if a, b := args[0].Type, args[1].Type; a.IsNested() && anyPair(a, b, needsPromotion) {
		return vector.Bool, mismatch(a, b)
	}
	for i, arg := range args {
		if other := args[1-i].Type; m.Legacy && arg.Type.Kind == vector.KindString && other.Kind != vector.KindNull && !other.IsNested() {
			if other.IsInterval() || other.Kind == vector.KindCalendar {
				return vector.Bool, mismatch(arg.Type, other)
			} else if other.Scale > 0 {
				other = vector.Double
			}
			if args[i], err = m.Cast(arg, other); err != nil {
				return vector.Bool, err
			}
		}
	}
	return bindComparison(m, args)
}

// needsPromotion holds for the types that an operator mixes by themselves, but not within nested values.
func needsPromotion(a, b vector.Type) bool {
	if a.Kind == vector.KindDecimal {
		a, b = b, a
	}
	return promotesString(a, b) || b.Kind == vector.KindDecimal && a.Kind != vector.KindNull && !a.Equal(b) && !(a.IsInteger() && IsSafeCast(a, b))
}

// bindEquality is bindPair for = and the like. Without ANSI mode, those read a boolean beside a number as one.
func bindEquality(m Mode, args []*Expr) (_ vector.Type, err error) {
	for i, arg := range args {
		if other := args[1-i].Type; m.Legacy && arg.Type.Kind == vector.KindBool && other.IsNumeric() {
			if args[i], err = m.Cast(arg, other); err != nil {
				return vector.Bool, err
			}
		}
	}
	return bindPair(m, args)
}

// bindComparison unifies args. Where it can, it converts constants to the type of what they are compared with, which
// leaves a column bare for its file's statistics.
func bindComparison(m Mode, args []*Expr) (vector.Type, error) {
	subject := args[0]
	if subject.Op == OpLiteral {
		subject = args[len(args)-1]
	}
	allExact := !slices.ContainsFunc(args, func(arg *Expr) bool { return !isExact(arg.Type) && arg.Type.Kind != vector.KindNull })
	for i, arg := range args {
		if allExact && arg.IsConstant() && isExact(subject.Type) {
			if converted := fold(ansi.castOf(OpCast, arg, subject.Type)); converted.IsConstant() && fold(ansi.castOf(OpCast, converted, arg.Type)).Equal(arg) {
				args[i] = converted
			}
		}
	}
	common, err := m.unifyBy(m.CommonByPosition, args)
	return vector.Bool, cmp.Or(err, CheckOrdered(common))
}

func isExact(t vector.Type) bool { return t.IsInteger() || t.Kind == vector.KindDecimal }

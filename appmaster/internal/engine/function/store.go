package function

import "github.com/bobbin/bobbin/appmaster/engine/vector"

// Storable is Spark's ANSI policy for storing a value in a column without a cast, nested types aside.
func Storable(from, to vector.Type) bool {
	isTime := func(t vector.Type) bool { return t.Kind >= vector.KindDate && t.Kind <= vector.KindTimestampNTZ }
	return from.Kind == vector.KindNull || from.Equal(to) || from.IsNumeric() && to.IsNumeric() || isTime(from) && isTime(to) ||
		to.Kind == vector.KindString && !from.IsNested() || from.IsInterval() && from.Kind == to.Kind
}

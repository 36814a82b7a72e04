package parquet

import (
	"math"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// merged adds new fields and widens types. Types that clash are an error only if a query reads that column.
func merged(schema, other vector.Schema) vector.Schema {
	all := slices.Clone(schema)
	for usual, field := range other {
		i := indexOf(schema, field.Name, usual)
		if i < 0 || other[indexOf(other, schema[i].Name, usual)].Name != field.Name { // Names may differ only in case.
			all = append(all, field)
		} else {
			all[i].Type = wider(schema[i].Type, field.Type)
		}
	}
	return all
}

// wider returns a type as which both can be read, or else a.
func wider(a, b vector.Type) vector.Type {
	switch {
	case a.Kind == vector.KindStruct && b.Kind == vector.KindStruct:
		return vector.Struct(merged(a.Fields(), b.Fields())...)
	case a.IsNested() && a.Kind == b.Kind:
		children := a.Children()
		for i, child := range b.Children() {
			children[i] = wider(children[i], child)
		}
		return a.WithChildren(children)
	case a.Kind == vector.KindTimestampNTZ && b.Kind == vector.KindTimestamp:
		return b
	case readable(a, b):
		return a
	case readable(b, a):
		return b
	case a.IsInterval() && a.Kind == b.Kind:
		return vector.Interval(min(a.From, b.From), max(a.To, b.To))
	case a.Kind == vector.KindFloat && b.IsInteger() || a.IsInteger() && b.Kind == vector.KindFloat:
		return vector.Double
	}
	scale := max(a.Scale, b.Scale)
	if precision := max(wholeDigits(a), wholeDigits(b)) + scale; precision <= vector.MaxPrecision {
		return vector.Decimal(precision, scale)
	}
	return a
}

// wholeDigits is how many digits an exact number can have before its point. For other types it is more than any has.
func wholeDigits(t vector.Type) int {
	switch {
	case t.IsInteger():
		return [...]int{3, 5, 10, 19}[t.Kind-vector.KindInt8]
	case t.Kind == vector.KindDecimal:
		return t.Precision - t.Scale
	default:
		return vector.MaxPrecision + 1
	}
}

// holds reports whether every value of a flat stored type is, as it is held in a vector, the same value of the wanted one.
func holds(wanted, stored vector.Type) bool {
	switch {
	case wanted.IsInteger() && stored.IsInteger(), wanted.Layout() == vector.LayoutFloats && stored.Layout() == vector.LayoutFloats:
		return wanted.Kind >= stored.Kind
	case wanted.Kind == vector.KindDecimal && stored.Kind == vector.KindDecimal:
		return wanted.Scale == stored.Scale && wanted.Precision >= stored.Precision
	case wanted.IsInterval() && wanted.Kind == stored.Kind:
		return wanted.To >= stored.To
	default:
		return wanted.Equal(stored) || wanted.Layout() == vector.LayoutBytes && stored.Layout() == vector.LayoutBytes ||
			wanted.IsTimestamp() && stored.IsTimestamp()
	}
}

// readable reports whether a stored type can be read as the wanted one. Of nested types it compares only the outside.
func readable(wanted, stored vector.Type) bool {
	switch {
	case stored.Kind == vector.KindNull || holds(wanted, stored):
		return true
	case wanted.Kind == vector.KindDouble:
		return stored.IsInteger()
	case wanted.Kind == vector.KindDecimal:
		return wanted.Scale >= stored.Scale && wholeDigits(wanted) >= wholeDigits(stored)
	case wanted.Kind == vector.KindTimestampNTZ:
		return stored.Kind == vector.KindDate
	default:
		return wanted.IsNested() && wanted.Kind == stored.Kind
	}
}

// widen makes dst the values of src, whose type is readable as dst's, and returns it; or nil, and a row that would change.
func widen(dst, src *vector.Vector) (_ *vector.Vector, row int) {
	dst.Resize(src.Len())
	dst.Nulls = append(dst.Nulls, src.Nulls...)
	for row, x := range src.Ints {
		var exact bool
		switch dst.Type.Kind {
		case vector.KindDouble:
			dst.Floats[row] = float64(x)
			exact = dst.Floats[row] < math.MaxInt64 && int64(dst.Floats[row]) == x
		case vector.KindDecimal:
			var scaled vector.Int128
			scaled, exact = src.DecimalAt(row).Rescale(dst.Type.Scale - src.Type.Scale)
			dst.SetDecimal(row, scaled)
		default:
			dst.Ints[row] = x * microsPerDay
			exact = dst.Ints[row]/microsPerDay == x
		}
		if !exact && !src.IsNull(row) {
			return nil, row
		}
	}
	return dst, 0
}

func leavesOf(t vector.Type) int {
	n := vector.Bit(!t.IsNested())
	for _, child := range t.Children() {
		n += leavesOf(child)
	}
	return n
}

// clash returns the type of a field at which files with two types of a column can't be read together, and the other's.
func clash(a, b vector.Type) (_, _ vector.Type, found bool) {
	if both := wider(a, b); !readable(both, a) || !readable(both, b) {
		return a, b, true
	} else if a.Kind != b.Kind {
		return a, b, false
	}
	others := b.Children()
	for i, child := range a.Children() {
		if a.Kind == vector.KindStruct {
			i = indexOf(b.Fields(), a.Fields()[i].Name, i)
		}
		if i >= 0 {
			if x, y, found := clash(child, others[i]); found {
				return x, y, true
			}
		}
	}
	return a, b, false
}

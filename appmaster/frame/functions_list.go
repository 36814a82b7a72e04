package frame

// Array makes a list of the columns' values.
func Array(cs ...any) Column { return call("array", cols(cs)...) }

// Size counts a list's elements or a map's entries.
func Size(c any) Column { return call("size", col(c)) }

// ElementAt is the element at a position from 1, or from the end if that is negative. Outside the list it is an error.
// Of a map it is the value for a key, which is a Column such as Lit("k"), or null.
func ElementAt(c, position any) Column { return call("element_at", col(c), col(position)) }

// Get is the element at an index from 0. Outside the list it is null.
func Get(c, index any) Column { return call("get", col(c), col(index)) }

// ArrayContains reports whether a list has a value. If it hasn't but has a null, the answer is null.
func ArrayContains(c, value any) Column { return call("array_contains", col(c), Lit(value)) }

// SortArray sorts a list's elements. Nulls come first if ascending, and otherwise last.
func SortArray(c any, ascending bool) Column { return call("sort_array", col(c), Lit(ascending)) }

// ArrayDistinct keeps the first of each of a list's different elements.
func ArrayDistinct(c any) Column { return call("array_distinct", col(c)) }

// TryElementAt is [ElementAt] with null outside the list.
func TryElementAt(c, position any) Column { return call("try_element_at", col(c), col(position)) }

// ArrayPosition is where a value first is in a list, from 1, or 0 if it isn't there.
func ArrayPosition(c, value any) Column { return call("array_position", col(c), Lit(value)) }

// ArrayMin is the least element that isn't null.
func ArrayMin(c any) Column { return call("array_min", col(c)) }

// ArrayMax is the greatest element that isn't null.
func ArrayMax(c any) Column { return call("array_max", col(c)) }

// ArraySize is [Size] of a list. It is null for a null list in either ANSI mode.
func ArraySize(c any) Column { return call("array_size", col(c)) }

// ArraySort sorts a list's elements, with nulls last. See also [ArraySortBy].
func ArraySort(c any) Column { return call("array_sort", col(c)) }

// ArrayAppend adds a value at the end of a list.
func ArrayAppend(c, value any) Column { return call("array_append", col(c), Lit(value)) }

// ArrayPrepend adds a value at the start of a list.
func ArrayPrepend(c, value any) Column { return call("array_prepend", col(c), Lit(value)) }

// ArrayRemove drops the elements that equal a value.
func ArrayRemove(c, value any) Column { return call("array_remove", col(c), Lit(value)) }

// ArrayCompact drops a list's nulls.
func ArrayCompact(c any) Column { return call("array_compact", col(c)) }

// ArrayUnion has once each element of either list.
func ArrayUnion(a, b any) Column { return call("array_union", col(a), col(b)) }

// ArrayIntersect has once each element of a that b has too.
func ArrayIntersect(a, b any) Column { return call("array_intersect", col(a), col(b)) }

// ArrayExcept has once each element of a that b lacks.
func ArrayExcept(a, b any) Column { return call("array_except", col(a), col(b)) }

// ArraysOverlap reports whether two lists share a value. If they don't but one has a null, the answer is null.
func ArraysOverlap(a, b any) Column { return call("arrays_overlap", col(a), col(b)) }

// ArraysZip makes a list of structs, each with one element of every list, or null where a list has ended.
func ArraysZip(cs ...any) Column { return callNamed("arrays_zip", cols(cs)) }

// ArrayJoin joins a list's elements with a delimiter. It leaves out nulls, unless given a text to take their place.
func ArrayJoin(c any, delimiter string, forNull ...string) Column {
	return call("array_join", append([]Column{col(c), Lit(delimiter)}, literals([]any{forNull})...)...)
}

// ArrayRepeat is a list of n times c.
func ArrayRepeat(c, n any) Column { return call("array_repeat", col(c), col(n)) }

// Slice has up to n elements from a position, which counts as in [ElementAt].
func Slice(c, position, n any) Column { return call("slice", col(c), col(position), col(n)) }

// Flatten joins a list of lists into one. It is null if one of them is.
func Flatten(c any) Column { return call("flatten", col(c)) }

// Sequence lists the integers, dates or timestamps from start to stop, by a step or else by one, or one day.
func Sequence(start, stop any, step ...any) Column {
	return call("sequence", cols(append([]any{start, stop}, step...))...)
}

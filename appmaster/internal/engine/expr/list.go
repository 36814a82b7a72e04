package expr

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// The functions of lists that other packages look for.
const (
	OpSize      = "size"        // of a map too
	OpPositions = "positions"   // the numbers from 0 of a list's elements
	OpGet       = "get"         // the element at an index from 0, or null
	OpIndex     = "index"       // the same, but in ANSI mode an index outside the list is an error
	OpElementAt = "element_at"  // the element at a position from 1, or from the end
	OpOrOneNull = "or_one_null" // a list of one null in place of one that is empty or null
)

func init() {
	registerTotal(OpSize, bindSize, computesInt(func(args []*vector.Vector, i int) int64 { return int64(args[0].Spans[i].Len()) }))
	registerTotal(OpPositions, onList(func(Mode, vector.Type, []*Expr) (vector.Type, error) { return vector.List(vector.Int32), nil }), positions)
	indexes := onList(func(m Mode, list vector.Type, args []*Expr) (vector.Type, error) {
		return takes(*list.Elem, list, vector.Int64)(m, args)
	})
	register(OpGet, function{bind: indexes, kernel: picks(get), total: true})
	register(OpIndex, function{bind: indexes, kernel: picks(index)})
	register(OpElementAt, function{bind: indexes, kernel: picks(elementAt)})
	for name, direction := range map[string]int{"array_min": -1, "array_max": 1} {
		register(name, function{total: true, kernel: picks(extremeElement(direction)), bind: onList(func(_ Mode, list vector.Type, _ []*Expr) (vector.Type, error) {
			return *list.Elem, CheckOrdered(list)
		})})
	}
	registerTotal("array_contains", searches(vector.Bool, true), perRow(arrayContains))
	registerTotal("array_position", searches(vector.Int64, false), perRow(arrayPosition))

	register(OpOrOneNull, function{bind: keepsList(), kernel: rearranges(orOneNull), total: true, seesNulls: true})
	register("array_reverse", function{bind: keepsList(), kernel: rearranges(reverseList), total: true})
	register("slice", function{bind: keepsList(vector.Int32, vector.Int32), kernel: rearranges(slice)})
	register("sort_array", function{bind: ordered(keepsList(vector.Bool)), kernel: rearranges(sortArray), total: true})
	register("array_sort", function{bind: ordered(keepsList()), kernel: rearranges(sortNullsLast), total: true})
	register("shuffle", function{kernel: shuffle, positional: true, bind: func(_ Mode, args []*Expr) (vector.Type, error) { return args[2].Type, nil }})
	register("flatten", function{bind: onList(bindFlatten), kernel: rearrangesFrom(func(args []*vector.Vector) *vector.Vector { return args[0].Elems.Elems }, flatten)})
	register("array_repeat", function{bind: bindRepeat, seesNulls: true, kernel: rearrangesFrom(func(args []*vector.Vector) *vector.Vector { return args[0] }, repeatElement)})
}

func onList(bind func(m Mode, list vector.Type, args []*Expr) (vector.Type, error)) binder {
	return on(vector.KindList, bind)
}

// keepsList binds a function of a list and these others, whose result has the list's type.
func keepsList(others ...vector.Type) binder {
	return onList(func(m Mode, list vector.Type, args []*Expr) (vector.Type, error) {
		return takes(list, append([]vector.Type{list}, others...)...)(m, args)
	})
}

// ordered adds to a binder that the first argument's values are compared.
func ordered(bind binder) binder {
	return func(m Mode, args []*Expr) (vector.Type, error) {
		t, err := bind(m, args)
		if err != nil {
			return t, err
		}
		return t, CheckOrdered(args[0].Type)
	}
}

func bindSize(_ Mode, args []*Expr) (vector.Type, error) {
	if args[0].Type.Kind == vector.KindMap {
		return vector.Int32, nil
	}
	args[0] = OrEmpty(args[0], vector.KindList)
	return vector.Int32, CheckKind(args[0], vector.KindList)
}

func positions(out *vector.Vector, args []*vector.Vector) error {
	for i, span := range args[0].Spans {
		out.Spans[i] = vector.Span{End: uint32(span.Len())}
		for out.Elems.Len() < span.Len() {
			out.Elems.AppendInt(int64(out.Elems.Len()))
		}
	}
	return nil
}

func rowAt(span vector.Span, index int64) int {
	if index < 0 || index >= int64(span.Len()) {
		return none
	}
	return int(span.Start) + int(index)
}

func get(_ Mode, args []*vector.Vector, i int) (int, error) {
	return rowAt(args[0].Spans[i], args[1].Ints[i]), nil
}

func index(m Mode, args []*vector.Vector, i int) (int, error) {
	span, at := args[0].Spans[i], args[1].Ints[i]
	if row := rowAt(span, at); row != none || m.Legacy {
		return row, nil
	}
	return none, fmt.Errorf("an array of %d has no index %d (INVALID_ARRAY_INDEX); the first is 0, and get gives null instead", span.Len(), at)
}

// fromOne turns a position, which counts from 1 or if negative from the end, into an index.
func fromOne(span vector.Span, position int64) int64 {
	if position < 0 {
		return position + int64(span.Len())
	}
	return position - 1
}

func elementAt(m Mode, args []*vector.Vector, i int) (int, error) {
	span, position := args[0].Spans[i], args[1].Ints[i]
	if position == 0 {
		return none, errPositionZero
	} else if row := rowAt(span, fromOne(span, position)); row != none || m.Legacy {
		return row, nil
	}
	return none, fmt.Errorf("an array of %d has no element %d (INVALID_ARRAY_INDEX_IN_ELEMENT_AT); try_element_at gives null instead", span.Len(), position)
}

func extremeElement(direction int) func(Mode, []*vector.Vector, int) (int, error) {
	return func(_ Mode, args []*vector.Vector, i int) (int, error) {
		elements, span, best := args[0].Elems, args[0].Spans[i], none
		for row := int(span.Start); row < int(span.End); row++ {
			if !elements.IsNull(row) && (best == none || vector.Compare(elements, row, elements, best) == direction) {
				best = row
			}
		}
		return best, nil
	}
}

func hasNull(values *vector.Vector, span vector.Span) bool {
	return values.HasNulls() && slices.Contains(values.Nulls[span.Start:span.End], true)
}

// arrayContains is null if the value isn't found but an element is null.
func arrayContains(out *vector.Vector, args []*vector.Vector, i int) error {
	elements, span := args[0].Elems, args[0].Spans[i]
	found := search(elements, span, args[1], i) != none
	if out.Ints[i] = int64(vector.Bit(found)); !found && hasNull(elements, span) {
		out.SetNull(i)
	}
	return nil
}

func arrayPosition(out *vector.Vector, args []*vector.Vector, i int) error {
	span := args[0].Spans[i]
	out.Ints[i] = int64(max(0, search(args[0].Elems, span, args[1], i)-int(span.Start)+1))
	return nil
}

func orOneNull(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
	if args[0].IsNull(i) || args[0].Spans[i].Len() == 0 {
		return append(rows, none), nil
	}
	return appendSpan(rows, args[0].Spans[i]), nil
}

func reverseList(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
	all := appendSpan(rows, args[0].Spans[i])
	slices.Reverse(all[len(rows):])
	return all, nil
}

func slice(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
	span, position, n := args[0].Spans[i], args[1].Ints[i], args[2].Ints[i]
	if position == 0 || n < 0 {
		return rows, fmt.Errorf("a slice can't start at %d and have %d elements (INVALID_PARAMETER_VALUE.%s); the first is 1",
			position, n, [...]string{"LENGTH", "START"}[vector.Bit(position == 0)])
	}
	if first := rowAt(span, fromOne(span, position)); first != none {
		rows = appendSpan(rows, vector.Span{Start: uint32(first), End: uint32(min(int64(first)+n, int64(span.End)))})
	}
	return rows, nil
}

func sortArray(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
	all, elements, direction := appendSpan(rows, args[0].Spans[i]), args[0].Elems, int(2*args[1].Ints[i]-1)
	// Ties keep their order, which shows where 0.0 meets -0.0.
	slices.SortFunc(all[len(rows):], func(a, b int32) int {
		return cmp.Or(direction*vector.Compare(elements, int(a), elements, int(b)), int(a-b))
	})
	return all, nil
}

func sortNullsLast(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
	all, elements := appendSpan(rows, args[0].Spans[i]), args[0].Elems
	slices.SortStableFunc(all[len(rows):], func(a, b int32) int {
		order := vector.Compare(elements, int(a), elements, int(b))
		if elements.IsNull(int(a)) || elements.IsNull(int(b)) {
			return -order
		}
		return order
	})
	return all, nil
}

// shuffle takes the list after the seed and the partition, and gives the order that Spark does for those.
func shuffle(call *Expr) Kernel {
	g := newTwister(seedOf(call))
	below := func(n int32) int32 {
		for {
			bits := int32(g.next() >> 1)
			if n&-n == n {
				return int32(int64(n) * int64(bits) >> 31)
			} else if bits-bits%n+(n-1) >= 0 { // else the last, partial run of n would be favoured
				return bits % n
			}
		}
	}
	return rearrangesFrom(func(args []*vector.Vector) *vector.Vector { return args[2].Elems },
		func(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
			all := appendSpan(rows, args[2].Spans[i])
			for k, own := int32(0), all[len(rows):]; int(k) < len(own); k++ {
				j := below(k + 1)
				own[k], own[j] = own[j], own[k]
			}
			return all, nil
		})(call)
}

func bindFlatten(_ Mode, list vector.Type, _ []*Expr) (vector.Type, error) {
	if list.Elem.Kind != vector.KindList {
		return list, errors.New("it takes an array of arrays (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE)")
	}
	return *list.Elem, nil
}

func flatten(rows []int32, out *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
	lists, span := args[0].Elems, args[0].Spans[i]
	if hasNull(lists, span) {
		out.SetNull(i)
		return rows, nil
	}
	for _, inner := range lists.Spans[span.Start:span.End] {
		if len(rows)+inner.Len() > maxBatchEntries {
			return rows, errTooManyEntries
		}
		rows = appendSpan(rows, inner)
	}
	return rows, nil
}

func bindRepeat(m Mode, args []*Expr) (vector.Type, error) {
	return takes(vector.List(args[0].Type), args[0].Type, vector.Int32)(m, args)
}

func repeatElement(rows []int32, out *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
	switch n := args[1].Ints[i]; {
	case args[1].IsNull(i):
		out.SetNull(i)
	case n > maxBatchEntries:
		return rows, errTooManyEntries
	default:
		for range n {
			rows = append(rows, int32(i))
		}
	}
	return rows, nil
}

package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// OpPositions is the numbers from 0 of a list's elements.
const OpPositions = "positions"

func init() {
	register("array", function{bind: bindArray, kernel: stateless(array), total: true, seesNulls: true})
	registerTotal("size", onList(1, func(vector.Type, []*Expr) (vector.Type, error) { return vector.Int32, nil }),
		computesInt(func(args []*vector.Vector, i int) int64 { return int64(args[0].Spans[i].Len()) }))
	registerTotal(OpPositions, onList(1, func(vector.Type, []*Expr) (vector.Type, error) { return vector.List(vector.Int32), nil }), positions)
	register("element_at", function{bind: onList(2, bindElementAt), kernel: stateless(elementAt(true)), seesNulls: true})
	register("get", function{bind: onList(2, bindElementAt), kernel: stateless(elementAt(false)), seesNulls: true, total: true})
	registerTotal("array_contains", onList(2, bindArrayContains), perRow(arrayContains))
	registerTotal("array_distinct", onList(1, func(list vector.Type, _ []*Expr) (vector.Type, error) { return list, nil }), rearranges(arrayDistinct))
	registerTotal("sort_array", onList(2, func(list vector.Type, args []*Expr) (vector.Type, error) { return takes(list, list, vector.Bool)(args) }), rearranges(sortArray))
}

// onList binds a function of that many arguments, of which the first is a list.
func onList(n int, bind func(list vector.Type, args []*Expr) (vector.Type, error)) binder {
	return func(args []*Expr) (vector.Type, error) {
		if len(args) != n || args[0].Type.Kind != vector.KindList {
			return vector.Null, errors.New("its first argument must be a list")
		}
		return bind(args[0].Type, args)
	}
}

func bindArray(args []*Expr) (vector.Type, error) {
	element, err := unify(args)
	return vector.List(element), err
}

func array(out *vector.Vector, args []*vector.Vector) error {
	for i := range out.Spans {
		for _, arg := range args {
			out.Elems.AppendRow(arg, i)
		}
		out.Spans[i] = vector.Span{Start: uint32(i * len(args)), End: uint32((i + 1) * len(args))}
	}
	return nil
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

func bindElementAt(list vector.Type, args []*Expr) (vector.Type, error) {
	return takes(*list.Elem, list, vector.Int64)(args)
}

// elementAt counts from 1, or from the end if negative, and fails outside the list; or else from 0, with null outside.
func elementAt(fromOne bool) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		out.Reset()
		for i, span := range args[0].Spans {
			at, n := args[1].Ints[i], int64(span.Len())
			if fromOne && at < 0 {
				at += n
			} else if fromOne {
				at--
			}
			switch {
			case args[0].IsNull(i) || args[1].IsNull(i):
				out.AppendNull()
			case at >= 0 && at < n:
				out.AppendRow(args[0].Elems, int(span.Start)+int(at))
			case fromOne:
				return fmt.Errorf("a list of %d has no element %d (INVALID_ARRAY_INDEX); the first is 1, and Get gives null instead", n, args[1].Ints[i])
			default:
				out.AppendNull()
			}
		}
		return nil
	}
}

func bindArrayContains(list vector.Type, args []*Expr) (vector.Type, error) {
	common, err := CommonType(*list.Elem, args[1].Type)
	if err != nil {
		return common, err
	}
	return takes(vector.Bool, vector.List(common), common)(args)
}

// arrayContains is null if the value isn't found but an element is null.
func arrayContains(out *vector.Vector, args []*vector.Vector, i int) error {
	elements, span, unknown := args[0].Elems, args[0].Spans[i], false
	for at := int(span.Start); at < int(span.End); at++ {
		if vector.Compare(elements, at, args[1], i) == 0 {
			out.Ints[i] = 1
			return nil
		}
		unknown = unknown || elements.IsNull(at)
	}
	if out.Ints[i] = 0; unknown {
		out.SetNull(i)
	}
	return nil
}

// rearranges makes a kernel of a function that orders or drops the elements of a row's list.
func rearranges(arrange func(elements []int32, compare func(a, b int32) int, args []*vector.Vector, i int) []int32) Kernel {
	return func(out *vector.Vector, args []*vector.Vector) error {
		elements, order := args[0].Elems, []int32{}
		compare := func(a, b int32) int { return vector.Compare(elements, int(a), elements, int(b)) }
		var own []int32
		for i, span := range args[0].Spans {
			start := len(order)
			own = vector.Sequence(own, int(span.Start), int(span.End))
			order = append(order, arrange(own, compare, args, i)...)
			out.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(order))}
		}
		out.Elems.Take(elements, order)
		return nil
	}
}

func sortArray(elements []int32, compare func(a, b int32) int, args []*vector.Vector, i int) []int32 {
	if slices.SortFunc(elements, compare); args[1].Ints[i] == 0 {
		slices.Reverse(elements)
	}
	return elements
}

func arrayDistinct(elements []int32, compare func(a, b int32) int, _ []*vector.Vector, _ int) []int32 {
	slices.SortStableFunc(elements, compare)
	elements = slices.CompactFunc(elements, func(a, b int32) bool { return compare(a, b) == 0 })
	slices.Sort(elements)
	return elements
}

package expr

import (
	"cmp"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Lists as sets. Each function sorts, so that long lists don't take the square of their length.
func init() {
	register("array_distinct", function{bind: ordered(keepsList()), kernel: rearranges(arrayDistinct), total: true})
	twoLists := ordered(func(m Mode, args []*Expr) (vector.Type, error) {
		t, err := ElementType(args[0].Type, args[1].Type, false)
		if err = cmp.Or(CheckKind(args[0], vector.KindList), CheckKind(args[1], vector.KindList), err); err != nil {
			return t, err
		}
		return takes(t, t, t)(m, args)
	})
	register("lists_to_unite", function{bind: twoLists, kernel: concatLists, total: true})
	register("array_intersect", function{bind: twoLists, kernel: keepsMembers(true), total: true})
	register("array_except", function{bind: twoLists, kernel: keepsMembers(false), total: true})
	register("arrays_overlap", function{total: true, kernel: arraysOverlap, bind: func(m Mode, args []*Expr) (vector.Type, error) {
		_, err := twoLists(m, args)
		return vector.Bool, err
	}})
}

func arrayDistinct(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
	const few = 16 // for which searching is quicker than sorting
	span, values := args[0].Spans[i], args[0].Elems
	if span.Len() <= few {
		for row := int(span.Start); row < int(span.End); row++ {
			if search(values, span, values, row) == row {
				rows = append(rows, int32(row))
			}
		}
		return rows, nil
	}
	all, compare := appendSpan(rows, span), orderOf(values)
	own := all[len(rows):]
	slices.SortStableFunc(own, compare)
	own = slices.CompactFunc(own, func(a, b int32) bool { return compare(a, b) == 0 })
	slices.Sort(own)
	return all[:len(rows)+len(own)], nil
}

// members is a span of values, sorted for searching.
type members struct {
	values *vector.Vector
	rows   []int32
}

func (s *members) reset(values *vector.Vector, span vector.Span) {
	s.values, s.rows = values, appendSpan(s.rows[:0], span)
	slices.SortFunc(s.rows, orderOf(values))
}

// find returns the row that equals row i of v, or none.
func (s *members) find(v *vector.Vector, i int32) int32 {
	at, found := slices.BinarySearchFunc(s.rows, i, func(row, i int32) int { return vector.Compare(s.values, int(row), v, int(i)) })
	if !found {
		return none
	}
	return s.rows[at]
}

// keepsMembers keeps the different elements of the first list that the second has, or those that it hasn't.
func keepsMembers(wanted bool) func(*Expr) Kernel {
	return func(call *Expr) Kernel {
		var others members
		return rearranges(func(rows []int32, out *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
			all, err := arrayDistinct(rows, out, args, i)
			others.reset(args[1].Elems, args[1].Spans[i])
			kept := slices.DeleteFunc(all[len(rows):], func(row int32) bool { return (others.find(args[0].Elems, row) != none) != wanted })
			return all[:len(rows)+len(kept)], err
		})(call)
	}
}

// arraysOverlap is null if the lists share no value, neither is empty, and one has a null.
func arraysOverlap(*Expr) Kernel {
	var others members
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		elements, own, other := args[0].Elems, args[0].Spans[i], args[1].Spans[i]
		others.reset(args[1].Elems, other)
		for row := own.Start; row < own.End; row++ {
			if !elements.IsNull(int(row)) && others.find(elements, int32(row)) != none {
				out.Ints[i] = 1
				return nil
			}
		}
		if out.Ints[i] = 0; own.Len() > 0 && other.Len() > 0 && (hasNull(elements, own) || hasNull(args[1].Elems, other)) {
			out.SetNull(i)
		}
		return nil
	})
}

package expr

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// The helpers here make kernels over lists, maps and structs. They work out row numbers in the children, and then take
// those rows at once, so they cost the same whatever is nested further in.

// maxBatchEntries bounds what a function makes of one batch.
const maxBatchEntries = 1 << 26

var errTooManyEntries = fmt.Errorf("the arrays or maps of one batch pass %d million elements (COLLECTION_SIZE_LIMIT_EXCEEDED); make shorter ones", maxBatchEntries/1_000_000)

// none is the row number of an element that is to be null.
const none = -1

func appendSpan(rows []int32, span vector.Span) []int32 {
	rows = vector.Grown(rows, span.Len())
	for row := span.Start; row < span.End; row++ {
		rows = append(rows, int32(row))
	}
	return rows
}

// An arranger appends the rows, in some child vector, that make up row i of a result.
type arranger func(rows []int32, out *vector.Vector, args []*vector.Vector, i int) ([]int32, error)

// arrange runs an arranger for the rows of out that aren't null, and gives them adjacent spans.
func arrange(rows []int32, out *vector.Vector, args []*vector.Vector, next arranger) (_ []int32, err error) {
	rows = rows[:0]
	for i := range out.Spans {
		start := len(rows)
		if !out.IsNull(i) {
			if rows, err = next(rows, out, args, i); err != nil {
				return rows, err
			} else if len(rows) > maxBatchEntries {
				return rows, errTooManyEntries
			}
		}
		out.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(rows))}
	}
	return rows, nil
}

func allEntries(rows []int32, _ *vector.Vector, args []*vector.Vector, i int) ([]int32, error) {
	return appendSpan(rows, args[0].Spans[i]), nil
}

// packEntries gives out adjacent spans as long as those of in, and lists the rows of in's children that they stand for.
func packEntries(rows []int32, out, in *vector.Vector) ([]int32, error) {
	return arrange(rows, out, []*vector.Vector{in}, allEntries)
}

// elementsOf finds the first argument's elements, or a map's values.
func elementsOf(args []*vector.Vector) *vector.Vector {
	children := args[0].Children()
	return children[len(children)-1]
}

// rearranges makes the kernel of a function whose lists are made of its first argument's elements.
func rearranges(next arranger) func(*Expr) Kernel { return rearrangesFrom(elementsOf, next) }

func rearrangesFrom(source func(args []*vector.Vector) *vector.Vector, next arranger) func(*Expr) Kernel {
	return func(*Expr) Kernel {
		var rows []int32
		return func(out *vector.Vector, args []*vector.Vector) (err error) {
			if rows, err = arrange(rows, out, args, next); err == nil {
				out.Elems.TakeOrNull(source(args), rows)
			}
			return err
		}
	}
}

// picks makes the kernel of a function that gives one of its first argument's elements, or none.
func picks(find func(m Mode, args []*vector.Vector, i int) (row int, err error)) func(*Expr) Kernel {
	return func(call *Expr) Kernel {
		var rows []int32
		return func(out *vector.Vector, args []*vector.Vector) error {
			rows = vector.Sized(rows, out.Len())
			for i := range rows {
				if rows[i] = none; !out.IsNull(i) {
					row, err := find(call.Mode, args, i)
					if rows[i] = int32(row); err != nil {
						return err
					}
				}
			}
			out.TakeOrNull(elementsOf(args), rows)
			return nil
		}
	}
}

// search returns the first row of a span of values that equals row i of wanted, or none.
func search(values *vector.Vector, span vector.Span, wanted *vector.Vector, i int) int {
	if len(values.Ints) > 0 && !values.HasNulls() && !values.IsWide() && !wanted.IsWide() && !wanted.IsNull(i) {
		if at := slices.Index(values.Ints[span.Start:span.End], wanted.Ints[i]); at >= 0 {
			return int(span.Start) + at
		}
		return none
	}
	for row := int(span.Start); row < int(span.End); row++ {
		if vector.Compare(values, row, wanted, i) == 0 {
			return row
		}
	}
	return none
}

func orderOf(v *vector.Vector) func(a, b int32) int {
	return func(a, b int32) int { return vector.Compare(v, int(a), v, int(b)) }
}

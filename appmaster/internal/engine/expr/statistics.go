package expr

import (
	"math"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/sketch"
)

// The kernels that finish aggregates.
const (
	// OpPercentiles takes a list of doubles without nulls, and a list of fractions. It gives a list of the values at those
	// fractions, between neighbours if need be, or null if there are none. Its third argument says whether to count
	// from the greatest, and its fourth whether to pick a value that is there.
	OpPercentiles = "percentiles"
	// OpQuantiles is OpPercentiles for the list of a sketch.Quantiles, with that sketch's error as its third argument.
	OpQuantiles = "quantiles_of_sketch"
	// OpDistinctCount takes the binary of a sketch.Distinct.
	OpDistinctCount = "count_of_sketch"
	// OpMostFrequent takes a sorted list without nulls, and gives the first of the values that it has most often.
	OpMostFrequent = "most_frequent"
	// opCounted converts between a double and the count of units that is a date, a timestamp or an interval.
	opCounted = "counted"
)

func init() {
	doubles := vector.List(vector.Double)
	register(OpPercentiles, function{bind: takes(doubles, doubles, doubles, vector.Bool, vector.Bool), kernel: percentiles, total: true})
	register(OpQuantiles, function{bind: takes(doubles, doubles, doubles, vector.Double), kernel: quantiles, total: true})
	registerTotal(OpDistinctCount, takes(vector.Int64, vector.Binary), perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		out.Ints[i] = sketch.Distinct(args[0].BytesAt(i)).Count()
		return nil
	}))
	element := func(_ Mode, args []*Expr) (vector.Type, error) { return *args[0].Type.Elem, nil }
	register(OpMostFrequent, function{bind: element, kernel: picks(mostFrequent), total: true})
	registerTotal(opCounted, nil, func(out *vector.Vector, args []*vector.Vector) error {
		for i, x := range args[0].Ints {
			out.Floats[i] = float64(x)
		}
		for i, x := range args[0].Floats {
			out.Ints[i] = saturate(x, vector.Int64)
		}
		return nil
	})
}

// Counted converts a value that is held in Ints to the double of its count, or such a double to the type t.
func Counted(e *Expr, t vector.Type) *Expr { return &Expr{Op: opCounted, Type: t, Args: []*Expr{e}} }

func floatsAt(lists *vector.Vector, i int) []float64 {
	return lists.Elems.Floats[lists.Spans[i].Start:lists.Spans[i].End]
}

// atFractions makes the kernel of OpPercentiles or OpQuantiles. load takes a row's list, and at then finds a value in it.
func atFractions(load func(list []float64), at func(fraction float64) float64) Kernel {
	return perRow(func(out *vector.Vector, args []*vector.Vector, i int) error {
		start := len(out.Elems.Floats)
		if args[0].Spans[i].Len() == 0 || args[1].Spans[i].Len() == 0 {
			out.SetNull(i)
			return nil
		}
		load(floatsAt(args[0], i))
		for _, fraction := range floatsAt(args[1], i) {
			out.Elems.AppendFloat(at(fraction))
		}
		out.Spans[i] = vector.Span{Start: uint32(start), End: uint32(len(out.Elems.Floats))}
		return nil
	})
}

func percentiles(call *Expr) Kernel {
	var values []float64
	descending, discrete := call.Args[2].Value.Ints[0] == 1, call.Args[3].Value.Ints[0] == 1
	return atFractions(func(list []float64) {
		values = append(values[:0], list...)
		if sketch.SortFloats(values); descending {
			slices.Reverse(values)
		}
	}, func(fraction float64) float64 {
		if discrete {
			return values[max(0, int(math.Ceil(fraction*float64(len(values))))-1)]
		}
		place := fraction * float64(len(values)-1)
		below, above := math.Floor(place), math.Ceil(place)
		if low, high := values[int(below)], values[int(above)]; low != high {
			return (above-place)*low + (place-below)*high
		}
		return values[int(below)]
	})
}

func quantiles(call *Expr) Kernel {
	summary := sketch.Quantiles{Error: call.Args[2].Value.Floats[0]}
	return atFractions(summary.Load, summary.At)
}

func mostFrequent(_ Mode, args []*vector.Vector, i int) (int, error) {
	values, span := args[0].Elems, args[0].Spans[i]
	best, most := -1, 0
	for from, to := int(span.Start), int(span.Start); from < int(span.End); from = to {
		for to < int(span.End) && vector.Compare(values, from, values, to) == 0 {
			to++
		}
		if to-from > most {
			best, most = from, to-from
		}
	}
	return best, nil
}

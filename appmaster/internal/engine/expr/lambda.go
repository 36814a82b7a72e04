package expr

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
)

// The functions that apply a lambda to the elements of their first argument, a list. A lambda's Body runs on batches of
// elements, as any expression runs on rows.
const (
	OpTransform = "transform" // its lambda takes an element and its index
	OpFilter    = "filter"    // likewise
	opReduce    = "reduce"    // its lambda takes an element and the result so far, which starts as the second argument
	opSortBy    = "sort_by"   // its lambda takes two elements
)

// LambdaParams is how many parameters a lambda has. They are the first columns of its Body, and the call's arguments after
// the list follow. So whatever a lambda uses of the row is an argument, and a plan can move the call as any other.
const LambdaParams = 2

func init() {
	register(OpTransform, function{lazy: eachElement, total: true})
	register(OpFilter, function{lazy: eachElement, total: true})
	register(opReduce, function{lazy: reduce, total: true})
	register(opSortBy, function{lazy: sortBy})
}

// A Lambda builds its body of two parameters. It may also use any column.
type Lambda func(first, second *Expr) *Expr

var lastParam atomic.Int64

// closeOver sets a call's Body, and adds to its arguments the columns that the lambda uses.
func closeOver(call *Expr, second vector.Type, lambda Lambda) error {
	if err := CheckKind(call.Args[0], vector.KindList); err != nil {
		return err
	}
	// Negative IDs are no plan's, and unique ones keep apart the parameters of lambdas inside one another.
	id := -ID(lastParam.Add(LambdaParams))
	known := append([]*Expr{Column(id, "x", *call.Args[0].Type.Elem), Column(id+1, "y", second)}, call.Args[1:]...)
	call.Body = lambda(known[0], known[1]).Replace(func(part *Expr) *Expr {
		if !part.IsColumn() && part.Op != OpOuter {
			return nil
		}
		at := slices.IndexFunc(known, part.Equal)
		if at < 0 {
			at, known, call.Args = len(known), append(known, part), append(call.Args, part)
		}
		return Column(ID(at), part.Name, part.Type)
	})
	return nil
}

// Transform is the list of what a lambda makes of each element and its index.
func Transform(list *Expr, lambda Lambda) (*Expr, error) {
	call := &Expr{Op: OpTransform, Args: []*Expr{list}}
	if err := closeOver(call, vector.Int32, lambda); err != nil {
		return nil, err
	}
	call.Type = vector.List(call.Body.Type)
	return typed(call)
}

// Filter keeps the elements for which a lambda of an element and its index is true.
func Filter(list *Expr, lambda Lambda) (*Expr, error) {
	return withLambda(&Expr{Op: OpFilter, Type: list.Type, Args: []*Expr{list}}, vector.Int32, vector.Bool, lambda)
}

// Reduce applies a lambda to each element in turn and the result so far. It gives a list of just the last result, so that
// a null list can be told from a null result.
func Reduce(list, start *Expr, lambda Lambda) (*Expr, error) {
	return withLambda(&Expr{Op: opReduce, Type: vector.List(start.Type), Args: []*Expr{list, start}}, start.Type, start.Type, lambda)
}

// Exists is whether a lambda, which must give a boolean, holds for an element; or null if for none it does but for one it
// is null. If the lambda can fail, it sees no element after the first for which it holds.
func Exists(list *Expr, lambda Lambda) (*Expr, error) {
	call := &Expr{Op: OpTransform, Type: vector.List(vector.Bool), Args: []*Expr{list, Int(vector.Bool, 0)}}
	if err := closeOver(call, vector.Int32, lambda); err != nil {
		return nil, err
	} else if !call.Body.CanFail() {
		return ansi.Call("array_contains", fold(call), Int(vector.Bool, 1))
	}
	call.Op, call.Body = opReduce, Connect(OpOr, []*Expr{Column(1, "y", vector.Bool), call.Body})
	return ansi.Call(OpGet, fold(call), Int(vector.Int32, 0))
}

// SortBy sorts by a lambda that is negative if its first element comes first, and 0 if they tie.
func SortBy(list *Expr, lambda Lambda) (*Expr, error) {
	if err := CheckKind(list, vector.KindList); err != nil {
		return nil, err
	}
	return withLambda(&Expr{Op: opSortBy, Type: list.Type, Args: []*Expr{list}}, *list.Type.Elem, vector.Int32, lambda)
}

func withLambda(call *Expr, second, result vector.Type, lambda Lambda) (_ *Expr, err error) {
	if err := closeOver(call, second, lambda); err != nil {
		return nil, err
	} else if t := call.Body.Type; t.Kind != vector.KindNull && !sameShape(t, result) {
		return nil, fmt.Errorf("the lambda gives %v where %v is needed (DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE); cast it", t, result)
	}
	if call.Body, err = ansi.Cast(call.Body, result); err != nil {
		return nil, err
	}
	return typed(call)
}

// closure runs a call's Body.
type closure struct {
	args   []evaluator
	values []*vector.Vector // of the arguments, for the current rows
	body   evaluator
	input  *vector.Batch
	used   []bool // which columns of input the body reads
}

func newClosure(call *Expr, args []evaluator, second vector.Type) *closure {
	types := append([]vector.Type{*call.Args[0].Type.Elem, second}, Types(call.Args[1:])...)
	c := &closure{args: args, values: make([]*vector.Vector, len(args)), body: new(compiler).compile(call.Body), input: vector.NewBatch(types), used: make([]bool, len(types))}
	for _, column := range Columns(call.Body) {
		c.used[column.ID] = true
	}
	return c
}

// start evaluates the arguments, and readies out with the nulls of the list, which it returns.
func (c *closure) start(out *vector.Vector, b *vector.Batch, rows []int32) (list *vector.Vector, err error) {
	for i, arg := range c.args {
		if c.values[i], err = arg(b, rows); err != nil {
			return nil, err
		}
	}
	out.Resize(count(b, rows))
	addNulls(out, c.values[0])
	return c.values[0], nil
}

// second is the second parameter, for the caller to fill in before apply.
func (c *closure) second() *vector.Vector { return c.input.Columns[1] }

// apply runs the body on some of the list's elements, from 1 to BatchRows, which belong to the rows in owners.
func (c *closure) apply(elements, owners []int32) (*vector.Vector, error) {
	c.input.Columns[0].Take(c.values[0].Elems, elements)
	for k, value := range c.values[1:] {
		if c.used[LambdaParams+k] {
			c.input.Columns[LambdaParams+k].Take(value, owners)
		}
	}
	c.input.Len = len(elements)
	return c.body(c.input, nil)
}

func eachElement(call *Expr, args []evaluator) evaluator {
	var elements, owners []int32
	c, out, truths := newClosure(call, args, vector.Int32), vector.New(call.Type), vector.New(vector.Bool)
	return func(b *vector.Batch, rows []int32) (*vector.Vector, error) {
		list, err := c.start(out, b, rows)
		if err != nil {
			return nil, err
		} else if elements, err = packEntries(elements, out, list); err != nil {
			return nil, task.Fatal(fmt.Errorf("%v: %w", call, err))
		}
		results := out.Elems
		if truths.Reset(); call.Op == OpFilter {
			results = truths
		}
		for from, owner := 0, 0; from < len(elements); from += vector.BatchRows {
			part, indexes := elements[from:min(from+vector.BatchRows, len(elements))], c.second()
			owners = vector.Sized(owners, len(part))
			indexes.Resize(len(part))
			for j := range part {
				for int(out.Spans[owner].End) <= from+j {
					owner++
				}
				owners[j], indexes.Ints[j] = int32(owner), int64(from+j)-int64(out.Spans[owner].Start)
			}
			result, err := c.apply(part, owners)
			if err != nil {
				return nil, err
			}
			results.Append(result, nil)
		}
		if call.Op == OpFilter {
			out.Elems.Take(list.Elems, keepTrue(elements, out.Spans, truths))
		}
		return out, nil
	}
}

// keepTrue drops, in place, the elements that truths doesn't hold for, and shortens their spans.
func keepTrue(elements []int32, spans []vector.Span, truths *vector.Vector) []int32 {
	kept := uint32(0)
	for i, span := range spans {
		start := kept
		for j := span.Start; j < span.End; j++ {
			elements[kept] = elements[j]
			kept += uint32(vector.Bit(truths.Ints[j] == 1) &^ vector.Bit(truths.IsNull(int(j))))
		}
		spans[i] = vector.Span{Start: start, End: kept}
	}
	return elements[:kept]
}

// reduce takes the first element of every list at once, then the second of those that have one, and so on.
func reduce(call *Expr, args []evaluator) evaluator {
	var open, places, elements []int32 // for each list that has elements left: its row, that of its result so far, its next
	t := *call.Type.Elem
	c, out, spares := newClosure(call, args, t), vector.New(call.Type), [2]*vector.Vector{vector.New(t), vector.New(t)}
	return func(b *vector.Batch, rows []int32) (*vector.Vector, error) {
		list, err := c.start(out, b, rows)
		if err != nil {
			return nil, err
		}
		clear(out.Spans)
		open = DropNulls(list, vector.Sequence(open, 0, list.Len()))
		places, elements = append(places[:0], open...), vector.Sized(elements, len(open))
		for step, results := 0, c.values[1]; ; step++ {
			n := 0
			for j, row := range open {
				if span := list.Spans[row]; step < span.Len() {
					open[n], places[n], elements[n] = row, places[j], int32(span.Start)+int32(step)
					n++
				} else {
					out.Spans[row] = vector.Span{Start: uint32(out.Elems.Len()), End: uint32(out.Elems.Len() + 1)}
					out.Elems.AppendRow(results, int(places[j]))
				}
			}
			if open = open[:n]; n == 0 {
				return out, nil
			}
			c.second().Take(results, places[:n])
			next, err := c.apply(elements[:n], open)
			if err != nil {
				return nil, err
			}
			results, places = spares[step%2], vector.Sequence(places, 0, n)
			results.Reset()
			results.Append(next, nil)
		}
	}
}

// sortBy compares one pair at a time, since each comparison decides on the next.
func sortBy(call *Expr, args []evaluator) evaluator {
	var order []int32
	c, out, one := newClosure(call, args, *call.Type.Elem), vector.New(call.Type), make([]int32, 3)
	sortRow := func(rows []int32, _ *vector.Vector, values []*vector.Vector, i int) (_ []int32, err error) {
		all := appendSpan(rows, values[0].Spans[i])
		slices.SortStableFunc(all[len(rows):], func(a, b int32) int {
			var result *vector.Vector
			one[0], one[1], one[2] = a, b, int32(i)
			if c.second().Take(values[0].Elems, one[1:2]); err == nil {
				result, err = c.apply(one[:1], one[2:])
			}
			if err == nil && result.IsNull(0) {
				err = task.Fatal(errors.New("the lambda by which an array is sorted gave null (COMPARATOR_RETURNS_NULL)"))
			}
			if err != nil {
				return 0
			}
			return int(result.Ints[0])
		})
		return all, err
	}
	return func(b *vector.Batch, rows []int32) (*vector.Vector, error) {
		list, err := c.start(out, b, rows)
		if err != nil {
			return nil, err
		} else if order, err = arrange(order, out, c.values, sortRow); err != nil {
			return nil, err
		}
		out.Elems.Take(list.Elems, order)
		return out, nil
	}
}

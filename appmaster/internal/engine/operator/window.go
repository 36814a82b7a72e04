package operator

import (
	"fmt"
	"math"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// The functions that only a window has.
const (
	RowNumber Func = "row_number"
	Rank      Func = "rank"
	DenseRank Func = "dense_rank"
	Offset    Func = "offset" // the value Frame.From rows on: lag and lead
)

// Unbounded is, as a Frame's To, the end of the partition; negated, as its From, the start.
const Unbounded = math.MaxInt64

// WindowFrame is the rows that a window function sees, relative to the current one.
type WindowFrame struct {
	From, To int64
	// Range makes them differences from the value of the window's one sort key, and 0 all the rows that tie.
	Range bool
	// Computed has a Range's offsets stand for two more sort keys: the values at which each row's frame starts and ends.
	Computed bool
}

// WindowCall is a function over a frame.
type WindowCall struct {
	Call
	Frame WindowFrame
}

// Window adds a column for each call to rows that come sorted by Partition and then Order.
//
// It first copies them to a row store, which spills. Each function then reads the row store at its own pace, so none needs a
// whole partition in memory.
type Window struct {
	Child     Operator
	Partition []int
	Order     []SortKey
	Calls     []WindowCall
}

// On the row store, rows start with the numbers of their partition and of their group of peers, counted through from 0.
const storedPartition, storedPeers, storedColumns = 0, 1, 2

// A windowFunction returns its values for the row store's next batch, which starts at that place.
type windowFunction func(b *vector.Batch, first int64) (*vector.Vector, error)

func (op *Window) open(s scope) Stream {
	child := op.Child.open(s)
	types := slices.Clone(child.Types)
	for _, call := range op.Calls {
		types = append(types, call.Func.Result(child.Types[call.Column]))
	}
	return Stream{types, func(emit Emit) error {
		stores := newRowStores(s)
		defer stores.close()
		w := &windowing{op: op, rowStore: stores.newRowStore(slices.Concat([]vector.Type{vector.Int64, vector.Int64}, child.Types)...), results: reservation{scope: s}}
		defer w.results.release()
		if err := w.record(child); err != nil {
			return err
		}
		return w.replay(types[len(child.Types):], emit)
	}}
}

type windowing struct {
	op       *Window
	rowStore *rowStore
	results  reservation
}

// hold reserves memory for a function's results, of which only a collect_list's can be large.
func (w *windowing) hold(bytes int64) error {
	if !w.results.cover(bytes) {
		return w.results.scope.tooLarge("window", "a collect_list", bytes)
	}
	return nil
}

func (w *windowing) record(child Stream) error {
	partitions, peers := newRunCounter(child.Types, w.op.Partition), newRunCounter(child.Types, keyColumns(w.op.Order))
	var starts []bool
	return child.Run(func(b *vector.Batch) error {
		starts = vector.Extended(starts[:0], b.Len)
		numbers := []*vector.Vector{partitions.number(b, starts), peers.number(b, starts)}
		return w.rowStore.add(&vector.Batch{Columns: append(numbers, b.Columns...), Len: b.Len})
	})
}

func (w *windowing) replay(results []vector.Type, emit Emit) error {
	functions := make([]windowFunction, len(results))
	for i, call := range w.op.Calls {
		functions[i] = w.newFunction(call, results[i])
	}
	for r := w.rowStore.reader(Positions(0, len(w.rowStore.file.types))...); ; {
		if more, err := r.next(); !more {
			return err
		}
		out := vector.Batch{Columns: slices.Clone(r.Columns[storedColumns:]), Len: r.Len}
		for _, function := range functions {
			values, err := function(r.Batch, r.first)
			if err != nil {
				return err
			}
			out.Columns = append(out.Columns, values)
		}
		if err := emit(&out); err != nil {
			return err
		}
	}
}

// runCounter numbers the runs of rows that agree on some columns.
type runCounter struct {
	columns []int
	last    *vector.Batch // the previous batch's last row
	current int64
	numbers *vector.Vector
}

func newRunCounter(types []vector.Type, columns []int) *runCounter {
	return &runCounter{columns: columns, last: vector.NewBatch(pick(types, columns)), current: -1, numbers: vector.New(vector.Int64)}
}

// number starts a run where starts says so too, and sets starts wherever it does.
func (c *runCounter) number(b *vector.Batch, starts []bool) *vector.Vector {
	keys := view(b, c.columns)
	starts[0] = starts[0] || c.last.Len == 0 || !sameRow(c.last, 0, keys, 0)
	for _, v := range keys.Columns {
		if v.Type.Layout() == vector.LayoutInts && !v.HasNulls() && !v.IsWide() {
			for i, x := range v.Ints[1:] {
				starts[i+1] = x != v.Ints[i] || starts[i+1]
			}
			continue
		}
		for i := 1; i < b.Len; i++ {
			starts[i] = starts[i] || vector.Compare(v, i-1, v, i) != 0
		}
	}
	c.numbers.Resize(b.Len)
	for i, start := range starts {
		c.current += int64(vector.Bit(start))
		c.numbers.Ints[i] = c.current
	}
	c.last.Reset()
	c.last.Append(keys.Slice(b.Len-1, b.Len), nil)
	return c.numbers
}

// String is for plans.
func (f WindowFrame) String() string {
	return fmt.Sprintf("{%d %d %v}", f.From, f.To, f.Range) + map[bool]string{true: " computed"}[f.Computed]
}

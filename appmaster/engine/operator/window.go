package operator

import (
	"bytes"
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

// Frame is the rows that a window function sees, relative to the current one. Either both ends are bounded, or From
// is -Unbounded and To is 0 or Unbounded.
type Frame struct {
	From, To int64
	Peers    bool // a To of 0 includes the later rows that tie with the current one
}

// WindowCall is a function over a frame.
type WindowCall struct {
	Call
	Frame Frame
}

// Window adds a column for each call to rows that come sorted by Partition and then Order.
//
// It first copies them to a tape, which spills. Each function then reads the tape at its own pace, so none needs a
// whole partition in memory.
type Window struct {
	Child            Operator
	Partition, Order []int
	Calls            []WindowCall
}

// On the tape, rows start with the numbers of their partition and of their group of peers, counted through from 0.
const tapePartition, tapePeers, tapeColumns = 0, 1, 2

// A windowFunction returns its values for the tape's next batch, which starts at that row.
type windowFunction func(b *vector.Batch, row int64) (*vector.Vector, error)

func (op *Window) open(s scope) Stream {
	child := op.Child.open(s)
	types := slices.Clone(child.Types)
	for _, call := range op.Calls {
		types = append(types, call.Func.Result(child.Types[call.Column]))
	}
	return Stream{types, func(emit Emit) error {
		t := &tape{memory: reservation{scope: s}, spillRows: s.spillRows()}
		t.file = spillFile{scope: s, types: slices.Concat([]vector.Type{vector.Int64, vector.Int64}, child.Types)}
		defer t.close()
		if err := op.record(child, t); err != nil {
			return err
		}
		return op.replay(t, types[len(child.Types):], emit)
	}}
}

func (op *Window) record(child Stream, t *tape) error {
	partitions, peers := newRunCounter(child.Types, op.Partition), newRunCounter(child.Types, op.Order)
	var (
		f      framer
		starts []bool
	)
	return child.Run(func(b *vector.Batch) error {
		starts = vector.Extended(starts[:0], b.Len)
		numbers := []*vector.Vector{partitions.number(b, starts), peers.number(b, starts)}
		return f.each(&vector.Batch{Columns: append(numbers, b.Columns...), Len: b.Len}, t.write)
	})
}

func (op *Window) replay(t *tape, results []vector.Type, emit Emit) error {
	functions := make([]windowFunction, len(op.Calls))
	for i, call := range op.Calls {
		functions[i] = newWindowFunction(t, call, results[i])
	}
	b, read := vector.NewBatch(t.file.types), t.reader(nil)
	for row := int64(0); ; row += int64(b.Len) {
		b.Reset()
		if more, err := read(b); !more {
			return err
		}
		out := vector.Batch{Columns: slices.Clone(b.Columns[tapeColumns:]), Len: b.Len}
		for _, function := range functions {
			values, err := function(b, row)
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
		narrow := v.Type.Layout() == vector.LayoutInts && !v.HasNulls() && !v.IsWide()
		for i := 1; i < b.Len; i++ {
			if narrow && v.Ints[i-1] != v.Ints[i] || !narrow && vector.Compare(v, i-1, v, i) != 0 {
				starts[i] = true
			}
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

// tape is frames to be read several times: in memory while there is room, and from then on in a file.
type tape struct {
	memory          reservation
	frames          [][]byte
	bytes           int64
	rows, spillRows int
	file            spillFile
}

func (t *tape) write(frame []byte) error {
	if t.file.rows > 0 || t.rows >= t.spillRows || !t.memory.cover(t.bytes+int64(len(frame))) {
		t.memory.scope.env.Metrics.SpillMemoryBytes += int64(len(frame))
		return t.file.write(frame)
	}
	t.frames, t.bytes, t.rows = append(t.frames, bytes.Clone(frame)), t.bytes+int64(len(frame)), t.rows+vector.FrameRows(frame)
	return nil
}

// A tapeReader appends the next frame's rows to b, or reports that there is none.
type tapeReader func(b *vector.Batch) (more bool, err error)

func (t *tape) reader(columns []int) tapeReader {
	var decoder vector.Decoder
	frames, spilled := t.frames, t.file.reader()
	return func(b *vector.Batch) (_ bool, err error) {
		var frame []byte
		if len(frames) > 0 {
			frame, frames = frames[0], frames[1:]
		} else if frame, err = spilled(); frame == nil || err != nil {
			return false, err
		}
		decoder.Decode(b, frame, columns)
		return true, nil
	}
}

func (t *tape) close() {
	t.file.close()
	t.memory.release()
}

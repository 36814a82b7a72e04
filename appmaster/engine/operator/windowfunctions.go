package operator

import (
	"errors"
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
)

func newWindowFunction(t *tape, call WindowCall, result vector.Type) windowFunction {
	if call.Func == RowNumber || call.Func == Rank || call.Func == DenseRank {
		return ranking(call.Func)
	}
	columns := []int{tapePartition, tapePeers, tapeColumns + call.Column}
	types := pick(t.file.types, columns)
	if call.Frame.From == -Unbounded {
		r := &running{
			frame: call.Frame, read: t.reader(columns), memory: reservation{scope: t.memory.scope}, ahead: vector.NewBatch(types),
			acc: newAccumulator(call.Func, result), open: vector.New(result), out: vector.New(result),
			ready: newQueue([]vector.Type{result}), segment: -1, partition: -1,
		}
		return r.values
	}
	n := &neighbours{read: t.reader(columns), near: newQueue(types), out: vector.New(types[tapeColumns])}
	if call.Func == Offset {
		return func(b *vector.Batch, row int64) (*vector.Vector, error) {
			err := n.load(row+call.Frame.From, row+call.Frame.From+int64(b.Len))
			return n.at(b, row+call.Frame.From), err
		}
	}
	acc := newAccumulator(call.Func, result)
	return func(b *vector.Batch, row int64) (*vector.Vector, error) {
		if err := n.load(row+call.Frame.From, row+call.Frame.To+int64(b.Len)); err != nil {
			return nil, err
		}
		acc.reset()
		for offset := call.Frame.From; offset <= call.Frame.To; offset++ {
			acc.add(vector.AllRows(b.Len), b.Len, n.at(b, row+offset))
		}
		return acc.result(nil)
	}
}

func ranking(f Func) windowFunction {
	out := vector.New(vector.Int32)
	var partitionRow, partitionPeers, peersRow int64 // where the current partition and group of peers began
	partition, peers := int64(-1), int64(-1)
	return func(b *vector.Batch, row int64) (*vector.Vector, error) {
		out.Resize(b.Len)
		for i, number := range b.Columns[tapePeers].Ints {
			if number != peers {
				peers, peersRow = number, row
			}
			if number := b.Columns[tapePartition].Ints[i]; number != partition {
				partition, partitionRow, partitionPeers = number, row, peers
			}
			row++
			switch f {
			case RowNumber:
				out.Ints[i] = row - partitionRow
			case Rank:
				out.Ints[i] = peersRow - partitionRow + 1
			default:
				out.Ints[i] = peers - partitionPeers + 1
			}
		}
		if row-partitionRow > math.MaxInt32 {
			return nil, task.Fatal(errors.New("window: a partition has more rows than an int can rank; divide it with PartitionBy"))
		}
		return out, nil
	}
}

// queue is a moving stretch of a long sequence of rows.
type queue struct {
	rows, spare *vector.Batch
	first       int64 // the place of rows' first in the sequence
}

func newQueue(types []vector.Type) *queue {
	return &queue{rows: vector.NewBatch(types), spare: vector.NewBatch(types)}
}

func (q *queue) end() int64 { return q.first + int64(q.rows.Len) }

func (q *queue) dropBefore(place int64) {
	if n := min(place, q.end()) - q.first; n > 0 {
		q.spare.Reset()
		q.spare.Append(q.rows.Slice(int(n), q.rows.Len), nil)
		q.rows, q.spare, q.first = q.spare, q.rows, q.first+n
	}
}

// neighbours gives the values at a distance from the current rows.
type neighbours struct {
	read tapeReader
	near *queue
	rows []int32
	out  *vector.Vector
}

// load brings in the tape's rows from from up to to, as far as they exist.
func (n *neighbours) load(from, to int64) error {
	for n.near.dropBefore(from); n.near.end() < to; n.near.dropBefore(from) {
		if more, err := n.read(n.near.rows); !more {
			return err
		}
	}
	return nil
}

// at gives b's rows the values from that row of the tape on, or null where those are in another partition.
func (n *neighbours) at(b *vector.Batch, from int64) *vector.Vector {
	near := n.near.rows
	if near.Len == 0 {
		n.out.SetAllNull(b.Len)
		return n.out
	}
	from -= n.near.first
	n.rows = vector.Sized(n.rows, b.Len)
	for i := range n.rows {
		n.rows[i] = int32(min(max(from+int64(i), 0), int64(near.Len-1)))
	}
	n.out.Take(near.Columns[tapeColumns], n.rows)
	n.out.Nulls = vector.Extended(n.out.Nulls, b.Len)
	theirs, ours := near.Columns[tapePartition].Ints, b.Columns[tapePartition].Ints
	for i, row := range n.rows {
		if int64(row) != from+int64(i) || theirs[row] != ours[i] {
			n.out.Nulls[i] = true
		}
	}
	return n.out
}

// running aggregates from the start of the partition to the end of a segment: a row, its peers, or the partition.
// It reads ahead until the segments of the current rows are complete.
type running struct {
	frame  Frame
	read   tapeReader
	memory reservation
	ahead  *vector.Batch
	acc    accumulator

	row                int64          // how far ahead it has read
	segment, partition int64          // of the last row read
	open               *vector.Vector // that segment's result so far
	ready              *queue         // the results of complete segments

	segments     []int64
	ids, carried []int32
	out          *vector.Vector
}

func (r *running) segmentsOf(b *vector.Batch, row int64) []int64 {
	switch {
	case r.frame.To == Unbounded:
		return b.Columns[tapePartition].Ints
	case r.frame.Peers:
		return b.Columns[tapePeers].Ints
	}
	r.segments = vector.Sized(r.segments, b.Len)
	for i := range r.segments {
		r.segments[i] = row + int64(i)
	}
	return r.segments
}

func (r *running) values(b *vector.Batch, row int64) (*vector.Vector, error) {
	segments := r.segmentsOf(b, row)
	r.ready.dropBefore(segments[0])
	for last := segments[b.Len-1]; r.ready.end() <= last; {
		if err := r.advance(); err != nil {
			return nil, err
		}
	}
	r.ids = vector.Sized(r.ids, b.Len)
	for i, segment := range r.segmentsOf(b, row) {
		r.ids[i] = int32(segment - r.ready.first)
	}
	r.out.Take(r.ready.rows.Columns[0], r.ids)
	return r.out, nil
}

func (r *running) advance() error {
	r.ahead.Reset()
	if more, err := r.read(r.ahead); !more {
		r.complete(r.open)
		return err
	}
	r.acc.reset()
	id := int32(r.open.Len() - 1)
	if id == 0 {
		r.acc.merge([]int32{0}, 1, r.open)
	}
	r.ids, r.carried = vector.Sized(r.ids, r.ahead.Len), r.carried[:0]
	partitions := r.ahead.Columns[tapePartition].Ints
	for i, segment := range r.segmentsOf(r.ahead, r.row) {
		if segment != r.segment {
			if id++; partitions[i] == r.partition {
				r.carried = append(r.carried, id)
			}
			r.segment, r.partition = segment, partitions[i]
		}
		r.ids[i] = id
	}
	r.row += int64(r.ahead.Len)
	r.acc.add(r.ids, int(id)+1, r.ahead.Columns[tapeColumns])
	results, err := r.acc.result(r.carried)
	if err != nil {
		return err
	}
	if needed := 4 * results.DataSize(); !r.memory.cover(needed) {
		return r.memory.scope.tooLarge("window", "a collect_list", needed)
	}
	r.complete(results.Slice(0, int(id)))
	r.open.Reset()
	r.open.AppendRow(results, int(id))
	return nil
}

func (r *running) complete(results *vector.Vector) {
	r.ready.rows.Append(&vector.Batch{Columns: []*vector.Vector{results}, Len: results.Len()}, nil)
}

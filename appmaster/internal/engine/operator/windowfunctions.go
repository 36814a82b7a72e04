package operator

import (
	"cmp"
	"errors"
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
)

func (w *windowing) newFunction(call WindowCall, result vector.Type) windowFunction {
	switch f, frame := call.Func, call.Frame; {
	case f == RowNumber || f == Rank || f == DenseRank:
		return ranking(f)
	case f == Offset:
		return w.shifted(call)
	case f == First || f == Last:
		return w.outermost(call)
	case frame.From == -Unbounded && (frame.To == 0 || frame.To == Unbounded):
		r := &running{
			windowing: w, frame: frame, ahead: w.rowStore.reader(storedPartition, storedPeers, storedColumns+call.Column), segment: -1, partition: -1,
			acc: newAccumulator(f, result), open: vector.New(result), ready: vector.New(result), spare: vector.New(result), out: vector.New(result),
		}
		return r.values
	}
	return w.newTree(call, result).values
}

func ranking(f Func) windowFunction {
	out := vector.New(vector.Int32)
	var partitionRow, partitionPeers, peersRow int64 // where the current partition and group of peers began
	partition, peers := int64(-1), int64(-1)
	return func(b *vector.Batch, row int64) (*vector.Vector, error) {
		out.Resize(b.Len)
		for i, number := range b.Columns[storedPeers].Ints {
			if number != peers {
				peers, peersRow = number, row
			}
			if number := b.Columns[storedPartition].Ints[i]; number != partition {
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

// inStore returns the nearest place that exists.
func (w *windowing) inStore(place int64) int64 { return min(max(place, 0), w.rowStore.rows-1) }

// shifted gives the value at a distance from each row, or null if that is in another partition.
func (w *windowing) shifted(call WindowCall) windowFunction {
	var places []int64
	values, partitions := w.rowStore.cursor(storedColumns+call.Column), w.rowStore.cursor(storedPartition)
	return func(b *vector.Batch, first int64) (*vector.Vector, error) {
		first += call.Frame.From
		places = vector.Sized(places, b.Len)
		for i := range places {
			places[i] = w.inStore(first + int64(i))
		}
		out, outErr := values.at(places)
		theirs, err := partitions.at(places)
		if err = cmp.Or(outErr, err); err != nil {
			return nil, err
		}
		for i, ours := range b.Columns[storedPartition].Ints {
			if places[i] != first+int64(i) || theirs.Ints[i] != ours {
				out.SetNull(i)
			}
		}
		return out, nil
	}
}

// outermost gives the first or last value of each frame.
func (w *windowing) outermost(call WindowCall) windowFunction {
	var places []int64
	values, start, end := w.rowStore.cursor(storedColumns+call.Column), w.newEdge(call.Frame, false), w.newEdge(call.Frame, true)
	return func(b *vector.Batch, first int64) (*vector.Vector, error) {
		starts, startErr := start.find(b, first)
		ends, err := end.find(b, first)
		if err = cmp.Or(startErr, err); err != nil {
			return nil, err
		}
		places = vector.Sized(places, b.Len)
		for i := range places {
			if places[i] = w.inStore(starts[i]); call.Func == Last {
				places[i] = w.inStore(ends[i] - 1)
			}
		}
		out, err := values.at(places)
		for i := 0; i < b.Len && err == nil; i++ {
			if starts[i] >= ends[i] {
				out.SetNull(i)
			}
		}
		return out, err
	}
}

// running aggregates from the start of the partition to the end of a segment: a row, its peers, or the partition.
// It reads ahead until the segments of the current rows are complete. These commonest frames need no tree.
type running struct {
	*windowing
	frame WindowFrame
	ahead *rowStoreReader
	acc   accumulator

	segment, partition int64          // of the last row read
	open               *vector.Vector // that segment's result so far
	ready, spare       *vector.Vector // the results of complete segments
	firstReady         int64

	segments     []int64
	ids, carried []int32
	out          *vector.Vector
}

func (r *running) segmentsOf(b *vector.Batch, row int64) []int64 {
	switch {
	case r.frame.To == Unbounded:
		return b.Columns[storedPartition].Ints
	case r.frame.Range:
		return b.Columns[storedPeers].Ints
	}
	r.segments = placesFrom(r.segments, row, b.Len)
	return r.segments
}

func (r *running) values(b *vector.Batch, row int64) (*vector.Vector, error) {
	segments := r.segmentsOf(b, row)
	if past := int(segments[0] - r.firstReady); past > 0 {
		r.spare.Reset()
		r.spare.Append(r.ready.Slice(past, r.ready.Len()), nil)
		r.ready, r.spare, r.firstReady = r.spare, r.ready, segments[0]
	}
	for last := segments[b.Len-1]; r.firstReady+int64(r.ready.Len()) <= last; {
		if err := r.advance(); err != nil {
			return nil, err
		}
	}
	r.ids = vector.Sized(r.ids, b.Len)
	for i, segment := range r.segmentsOf(b, row) {
		r.ids[i] = int32(segment - r.firstReady)
	}
	r.out.Take(r.ready, r.ids)
	return r.out, nil
}

func (r *running) advance() error {
	if more, err := r.ahead.next(); !more {
		r.ready.Append(r.open, nil)
		return err
	}
	r.acc.reset()
	id := int32(r.open.Len() - 1)
	if id == 0 {
		r.acc.merge([]int32{0}, 1, r.open)
	}
	r.ids, r.carried = vector.Sized(r.ids, r.ahead.Len), r.carried[:0]
	partitions := r.ahead.Columns[storedPartition].Ints
	for i, segment := range r.segmentsOf(r.ahead.Batch, r.ahead.first) {
		if segment != r.segment {
			if id++; partitions[i] == r.partition {
				r.carried = append(r.carried, id)
			}
			r.segment, r.partition = segment, partitions[i]
		}
		r.ids[i] = id
	}
	r.acc.add(r.ids, int(id)+1, r.ahead.Columns[storedColumns])
	results, err := r.acc.result(r.carried)
	if err == nil {
		err = r.hold(4 * results.DataSize())
	}
	if err != nil {
		return err
	}
	r.ready.Append(results.Slice(0, int(id)), nil)
	r.open.Reset()
	r.open.AppendRow(results, int(id))
	return nil
}

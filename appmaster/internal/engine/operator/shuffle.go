package operator

import (
	"encoding/binary"
	"sort"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Shuffle writes rows to the stage's partitions: by a hash of Keys, by ranges of Order, or else in turn.
// Each frame starts with its partition's number, by which Sliced tells them apart.
type Shuffle struct {
	Child      Operator
	Partitions int
	Keys       []int
	Order      []SortKey
	Bounds     []*vector.Vector // for each of Order, its value in the last row of each partition but the last
}

func (op *Shuffle) open(s scope) Stream {
	return Stream{Run: func(Emit) error {
		child := op.Child.open(s)
		var numbered []byte
		out := newScatter(s, child.Types, op.Partitions, op.router(s), func(partition int, frame []byte) error {
			numbered = append(binary.AppendUvarint(numbered[:0], uint64(partition)), frame...)
			return s.env.Write(partition, vector.FrameRows(frame), numbered)
		})
		if err := child.Run(out.add); err != nil {
			return err
		}
		return out.flush()
	}}
}

// A router sets each row's partition.
type router func(b *vector.Batch, partitions []int32)

func (op *Shuffle) router(s scope) router {
	switch {
	case op.Partitions == 1:
		return nil
	case len(op.Keys) > 0:
		return hashRouter(op.Keys, op.Partitions, 0)
	case len(op.Order) > 0:
		return rangeRouter(op.Order, &vector.Batch{Columns: op.Bounds, Len: op.Bounds[0].Len()})
	}
	next := s.partition % op.Partitions
	return func(_ *vector.Batch, partitions []int32) {
		for i := range partitions {
			partitions[i] = int32(next)
			if next++; next == op.Partitions {
				next = 0
			}
		}
	}
}

// hashRouter routes by the hash's upper half, since tables use the lower. Each level of spilling divides anew.
func hashRouter(keys []int, n, level int) router {
	var hashes []uint64
	return func(b *vector.Batch, partitions []int32) {
		hashes = view(b, keys).Hash(hashes)
		for i, hash := range hashes {
			if level > 0 {
				hash = vector.Mix(hash, uint64(level))
			}
			partitions[i] = int32(hash >> 32 * uint64(n) >> 32)
		}
	}
}

func rangeRouter(order []SortKey, bounds *vector.Batch) router {
	boundWords := order[0].leadWords(nil, bounds.Columns[0])
	var words []uint64
	return func(b *vector.Batch, partitions []int32) {
		keys := view(b, keyColumns(order))
		words = order[0].leadWords(words, keys.Columns[0])
		countBelow(partitions, boundWords, words)
		for i, word := range words {
			if at := int(partitions[i]); at < len(boundWords) && boundWords[at] == word {
				partitions[i] += int32(sort.Search(len(boundWords)-at, func(j int) bool { return compareRows(order, bounds, at+j, keys, i) >= 0 }))
			}
		}
	}
}

// countBelow sets each count to how many of sorted, which must not be empty, are less than its word. The binary
// searches advance together and without branches, so that none waits for its previous step.
func countBelow(counts []int32, sorted, words []uint64) {
	counts = counts[:len(words)]
	clear(counts)
	advance := func(step int32) {
		for i, word := range words {
			counts[i] += step & -int32(vector.Bit(sorted[counts[i]+step-1] < word))
		}
	}
	for n := int32(len(sorted)); n > 1; n -= n / 2 {
		advance(n / 2)
	}
	advance(1)
}

// scatter divides rows among partitions. It gathers many batches first, so that each partition gets a sizeable frame.
type scatter struct {
	route      router // nil if there is one partition
	write      func(partition int, frame []byte) error
	framer     framer
	memory     reservation
	rows, part *vector.Batch
	bytes      int64
	partitions []int32 // of each row
	order      []int32
	starts     []int32
}

func newScatter(s scope, types []vector.Type, n int, route router, write func(int, []byte) error) *scatter {
	return &scatter{
		route: route, write: write, memory: reservation{scope: s},
		rows: vector.NewBatch(types), part: vector.NewBatch(types), starts: make([]int32, n+1),
	}
}

func (sc *scatter) add(b *vector.Batch) error {
	const rowsPerFrame, mostBytes = 512, 16 << 20
	size := b.DataSize()
	if sc.route == nil && (sc.rows.Len == 0 && b.Len >= rowsPerFrame || size > frameBytes) {
		if err := sc.flush(); err != nil {
			return err
		}
		return sc.framer.each(b, func(frame []byte) error { return sc.write(0, frame) })
	}
	if size > frameBytes && b.Len > 1 {
		return inHalves(b, sc.add)
	}
	old := sc.rows.Len
	sc.rows.Append(b, nil)
	sc.partitions = vector.Extended(sc.partitions, sc.rows.Len)
	if sc.route != nil {
		sc.route(b, sc.partitions[old:])
	}
	sc.bytes += size + 8*int64(b.Len)
	if sc.rows.Len >= rowsPerFrame*(len(sc.starts)-1) || sc.bytes > mostBytes || !sc.memory.cover(2*sc.bytes) {
		return sc.flush()
	}
	return nil
}

func (sc *scatter) flush() error {
	if sc.rows.Len == 0 {
		return nil
	}
	sc.order = groupRows(sc.order, sc.starts, sc.partitions)
	for partition := range len(sc.starts) - 1 {
		write := func(frame []byte) error { return sc.write(partition, frame) }
		rows := sc.order[sc.starts[partition]:sc.starts[partition+1]]
		if err := emitRows(sc.part, sc.rows, rows, func(b *vector.Batch) error { return sc.framer.each(b, write) }); err != nil {
			return err
		}
	}
	sc.rows.Reset()
	sc.partitions, sc.bytes = sc.partitions[:0], 0
	return nil
}

// groupRows is a counting sort. It returns the rows in order of their group, leaving out those of group -1, and sets
// starts, which has an entry more than there are groups, to where each group begins.
func groupRows(order, starts, groups []int32) []int32 {
	clear(starts)
	ends := starts[1:]
	for _, group := range groups {
		if group >= 0 {
			ends[group]++
		}
	}
	total := int32(0)
	for group, size := range ends {
		ends[group] = total
		total += size
	}
	order = vector.Sized(order, int(total))
	for row, group := range groups {
		if group >= 0 {
			order[ends[group]] = int32(row)
			ends[group]++
		}
	}
	return order
}

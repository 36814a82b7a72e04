package operator

import (
	"slices"
	"sort"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Sort orders a partition. What doesn't fit in memory goes to disk in sorted runs, which are then merged.
type Sort struct {
	Child Operator
	Order []SortKey
	Limit int64 // if not 0, only so many first rows are wanted
}

func (op *Sort) open(s scope) Stream {
	child := op.Child.open(s)
	sorter := &sorting{
		op: op, scope: s, types: child.Types, buffer: newRowBuffer(s, "sort", child.Types, orderRowCost*9/8),
		out: vector.NewBatch(child.Types),
	}
	return Stream{child.Types, func(emit Emit) error {
		defer sorter.done()
		if err := child.Run(sorter.add); err != nil {
			return err
		}
		return sorter.finish(emit)
	}}
}

type sorting struct {
	op      *Sort
	scope   scope
	types   []vector.Type
	buffer  *rowBuffer
	orderer Orderer
	out     *vector.Batch
	runs    [][]*spillFile // by how often they have been merged

	// Once Limit rows are known, a row whose lead word is past that of the last of them can't be wanted.
	bounded bool
	bound   uint64
	words   []uint64
	rows    []int32
}

func (s *sorting) done() {
	if !s.buffer.memory.worthKeeping() {
		s.orderer = Orderer{}
	}
	s.buffer.done()
	closeAll(slices.Concat(s.runs...))
	s.runs, s.bounded = nil, false
}

func closeAll(files []*spillFile) {
	for _, file := range files {
		file.close()
	}
}

func (s *sorting) add(b *vector.Batch) error {
	if s.op.Limit > 0 && int64(s.buffer.Len)/2 >= max(s.op.Limit, vector.BatchRows/8) {
		s.trim()
	}
	if !s.bounded {
		return s.buffer.add(b, s.spill)
	}
	lead := s.op.Order[0]
	s.words, s.rows = lead.leadWords(s.words, b.Columns[lead.Column]), s.rows[:0]
	for i, word := range s.words {
		if word <= s.bound {
			s.rows = append(s.rows, int32(i))
		}
	}
	return emitRows(vector.NewBatch(s.types), b, s.rows, func(b *vector.Batch) error { return s.buffer.add(b, s.spill) })
}

// trim drops all but the first Limit rows.
func (s *sorting) trim() {
	top, lead := vector.NewBatch(s.types), s.op.Order[0]
	top.Append(s.buffer.Batch, s.orderer.Sort(s.buffer.Batch, s.op.Order)[:s.op.Limit])
	s.buffer.Batch, s.buffer.bytes = top, s.buffer.cost(top)
	s.bounded, s.bound = true, lead.leadWords(nil, top.Columns[lead.Column].Slice(top.Len-1, top.Len))[0]
}

func (s *sorting) limited(run func(Emit) error, emit Emit) error {
	if s.op.Limit == 0 {
		return run(emit)
	}
	return limit(run, s.op.Limit, emit)
}

func (s *sorting) buffered(emit Emit) error {
	return emitRows(s.out, s.buffer.Batch, s.orderer.Sort(s.buffer.Batch, s.op.Order), emit)
}

func (s *sorting) spill() error {
	err := s.writeRun(0, s.buffered)
	s.orderer, s.out = Orderer{}, vector.NewBatch(s.types)
	return err
}

// writeRun adds a run to a tier, and merges the tier into the next once it is as many as are read at a time.
func (s *sorting) writeRun(tier int, run func(Emit) error) error {
	const fanIn = 32
	if tier == len(s.runs) {
		s.runs = append(s.runs, nil)
	}
	var f framer
	file := &spillFile{scope: s.scope, types: s.types}
	s.runs[tier] = append(s.runs[tier], file)
	if err := s.limited(run, func(b *vector.Batch) error { return f.each(b, file.write) }); err != nil || len(s.runs[tier]) < fanIn {
		return err
	}
	full := s.runs[tier]
	s.runs[tier] = nil
	defer closeAll(full)
	return s.writeRun(tier+1, func(emit Emit) error { return s.merge(full, emit) })
}

func (s *sorting) finish(emit Emit) error {
	if len(s.runs) == 0 {
		return s.limited(s.buffered, emit)
	}
	if err := s.spill(); err != nil {
		return err
	}
	s.buffer.free()
	return s.limited(func(emit Emit) error { return s.merge(slices.Concat(s.runs...), emit) }, emit)
}

// runHead is the part of a run that is in memory.
type runHead struct {
	next       frameReader
	rows, keys *vector.Batch
	at         int
}

// merge works a block at a time, not a row: no run has anything before the least of the heads' last rows, so all up
// to that row can be taken from every head, and sorted together.
func (s *sorting) merge(runs []*spillFile, emit Emit) error {
	var (
		heads   []*runHead
		decoder vector.Decoder
	)
	for _, run := range runs {
		heads = append(heads, &runHead{next: run.reader(), rows: vector.NewBatch(s.types)})
	}
	order, block := s.op.Order, vector.NewBatch(s.types)
	for {
		for _, head := range heads {
			if err := head.refill(&decoder, order); err != nil {
				return err
			}
		}
		if heads = slices.DeleteFunc(heads, func(h *runHead) bool { return h.rows.Len == 0 }); len(heads) == 0 {
			return nil
		}
		least := slices.MinFunc(heads, func(a, b *runHead) int { return compareRows(order, a.keys, a.keys.Len-1, b.keys, b.keys.Len-1) }).keys
		block.Reset()
		for _, head := range heads {
			n := sort.Search(head.rows.Len-head.at, func(i int) bool { return compareRows(order, head.keys, head.at+i, least, least.Len-1) > 0 })
			block.Append(head.rows.Slice(head.at, head.at+n), nil)
			head.at += n
		}
		if err := emitRows(s.out, block, s.orderer.Sort(block, order), emit); err != nil {
			return err
		}
	}
}

// refill leaves the head empty at the end of its run.
func (h *runHead) refill(decoder *vector.Decoder, order []SortKey) error {
	if h.at < h.rows.Len {
		return nil
	}
	h.rows.Reset()
	frame, err := h.next()
	if frame != nil && err == nil {
		decoder.Decode(h.rows, frame, nil)
		h.keys, h.at = view(h.rows, keyColumns(order)), 0
	}
	return err
}

// RangeSample samples a partition for choosing range bounds. It gives at most about twice Rows rows, and after their
// columns, how many rows each stands for.
type RangeSample struct {
	Child Operator
	Rows  int
}

func (op *RangeSample) open(s scope) Stream {
	child := op.Child.open(s)
	return Stream{append(slices.Clone(child.Types), vector.Int64), func(emit Emit) error {
		sample, stride, next, draws := vector.NewBatch(child.Types), 1, 0, uint64(s.partition)<<32
		err := child.Run(func(b *vector.Batch) error {
			for next < b.Len {
				sample.Append(b, vector.AllRows(next + 1)[next:])
				if sample.Len == 2*op.Rows {
					sample, stride = everyOther(sample), 2*stride
				}
				// Uneven steps, so that a pattern in the rows can't fall in with them.
				draws++
				next += 1 + int(vector.Mix(0, draws)%uint64(2*stride-1))
			}
			next -= b.Len
			return nil
		})
		if err != nil {
			return err
		}
		sample.Columns = append(sample.Columns, &vector.Vector{Type: vector.Int64, Ints: slices.Repeat([]int64{int64(stride)}, sample.Len)})
		return sample.Each(emit)
	}}
}

func everyOther(b *vector.Batch) *vector.Batch {
	rows, half := make([]int32, b.Len/2), vector.NewBatch(b.Types())
	for i := range rows {
		rows[i] = int32(2 * i)
	}
	half.Append(b, rows)
	return half
}

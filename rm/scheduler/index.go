package scheduler

import (
	"iter"
	"math/bits"
)

// roomIndex finds nodes with room for a shape, 64 at a time. It has the nodes' quantities digit by digit, so it answers
// exactly for any shape. A set for each size of ask would be quicker to read, but a new size would cost a pass over the nodes.
type roomIndex [dimensions]digits

// digits is one resource of every node. A negative quantity counts as none.
type digits struct {
	// atLeast[b] is the nodes that have 1<<b or more, and bit[b] those in whose quantity bit b is set.
	atLeast, bit [64]nodeSet
}

// move changes a node's room. kept is where the node has what it is indexed with.
func (x *roomIndex) move(slot int, kept, room *vector) {
	for d := range max(kept.span(), room.span()) {
		if kept[d] == room[d] {
			continue
		}
		from, to := uint64(max(kept[d], 0)), uint64(max(room[d], 0))
		for changed := from ^ to; changed != 0; changed &= changed - 1 {
			x[d].bit[bits.TrailingZeros64(changed)].flip(uint(slot))
		}
		for b := bits.Len64(min(from, to)); b < bits.Len64(max(from, to)); b++ {
			x[d].atLeast[b].flip(uint(slot))
		}
		kept[d] = room[d]
	}
}

// nodeQuery is the nodes that are in all of some sets and reach all of some thresholds. It stays current as they change.
type nodeQuery struct {
	sets       []*nodeSet // never empty
	thresholds []threshold
}

// threshold is a quantity that is no power of two, so that one of the atLeast sets doesn't settle it.
type threshold struct {
	of    *digits
	least uint64
}

// query is for the nodes that have room for the shape, among those in all the sets.
func (x *roomIndex) query(shape *vector, among []*nodeSet) nodeQuery {
	q := nodeQuery{sets: make([]*nodeSet, 0, firstNamed+len(among))}
	for d, quantity := range shape {
		if least := uint64(quantity); least > 0 {
			q.sets = append(q.sets, &x[d].atLeast[bits.Len64(least)-1])
			if bits.OnesCount64(least) > 1 {
				q.thresholds = append(q.thresholds, threshold{&x[d], least})
			}
		}
	}
	q.sets = append(q.sets, among...)
	return q
}

// filter keeps those of a word's nodes that reach the threshold. They must all reach its highest digit.
func (t threshold) filter(word uint64, at, w uint) uint64 {
	top := bits.Len64(t.least) - 1
	above := word & t.of.atLeast[top+1].chunk(at).words[w]
	level := word &^ above // equal to it in the digits so far
	for b := top - 1; level != 0 && b >= bits.TrailingZeros64(t.least); b-- {
		ones := level & t.of.bit[b].chunk(at).words[w]
		if t.least&(1<<b) != 0 {
			level = ones
		} else {
			above, level = above|ones, level&^ones
		}
	}
	return above | level
}

// slots yields those of the query's nodes that are also within any sets given, starting at from and wrapping round.
func (q *nodeQuery) slots(from int, within ...*nodeSet) iter.Seq[int] {
	return func(yield func(int) bool) {
		end := uint(len(q.sets[0].chunks)) * slotsPerChunk
		_ = q.scan(within, uint(from), end, yield) && q.scan(within, 0, min(uint(from), end), yield)
	}
}

func (q *nodeQuery) scan(within []*nodeSet, from, to uint, yield func(int) bool) bool {
	var buffer [8]*chunk
	for at := from / slotsPerChunk; at*slotsPerChunk < to; at++ {
		chunks, nonzero := buffer[:0], ^uint64(0)
		if at == from/slotsPerChunk {
			nonzero <<= from / 64 % 64
		}
		for _, set := range within {
			c := set.chunk(at)
			chunks, nonzero = append(chunks, c), nonzero&c.nonzero
		}
		for i := 0; nonzero != 0 && i < len(q.sets); i++ {
			c := q.sets[i].chunk(at)
			chunks, nonzero = append(chunks, c), nonzero&c.nonzero
		}
		for ; nonzero != 0; nonzero &= nonzero - 1 {
			w := uint(bits.TrailingZeros64(nonzero)) % 64
			first, word := at*slotsPerChunk+w*64, ^uint64(0)
			if first >= to {
				return true
			}
			if first < from {
				word <<= from - first
			}
			for _, c := range chunks {
				word &= c.words[w]
			}
			for i := 0; word != 0 && i < len(q.thresholds); i++ {
				word = q.thresholds[i].filter(word, at, w)
			}
			for ; word != 0; word &= word - 1 {
				if slot := first + uint(bits.TrailingZeros64(word)); slot < to && !yield(int(slot)) {
					return false
				}
			}
		}
	}
	return true
}

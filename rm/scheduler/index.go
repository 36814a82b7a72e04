package scheduler

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
)

// nodeSet is a set of nodes, by slot.
type nodeSet struct{ words []uint64 }

func (s *nodeSet) put(slot int, in bool) {
	for len(s.words) <= slot/64 {
		s.words = append(s.words, 0)
	}
	if in {
		s.words[slot/64] |= 1 << (slot % 64)
	} else {
		s.words[slot/64] &^= 1 << (slot % 64)
	}
}

func (s *nodeSet) has(slot int) bool {
	return slot/64 < len(s.words) && s.words[slot/64]&(1<<(slot%64)) != 0
}

// common yields the slots that are in first and in all the others, starting at from and wrapping round.
func common(first *nodeSet, others []*nodeSet, from int) iter.Seq[int] {
	return func(yield func(int) bool) {
		words := first.words
		for _, set := range others {
			words = words[:min(len(words), len(set.words))]
		}
		if len(words) == 0 {
			return
		}
		if from >= len(words)*64 {
			from = 0
		}
		early := uint64(1)<<(from%64) - 1
		for step, at := 0, from/64; step <= len(words); step, at = step+1, at+1 {
			if at == len(words) {
				at = 0
			}
			word := words[at]
			for i := 0; word != 0 && i < len(others); i++ {
				word &= others[i].words[at]
			}
			if word == 0 {
				continue
			}
			if step == 0 {
				word &^= early
			} else if step == len(words) {
				word &= early
			}
			for ; word != 0; word &= word - 1 {
				if !yield(at*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// roomIndex finds nodes with room for a shape. For each quantity that asks use it keeps the set of nodes with at least
// that much, so a search is an AND of a few sets, 64 nodes at a time.
type roomIndex struct {
	room   []vector // by slot
	levels [dimensions][]level
}

type level struct {
	least int64
	nodes *nodeSet
}

// Quantities are rounded down to this many binary digits. That bounds the levels, at the price of a few false matches.
const levelDigits = 5

func (x *roomIndex) set(slot int, room *vector) {
	for len(x.room) <= slot {
		x.room = append(x.room, vector{})
	}
	old := &x.room[slot]
	for d := range room {
		if old[d] == room[d] {
			continue
		}
		low, high := min(old[d], room[d]), max(old[d], room[d])
		for _, l := range x.levels[d] {
			if l.least > high {
				break
			}
			if l.least > low {
				l.nodes.put(slot, l.least <= room[d])
			}
		}
	}
	*old = *room
}

// setsFor returns sets, kept current from now on, whose common members include every node with room for shape.
func (x *roomIndex) setsFor(shape *vector) (sets []*nodeSet) {
	for d, quantity := range shape {
		if quantity == 0 {
			continue
		}
		dropped := max(bits.Len64(uint64(quantity))-levelDigits, 0)
		least := quantity >> dropped << dropped
		at, found := slices.BinarySearchFunc(x.levels[d], least, func(l level, n int64) int { return cmp.Compare(l.least, n) })
		if !found {
			nodes := &nodeSet{}
			for slot := range x.room {
				nodes.put(slot, x.room[slot][d] >= least)
			}
			x.levels[d] = slices.Insert(x.levels[d], at, level{least, nodes})
		}
		sets = append(sets, x.levels[d][at].nodes)
	}
	return sets
}

package scheduler

import "slices"

// nodeSet is a set of nodes, by slot. It is kept in chunks that say which of their words have members, so a search
// passes over 4,096 absent nodes in one step, and a set of a few nodes is small.
type nodeSet struct {
	chunks []*chunk // nil where there has been no member
}

const slotsPerChunk = 64 * 64

type chunk struct {
	nonzero uint64 // a bit for each word
	words   [64]uint64
}

var emptyChunk chunk

// chunk returns one that must not be changed.
func (s *nodeSet) chunk(at uint) *chunk {
	if at < uint(len(s.chunks)) && s.chunks[at] != nil {
		return s.chunks[at]
	}
	return &emptyChunk
}

func (s *nodeSet) has(slot int) bool {
	at := uint(slot)
	return s.chunk(at / slotsPerChunk).words[at/64%64]&(1<<(at%64)) != 0
}

func (s *nodeSet) put(slot int, in bool) {
	if s.has(slot) != in {
		s.flip(uint(slot))
	}
}

func (s *nodeSet) flip(slot uint) {
	c, w := s.chunk(slot/slotsPerChunk), slot/64%64
	if c == &emptyChunk {
		c = s.addChunk(slot / slotsPerChunk)
	}
	c.nonzero |= 1 << w
	if c.words[w] ^= 1 << (slot % 64); c.words[w] == 0 {
		c.nonzero &^= 1 << w
	}
}

func (s *nodeSet) addChunk(at uint) *chunk {
	for uint(len(s.chunks)) <= at {
		s.chunks = append(s.chunks, nil)
	}
	s.chunks[at] = &chunk{}
	return s.chunks[at]
}

func (s *nodeSet) empty() bool {
	return !slices.ContainsFunc(s.chunks, func(c *chunk) bool { return c != nil && c.nonzero != 0 })
}

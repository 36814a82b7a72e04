package scheduler

import (
	"iter"
	"math/bits"
)

// classSet is a set of class ids. The first 64, which are all that most clusters use, need no allocation.
// Sets share no memory, and high has no trailing zeros.
type classSet struct {
	low  uint64
	high []uint64
}

func (s *classSet) add(id int) {
	if id < 64 {
		s.low |= 1 << id
		return
	}
	s.grow(id / 64)
	s.high[id/64-1] |= 1 << (id % 64)
}

func (s *classSet) remove(id int) {
	if id < 64 {
		s.low &^= 1 << id
	} else if id/64 <= len(s.high) {
		s.high[id/64-1] &^= 1 << (id % 64)
		s.trim()
	}
}

func (s *classSet) grow(words int) {
	for len(s.high) < words {
		s.high = append(s.high, 0)
	}
}

func (s *classSet) trim() {
	for len(s.high) > 0 && s.high[len(s.high)-1] == 0 {
		s.high = s.high[:len(s.high)-1]
	}
}

func (s *classSet) clear()      { s.low, s.high = 0, s.high[:0] }
func (s *classSet) empty() bool { return s.low == 0 && len(s.high) == 0 }

func (s *classSet) assign(o *classSet) {
	s.low = o.low
	if len(s.high)+len(o.high) > 0 {
		s.high = append(s.high[:0], o.high...)
	}
}

func (s *classSet) unite(o *classSet) {
	s.low |= o.low
	s.grow(len(o.high))
	for i, word := range o.high {
		s.high[i] |= word
	}
}

func (s *classSet) subtract(o *classSet) {
	s.low &^= o.low
	for i := range min(len(s.high), len(o.high)) {
		s.high[i] &^= o.high[i]
	}
	s.trim()
}

func (s *classSet) intersect(o *classSet) {
	s.low &= o.low
	s.high = s.high[:min(len(s.high), len(o.high))]
	for i := range s.high {
		s.high[i] &= o.high[i]
	}
	s.trim()
}

func (s *classSet) meets(o *classSet) bool {
	if s.low&o.low != 0 {
		return true
	}
	for i := range min(len(s.high), len(o.high)) {
		if s.high[i]&o.high[i] != 0 {
			return true
		}
	}
	return false
}

func (s *classSet) size() int {
	n := bits.OnesCount64(s.low)
	for _, word := range s.high {
		n += bits.OnesCount64(word)
	}
	return n
}

// all lets the loop remove the id that it was given.
func (s *classSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := 0, s.low; ; i++ {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
			if i >= len(s.high) {
				return
			}
			word = s.high[i]
		}
	}
}

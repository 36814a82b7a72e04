package dag

import "math/bits"

// taskSet is a set of a stage's tasks that is cheap to take in order.
type taskSet struct {
	words []uint64
	low   int // no word below it has a member
	count int
}

func newTaskSet(tasks int) taskSet { return taskSet{words: make([]uint64, (tasks+63)/64)} }

func (t *taskSet) has(i int) bool { return t.count > 0 && t.words[i/64]&(1<<(i%64)) != 0 }

func (t *taskSet) add(i int) {
	if !t.has(i) {
		t.words[i/64] |= 1 << (i % 64)
		t.low = min(t.low, i/64)
		t.count++
	}
}

func (t *taskSet) remove(i int) {
	if t.has(i) {
		t.words[i/64] &^= 1 << (i % 64)
		t.count--
	}
}

// all yields the members from the lowest up.
func (t *taskSet) all(yield func(int) bool) {
	if t.count == 0 {
		return
	}
	for t.words[t.low] == 0 {
		t.low++
	}
	for w, left := t.low, t.count; left > 0; w++ {
		for word := t.words[w]; word != 0; word &= word - 1 {
			if !yield(w*64 + bits.TrailingZeros64(word)) {
				return
			}
			left--
		}
	}
}

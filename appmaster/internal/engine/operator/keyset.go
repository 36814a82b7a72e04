package operator

import (
	"math/bits"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// KeySet is a runtime filter: the keys on one side of a join, with which the other side drops rows early. It may let
// other values through, but never a null.
type KeySet struct {
	Input, Column int // where the keys are

	mu    sync.Mutex
	exact *bitmap
	bloom []uint64
}

// load reads the keys once for all tasks of the stage on this executor.
func (k *KeySet) load(s scope, t vector.Type) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.exact != nil || k.bloom != nil {
		return nil
	}
	var (
		words  []int64 // the keys themselves, or their hashes
		hashes []uint64
	)
	read := Read{Input: k.Input, Columns: []int{k.Column}, Types: []vector.Type{t}}
	err := read.open(s).Run(func(b *vector.Batch) error {
		v := b.Columns[0]
		if !isPlainInt(t) {
			hashes = b.Hash(hashes)
		}
		words = vector.Grown(words, b.Len)
		for i := range b.Len {
			if isPlainInt(t) && !v.IsNull(i) {
				words = append(words, v.Ints[i])
			} else if !v.IsNull(i) {
				words = append(words, int64(hashes[i]))
			}
		}
		return nil
	})
	if err == nil {
		k.build(words, isPlainInt(t))
	}
	return err
}

func isPlainInt(t vector.Type) bool {
	return t.Layout() == vector.LayoutInts && t.Kind != vector.KindDecimal
}

func (k *KeySet) build(words []int64, plain bool) {
	const alwaysDense, bitsPerKey = 1 << 26, 16
	if plain {
		if k.exact = newBitmap(words, alwaysDense+bitsPerKey*len(words)); k.exact != nil {
			return
		}
	}
	k.bloom = make([]uint64, 1<<bits.Len(uint(len(words)*bitsPerKey/64)))
	for _, word := range words {
		hash := uint64(word)
		if plain {
			hash = vector.Mix(0, hash)
		}
		k.bloom[hash&uint64(len(k.bloom)-1)] |= bloomBits(hash)
	}
}

// bloomBits are a key's bits within one word, so that a test touches one cache line.
func bloomBits(hash uint64) uint64 { return 1<<(hash>>58) | 1<<(hash>>52&63) | 1<<(hash>>46&63) }

func (k *KeySet) selector(s scope, key *expr.Expr) expr.Selector {
	var (
		rows   []int32
		hashes []uint64
		loaded bool
	)
	project := expr.NewProjector([]*expr.Expr{key})
	return func(b *vector.Batch) ([]int32, error) {
		if !loaded {
			if err := k.load(s, key.Type); err != nil {
				return nil, err
			}
			loaded = true
		}
		all, err := project.Project(b)
		if err != nil {
			return nil, err
		}
		keys := view(all, []int{len(b.Columns)})
		rows = vector.Sized(rows, b.Len)
		if k.exact != nil {
			return expr.DropNulls(keys.Columns[0], k.exact.selectMembers(rows, keys.Columns[0].Ints)), nil
		}
		hashes = keys.Hash(hashes)
		n := 0
		for i, hash := range hashes {
			rows[n] = int32(i)
			n += vector.Bit(bloomBits(hash)&^k.bloom[hash&uint64(len(k.bloom)-1)] == 0)
		}
		return expr.DropNulls(keys.Columns[0], rows[:n]), nil
	}
}

// bitmap is a set of integers from a narrow range.
type bitmap struct {
	low   int64
	words []uint64 // the last is empty, and stands for all that is out of range
	ranks []int32  // once numbered: how many members precede each word
}

// newBitmap returns nil if the values span more than maxRange.
func newBitmap(values []int64, maxRange int) *bitmap {
	low, high := vector.Bounds(values)
	if uint64(high-low) > uint64(maxRange) {
		return nil
	}
	m := &bitmap{low: low, words: make([]uint64, (high-low)/64+2)}
	for _, x := range values {
		m.words[uint64(x-low)/64] |= 1 << (uint64(x-low) % 64)
	}
	return m
}

func (m *bitmap) selectMembers(rows []int32, values []int64) []int32 {
	n, low, words, outside := 0, m.low, m.words, uint64(len(m.words)-1)*64
	for i, x := range values {
		offset := clamp(uint64(x-low), outside)
		rows[n] = int32(i)
		n += int(words[offset/64] >> (offset % 64) & 1)
	}
	return rows[:n]
}

// clamp is min without a branch: the compiler won't use a conditional move for a value that becomes an address.
func clamp(x, limit uint64) uint64 {
	difference, below := bits.Sub64(x, limit, 0)
	return limit + difference&-below
}

// number gives the members the ids 0, 1, ... in order, and returns how many there are.
func (m *bitmap) number() (members int) {
	m.ranks = make([]int32, len(m.words))
	for i, word := range m.words {
		m.ranks[i] = int32(members)
		members += bits.OnesCount64(word)
	}
	return members
}

// find sets ids to each value's id, or -1.
func (m *bitmap) find(ids []int32, values []int64) {
	low, words, ranks, outside := m.low, m.words, m.ranks, uint64(len(m.words)-1)*64
	for i, x := range values {
		offset := clamp(uint64(x-low), outside)
		word := words[offset/64] << (63 - offset%64)
		ids[i] = (ranks[offset/64]+int32(bits.OnesCount64(word)))&int32(int64(word)>>63) - 1
	}
}

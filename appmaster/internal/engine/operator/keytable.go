package operator

import (
	"bytes"
	"math/bits"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// keyTable gives distinct rows of keys the ids 0, 1, ... Nulls equal nulls.
//
// A batch is looked up in two passes: first by 32 bits of hash alone, and then column by column, to check the keys.
// The few rows that fail the check are looked up again, one by one.
type keyTable struct {
	keys  *vector.Batch // by id
	slots []uint64      // open addressing: the hash's lower half above id+1, or 0
	fresh []int32
}

// keyLookup is the buffers of a lookup, kept apart so that tasks can share a table.
type keyLookup struct {
	hashes     []uint64
	ids, wrong []int32
}

func newKeyTable(types []vector.Type) *keyTable { return &keyTable{keys: vector.NewBatch(types)} }

func (t *keyTable) reset() {
	// The next use is likely as large as the last, and clearing more would cost more than it.
	t.slots = t.slots[:min(len(t.slots), slotsFor(t.keys.Len))]
	clear(t.slots)
	t.keys.Reset()
}

func slotsFor(keys int) int { return 2 << bits.Len(uint(keys)) }

func (t *keyTable) footprint() int64 { return t.keys.Footprint() + 8*int64(cap(t.slots)) }

// reserve makes room for that many keys in all.
func (t *keyTable) reserve(keys int) {
	if 2*keys < len(t.slots) {
		return
	}
	old := t.slots
	t.slots = make([]uint64, slotsFor(keys))
	mask := uint64(len(t.slots) - 1)
	for _, slot := range old {
		if slot != 0 {
			at := slot >> 32 & mask
			for t.slots[at] != 0 {
				at = (at + 1) & mask
			}
			t.slots[at] = slot
		}
	}
}

// insert returns each row's id, adding the keys that are new.
func (t *keyTable) insert(l *keyLookup, b *vector.Batch) []int32 {
	t.reserve(t.keys.Len + b.Len)
	l.hashes, l.ids, t.fresh = b.Hash(l.hashes), vector.Sized(l.ids, b.Len), vector.Sized(t.fresh, b.Len)
	ids, fresh, slots, mask := l.ids, t.fresh, t.slots, uint64(len(t.slots)-1)
	known, added := t.keys.Len, 0
	for i, hash := range l.hashes {
		at := hash & mask
		for slots[at] != 0 && uint32(slots[at]>>32) != uint32(hash) {
			at = (at + 1) & mask
		}
		if slots[at] == 0 {
			fresh[added] = int32(i)
			added++
			slots[at] = hash<<32 | uint64(known+added)
		}
		ids[i] = int32(slots[at]) - 1
	}
	t.keys.Append(b, fresh[:added])
	if added == b.Len {
		return ids
	}
	for _, row := range t.check(l, b) {
		at := t.probe(b, int(row), l.hashes[row])
		if slots[at] == 0 {
			t.keys.Append(b, []int32{row})
			slots[at] = l.hashes[row]<<32 | uint64(t.keys.Len)
		}
		ids[row] = int32(slots[at]) - 1
	}
	return ids
}

// find returns each row's id, or -1. The table must have been reserved.
func (t *keyTable) find(l *keyLookup, b *vector.Batch) []int32 {
	l.hashes, l.ids = b.Hash(l.hashes), vector.Sized(l.ids, b.Len)
	ids, slots, mask := l.ids, t.slots, uint64(len(t.slots)-1)
	for i, hash := range l.hashes {
		at := hash & mask
		for slots[at] != 0 && uint32(slots[at]>>32) != uint32(hash) {
			at = (at + 1) & mask
		}
		ids[i] = int32(slots[at]) - 1
	}
	for _, row := range t.check(l, b) {
		ids[row] = int32(slots[t.probe(b, int(row), l.hashes[row])]) - 1
	}
	return ids
}

// check returns the rows whose keys differ from those of their id. A row may be listed more than once.
func (t *keyTable) check(l *keyLookup, b *vector.Batch) []int32 {
	wrong := l.wrong[:0]
	for c, v := range b.Columns {
		stored := t.keys.Columns[c]
		switch plain := !v.HasNulls() && !stored.HasNulls() && !v.IsWide() && !stored.IsWide(); {
		case plain && v.Type.Layout() == vector.LayoutInts:
			for i, id := range l.ids {
				if id >= 0 && stored.Ints[id] != v.Ints[i] {
					wrong = append(wrong, int32(i))
				}
			}
		case plain && v.Type.Layout() == vector.LayoutBytes:
			for i, id := range l.ids {
				if id >= 0 && !bytes.Equal(stored.BytesAt(int(id)), v.BytesAt(i)) {
					wrong = append(wrong, int32(i))
				}
			}
		default:
			for i, id := range l.ids {
				if id >= 0 && vector.Compare(stored, int(id), v, i) != 0 {
					wrong = append(wrong, int32(i))
				}
			}
		}
	}
	l.wrong = wrong
	return wrong
}

// probe returns the slot that holds a row's keys, or the empty one where they belong.
func (t *keyTable) probe(b *vector.Batch, row int, hash uint64) uint64 {
	mask := uint64(len(t.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := t.slots[at]
		if slot == 0 || uint32(slot>>32) == uint32(hash) && sameRow(t.keys, int(int32(slot))-1, b, row) {
			return at
		}
	}
}

func sameRow(a *vector.Batch, i int, b *vector.Batch, j int) bool {
	for c, v := range a.Columns {
		if vector.Compare(v, i, b.Columns[c], j) != 0 {
			return false
		}
	}
	return true
}

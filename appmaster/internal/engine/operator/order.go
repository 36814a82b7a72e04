package operator

import (
	"math"
	"math/bits"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// SortKey orders rows by a column.
type SortKey struct {
	Column                int
	Descending, NullsLast bool
}

func keyColumns(order []SortKey) []int {
	columns := make([]int, len(order))
	for i, key := range order {
		columns[i] = key.Column
	}
	return columns
}

// compareRows orders two rows of batches that have just the key columns, in order.
func compareRows(order []SortKey, a *vector.Batch, i int, b *vector.Batch, j int) int {
	for k, key := range order {
		x, y := a.Columns[k], b.Columns[k]
		if c := vector.Compare(x, i, y, j); c != 0 {
			if null := x.IsNull(i) || y.IsNull(j); null && key.NullsLast || !null && key.Descending {
				return -c
			}
			return c
		}
	}
	return 0
}

const signBit = 1 << 63

// flip is what to XOR a word with for the key's direction.
func (k SortKey) flip() uint64 { return -uint64(vector.Bit(k.Descending)) }

// leadWords gives each row a word such that a lesser word means an earlier row. Equal words decide nothing.
func (k SortKey) leadWords(words []uint64, v *vector.Vector) []uint64 {
	words = vector.Extended(words[:0], v.Len())
	flip := k.flip()
	for i, x := range v.Ints {
		words[i] = uint64(x) ^ signBit ^ flip
	}
	for i, high := range v.High {
		if high != v.Ints[i]>>63 {
			words[i] = uint64(^high>>63) ^ flip
		}
	}
	for i, x := range v.Floats {
		words[i] = uint64(vector.OrderedBits(x)) ^ signBit ^ flip
	}
	if v.Type.Layout() == vector.LayoutBytes {
		for i, span := range v.Spans {
			words[i] = vector.Prefix(v.Bytes, span) ^ flip
		}
	}
	if v.Type.IsNested() {
		var key sortKeyBuffer
		for i := range words {
			words[i] = key.word(v, i, 0) ^ flip
		}
	}
	for i, null := range v.Nulls {
		if null {
			words[i] = -uint64(vector.Bit(k.NullsLast))
		}
	}
	return words
}

// sortKeyBuffer cuts nested values into words as if their sort keys were text. Keys aren't kept, so they take no memory.
type sortKeyBuffer []byte

func (b *sortKeyBuffer) word(v *vector.Vector, row, word int) uint64 {
	start := 7 * word
	*b = v.AppendSortKey((*b)[:0], row, start+8)
	return vector.Prefix((*b)[:cap(*b)], vector.Span{Start: uint32(start), End: uint32(len(*b))})
}

// Orderer sorts rows, stably. It radix-sorts by one 64-bit word of a key at a time, and goes on to the next word only
// for the runs that tie. The zero value is ready.
type Orderer struct {
	order          []SortKey
	keys           *vector.Batch
	entries, spare []entry
	counts         []int32
	rows           []int32
	nested         sortKeyBuffer
}

type entry struct {
	word uint64
	row  int32
}

// orderRowCost is what an Orderer needs for each row.
const orderRowCost = 2*16 + 4

// Sort returns b's row numbers in order, valid until the next call.
func (o *Orderer) Sort(b *vector.Batch, order []SortKey) []int32 {
	o.order, o.keys = order, view(b, keyColumns(order))
	if cap(o.rows) < b.Len {
		room := b.Len + b.Len/8 // slices differ a little in size
		o.entries, o.spare, o.rows = make([]entry, room), make([]entry, room), make([]int32, room)
	}
	entries, rows := o.entries[:b.Len], o.rows[:b.Len]
	for i := range entries {
		entries[i].row = int32(i)
	}
	o.byKey(entries, 0)
	for i, e := range entries {
		rows[i] = e.row
	}
	o.keys = nil
	return rows
}

// byKey sorts entries that tie on the keys before k.
func (o *Orderer) byKey(entries []entry, k int) {
	if len(entries) < 2 || k == len(o.order) {
		return
	}
	v := o.keys.Columns[k]
	if !v.HasNulls() {
		o.byWord(entries, k, 0)
		return
	}
	for i, e := range entries {
		entries[i].word = uint64(vector.Bit(v.Nulls[e.row] == o.order[k].NullsLast))
	}
	o.radix(entries)
	eachTie(entries, func(tied []entry) {
		if v.Nulls[tied[0].row] {
			o.byKey(tied, k+1)
		} else {
			o.byWord(tied, k, 0)
		}
	})
}

// byWord sorts entries whose key k is not null, and ties on its words before this one.
func (o *Orderer) byWord(entries []entry, k, word int) {
	const mostWords = 16
	v, flip := o.keys.Columns[k], o.order[k].flip()
	if word == mostWords {
		slices.SortStableFunc(entries, func(a, b entry) int { return compareRows(o.order, o.keys, int(a.row), o.keys, int(b.row)) })
		return
	}
	o.loadWords(entries, v, word, flip)
	o.radix(entries)
	text := v.Type.Layout() == vector.LayoutBytes || v.Type.IsNested()
	if !text && !v.IsWide() && k+1 == len(o.order) {
		return
	}
	eachTie(entries, func(tied []entry) {
		if text && byte(tied[0].word^flip) == 8 || v.IsWide() && word == 0 {
			o.byWord(tied, k, word+1)
		} else {
			o.byKey(tied, k+1)
		}
	})
}

func (o *Orderer) loadWords(entries []entry, v *vector.Vector, word int, flip uint64) {
	switch v.Type.Layout() {
	case vector.LayoutFloats:
		for i, e := range entries {
			entries[i].word = uint64(vector.OrderedBits(v.Floats[e.row])) ^ signBit ^ flip
		}
	case vector.LayoutBytes:
		for i, e := range entries {
			span := v.Spans[e.row]
			span.Start += uint32(7 * word)
			entries[i].word = vector.Prefix(v.Bytes, span) ^ flip
		}
	case vector.LayoutList, vector.LayoutFields:
		for i, e := range entries {
			entries[i].word = o.nested.word(v, int(e.row), word) ^ flip
		}
	default:
		values := v.Ints
		if v.IsWide() && word == 0 {
			values = v.High
		}
		if word == 0 {
			flip ^= signBit
		}
		for i, e := range entries {
			entries[i].word = uint64(values[e.row]) ^ flip
		}
	}
}

// eachTie calls visit for each run of two or more equal words.
func eachTie(entries []entry, visit func([]entry)) {
	for from, to := 0, 1; to <= len(entries); to++ {
		if to == len(entries) || entries[to].word != entries[from].word {
			if to-from > 1 {
				visit(entries[from:to])
			}
			from = to
		}
	}
}

// radix sorts by word, most significant digit first, with the digit cut from the range that the words really span.
func (o *Orderer) radix(entries []entry) {
	const few, mostBits = 24, 11
	if len(entries) <= few {
		insertionSort(entries)
		return
	}
	low, high := uint64(math.MaxUint64), uint64(0)
	for _, e := range entries {
		low, high = min(low, e.word), max(high, e.word)
	}
	if low == high {
		return
	}
	shift := uint(max(0, bits.Len64(high-low)-min(mostBits, bits.Len(uint(len(entries)))))) & 63
	base := len(o.counts)
	o.counts = vector.Extended(o.counts, base+int((high-low)>>shift)+1)
	ends, spare := o.counts[base:], o.spare[:len(entries)]
	for _, e := range entries {
		ends[(e.word-low)>>shift]++
	}
	var total, largest int32
	for digit, size := range ends {
		ends[digit], total, largest = total, total+size, max(largest, size)
	}
	for _, e := range entries {
		digit := (e.word - low) >> shift
		spare[ends[digit]] = e
		ends[digit]++
	}
	copy(entries, spare)
	if shift > 0 && largest <= few {
		insertionSort(entries)
	} else if shift > 0 {
		from := int32(0)
		for _, to := range ends {
			o.radix(entries[from:to])
			from = to
		}
	}
	o.counts = o.counts[:base]
}

func insertionSort(entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1].word > e.word; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}

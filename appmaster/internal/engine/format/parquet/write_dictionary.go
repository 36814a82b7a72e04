package parquet

import (
	"bytes"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

const (
	dictionaryEntries = 1 << 15
	dictionaryBytes   = 1 << 20
)

// key is a number's bits, so that -0.0 stays itself, or a short string whole. Comparing those has no branch on length.
// A longer string's is its hash, and hashed.
type key struct{ first, second uint64 }

const hashed = math.MaxUint64

func keyOf(v *vector.Vector, row int) key {
	switch {
	case len(v.Ints) > 0:
		return key{first: uint64(v.Ints[row])}
	case len(v.Floats) > 0:
		return key{first: math.Float64bits(v.Floats[row])}
	}
	const inPrefix = 7
	span := v.Spans[row]
	if span.Len() > 2*inPrefix {
		return key{xxh3.Hash(v.BytesAt(row)), hashed}
	}
	rest := vector.Span{Start: span.Start + uint32(min(span.Len(), inPrefix)), End: span.End}
	return key{vector.Prefix(v.Bytes, span), vector.Prefix(v.Bytes, rest)}
}

// dictionary gives a column chunk's values codes, for as long as that saves room.
type dictionary struct {
	entries *vector.Vector
	keys    []key    // of the entries
	slots   []uint16 // an open-addressing table of codes plus one
	open    bool
}

func (d *dictionary) reset(t vector.Type, wanted bool) {
	d.entries, d.keys, d.slots, d.open = vector.New(t), d.keys[:0], d.slots[:0], wanted
}

// makeRoom keeps the table at most half full after n more entries. A small file so costs a small table.
func (d *dictionary) makeRoom(n int) {
	size := min(2<<bits.Len(uint(len(d.keys)+n)), 2*dictionaryEntries)
	if size > len(d.slots) {
		d.slots = vector.Extended(d.slots[:0], size)
		for code, k := range d.keys {
			*d.find(k, d.entries, code) = uint16(code + 1)
		}
	}
}

// find returns the slot of a value that has a key, or the empty one where it belongs.
func (d *dictionary) find(k key, values *vector.Vector, row int) *uint16 {
	for at := vector.Mix(k.first, bits.RotateLeft64(k.second, 29)); ; at++ {
		slot := &d.slots[at&uint64(len(d.slots)-1)]
		code := int(*slot) - 1
		if code < 0 || d.keys[code] == k && (k.second != hashed || bytes.Equal(d.entries.BytesAt(code), values.BytesAt(row))) {
			return slot
		}
	}
}

// encode returns the codes of values, or false if they are to be written plain.
func (d *dictionary) encode(codes []int32, values *vector.Vector) ([]int32, bool) {
	n, first := values.Len(), len(d.keys) == 0
	if !d.open || n == 0 {
		return codes, false
	}
	d.makeRoom(n)
	codes = vector.Sized(codes, n)
	for row := range codes {
		k := keyOf(values, row)
		slot := d.find(k, values, row)
		if *slot == 0 {
			if len(d.keys) == dictionaryEntries || len(d.entries.Bytes) > dictionaryBytes || first && len(d.keys) > n*3/4 {
				if d.open = false; first {
					d.entries.Reset()
				}
				return codes, false
			}
			d.entries.AppendRow(values, row)
			d.keys = append(d.keys, k)
			*slot = uint16(len(d.keys))
		}
		codes[row] = int32(*slot - 1)
	}
	return codes, true
}

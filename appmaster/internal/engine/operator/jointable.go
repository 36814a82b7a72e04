package operator

import (
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// joinRowCost is the most that a joinTable needs for each row, besides two copies of its values.
const joinRowCost = 64

// joinTable finds the rows of a join's build side by key. Once built it is only read.
type joinTable struct {
	rows     *vector.Batch
	nullSafe bool
	dense    *bitmap // numbers the keys if they are one column of close integers; otherwise hashed does
	hashed   *keyTable
	// order[starts[id]:starts[id+1]] are the rows with a key. If no two share one, starts is nil.
	order, starts []int32
}

// newJoinTable indexes rows. A bitmap may have slack bits more than its keys justify.
func newJoinTable(rows *vector.Batch, keyColumns []int, nullSafe bool, slack int) *joinTable {
	const bitsPerKey = 128
	t := &joinTable{rows: rows, nullSafe: nullSafe}
	keys := view(rows, keyColumns)
	if len(keyColumns) == 1 && isPlainInt(keys.Columns[0].Type) && !nullSafe {
		t.dense = newBitmap(presentInts(keys.Columns[0]), slack+bitsPerKey*rows.Len)
	}
	var (
		lookup   keyLookup
		distinct int
	)
	ids := make([]int32, 0, rows.Len)
	if t.dense != nil {
		distinct, ids = t.dense.number(), ids[:rows.Len]
		t.dense.find(ids, keys.Columns[0].Ints)
	} else {
		t.hashed = newKeyTable(keys.Types())
		t.hashed.reserve(rows.Len)
		for from := 0; from < rows.Len; from += vector.BatchRows {
			ids = append(ids, t.hashed.insert(&lookup, keys.Slice(from, min(from+vector.BatchRows, rows.Len)))...)
		}
		distinct = t.hashed.keys.Len
	}
	t.dropNullKeys(ids, keys)
	t.starts = make([]int32, distinct+1)
	t.order = groupRows(nil, t.starts, ids)
	if distinct == rows.Len && len(t.order) == rows.Len {
		t.starts = nil
	}
	return t
}

func presentInts(v *vector.Vector) []int64 {
	if !v.HasNulls() {
		return v.Ints
	}
	present := make([]int64, 0, len(v.Ints))
	for i, x := range v.Ints {
		if !v.Nulls[i] {
			present = append(present, x)
		}
	}
	return present
}

func (t *joinTable) dropNullKeys(ids []int32, keys *vector.Batch) {
	if t.nullSafe {
		return
	}
	for _, v := range keys.Columns {
		for i, null := range v.Nulls {
			ids[i] |= -int32(vector.Bit(null))
		}
	}
}

// find returns each row's key's id, or -1.
func (t *joinTable) find(l *keyLookup, keys *vector.Batch) []int32 {
	if t.dense != nil {
		l.ids = vector.Sized(l.ids, keys.Len)
		t.dense.find(l.ids, keys.Columns[0].Ints)
	} else {
		t.hashed.find(l, keys)
	}
	t.dropNullKeys(l.ids, keys)
	return l.ids
}

func (t *joinTable) rowsOf(id int32) []int32 {
	if t.starts == nil {
		return t.order[id : id+1]
	}
	return t.order[t.starts[id]:t.starts[id+1]]
}

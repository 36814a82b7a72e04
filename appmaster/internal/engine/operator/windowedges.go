package operator

import (
	"math"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// edge finds one end of each row's frame, as a place on the row store.
//
// Every row has a measure that ascends within its partition: its place, its group of peers, or its sort key. A frame
// starts at the first row that measures as much as the current one plus From, and ends before the first that measures
// more than the current one plus To. Neither ever moves back, so a reader of its own finds each.
type edge struct {
	offset int64
	beyond int // 1 at a frame's end, which is beyond the rows that measure just as much
	column int // of the measure on the row store, or -1 for the place
	target int // the column that is measured for the current row
	order  SortKey

	reader            *rowStoreReader
	at                int
	measures, targets []vector.Int128
	places            []int64
}

// The upper words of measures that lie outside those of any value, from the nearest outwards.
const (
	measureOverflow = math.MaxInt64 - 2 + iota
	measureNull
	measureUnbounded
)

func (w *windowing) newEdge(frame WindowFrame, end bool) *edge {
	e := &edge{offset: frame.From, column: -1}
	if end {
		e.offset, e.beyond = frame.To, 1
	}
	switch {
	case !frame.Range || e.offset == Unbounded || e.offset == -Unbounded:
		e.reader = w.rowStore.reader(storedPartition)
		return e
	case e.offset == 0:
		e.column = storedPeers
	default:
		e.column, e.order = storedColumns+w.op.Order[0].Column, w.op.Order[0]
	}
	if e.target = e.column; frame.Computed && e.offset != 0 {
		e.target, e.offset = storedColumns+w.op.Order[1+e.beyond].Column, 0
	}
	e.reader = w.rowStore.reader(storedPartition, e.column)
	return e
}

// find returns the edge for each row of the row store's next batch, which starts at that place.
func (e *edge) find(b *vector.Batch, first int64) ([]int64, error) {
	e.targets, e.places = vector.Sized(e.targets, b.Len), vector.Sized(e.places, b.Len)
	e.measure(e.targets, b.Columns[e.target], first, e.offset)
	r, at, ours := e.reader, e.at, b.Columns[storedPartition].Ints
	for i := 0; i < b.Len; {
		if at == r.Len {
			if _, err := r.next(); err != nil {
				return nil, err
			}
			at, e.measures = 0, vector.Sized(e.measures, r.Len)
			e.measure(e.measures, r.Columns[len(r.Columns)-1], r.first, 0)
		}
		for theirs := r.Columns[0].Ints; i < b.Len && (at < r.Len || r.Len == 0); {
			if r.Len > 0 && (theirs[at] < ours[i] || theirs[at] == ours[i] && e.measures[at].Cmp(e.targets[i]) < e.beyond) {
				at++
			} else {
				e.places[i] = r.first + int64(at)
				i++
			}
		}
	}
	e.at = at
	return e.places, nil
}

// measure sets measures to those of some rows, plus an offset.
func (e *edge) measure(measures []vector.Int128, v *vector.Vector, first, offset int64) {
	switch {
	case offset == Unbounded || offset == -Unbounded:
		for i := range measures {
			measures[i] = vector.Int128{Hi: measureUnbounded * sign(offset > 0)}
		}
	case e.column < 0:
		for i := range measures {
			measures[i], _ = vector.Int128Of(first + int64(i)).Add(vector.Int128Of(offset))
		}
	default:
		e.measureValues(measures, v, offset)
	}
}

func (e *edge) measureValues(measures []vector.Int128, v *vector.Vector, offset int64) {
	direction := sign(!e.order.Descending)
	for i, x := range v.Floats {
		bound := x + float64(direction*offset)
		if v.Type.Kind == vector.KindFloat {
			bound = float64(float32(x) + float32(direction*offset))
		}
		measures[i] = vector.Int128Of(direction * vector.OrderedBits(bound))
	}
	scaled, scales := vector.Int128Of(offset).Rescale(v.Type.Scale)
	for i := range v.Ints {
		x := v.DecimalAt(i)
		if e.order.Descending {
			x = x.Neg()
		}
		sum, fits := x.Add(scaled)
		if measures[i] = sum; !fits || !scales {
			measures[i] = vector.Int128{Hi: measureOverflow * sign(offset > 0)}
		}
	}
	for i, null := range v.Nulls {
		if null { // whatever the offset, so a null's frame ends with the other nulls
			measures[i] = vector.Int128{Hi: measureNull * sign(e.order.NullsLast)}
		}
	}
}

func sign(positive bool) int64 { return int64(2*vector.Bit(positive) - 1) }

package operator

import (
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// tree aggregates any frames, in a time that grows with the logarithm of their width: a segment tree.
//
// Level 0 is the rows, and each node of a higher level is the result for two below it. A frame takes at most two nodes
// of a level, one at each end. Window frames only move forward, so each level is a row store with two cursors, and spills as any
// row store does. A level is built when a frame first needs it.
type tree struct {
	*windowing
	result       vector.Type
	start, end   *edge
	levels       []*level
	acc, builder accumulator
	nothing      *vector.Vector
}

type level struct {
	rowStore    *rowStore
	column      int
	left, right branch
}

// branch is the nodes that a batch's frames take at one of their ends.
type branch struct {
	cursor *cursor
	rows   []int32
	places []int64
}

func newLevel(t *rowStore, column int) *level {
	return &level{t, column, branch{cursor: t.cursor(column)}, branch{cursor: t.cursor(column)}}
}

func (w *windowing) newTree(call WindowCall, result vector.Type) *tree {
	column := storedColumns + call.Column
	return &tree{
		windowing: w, result: result, start: w.newEdge(call.Frame, false), end: w.newEdge(call.Frame, true),
		levels: []*level{newLevel(w.rowStore, column)}, nothing: vector.New(w.rowStore.file.types[column]),
		acc: newAccumulator(call.Func, result), builder: newAccumulator(call.Func, result),
	}
}

func (t *tree) values(b *vector.Batch, first int64) (*vector.Vector, error) {
	starts, err := t.start.find(b, first)
	if err != nil {
		return nil, err
	}
	ends, err := t.end.find(b, first)
	if err != nil {
		return nil, err
	}
	t.acc.reset()
	t.nothing.SetAllNull(b.Len)
	t.acc.add(vector.AllRows(b.Len), b.Len, t.nothing) // for the frames that are empty
	if err := t.climb(0, starts, ends); err != nil {
		return nil, err
	}
	return t.acc.result(nil)
}

// climb adds the nodes from starts up to ends of a level, in their order.
func (t *tree) climb(height int, starts, ends []int64) error {
	if height == len(t.levels) {
		if err := t.grow(); err != nil {
			return err
		}
	}
	l := t.levels[height]
	higher := l.takeEnds(starts, ends)
	err := t.fold(t.acc, height, &l.left, len(starts))
	if err == nil && higher {
		err = t.climb(height+1, starts, ends)
	}
	if err != nil {
		return err
	}
	return t.fold(t.acc, height, &l.right, len(starts))
}

// takeEnds picks the nodes that have no sibling in their frame, and leaves the rest as frames of the level above. It
// reports whether there is any rest.
func (l *level) takeEnds(starts, ends []int64) bool {
	n := len(starts)
	leftRows, leftPlaces := vector.Sized(l.left.rows, n), vector.Sized(l.left.places, n)
	rightRows, rightPlaces := vector.Sized(l.right.rows, n), vector.Sized(l.right.places, n)
	var lefts, rights, rest int64
	for i, start := range starts {
		end := ends[i]
		open := int64(vector.Bit(start < end))
		leftRows[lefts], leftPlaces[lefts], rightRows[rights], rightPlaces[rights] = int32(i), start, int32(i), end-1
		lefts, rights = lefts+start&open, rights+end&open
		starts[i], ends[i] = (start+1)>>1, end>>1
		rest |= starts[i] - ends[i]
	}
	l.left.rows, l.left.places, l.right.rows, l.right.places = leftRows[:lefts], leftPlaces[:lefts], rightRows[:rights], rightPlaces[:rights]
	return rest < 0
}

// fold adds a branch's nodes to their rows' groups.
func (t *tree) fold(acc accumulator, height int, nodes *branch, groups int) error {
	values, err := nodes.cursor.at(nodes.places)
	if err != nil {
		return err
	}
	if height == 0 {
		acc.add(nodes.rows, groups, values)
	} else {
		acc.merge(nodes.rows, groups, values)
	}
	return t.hold(2 * acc.footprint())
}

func (t *tree) grow() error {
	height := len(t.levels) - 1
	below, above := t.levels[height], t.rowStore.rowStores.newRowStore(t.result)
	nodes := branch{cursor: below.rowStore.cursor(below.column)}
	for first := int64(0); first < below.rowStore.rows; first += vector.BatchRows {
		n := int(min(below.rowStore.rows-first, vector.BatchRows))
		nodes.places, nodes.rows = placesFrom(nodes.places, first, n), vector.Sized(nodes.rows, n)
		for i := range nodes.rows {
			nodes.rows[i] = int32(i / 2)
		}
		t.builder.reset()
		if err := t.fold(t.builder, height, &nodes, (n+1)/2); err != nil {
			return err
		}
		results, err := t.builder.result(nil)
		if err == nil {
			err = above.add(&vector.Batch{Columns: []*vector.Vector{results}, Len: results.Len()})
		}
		if err != nil {
			return err
		}
	}
	t.levels = append(t.levels, newLevel(above, 0))
	return nil
}

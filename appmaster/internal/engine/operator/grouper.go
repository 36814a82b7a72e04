package operator

import (
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// grouper gives rows their group's id. Where every key is a dictionary code or an integer from a narrow range, it
// remembers ids in a grid with a cell for each combination, and hashes only the rows whose cell is empty.
type grouper struct {
	table  *keyTable
	lookup keyLookup
	rows   int // seen since the last reset

	axes        []axis
	grid        []int32 // id+1, or 0
	ids, missed []int32
	cells       []int32
	unknown     *vector.Batch
}

// axis is one key's range in the grid.
type axis struct {
	dict      *vector.Vector
	low, size int64
}

const maxGridCells = 1 << 22

func newGrouper(types []vector.Type) *grouper {
	return &grouper{table: newKeyTable(types), axes: make([]axis, len(types)), unknown: vector.NewBatch(types)}
}

func (g *grouper) reset() {
	g.table.reset()
	clear(g.axes)
	g.rows, g.grid = 0, g.grid[:0]
}

func (g *grouper) footprint() int64 { return g.table.footprint() + 4*int64(cap(g.grid)) }

func (g *grouper) group(keys *vector.Batch) []int32 {
	g.rows += keys.Len
	if len(keys.Columns) == 0 {
		g.table.keys.Len = 1
		g.ids = vector.Extended(g.ids, keys.Len)
		return g.ids[:keys.Len]
	}
	if !g.fitGrid(keys) {
		return g.table.insert(&g.lookup, keys)
	}
	g.locate(keys)
	g.ids, g.missed = vector.Sized(g.ids, keys.Len), vector.Sized(g.missed, keys.Len)
	ids, missed, grid, n := g.ids, g.missed, g.grid, 0
	for i, cell := range g.cells {
		id := grid[cell] - 1
		ids[i], missed[n] = id, int32(i)
		n += int(uint32(id) >> 31)
	}
	if n > 0 {
		g.unknown.Take(keys, missed[:n])
		for j, id := range g.table.insert(&g.lookup, g.unknown) {
			ids[missed[j]], grid[g.cells[missed[j]]] = id, id+1
		}
	}
	return ids
}

// fitGrid reports whether the grid covers these keys, after starting a new one if that is worth it.
func (g *grouper) fitGrid(keys *vector.Batch) bool {
	cells := int64(1)
	for c, v := range keys.Columns {
		a, ok := g.axes[c].covering(v)
		if a != g.axes[c] {
			g.axes[c], g.grid = a, g.grid[:0]
		}
		// Clearing the grid must cost little next to the rows that it serves.
		if cells *= a.size; !ok || cells > min(maxGridCells, 4*int64(g.rows)) {
			return false
		}
	}
	if len(g.grid) == 0 && cells > 4*vector.BatchRows && keys.Columns[0].Dict != nil {
		return false // a dictionary may last no longer than this batch
	}
	g.grid = vector.Extended(g.grid, int(cells))
	return true
}

// covering returns an axis that covers v: a itself if it does.
func (a axis) covering(v *vector.Vector) (axis, bool) {
	switch {
	case v.HasNulls() || a.dict == nil && a.size > maxGridCells:
		return a, false
	case v.Dict != nil:
		return axis{dict: v.Dict, size: int64(v.Dict.Len())}, true
	case v.Type.Layout() != vector.LayoutInts || v.IsWide():
		return a, false
	}
	const far = 1 << 60
	low, high := vector.Bounds(v.Ints)
	switch {
	case low < -far || high > far:
		return a, false
	case a.size == 0:
		return axis{low: low, size: min(high-low, maxGridCells) + 1}, high-low < maxGridCells
	case low >= a.low && high < a.low+a.size:
		return a, true
	}
	// A margin on both sides keeps a range that creeps from starting a new grid for every batch.
	low, high = min(low, a.low), max(high, a.low+a.size-1)
	margin := (high - low) / 4
	return axis{low: low - margin, size: min(high-low+2*margin, maxGridCells) + 1}, high-low+2*margin < maxGridCells
}

func (g *grouper) locate(keys *vector.Batch) {
	g.cells = vector.Extended(g.cells[:0], keys.Len)
	cells := g.cells
	for c, v := range keys.Columns {
		low, size := g.axes[c].low, int32(g.axes[c].size)
		if v.Dict != nil {
			for i, code := range v.Codes[:len(cells)] {
				cells[i] = cells[i]*size + code
			}
			continue
		}
		for i, x := range v.Ints[:len(cells)] {
			cells[i] = cells[i]*size + int32(x-low)
		}
	}
}

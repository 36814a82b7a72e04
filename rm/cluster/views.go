package cluster

import (
	"slices"

	"github.com/tidwall/btree"
)

// viewsPerStep is how many a step brings up to date, which takes a millisecond or two.
const viewsPerStep = 2048

// views are what listings read of things that only Step may touch. A view is replaced and never changed, so a copy
// of their tree costs nothing. A change only marks its thing as stale: most are overtaken before anyone looks.
type views[V any] struct {
	tree *btree.BTreeG[V]
	// stale has each thing at most once, oldest first. refreshed counts all that have left it.
	stale     []viewed[V]
	refreshed int
	readers   []viewReader[V]
}

type viewed[V any] interface {
	// view reports false for a thing that is no longer listed.
	view() (V, bool)
	staleMark() *bool
}

type viewReader[V any] struct {
	// after is what refreshed must reach.
	after int
	read  func(*btree.BTreeG[V])
}

func (v *views[V]) touch(thing viewed[V]) {
	if mark := thing.staleMark(); !*mark {
		*mark, v.stale = true, append(v.stale, thing)
	}
}

// whenFresh calls read with a tree of its own, once that shows every change so far.
func (v *views[V]) whenFresh(read func(*btree.BTreeG[V])) {
	v.readers = append(v.readers, viewReader[V]{v.refreshed + len(v.stale), read})
}

// refresh does a step's share of the work, and reports whether a reader still waits.
func (v *views[V]) refresh() bool {
	count := len(v.stale) - v.tree.Len() - viewsPerStep // Or with no reader, things that are gone would pile up.
	if len(v.readers) > 0 {
		count = max(count, v.readers[len(v.readers)-1].after-v.refreshed)
	}
	for range min(count, viewsPerStep) {
		thing := v.stale[0]
		v.stale[0], v.stale, v.refreshed, *thing.staleMark() = nil, v.stale[1:], v.refreshed+1, false
		if view, listed := thing.view(); listed {
			v.tree.Set(view)
		}
	}
	for len(v.readers) > 0 && v.readers[0].after <= v.refreshed {
		v.readers[0].read(v.tree.Copy())
		v.readers = slices.Delete(v.readers, 0, 1)
	}
	return len(v.readers) > 0
}

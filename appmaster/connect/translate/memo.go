package translate

import (
	"container/list"
	"maps"
	"slices"
	"sync"
	"weak"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

// memo remembers translations for as long as anything holds their trees: a cache, a view, a running query, or the memo's
// own list of those that were costly to make. Nobody could tell any other tree from one that is made again.
type memo struct {
	mu      sync.Mutex
	entries map[digest]*entry
	sweepAt int
	kept    list.List // of *entry, the latest used first
	bytes   int       // of those
}

// The most costly trees, and bytes of their rows, that a memo keeps.
const (
	mostKept      = 1000
	mostKeptBytes = 256 << 20
)

// entry is one relation's translation.
type entry struct {
	tree weak.Pointer[ast.Relation]
	// holds has a test for each thing outside the message that the tree was made from. They hold no tree alive.
	holds    []func(*Request) bool
	volatile bool // it is the answer of a moment, and isn't remembered
	bytes    int  // positive if it was costly

	keptAt *list.Element
	kept   *ast.Relation
}

// dependOn has the relation that is being translated be made again once test fails.
func (r *Request) dependOn(test func(*Request) bool) { r.making.holds = append(r.making.holds, test) }

// keep marks the relation that is being translated as costly to make again, or as likely to come out otherwise.
func (r *Request) keep(bytes int) { r.making.bytes += 1 + bytes }

// relation returns the tree of a part of the request, on which what is being translated then depends.
func (r *Request) relation(m *spark.Relation) *ast.Relation {
	require(m != nil, "a relation is missing")
	d := r.digests[m]
	tree := r.treeOf(d)
	was := weak.Make(tree)
	r.dependOn(func(r *Request) bool { return r.byDigest[d] != nil && weak.Make(r.treeOf(d)) == was })
	return tree
}

// frame returns the tree that has a plan id.
func (r *Request) frame(id int64) *ast.Relation {
	m := r.byID[id]
	require(m != nil, "a column is of a DataFrame that isn't among those it is used with; take it from one that is, or use col() (CANNOT_RESOLVE_DATAFRAME_COLUMN)")
	return r.relation(m)
}

func (r *Request) treeOf(d digest) *ast.Relation {
	tree, begun := r.trees[d]
	if begun {
		require(tree != nil, "a DataFrame refers to itself")
		return tree
	}
	r.trees[d] = nil
	old := r.session.memo.find(d)
	e := old
	if old != nil {
		tree = old.tree.Value()
	}
	if tree == nil || slices.ContainsFunc(old.holds, func(test func(*Request) bool) bool { return !test(r) }) {
		e = &entry{}
		around := r.making
		r.making = e
		tree = r.build(r.byDigest[d])
		r.making, e.tree = around, weak.Make(tree)
	}
	if !e.volatile {
		tree = r.session.memo.use(d, old, e, tree)
	}
	r.trees[d] = tree
	return tree
}

func (m *memo) find(d digest) *entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[d]
}

// use puts e in place of old, and returns its tree. If another request has got there first, it returns that one's.
func (m *memo) use(d digest, old, e *entry, tree *ast.Relation) *ast.Relation {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now := m.entries[d]; now != old && now != nil {
		if theirs := now.tree.Value(); theirs != nil {
			return theirs
		}
	}
	if len(m.entries) >= m.sweepAt {
		maps.DeleteFunc(m.entries, func(_ digest, e *entry) bool { return e.tree.Value() == nil })
		m.sweepAt = 2*len(m.entries) + mostKept
	}
	m.entries[d] = e
	if old != nil {
		m.release(old)
	}
	if e.bytes > 0 {
		e.kept, e.keptAt, m.bytes = tree, m.kept.PushFront(e), m.bytes+e.bytes
	}
	for m.kept.Len() > mostKept || m.bytes > mostKeptBytes && m.kept.Len() > 1 {
		m.release(m.kept.Back().Value.(*entry))
	}
	return tree
}

func (m *memo) release(e *entry) {
	if e.keptAt != nil {
		m.kept.Remove(e.keptAt)
		e.kept, e.keptAt, m.bytes = nil, nil, m.bytes-e.bytes
	}
}

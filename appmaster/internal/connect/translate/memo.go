package translate

import (
	"container/list"
	"maps"
	"slices"
	"sync"
	"weak"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/proto/spark"
)

// memo remembers translations for as long as anything holds their trees: a cache, a view, a running query, or one of the
// memo's own lists. Nobody could tell any other tree from one that is made again.
type memo struct {
	mu            sync.Mutex
	entries       map[digest]*entry
	sweepAt       int
	costly, bound kept
}

// The most trees that a memo keeps of each kind, and the most bytes of their local rows.
const (
	mostCostly    = 1000
	mostBound     = 20_000
	mostKeptBytes = 256 << 20
)

// kept holds the trees of the entries that were used last.
type kept struct {
	entries list.List // the latest first
	bytes   int
}

// entry is one relation's translation.
type entry struct {
	tree weak.Pointer[ast.Relation]
	// holds has a test for each thing outside the message that the tree was made from. They hold no tree alive.
	holds    []func(*Request) bool
	volatile bool // it is the answer of a moment, and isn't remembered
	bound    bool // it is never made again, so its entry stays even when its tree has gone
	bytes    int  // positive if it was costly

	keptAt *list.Element
	kept   *ast.Relation
}

// dependOn has the relation that is being translated be made again once test fails.
func (r *Request) dependOn(test func(*Request) bool) { r.making.holds = append(r.making.holds, test) }

// keep marks the relation that is being translated as costly to make again, or as likely to come out otherwise.
func (r *Request) keep(bytes int) { r.making.bytes += 1 + bytes }

// bind notes that the relation which is being translated has looked up a name or listed files. See Session.BindNames.
func (r *Request) bind() { r.making.bound = r.session.BindNames }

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
	require(m != nil, "a column was taken from a DataFrame that this one wasn't made from (CANNOT_RESOLVE_DATAFRAME_COLUMN); "+
		"name it with col(), as Spark Connect requires, or use --engine spark")
	return r.relation(m)
}

func (r *Request) treeOf(d digest) *ast.Relation {
	tree, begun := r.trees[d]
	if begun {
		require(tree != nil, "a DataFrame refers to itself")
		return tree
	}
	r.trees[d] = nil
	old, tree := r.remembered(d)
	e := old
	if tree == nil || !old.bound && slices.ContainsFunc(old.holds, func(test func(*Request) bool) bool { return !test(r) }) {
		e = &entry{}
		m, around, fixed := r.byDigest[d], r.making, r.fixed
		r.making, r.fixed = e, r.session.fixedFor(m.Common)
		tree = r.fix(r.build(m))
		r.making, r.fixed, e.tree = around, fixed, weak.Make(tree)
	}
	if !e.volatile {
		tree = r.session.memo.use(d, old, e, tree)
	}
	r.trees[d] = tree
	return tree
}

// remembered returns an entry and its tree, either of which may have gone.
func (r *Request) remembered(d digest) (e *entry, tree *ast.Relation) {
	m := &r.session.memo
	m.mu.Lock()
	defer m.mu.Unlock()
	if e = m.entries[d]; e != nil {
		tree = e.tree.Value()
		require(tree != nil || !e.bound, "this DataFrame was last used over %d DataFrames of files, tables or SQL ago, and has been forgotten; make it again", mostBound)
	}
	return e, tree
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
		maps.DeleteFunc(m.entries, func(_ digest, e *entry) bool { return !e.bound && e.tree.Value() == nil })
		m.sweepAt = 2*len(m.entries) + mostCostly
	}
	m.entries[d] = e
	if old != nil {
		m.listOf(old).remove(old)
	}
	if e.bound {
		e.holds, e.bytes = nil, 0
		m.bound.add(e, tree, mostBound)
	} else if e.bytes > 0 {
		m.costly.add(e, tree, mostCostly)
	}
	return tree
}

func (m *memo) listOf(e *entry) *kept {
	if e.bound {
		return &m.bound
	}
	return &m.costly
}

func (k *kept) add(e *entry, tree *ast.Relation, most int) {
	e.kept, e.keptAt, k.bytes = tree, k.entries.PushFront(e), k.bytes+e.bytes
	for k.entries.Len() > most || k.bytes > mostKeptBytes && k.entries.Len() > 1 {
		k.remove(k.entries.Back().Value.(*entry))
	}
}

func (k *kept) remove(e *entry) {
	if e.keptAt != nil {
		k.entries.Remove(e.keptAt)
		e.kept, e.keptAt, k.bytes = nil, nil, k.bytes-e.bytes
	}
}

package scheduler

import "math/bits"

// rank orders siblings: highest priority first, then lowest share, then oldest.
type rank struct {
	priority int32
	share    float64
	seq      uint64
}

func (r *rank) before(o *rank) bool {
	if r.priority != o.priority {
		return r.priority > o.priority
	}
	if r.share != o.share {
		return r.share < o.share
	}
	return r.seq < o.seq
}

// entry is the place of a group or an ask among its siblings.
type entry struct {
	left, right, up *entry
	rank            rank
	height          uint64
	// wants is the classes that this entry has asks for; below adds those of its subtree.
	wants, below classSet
	group        *group
	ask          *ask
}

// ranking is a treap of siblings. Each subtree knows the classes that it wants, so the first sibling that wants any of
// a set of classes is found in logarithmic time, however many ahead of it want only what doesn't fit.
type ranking struct{ top *entry }

var noClasses classSet

func (r *ranking) wants() *classSet {
	if r.top == nil {
		return &noClasses
	}
	return &r.top.below
}

// first returns the first entry that wants one of the classes. There must be one.
func (r *ranking) first(classes *classSet) *entry {
	for e := r.top; ; {
		switch {
		case e.left != nil && e.left.below.meets(classes):
			e = e.left
		case e.wants.meets(classes):
			return e
		default:
			e = e.right
		}
	}
}

func (r *ranking) head() *entry { return r.top.leftmost() }
func (r *ranking) tail() *entry { return r.top.rightmost() }

func (e *entry) leftmost() *entry {
	for e != nil && e.left != nil {
		e = e.left
	}
	return e
}

func (e *entry) rightmost() *entry {
	for e != nil && e.right != nil {
		e = e.right
	}
	return e
}

func (e *entry) next() *entry {
	if e.right != nil {
		return e.right.leftmost()
	}
	for e.up != nil && e.up.right == e {
		e = e.up
	}
	return e.up
}

func (e *entry) previous() *entry {
	if e.left != nil {
		return e.left.rightmost()
	}
	for e.up != nil && e.up.left == e {
		e = e.up
	}
	return e.up
}

// scramble turns consecutive numbers into heights that look random, which balances the treap with no random source.
func scramble(n uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(n*odd, n*odd^odd>>7)
	return high ^ low
}

func (r *ranking) insert(e *entry) {
	if e.height == 0 {
		e.height = scramble(e.rank.seq)
	}
	e.left, e.right, e.up = nil, nil, nil
	e.below.assign(&e.wants)
	link := &r.top
	for at := r.top; at != nil; at = *link {
		at.below.unite(&e.wants)
		e.up, link = at, &at.right
		if e.rank.before(&at.rank) {
			link = &at.left
		}
	}
	*link = e
	for e.up != nil && e.height > e.up.height {
		r.lift(e)
	}
}

func (r *ranking) remove(e *entry) {
	for e.left != nil && e.right != nil {
		if e.left.height > e.right.height {
			r.lift(e.left)
		} else {
			r.lift(e.right)
		}
	}
	child := e.left
	if child == nil {
		child = e.right
	}
	r.replace(e, child)
	e.up.propagate()
}

// update gives e a new rank, and takes in any change to what it wants.
func (r *ranking) update(e *entry, to rank) {
	neighbour := e.previous
	later := e.rank.before(&to)
	if later {
		neighbour = e.next
	}
	if to != e.rank {
		if n := neighbour(); n != nil && n.rank.before(&to) == later {
			e.propagate()
			r.remove(e)
			e.rank = to
			r.insert(e)
			return
		}
	}
	e.rank = to
	e.propagate()
}

// lift rotates e above its parent.
func (r *ranking) lift(e *entry) {
	parent := e.up
	r.replace(parent, e)
	inner := e.left
	if parent.left == e {
		inner = e.right
		parent.left, e.right = inner, parent
	} else {
		parent.right, e.left = inner, parent
	}
	if parent.up = e; inner != nil {
		inner.up = parent
	}
	parent.gather()
	e.gather()
}

func (r *ranking) replace(old, with *entry) {
	switch {
	case old.up == nil:
		r.top = with
	case old.up.left == old:
		old.up.left = with
	default:
		old.up.right = with
	}
	if with != nil {
		with.up = old.up
	}
}

// gather recomputes below, and reports whether it may have changed.
func (e *entry) gather() bool {
	low, words := e.below.low, len(e.below.high)
	e.below.assign(&e.wants)
	if e.left != nil {
		e.below.unite(&e.left.below)
	}
	if e.right != nil {
		e.below.unite(&e.right.below)
	}
	return low != e.below.low || words+len(e.below.high) > 0
}

func (e *entry) propagate() {
	for e != nil && e.gather() {
		e = e.up
	}
}

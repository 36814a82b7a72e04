package scheduler

import (
	"iter"
	"maps"
	"slices"
)

// nodeTable holds the nodes, and the indexes by which they are found. Whoever changes the room on a node calls
// roomChanged, and markDirty as well if that may let something start.
type nodeTable struct {
	// names only grows, so a vector stays valid.
	names resourceNames
	// bySlot is nil at just the freeSlots.
	bySlot    []*Node
	freeSlots []int
	byName    map[string]*Node
	racks     map[string]*nodeSet
	labels    labelIndex
	kinds     kindTable
	// shared nodes are not exclusive, and ordinary ones have no named resources.
	shared, ordinary, notSpot nodeSet
	// withMastersOf has, for each user, the nodes whose mastersOf has that user.
	withMastersOf map[string]map[*Node]struct{}
	// free is the room that any ask may have now; freeing is what victims will leave over. Both are zero for a node that
	// is not usable.
	free, freeing roomIndex
	// total is the capacity of the schedulable nodes.
	total vector
	// version changes with the nodes' specs and the declared node shapes.
	version uint64
	// dirty has each node whose dirty flag is set, once.
	dirty []*Node
}

func newNodeTable() *nodeTable {
	return &nodeTable{byName: map[string]*Node{}, racks: map[string]*nodeSet{}, labels: labelIndex{},
		kinds: kindTable{byKey: map[kindKey]*kind{}}, withMastersOf: map[string]map[*Node]struct{}{}}
}

func (t *nodeTable) add(name string) *Node {
	n := &Node{slot: len(t.bySlot)}
	if last := len(t.freeSlots) - 1; last >= 0 {
		n.slot, t.freeSlots = t.freeSlots[last], t.freeSlots[:last]
		t.bySlot[n.slot] = n
	} else {
		t.bySlot = append(t.bySlot, n)
	}
	t.byName[name] = n
	return n
}

// remove frees the slot of a node that is no longer listed.
func (t *nodeTable) remove(n *Node) {
	n.spec.Unschedulable = "removed"
	t.roomChanged(n)
	delete(t.byName, n.spec.Name)
	t.bySlot[n.slot], t.freeSlots, n.slot = nil, append(t.freeSlots, n.slot), -1
}

// list enters a node in, or takes it out of, all that depends on its spec.
func (t *nodeTable) list(n *Node, listed bool) {
	sign := 1
	if listed {
		t.kinds.add(n)
		t.labels.add(n)
	} else {
		sign = -1
		t.labels.remove(n)
		t.kinds.remove(n)
	}
	if n.spec.Unschedulable == "" {
		t.total.add(&n.capacity, sign)
	}
	if rack := n.spec.Rack; rack != "" {
		if t.racks[rack] == nil {
			t.racks[rack] = &nodeSet{}
		}
		if t.racks[rack].put(n.slot, listed); !listed && t.racks[rack].empty() {
			delete(t.racks, rack)
		}
	}
	t.shared.put(n.slot, listed && !n.spec.Exclusive)
	t.ordinary.put(n.slot, listed && !n.spec.Capacity.Special())
	t.notSpot.put(n.slot, listed && !IsSpot(n.spec.Labels))
	t.version++
}

// roomChanged brings the indexes up to date with the node.
func (t *nodeTable) roomChanged(n *Node) {
	var free, freeing vector
	if n.usable = n.spec.Unschedulable == "" && n.used.fitsIn(&n.capacity); n.usable {
		free = n.unpromised()
		if len(n.victims) > 0 {
			freeing = free.plus(&n.evicting, 1)
		}
		if n.reservation != nil {
			free.add(&n.reservation.need, -1)
		}
	}
	t.free.move(n.slot, &n.free, &free)
	if len(n.victims) > 0 || n.isFreeing {
		t.freeing.move(n.slot, &n.freeing, &freeing)
		n.isFreeing = len(n.victims) > 0
	}
	t.kinds.markStale(n)
}

// markDirty has the next Schedule look at what the node can now do.
func (t *nodeTable) markDirty(n *Node) {
	if !n.dirty {
		n.dirty = true
		t.dirty = append(t.dirty, n)
	}
}

// kindsFor yields, in no order, the kinds that suit the selector.
func (t *nodeTable) kindsFor(sel *selector) iter.Seq[*kind] {
	t.kinds.update()
	var rarest *labelled
	for key, value := range sel.labels {
		if with := t.labels[label{key, value}]; rarest == nil || len(with.kinds) < len(rarest.kinds) {
			rarest = with
		}
	}
	kinds := maps.Values(t.kinds.byKey)
	if rarest != nil {
		kinds = maps.Keys(rarest.kinds)
	}
	return func(yield func(*kind) bool) {
		for k := range kinds {
			if sel.suits(&k.spec) && !yield(k) {
				return
			}
		}
	}
}

// someWithRoom returns a node that suits the class, is within the sets and has its shape free, or nil if there is none.
// Of the first nodes of the kinds' lists, it is the next from a slot on.
func (t *nodeTable) someWithRoom(c *class, from int, within []*nodeSet) (found *Node) {
	distance := func(n *Node) int { return (n.slot - from + len(t.bySlot)) % len(t.bySlot) }
	for k := range t.kindsFor(c.selector) {
		for _, n := range k.byFree {
			if c.shape.fitsIn(&n.free) && (found == nil || distance(n) < distance(found)) &&
				!slices.ContainsFunc(within, func(set *nodeSet) bool { return !set.has(n.slot) }) {
				found = n
			}
		}
	}
	return found
}

// avoidedBy returns the schedulable nodes that could hold a container of the class, if its application didn't avoid them.
func (t *nodeTable) avoidedBy(c *class) (nodes []*Node) {
	for _, name := range c.selector.avoided {
		if n := t.byName[name]; n != nil && n.spec.Unschedulable == "" && c.selector.suits(&n.spec) && c.shape.fitsIn(&n.capacity) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// besideMasters yields the usable nodes that the class may select, and on which app masters leave room for its shape.
func (t *nodeTable) besideMasters(c *class) iter.Seq[*Node] {
	t.kinds.update()
	query := t.kinds.besideMasters.query(&c.shape, c.selector.sets)
	return func(yield func(*Node) bool) {
		for slot := range query.slots(0) {
			if n := t.bySlot[slot]; !c.selector.avoids(n) && !yield(n) {
				return
			}
		}
	}
}

// blockedByMasters reports whether app masters alone keep the class from fitting.
func (t *nodeTable) blockedByMasters(c *class) bool {
	beside, without := 0, 0
	for n := range t.besideMasters(c) {
		if beside += c.shape.timesIn(new(n.besideMasters()), c.members); beside >= c.members {
			return false
		}
	}
	for k := range t.kindsFor(c.selector) {
		without += k.usable * c.shape.timesIn(&k.capacity, c.members)
	}
	for _, n := range t.avoidedBy(c) {
		if n.usable {
			without -= c.shape.timesIn(&n.capacity, c.members)
		}
	}
	return without >= c.members
}

// countMasters counts the app masters that a user has on the node, or has room held for there.
func (t *nodeTable) countMasters(n *Node, user string, shape *vector, sign int) {
	held := n.mastersOf[user]
	if held.add(shape, sign); held.isZero() {
		delete(n.mastersOf, user)
		if delete(t.withMastersOf[user], n); len(t.withMastersOf[user]) == 0 {
			delete(t.withMastersOf, user)
		}
		return
	}
	if n.mastersOf == nil {
		n.mastersOf = map[string]vector{}
	}
	if t.withMastersOf[user] == nil {
		t.withMastersOf[user] = map[*Node]struct{}{}
	}
	n.mastersOf[user], t.withMastersOf[user][n] = held, struct{}{}
}

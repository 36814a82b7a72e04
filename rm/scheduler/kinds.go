package scheduler

import "fmt"

// kind is all nodes of one capacity and one set of labels. A question about the whole cluster is answered from its kinds,
// of which there are few however large it is.
type kind struct {
	kindKey
	// spec is that of the first node, and is read only for what they all share.
	spec NodeSpec
	// age orders kinds, the oldest lowest.
	age uint64

	// nodes is never zero. The rest is out of date by just the nodes that are stale.
	nodes int
	// schedulable nodes are usable unless they are overbooked. withHolds counts those that have a part of a hold.
	schedulable, usable, withHolds int
	unschedulable                  nodeSet
	// free is the sum of the schedulable nodes'.
	free vector
	// byFree lists the schedulable nodes that have the same room free. It has the first of each list.
	byFree map[vector]*Node
}

type kindKey struct {
	capacity  vector
	labels    string
	exclusive bool
}

// counted is what a node was last counted as in its kind.
type counted struct {
	free, besideMasters          vector
	schedulable, usable, hasHold bool
	// stale is set while the node may differ from this.
	stale bool
	// previous and next are its neighbours in its list of byFree.
	previous, next *Node
}

// kindTable counts nodes by kind. A node's room changes far more often than they are read, so it is only marked stale.
// Whoever reads the counts calls update first, and Schedule keeps the backlog that they inherit short.
type kindTable struct {
	byKey map[kindKey]*kind
	made  uint64
	// lists is the length of all the kinds' byFree together.
	lists int
	// besideMasters is that room of each usable node.
	besideMasters roomIndex
	// stale has each node whose stale flag is set, once.
	stale []*Node
}

func (t *kindTable) add(n *Node) {
	key := kindKey{capacity: n.capacity, exclusive: n.spec.Exclusive}
	if len(n.spec.Labels) > 0 {
		key.labels = fmt.Sprintf("%q", n.spec.Labels)
	}
	if n.kind = t.byKey[key]; n.kind == nil {
		t.made++
		n.kind = &kind{kindKey: key, spec: n.spec, age: t.made, byFree: map[vector]*Node{}}
		t.byKey[key] = n.kind
	}
	n.kind.nodes++
	n.kind.unschedulable.put(n.slot, n.spec.Unschedulable != "")
	t.markStale(n)
}

func (t *kindTable) remove(n *Node) {
	k := n.kind
	t.lists -= len(k.byFree)
	k.uncount(n)
	t.lists += len(k.byFree)
	n.counted = counted{besideMasters: n.counted.besideMasters, stale: n.counted.stale}
	t.besideMasters.move(n.slot, &n.counted.besideMasters, &vector{})
	k.unschedulable.put(n.slot, false)
	if k.nodes--; k.nodes == 0 {
		delete(t.byKey, k.kindKey)
	}
	n.kind = nil
}

func (t *kindTable) markStale(n *Node) {
	if !n.counted.stale {
		n.counted.stale = true
		t.stale = append(t.stale, n)
	}
}

func (t *kindTable) boundBacklog() {
	const mostStale = 1024
	if len(t.stale) > mostStale {
		t.update()
	}
}

func (t *kindTable) update() {
	for _, n := range t.stale {
		was := &n.counted
		if was.stale = false; n.kind == nil {
			continue
		}
		if hasHold := n.hasHold(); n.spec.Unschedulable == "" &&
			(!was.schedulable || was.free != n.free || was.usable != n.usable || was.hasHold != hasHold) {
			t.lists -= len(n.kind.byFree)
			n.kind.uncount(n)
			was.schedulable, was.free, was.usable, was.hasHold = true, n.free, n.usable, hasHold
			n.kind.count(n)
			t.lists += len(n.kind.byFree)
		}
		var room vector
		if n.usable {
			room = n.besideMasters()
		}
		t.besideMasters.move(n.slot, &was.besideMasters, &room)
	}
	t.stale = emptied(t.stale)
}

func (k *kind) addUp(c *counted, sign int) {
	k.schedulable += sign
	k.free.add(&c.free, sign)
	if c.usable {
		k.usable += sign
	}
	if c.hasHold {
		k.withHolds += sign
	}
}

// count lists the node second, which spares a write to the map, unless its slot is lower than the first's.
func (k *kind) count(n *Node) {
	c := &n.counted
	k.addUp(c, 1)
	if first := k.byFree[c.free]; first == nil || n.slot < first.slot {
		k.byFree[c.free], c.previous, c.next = n, nil, first
	} else {
		c.previous, c.next, first.counted.next = first, first.counted.next, n
	}
	if c.next != nil {
		c.next.counted.previous = n
	}
}

func (k *kind) uncount(n *Node) {
	c := &n.counted
	if !c.schedulable {
		return
	}
	k.addUp(c, -1)
	switch {
	case c.previous != nil:
		c.previous.counted.next = c.next
	case c.next != nil:
		k.byFree[c.free] = c.next
	default:
		delete(k.byFree, c.free)
	}
	if c.next != nil {
		c.next.counted.previous = c.previous
	}
}

package scheduler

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
	// ordinary nodes have no named resources.
	ordinary, notSpot nodeSet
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
	t.free.set(n.slot, &free)
	t.freeing.set(n.slot, &freeing)
}

// markDirty has the next Schedule look at what the node can now do.
func (t *nodeTable) markDirty(n *Node) {
	if !n.dirty {
		n.dirty = true
		t.dirty = append(t.dirty, n)
	}
}

// blockedByMasters reports whether app masters alone keep the class from fitting.
func (t *nodeTable) blockedByMasters(c *class) bool {
	beside, without := 0, 0
	for slot := range common(&c.selector.nodes, nil, 0) {
		if n := t.bySlot[slot]; n.usable {
			without += c.shape.timesIn(&n.capacity, c.members)
			if beside += c.shape.timesIn(new(n.besideMasters()), c.members); beside >= c.members {
				return false
			}
		}
	}
	return without >= c.members
}

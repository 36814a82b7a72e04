package scheduler

import "iter"

// assignment is a number of containers on one node.
type assignment struct {
	node  *Node
	count int
}

// nodeFinder picks nodes with free room for an ask, by its preferences.
type nodeFinder struct {
	round *round
	nodes *nodeTable
	holds *holdTable

	// cursor is the slot at which the next search starts, which spreads containers over the nodes.
	cursor  int
	scratch []assignment
}

// roomFor returns how many containers of the class the node could start now, up to most. Reserved room counts for
// those that will have ended before the reservation can be served.
func (f *nodeFinder) roomFor(c *class, n *Node, most int) int {
	room := &n.free
	if r := n.reservation; r != nil && n.usable && r.hold.start != Never && endOf(f.round.now, c.timeLimit) <= r.hold.start {
		room = new(n.unpromised())
	}
	switch {
	case !c.shape.fitsIn(room) || !c.mayUse(n):
		return 0
	case most == 1:
		return 1
	}
	return c.shape.timesIn(room, most)
}

// findRoom returns where the ask's next grant can go, or nil. Whether there is room depends only on the ask's class.
// The result is valid until the next call.
func (f *nodeFinder) findRoom(k *ask) []assignment {
	c, assignments := k.class, f.scratch[:0]
	missing, search := c.members, f.round.nextSeq()
	for n := range f.candidates(k) {
		if c.gang {
			if n.searched == search {
				continue
			}
			n.searched = search
			f.round.spend(1)
		}
		if count := f.roomFor(c, n, missing); count > 0 {
			assignments = append(assignments, assignment{n, count})
			if missing -= count; missing == 0 {
				break
			}
		}
	}
	if f.scratch = assignments; missing > 0 {
		return nil
	}
	return assignments
}

// On a large cluster, a large ask gets a few containers on each node before it moves on. It is still spread widely, and
// costs that many times fewer messages to agents, copies of its files, and shuffle connections.
const (
	longestRun = 8
	// A run is at most this part of the ask, and of the number of nodes.
	runsPerAsk, nodesPerRun = 12, 32
)

func (f *nodeFinder) continueRun(k *ask, n *Node) {
	if n != k.runOn || k.runLeft == 0 {
		k.runOn, k.runLeft = n, max(min(longestRun, k.largest/runsPerAsk, len(f.nodes.byName)/nodesPerRun), 1)
	}
	k.runLeft--
}

// Locality is a preference, so the racks of only this many preferred nodes are tried.
const nearRacks = 4

// candidates yields every node that may have room for the ask, the best first, and some more than once.
func (f *nodeFinder) candidates(k *ask) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		c := k.class
		if len(k.spec.Nodes)+len(k.spec.Racks) > 0 && !f.yieldPreferred(k, yield) {
			return
		}
		if k.runLeft > 0 && k.runOn.slot >= 0 && !yield(k.runOn) {
			return
		}
		// Nodes with GPUs and the like come last for asks that have no use for them, as spot nodes do for app masters.
		plain := len(f.nodes.names) > 0 && !c.amount.Special()
		if c.master && (plain && !f.yieldFree(c, yield, &f.nodes.notSpot, &f.nodes.ordinary) || !f.yieldFree(c, yield, &f.nodes.notSpot)) {
			return
		}
		if plain && !f.yieldFree(c, yield, &f.nodes.ordinary) {
			return
		}
		if !f.yieldFree(c, yield) || c.timeLimit == 0 {
			return
		}
		for _, r := range f.holds.reservations {
			for i := range r.parts {
				if !yield(r.parts[i].node) {
					return
				}
			}
		}
	}
}

func (f *nodeFinder) yieldPreferred(k *ask, yield func(*Node) bool) bool {
	names := k.spec.Nodes
	for range names {
		n := f.nodes.byName[names[k.nextPlace%len(names)]]
		k.nextPlace++
		if f.round.spend(1); n != nil && !yield(n) {
			return false
		}
	}
	inRack := func(name string) bool {
		rack := f.nodes.racks[name]
		f.round.spend(1)
		return rack == nil || f.yieldIndexed(k.class, yield, rack)
	}
	for _, rack := range k.spec.Racks {
		if !inRack(rack) {
			return false
		}
	}
	for i := range min(len(names), nearRacks) {
		if n := f.nodes.byName[names[(k.nextPlace+i)%len(names)]]; n != nil && !inRack(n.spec.Rack) {
			return false
		}
	}
	return true
}

// yieldFree yields the nodes with free room for the class, within any sets given, which must be of whole kinds.
//
// Where some nodes have only cores left and others only memory, the index has to read a word for every 64 of them. So on
// a large cluster a search that finds nothing nearby asks the kinds, which know whether there is such a node, and name one.
func (f *nodeFinder) yieldFree(c *class, yield func(*Node) bool, within ...*nodeSet) bool {
	if len(f.nodes.byName) > 2*slotsPerChunk && f.nodes.kinds.lists < len(f.nodes.byName)/64 {
		from := f.firstSlot(c)
		if !c.free.scan(within, uint(from), uint(from+nearbySlots), func(slot int) bool { return f.yieldSlot(c, yield, slot) }) {
			return false
		}
		n := f.nodes.someWithRoom(c, from, within)
		if n == nil {
			return true
		}
		if !c.master && !f.yieldSlot(c, yield, n.slot) {
			return false
		}
	}
	return f.yieldIndexed(c, yield, within...)
}

const nearbySlots = 1024

func (f *nodeFinder) yieldIndexed(c *class, yield func(*Node) bool, within ...*nodeSet) bool {
	for slot := range c.free.slots(f.firstSlot(c), within...) {
		if !f.yieldSlot(c, yield, slot) {
			return false
		}
	}
	return true
}

// firstSlot packs app masters onto the first nodes, so that they leave the others whole. All else is spread.
func (f *nodeFinder) firstSlot(c *class) int {
	if c.master {
		return 0
	}
	return f.cursor
}

func (f *nodeFinder) yieldSlot(c *class, yield func(*Node) bool, slot int) bool {
	more := yield(f.nodes.bySlot[slot])
	if !more && !c.master {
		f.cursor = slot + 1
	}
	return more
}

// findRoomBesides is findRoom for a hold. A gang may combine free room with what it holds.
func (f *nodeFinder) findRoomBesides(h *hold) []assignment {
	if !h.ask.class.gang {
		return f.findRoom(h.ask)
	}
	f.holds.markNodes(h, false)
	assignments := f.findRoom(h.ask)
	f.holds.markNodes(h, true)
	return assignments
}

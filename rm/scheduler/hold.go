package scheduler

import (
	"container/list"
	"slices"
	"time"
)

// hold keeps room on particular nodes for one grant of an ask, until the room is free. A promise has victims to free
// it; a reservation waits for containers to end. A gang's hold covers all its members or none, and no two holds
// keep the same room, so holds never wait for each other.
type hold struct {
	ask     *ask
	parts   []part
	promise bool
	victims []*Container

	at        int // its index in ask.holds
	inClass   *list.Element
	stalledBy *limit
	ended     bool

	// start is when time limits will have freed a reservation's room, or Never.
	start time.Duration
	// A reservation is reviewed at reviewAt; progressed says whether anything ended on its nodes since the last time.
	reviewAt   time.Duration
	seq        uint64
	progressed bool
}

type part struct {
	assignment
	need vector
	hold *hold
}

// holdTable keeps each hold entered alike in its ask, its class, its nodes and its application's totals.
type holdTable struct {
	round  *round
	nodes  *nodeTable
	queues *queueTree

	// classIDs is the classes that have holds.
	classIDs classSet
	// reservations are the holds that are not promises, oldest first. A node has a part of at most one.
	reservations []*hold
}

func (t *holdTable) add(k *ask, assignments []assignment, promise bool) *hold {
	c := k.class
	h := &hold{ask: k, parts: make([]part, len(assignments)), promise: promise, at: len(k.holds), reviewAt: Never}
	for i, at := range assignments {
		h.parts[i] = part{assignment: at, hold: h}
		h.parts[i].need.add(&c.shape, at.count)
	}
	k.holds = append(k.holds, h)
	h.inClass = c.holds.PushBack(h)
	t.classIDs.add(c.id)
	if !promise {
		t.reservations = append(t.reservations, h)
	}
	t.markNodes(h, true)
	t.charge(h, 1)
	k.updateWants()
	t.queues.refresh(&k.app.group)
	return h
}

func (t *holdTable) markNodes(h *hold, on bool) {
	for i := range h.parts {
		p := &h.parts[i]
		switch n := p.node; {
		case h.promise && on:
			n.promises = append(n.promises, p)
			n.promised.add(&p.need, 1)
		case h.promise:
			n.promises = without(n.promises, p)
			n.promised.add(&p.need, -1)
		case on:
			n.reservation = p
		default:
			n.reservation = nil
		}
		t.nodes.roomChanged(p.node)
	}
}

func (t *holdTable) charge(h *hold, sign int) {
	c := h.ask.class
	if h.promise {
		h.ask.promises += sign
	} else {
		c.reservations += sign
	}
	for _, u := range h.ask.app.totals {
		u.held.add(&c.need, sign)
		if h.promise {
			u.load.add(&c.need, sign)
		}
		if c.master {
			u.masters.add(&c.need, sign)
		}
	}
	if c.master {
		h.ask.app.countMasters(&c.need, sign)
		for i := range h.parts {
			t.nodes.countMasters(h.parts[i].node, c.user, &h.parts[i].need, sign)
		}
	}
}

// end lets go of the room, and leaves it to the caller to refresh the application.
func (t *holdTable) end(h *hold) {
	k := h.ask
	last := len(k.holds) - 1
	moved := k.holds[last]
	k.holds[h.at], moved.at = moved, h.at
	k.holds[last], k.holds = nil, k.holds[:last]
	if k.class.holds.Remove(h.inClass); k.class.holds.Len() == 0 {
		t.classIDs.remove(k.class.id)
	}
	if !h.promise {
		t.reservations = without(t.reservations, h)
		t.round.timers.cancel(h.reviewAt, h.seq)
	}
	h.ended = true
	t.markNodes(h, false)
	t.charge(h, -1)
	for i := range h.parts {
		t.nodes.markDirty(h.parts[i].node)
	}
	for _, victim := range h.victims {
		if victim.state == warned {
			t.nodes.markDirty(victim.Node)
		}
	}
}

func (t *holdTable) drop(h *hold) {
	t.end(h)
	h.ask.updateWants()
	t.queues.loosenAll(h.ask.app)
	t.queues.refresh(&h.ask.app.group)
}

// trim drops the ask's holds down to a number, reservations first.
func (t *holdTable) trim(k *ask, keep int) {
	for len(k.holds) > keep {
		at := len(k.holds) - 1
		if k.promises < len(k.holds) {
			at = slices.IndexFunc(k.holds, func(h *hold) bool { return !h.promise })
		}
		t.drop(k.holds[at])
	}
}

func (t *holdTable) dropOn(n *Node) {
	for len(n.promises) > 0 {
		t.drop(n.promises[0].hold)
	}
	if n.reservation != nil {
		t.drop(n.reservation.hold)
	}
}

// ready reports whether the part's room is free, after that of the holds ahead of it.
func (p *part) ready() bool {
	room := p.node.capacity.plus(&p.node.used, -1)
	room.add(&p.node.setAside, -1)
	for _, ahead := range p.node.promises {
		if ahead == p || !p.need.fitsIn(&room) {
			break
		}
		room.add(&ahead.need, -1)
	}
	return p.node.usable && p.need.fitsIn(&room)
}

// underCaps reports whether the hold could be granted without passing a cap. If not, it waits for that cap.
func (h *hold) underCaps() bool {
	for _, l := range h.ask.app.limits {
		if h.stalledBy == nil && l.capped && !l.admits(h.ask.class, &l.totals.used) {
			h.stalledBy, l.stalled = l, append(l.stalled, h)
		}
	}
	return h.stalledBy == nil
}

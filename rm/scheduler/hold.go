package scheduler

import (
	"container/list"
	"slices"
	"time"
)

// hold keeps room on particular nodes for one grant of an ask, until the room is free. A promise has victims to free
// it; a reservation waits for containers to end. A gang's hold covers all its members or none, and no two holds
// on the same room, so holds never wait for each other.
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

func (s *Scheduler) addHold(k *ask, assignments []assignment, promise bool) *hold {
	c := k.class
	h := &hold{ask: k, parts: make([]part, len(assignments)), promise: promise, at: len(k.holds), reviewAt: Never}
	for i, at := range assignments {
		h.parts[i] = part{assignment: at, hold: h}
		h.parts[i].need.add(&c.shape, at.count)
	}
	k.holds = append(k.holds, h)
	h.inClass = c.holds.PushBack(h)
	s.held.add(c.id)
	if !promise {
		s.reservations = append(s.reservations, h)
	}
	s.markNodes(h, true)
	h.charge(1)
	k.updateWants()
	s.refresh(&k.app.group)
	return h
}

func (s *Scheduler) markNodes(h *hold, on bool) {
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
		s.roomChanged(p.node)
	}
}

func (h *hold) charge(sign int) {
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
			h.parts[i].node.countMasters(c.user, &h.parts[i].need, sign)
		}
	}
}

// endHold lets go of the room, and leaves it to the caller to refresh the application.
func (s *Scheduler) endHold(h *hold) {
	k := h.ask
	last := len(k.holds) - 1
	moved := k.holds[last]
	k.holds[h.at], moved.at = moved, h.at
	k.holds[last], k.holds = nil, k.holds[:last]
	if k.class.holds.Remove(h.inClass); k.class.holds.Len() == 0 {
		s.held.remove(k.class.id)
	}
	if !h.promise {
		s.reservations = without(s.reservations, h)
		s.timers.cancel(h.reviewAt, h.seq)
	}
	h.ended = true
	s.markNodes(h, false)
	h.charge(-1)
	for i := range h.parts {
		s.markDirty(h.parts[i].node)
	}
	for _, victim := range h.victims {
		if victim.state == warned {
			s.markDirty(victim.Node)
		}
	}
}

func (s *Scheduler) dropHold(h *hold) {
	s.endHold(h)
	h.ask.updateWants()
	s.loosenAll(h.ask.app)
	s.refresh(&h.ask.app.group)
}

// trimHolds drops the ask's holds down to a number, reservations first.
func (s *Scheduler) trimHolds(k *ask, keep int) {
	for len(k.holds) > keep {
		at := len(k.holds) - 1
		if k.promises < len(k.holds) {
			at = slices.IndexFunc(k.holds, func(h *hold) bool { return !h.promise })
		}
		s.dropHold(k.holds[at])
	}
}

func (s *Scheduler) dropHoldsOn(n *Node) {
	for len(n.promises) > 0 {
		s.dropHold(n.promises[0].hold)
	}
	if n.reservation != nil {
		s.dropHold(n.reservation.hold)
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
		if h.stalledBy == nil && l.capped && !h.ask.class.need.fitsBeside(&l.totals.used, &l.max) {
			h.stalledBy, l.stalled = l, append(l.stalled, h)
		}
	}
	return h.stalledBy == nil
}

func (s *Scheduler) serveHoldsOn(n *Node) {
	for at := 0; at < len(n.promises); {
		if !s.serveHold(n.promises[at]) {
			at++
		}
	}
	if n.reservation != nil {
		s.serveHold(n.reservation)
	}
}

func (s *Scheduler) serveHold(here *part) bool {
	h, assignments := here.hold, s.scratch.assignments[:0]
	if h.ask.class.gang {
		s.openClass(h.ask.class) // what it holds here and what is free elsewhere may now be enough
	}
	if !here.ready() {
		return false
	}
	for i := range h.parts {
		if p := &h.parts[i]; p != here && !p.ready() {
			return false
		}
		assignments = append(assignments, h.parts[i].assignment)
	}
	if s.scratch.assignments = assignments; !h.underCaps() {
		return false
	}
	s.grantHold(h, assignments)
	return true
}

func (s *Scheduler) grantHold(h *hold, assignments []assignment) {
	if !h.promise {
		h.ask.class.reservationTimeout = 0
	}
	s.endHold(h)
	var takeovers uint8
	if h.promise {
		for _, victim := range h.victims {
			takeovers = max(takeovers, victim.takeovers)
		}
		takeovers = min(takeovers+1, maxTakeovers)
	}
	for _, c := range s.grant(h.ask, assignments) {
		c.takeovers = takeovers
	}
}

// serveHoldsElsewhere gives holds the first of any room that came free on other nodes, which spares their victims.
func (s *Scheduler) serveHoldsElsewhere() {
	classes := &s.scratch.classes
	classes.assign(&s.held)
	classes.intersect(&s.open)
	for id := range classes.all() {
		c := s.classByID[id]
		for e := c.holds.Front(); e != nil && s.budget > 0; {
			h, _ := e.Value.(*hold)
			if e = e.Next(); !h.underCaps() {
				continue
			}
			if assignments := s.findRoomBesides(h); assignments != nil {
				s.grantHold(h, assignments)
			} else if !c.gang {
				s.closeClass(c)
				break
			}
		}
	}
}

// findRoomBesides is findRoom for a hold. A gang may combine free room with what it holds.
func (s *Scheduler) findRoomBesides(h *hold) []assignment {
	if !h.ask.class.gang {
		return s.findRoom(h.ask)
	}
	s.markNodes(h, false)
	assignments := s.findRoom(h.ask)
	s.markNodes(h, true)
	return assignments
}

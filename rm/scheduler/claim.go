package scheduler

import (
	"container/list"
	"slices"
	"time"
)

// claim holds room on particular nodes for one grant of an ask, until the room is free. A promise has victims to free
// it; a reservation waits for containers to end. A gang's claim covers all its members or none, and no two claims
// hold the same room, so claims never wait for each other.
type claim struct {
	ask     *ask
	parts   []part
	promise bool
	victims []*Container

	at        int // its index in ask.claims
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
	spot
	need  vector
	claim *claim
}

func (s *Scheduler) addClaim(k *ask, spots []spot, promise bool) *claim {
	c := k.class
	cl := &claim{ask: k, parts: make([]part, len(spots)), promise: promise, at: len(k.claims), reviewAt: Never}
	for i, at := range spots {
		cl.parts[i] = part{spot: at, claim: cl}
		cl.parts[i].need.add(&c.shape, at.count)
	}
	k.claims = append(k.claims, cl)
	cl.inClass = c.claims.PushBack(cl)
	s.claimed.add(c.id)
	if !promise {
		s.reservations = append(s.reservations, cl)
	}
	s.holdNodes(cl, true)
	cl.charge(1)
	k.updateWants()
	s.refresh(&k.app.group)
	return cl
}

func (s *Scheduler) holdNodes(cl *claim, hold bool) {
	for i := range cl.parts {
		p := &cl.parts[i]
		switch n := p.node; {
		case cl.promise && hold:
			n.promises = append(n.promises, p)
			n.promised.add(&p.need, 1)
		case cl.promise:
			n.promises = without(n.promises, p)
			n.promised.add(&p.need, -1)
		case hold:
			n.reservation = p
		default:
			n.reservation = nil
		}
		s.roomChanged(p.node)
	}
}

func (cl *claim) charge(sign int) {
	c := cl.ask.class
	if cl.promise {
		cl.ask.promises += sign
	} else {
		c.reservations += sign
	}
	for _, u := range cl.ask.app.totals {
		u.held.add(&c.need, sign)
		if cl.promise {
			u.load.add(&c.need, sign)
		}
		if c.master {
			u.masters.add(&c.need, sign)
		}
	}
	if c.master {
		cl.ask.app.countMasters(&c.need, sign)
		for i := range cl.parts {
			cl.parts[i].node.countMasters(c.user, &cl.parts[i].need, sign)
		}
	}
}

// endClaim lets go of the room, and leaves it to the caller to refresh the application.
func (s *Scheduler) endClaim(cl *claim) {
	k := cl.ask
	last := len(k.claims) - 1
	moved := k.claims[last]
	k.claims[cl.at], moved.at = moved, cl.at
	k.claims[last], k.claims = nil, k.claims[:last]
	if k.class.claims.Remove(cl.inClass); k.class.claims.Len() == 0 {
		s.claimed.remove(k.class.id)
	}
	if !cl.promise {
		s.reservations = without(s.reservations, cl)
		s.timers.cancel(cl.reviewAt, cl.seq)
	}
	cl.ended = true
	s.holdNodes(cl, false)
	cl.charge(-1)
	for i := range cl.parts {
		s.markDirty(cl.parts[i].node)
	}
	for _, victim := range cl.victims {
		if victim.state == warned {
			s.markDirty(victim.Node)
		}
	}
}

func (s *Scheduler) dropClaim(cl *claim) {
	s.endClaim(cl)
	cl.ask.updateWants()
	s.loosenAll(cl.ask.app)
	s.refresh(&cl.ask.app.group)
}

// trimClaims drops the ask's claims down to a number, reservations first.
func (s *Scheduler) trimClaims(k *ask, keep int) {
	for len(k.claims) > keep {
		at := len(k.claims) - 1
		if k.promises < len(k.claims) {
			at = slices.IndexFunc(k.claims, func(cl *claim) bool { return !cl.promise })
		}
		s.dropClaim(k.claims[at])
	}
}

func (s *Scheduler) dropClaimsOn(n *Node) {
	for len(n.promises) > 0 {
		s.dropClaim(n.promises[0].claim)
	}
	if n.reservation != nil {
		s.dropClaim(n.reservation.claim)
	}
}

// ready reports whether the part's room is free, after that of the claims ahead of it.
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

// underCaps reports whether the claim could be granted without passing a cap. If not, it waits for that cap.
func (cl *claim) underCaps() bool {
	for _, l := range cl.ask.app.limits {
		if cl.stalledBy == nil && l.capped && !cl.ask.class.need.fitsBeside(&l.totals.used, &l.max) {
			cl.stalledBy, l.stalled = l, append(l.stalled, cl)
		}
	}
	return cl.stalledBy == nil
}

func (s *Scheduler) serveClaimsOn(n *Node) {
	for at := 0; at < len(n.promises); {
		if !s.serveClaim(n.promises[at]) {
			at++
		}
	}
	if n.reservation != nil {
		s.serveClaim(n.reservation)
	}
}

func (s *Scheduler) serveClaim(here *part) bool {
	cl, spots := here.claim, s.scratch.spots[:0]
	if cl.ask.class.gang {
		s.openClass(cl.ask.class) // what it holds here and what is free elsewhere may now be enough
	}
	if !here.ready() {
		return false
	}
	for i := range cl.parts {
		if p := &cl.parts[i]; p != here && !p.ready() {
			return false
		}
		spots = append(spots, cl.parts[i].spot)
	}
	if s.scratch.spots = spots; !cl.underCaps() {
		return false
	}
	s.grantClaim(cl, spots)
	return true
}

func (s *Scheduler) grantClaim(cl *claim, spots []spot) {
	if !cl.promise {
		cl.ask.class.patience = 0
	}
	s.endClaim(cl)
	var takeovers uint8
	if cl.promise {
		for _, victim := range cl.victims {
			takeovers = max(takeovers, victim.takeovers)
		}
		takeovers = min(takeovers+1, maxTakeovers)
	}
	for _, c := range s.grant(cl.ask, spots) {
		c.takeovers = takeovers
	}
}

// serveClaimsElsewhere gives claims the first of any room that came free on other nodes, which spares their victims.
func (s *Scheduler) serveClaimsElsewhere() {
	classes := &s.scratch.classes
	classes.assign(&s.claimed)
	classes.intersect(&s.open)
	for id := range classes.all() {
		c := s.classByID[id]
		for e := c.claims.Front(); e != nil && s.budget > 0; {
			cl, _ := e.Value.(*claim)
			if e = e.Next(); !cl.underCaps() {
				continue
			}
			if spots := s.findRoomBesides(cl); spots != nil {
				s.grantClaim(cl, spots)
			} else if !c.gang {
				s.closeClass(c)
				break
			}
		}
	}
}

// findRoomBesides is findRoom for a claim. A gang may combine free room with what it holds.
func (s *Scheduler) findRoomBesides(cl *claim) []spot {
	if !cl.ask.class.gang {
		return s.findRoom(cl.ask)
	}
	s.holdNodes(cl, false)
	spots := s.findRoom(cl.ask)
	s.holdNodes(cl, true)
	return spots
}

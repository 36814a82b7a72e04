package scheduler

import (
	"cmp"
	"slices"
	"time"
)

const (
	// An ask that is behind in line reserves too, once it has been passed over for this long.
	passedOverFor = 2 * time.Second
	// A reservation on whose nodes nothing ends for this long is given up, for what it waits for may itself be waiting
	// for the reserved room. Each time that happens, the next one waits twice as long.
	firstReservationTimeout = 30 * time.Second
	reserveBackoff          = time.Second

	maxReservations = 64
	// A class may reserve one node, and one more for each so many in the cluster.
	nodesPerReservation = 200
)

// reserver decides when room is kept for an ask that smaller ones would always beat to it, and when that is given up.
type reserver struct {
	round   *round
	nodes   *nodeTable
	classes *classTable
	queues  *queueTree
	holds   *holdTable

	scratch classSet
}

// reserveInstead is called when k is about to get room on n. If that would pass over a larger ask that n could hold,
// it reserves for that ask, and reports that k must look again.
func (rs *reserver) reserveInstead(k *ask, n *Node) bool {
	if n.reservation != nil || !rs.classes.closed.meets(&rs.queues.root.wants) ||
		len(rs.holds.reservations) >= min(maxReservations, max(len(rs.nodes.byName)/2, 1)) {
		return false
	}
	room, classes := n.reservable(), &rs.scratch
	classes.assign(&rs.classes.closed)
	classes.intersect(&rs.queues.root.wants)
	for id := range classes.all() {
		c := rs.classes.byID[id]
		if c.reservations > len(rs.nodes.byName)/nodesPerReservation || rs.round.now < c.backoffUntil ||
			!c.mayUse(n) || !c.shape.fitsIn(&room) {
			classes.remove(id)
		}
	}
	large := rs.queues.firstAsk(classes)
	if large == nil {
		return false
	}
	large.since = min(large.since, rs.round.now)
	if !large.aheadOf(k) && (rs.round.now-large.since < passedOverFor || rs.queues.outranks(k, large.app)) {
		return false
	}
	rs.round.spend(stepCost)
	if l := large.limitAgainst(); l != nil {
		rs.queues.block(large, l)
	} else if !large.class.gang {
		rs.reserve(large, []assignment{{n, 1}})
	} else if assignments := rs.assignGang(large.class); assignments != nil {
		rs.reserve(large, assignments)
	} else {
		large.class.backoffUntil = rs.round.now + reserveBackoff
	}
	return true
}

func (n *Node) reservable() vector {
	room := n.besideMasters()
	room.add(&n.promised, -1)
	return room
}

// assignGang takes the room that is free now, then as few more nodes as it can.
func (rs *reserver) assignGang(c *class) (assignments []assignment) {
	missing, search := c.members, rs.round.nextSeq()
	for slot := range c.free.slots(0) {
		if n := rs.nodes.bySlot[slot]; n.reservation == nil && !c.selector.avoids(n) {
			n.searched, assignments = search, append(assignments, assignment{n, c.shape.timesIn(&n.free, missing)})
			if missing -= assignments[len(assignments)-1].count; missing == 0 {
				break
			}
		}
	}
	topUp := func(at *assignment) {
		more := c.shape.timesIn(new(at.node.reservable()), at.count+missing) - at.count
		at.count, missing = at.count+more, missing-more
	}
	slices.SortStableFunc(assignments, func(a, b assignment) int { return cmp.Compare(b.count, a.count) })
	for i := range assignments {
		topUp(&assignments[i])
	}
	for n := range rs.nodes.besideMasters(c) {
		if missing == 0 {
			break
		}
		if n.reservation == nil && n.searched != search {
			assignments = append(assignments, assignment{node: n})
			topUp(&assignments[len(assignments)-1])
		}
	}
	if rs.round.spend(len(assignments)); missing > 0 {
		return nil
	}
	return slices.DeleteFunc(assignments, func(at assignment) bool { return at.count == 0 })
}

func (rs *reserver) reserve(k *ask, assignments []assignment) {
	h := rs.holds.add(k, assignments, false)
	for i := range h.parts {
		h.start = max(h.start, h.parts[i].freeBy())
	}
	h.seq = rs.round.nextSeq()
	rs.reviewLater(h)
}

// freeBy returns when time limits will have freed the part's room, or Never.
func (p *part) freeBy() time.Duration {
	end := func(c *Container) time.Duration { return min(c.deadline(), c.App.deadline) }
	var timed []*Container
	for _, c := range p.node.containers {
		if c.state == running && end(c) != Never {
			timed = append(timed, c)
		}
	}
	slices.SortFunc(timed, func(a, b *Container) int { return cmp.Compare(end(a), end(b)) })
	room, by := p.node.prospect(), time.Duration(0)
	for ; !p.need.fitsIn(&room); timed = timed[1:] {
		if len(timed) == 0 {
			return Never
		}
		room.add(&timed[0].class.shape, 1)
		by = end(timed[0])
	}
	return by
}

func (rs *reserver) reviewLater(h *hold) {
	h.progressed, h.reviewAt = false, rs.round.now+max(h.ask.class.reservationTimeout, firstReservationTimeout)
	rs.round.timers.set(h.reviewAt, h.seq, h)
}

func (rs *reserver) review(h *hold) {
	if h.progressed || h.start != Never && h.start >= rs.round.now {
		rs.reviewLater(h)
		return
	}
	c := h.ask.class
	c.reservationTimeout, c.backoffUntil = 2*max(c.reservationTimeout, firstReservationTimeout), rs.round.now+reserveBackoff
	rs.holds.drop(h)
}

// displace drops a reservation that keeps k from room it has the better right to.
func (rs *reserver) displace(k *ask) bool {
	c := k.class
	for _, r := range rs.holds.reservations {
		inTheWay := slices.ContainsFunc(r.parts, func(p part) bool {
			return c.mayUse(p.node) && c.shape.fitsIn(new(p.node.unpromised()))
		})
		if rs.round.spend(1); inTheWay && rs.queues.outranks(k, r.ask.app) && k.limitAgainst() == nil {
			r.ask.since, r.ask.class.backoffUntil = rs.round.now, rs.round.now+reserveBackoff
			rs.holds.drop(r)
			return true
		}
	}
	return false
}

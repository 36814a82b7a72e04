package scheduler

import "slices"

// allocator grants free room: first to the holds that wait for it, then to asks in the order of the queue tree.
type allocator struct {
	round    *round
	classes  *classTable
	queues   *queueTree
	holds    *holdTable
	apps     *appTable
	finder   *nodeFinder
	reserver *reserver

	scratch struct {
		classes     classSet
		assignments []assignment
	}
}

// grantInOrder serves whoever is next in line, for as long as anything fits.
func (al *allocator) grantInOrder() {
	for al.round.budget > 0 {
		k := al.queues.firstAsk(&al.classes.open)
		if k == nil {
			return
		}
		if l := k.limitAgainst(); l != nil {
			al.round.spend(stepCost)
			al.queues.block(k, l)
		} else if assignments := al.finder.findRoom(k); assignments == nil {
			al.round.spend(stepCost)
			al.classes.markClosed(k.class)
		} else if !al.reserver.reserveInstead(k, assignments[0].node) {
			al.grant(k, assignments)
		}
	}
}

func (al *allocator) grant(k *ask, assignments []assignment) []*Container {
	first := len(al.round.out.Granted)
	for _, at := range assignments {
		for range at.count {
			al.round.out.Granted = append(al.round.out.Granted, al.apps.book(k.app, at.node, k.class, k.id, al.round.now))
		}
	}
	if k.class.gang {
		g := &gang{slices.Clone(al.round.out.Granted[first:])}
		for _, c := range g.members {
			c.gang = g
		}
	}
	al.finder.continueRun(k, assignments[0].node)
	k.since, k.sweep.nodes, al.round.changed = al.round.now, 0, true
	al.round.spend(stepCost * k.class.members)
	al.apps.changeCount(k, -k.class.members)
	al.queues.refresh(&k.app.group)
	return al.round.out.Granted[first:]
}

func (al *allocator) serveHoldsOn(n *Node) {
	for at := 0; at < len(n.promises); {
		if !al.serveHold(n.promises[at]) {
			at++
		}
	}
	if n.reservation != nil {
		al.serveHold(n.reservation)
	}
}

func (al *allocator) serveHold(here *part) bool {
	h, assignments := here.hold, al.scratch.assignments[:0]
	if h.ask.class.gang {
		al.classes.markOpen(h.ask.class) // what it holds here and what is free elsewhere may now be enough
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
	if al.scratch.assignments = assignments; !h.underCaps() {
		return false
	}
	al.grantHold(h, assignments)
	return true
}

func (al *allocator) grantHold(h *hold, assignments []assignment) {
	if !h.promise {
		h.ask.class.reservationTimeout = 0
	}
	al.holds.end(h)
	var takeovers uint8
	if h.promise {
		for _, victim := range h.victims {
			takeovers = max(takeovers, victim.takeovers)
		}
		takeovers = min(takeovers+1, maxTakeovers)
	}
	for _, c := range al.grant(h.ask, assignments) {
		c.takeovers = takeovers
	}
}

// serveHoldsElsewhere gives holds the first of any room that came free on other nodes, which spares their victims.
func (al *allocator) serveHoldsElsewhere() {
	classes := &al.scratch.classes
	classes.assign(&al.holds.classIDs)
	classes.intersect(&al.classes.open)
	for id := range classes.all() {
		c := al.classes.byID[id]
		for e := c.holds.Front(); e != nil && al.round.budget > 0; {
			h, _ := e.Value.(*hold)
			if e = e.Next(); !h.underCaps() {
				continue
			}
			if assignments := al.finder.findRoomBesides(h); assignments != nil {
				al.grantHold(h, assignments)
			} else if !c.gang {
				al.classes.markClosed(c)
				break
			}
		}
	}
}

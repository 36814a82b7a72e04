package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A listing may ask about thousands of applications, so on a large cluster the reasons of a class are kept for a second.
const (
	nodeReasonsLast = time.Second
	largeCluster    = 200
)

// nodeReasons is the part of an explanation that depends only on the class and the nodes.
type nodeReasons struct {
	noNode, noRoom   string
	blockedByMasters bool
	goodUntil        time.Duration
	roster           uint64
}

func (x *explainer) nodeReasonsFor(c *class) nodeReasons {
	if len(x.nodes.bySlot) >= largeCluster && x.round.now < c.nodeReasons.goodUntil && c.nodeReasons.roster == x.nodes.version {
		return c.nodeReasons
	}
	c.nodeReasons = nodeReasons{noNode: x.whyNoNode(c), goodUntil: x.round.now + nodeReasonsLast, roster: x.nodes.version}
	if c.nodeReasons.noNode == "" {
		c.nodeReasons.noRoom, c.nodeReasons.blockedByMasters = x.whyNoRoom(c), x.nodes.blockedByMasters(c)
	}
	return c.nodeReasons
}

// whyNoNode explains an ask that would not fit even on an idle cluster. Otherwise it is empty.
func (x *explainer) whyNoNode(c *class) string {
	unusable := x.nodes.avoidedBy(c) // at least the first few
	room, all := 0, len(unusable)
	for _, n := range unusable {
		room -= c.shape.timesIn(&n.capacity, c.members)
	}
	for k := range x.nodes.kindsFor(c.selector) {
		if !c.shape.fitsIn(&k.capacity) {
			continue
		}
		if room += k.schedulable * c.shape.timesIn(&k.capacity, c.members); room >= c.members {
			return ""
		}
		all += k.nodes - k.schedulable
		unschedulable, enough := nodeQuery{sets: []*nodeSet{&k.unschedulable}}, len(unusable)+itemsShown
		for slot := range unschedulable.slots(0) {
			if unusable = append(unusable, x.nodes.bySlot[slot]); len(unusable) == enough {
				break
			}
		}
	}
	switch {
	case all > 0:
		slices.SortFunc(unusable, func(a, b *Node) int { return a.slot - b.slot })
		var first []string
		for _, n := range unusable[:min(all, itemsShown)] {
			first = append(first, n.spec.Name+" is "+cmp.Or(n.spec.Unschedulable, "avoided by this application"))
		}
		return "the nodes that could hold it take no containers: " + firstOf(first, all) + "; it starts when they do again, or another joins"
	case x.round.recovering:
		return "the manager has just taken over, and is waiting for nodes to report"
	}
	return "the nodes that have joined can't hold it; it starts when one joins that can"
}

// roomCount describes the schedulable nodes that a class may select, and that are large enough for it.
type roomCount struct {
	// kept are those whose rest is kept from the masters of the class's user.
	nodes, withHolds, kept int
	// room is for how many members there is room now, up to all.
	room int
	// mostFree is a node whose free room covers most of the shape.
	mostFree *Node
}

func (x *explainer) countRoom(c *class) (rc roomCount) {
	var bestFit float64
	someFit := false
	for k := range x.nodes.kindsFor(c.selector) {
		if !c.shape.fitsIn(&k.capacity) {
			continue
		}
		rc.nodes, rc.withHolds = rc.nodes+k.schedulable, rc.withHolds+k.withHolds
		for _, n := range k.byFree {
			for n != nil && c.selector.avoids(n) {
				n = n.counted.next
			}
			if n == nil {
				continue
			}
			someFit = someFit || c.shape.fitsIn(&n.free)
			if fit := covers(&n.free, &c.shape); rc.mostFree == nil || fit > bestFit || fit == bestFit && n.slot < rc.mostFree.slot {
				rc.mostFree, bestFit = n, fit
			}
		}
	}
	for _, n := range x.nodes.avoidedBy(c) {
		if rc.nodes--; n.hasHold() {
			rc.withHolds--
		}
	}
	for n := range x.nodes.withMastersOf[c.user] {
		if n.spec.Unschedulable == "" && c.shape.fitsIn(&n.capacity) && c.selector.allows(n) && !c.mayUse(n) {
			rc.kept++
		}
	}
	// Reserved nodes are counted apart, since a time limit may give the class more than their free room.
	for _, r := range x.holds.reservations {
		for i := range r.parts {
			rc.room += x.finder.roomFor(c, r.parts[i].node, c.members)
		}
	}
	if someFit {
		for slot := range c.free.slots(0) {
			if rc.room >= c.members {
				break
			}
			if n := x.nodes.bySlot[slot]; n.reservation == nil {
				rc.room += x.finder.roomFor(c, n, c.members)
			}
		}
	}
	rc.room = min(rc.room, c.members)
	return rc
}

// whyNoRoom describes the room that there is, for a class that would fit on an idle cluster. It is empty if that is enough.
func (x *explainer) whyNoRoom(c *class) string {
	rc := x.countRoom(c)
	if rc.room == c.members {
		return ""
	}
	free := rc.mostFree.free
	free.clampAtZero()
	text := fmt.Sprintf("no room on the %s that could hold it (the most free is %v, on %s",
		count(rc.nodes, "node"), x.nodes.names.amount(free), rc.mostFree.spec.Name)
	if c.gang {
		text = fmt.Sprintf("there is room for only %d of them at once (on %s", rc.room, count(rc.nodes, "node"))
	}
	if rc.withHolds > 0 {
		text += fmt.Sprintf("; room on %d is held for other asks", rc.withHolds)
	}
	if rc.kept > 0 {
		text += fmt.Sprintf("; the app masters of user %q hold %v of %s, and the rest there is kept for others",
			c.user, c.nodePart, count(rc.kept, "node"))
	}
	return text + ")"
}

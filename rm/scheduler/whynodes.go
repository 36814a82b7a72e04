package scheduler

import (
	"fmt"
	"time"
)

// A survey costs a pass over the nodes, so on a large cluster one serves all that ask within a second.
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
	if c.nodeReasons = (nodeReasons{noNode: x.whyNoNode(c), goodUntil: x.round.now + nodeReasonsLast, roster: x.nodes.version}); c.nodeReasons.noNode == "" {
		c.nodeReasons.noRoom, c.nodeReasons.blockedByMasters = x.whyNoRoom(c), x.nodes.blockedByMasters(c)
	}
	return c.nodeReasons
}

// whyNoNode explains an ask that would not fit even on an idle cluster. Otherwise it is empty.
func (x *explainer) whyNoNode(c *class) string {
	room := 0
	var unusable []string
	for _, n := range x.nodes.bySlot {
		if n == nil || !c.selector.suits(&n.spec) || !c.shape.fitsIn(&n.capacity) {
			continue
		}
		switch {
		case n.spec.Unschedulable != "":
			unusable = append(unusable, n.spec.Name+" is "+n.spec.Unschedulable)
		case !c.selector.nodes.has(n.slot):
			unusable = append(unusable, n.spec.Name+" is avoided by this application")
		default:
			if room += c.shape.timesIn(&n.capacity, c.members); room >= c.members {
				return ""
			}
		}
	}
	switch {
	case len(unusable) > 0:
		return "the nodes that could hold it take no containers: " + someOf(unusable) + "; it starts when they do again, or another joins"
	case x.round.recovering:
		return "the manager has just taken over, and is waiting for nodes to report"
	}
	return "the nodes that have joined can't hold it; it starts when one joins that can"
}

// whyNoRoom describes the room that there is. It is empty if that is enough.
func (x *explainer) whyNoRoom(c *class) string {
	room, nodes, held, kept := 0, 0, 0, 0
	var best *Node
	var bestFit float64
	for slot := range common(&c.selector.nodes, nil, 0) {
		n := x.nodes.bySlot[slot]
		if n.spec.Unschedulable != "" || !c.shape.fitsIn(&n.capacity) {
			continue
		}
		if room += x.finder.roomFor(c, n, c.members); room >= c.members {
			return ""
		}
		if nodes++; n.reservation != nil || len(n.promises) > 0 {
			held++
		}
		if !c.mayUse(n) {
			kept++
		}
		if fit := covers(&x.nodes.free.room[slot], &c.shape); best == nil || fit > bestFit {
			best, bestFit = n, fit
		}
	}
	free := x.nodes.free.room[best.slot]
	free.clampAtZero()
	text := fmt.Sprintf("no room on the %s that could hold it (the most free is %v, on %s",
		count(nodes, "node"), x.nodes.names.amount(free), best.spec.Name)
	if c.gang {
		text = fmt.Sprintf("there is room for only %d of them at once (on %s", room, count(nodes, "node"))
	}
	if held > 0 {
		text += fmt.Sprintf("; room on %d is held for other asks", held)
	}
	if kept > 0 {
		text += fmt.Sprintf("; the app masters of user %q hold %v of %s, and the rest there is kept for others", c.user, c.nodePart, count(kept, "node"))
	}
	return text + ")"
}

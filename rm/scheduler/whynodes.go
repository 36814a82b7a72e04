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

func (s *Scheduler) nodeReasonsFor(c *class) nodeReasons {
	if len(s.nodes) >= largeCluster && s.now < c.nodeReasons.goodUntil && c.nodeReasons.roster == s.rosterVersion {
		return c.nodeReasons
	}
	if c.nodeReasons = (nodeReasons{noNode: s.whyNoNode(c), goodUntil: s.now + nodeReasonsLast, roster: s.rosterVersion}); c.nodeReasons.noNode == "" {
		c.nodeReasons.noRoom, c.nodeReasons.blockedByMasters = s.whyNoRoom(c), s.blockedByMasters(c)
	}
	return c.nodeReasons
}

// whyNoNode explains an ask that would not fit even on an idle cluster. Otherwise it is empty.
func (s *Scheduler) whyNoNode(c *class) string {
	room := 0
	var unusable []string
	for _, n := range s.nodes {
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
	case s.recovering:
		return "the manager has just taken over, and is waiting for nodes to report"
	}
	return "the nodes that have joined can't hold it; it starts when one joins that can"
}

// whyNoRoom describes the room that there is. It is empty if that is enough.
func (s *Scheduler) whyNoRoom(c *class) string {
	room, nodes, held, kept := 0, 0, 0, 0
	var best *Node
	var bestFit float64
	for slot := range common(&c.selector.nodes, nil, 0) {
		n := s.nodes[slot]
		if n.spec.Unschedulable != "" || !c.shape.fitsIn(&n.capacity) {
			continue
		}
		if room += s.roomFor(c, n, c.members); room >= c.members {
			return ""
		}
		if nodes++; n.reservation != nil || len(n.promises) > 0 {
			held++
		}
		if !c.mayUse(n) {
			kept++
		}
		if fit := covers(&s.free.room[slot], &c.shape); best == nil || fit > bestFit {
			best, bestFit = n, fit
		}
	}
	free := s.free.room[best.slot]
	free.clampAtZero()
	text := fmt.Sprintf("no room on the %s that could hold it (the most free is %v, on %s",
		count(nodes, "node"), s.names.amount(free), best.spec.Name)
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

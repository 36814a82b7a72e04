package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const explainedAsks = 3

// Why says what the application waits for and what would free it, a line for each of its first few asks. It is empty
// if the application waits for nothing.
func (s *Scheduler) Why(a *App) string {
	s.resize()
	if l := a.fullLimit(); a.waiting > 0 && l != nil {
		return whyNotAdmitted(a, l)
	}
	var lines []string
	for e := a.children.head(); e != nil; e = e.next() {
		if len(lines) == explainedAsks {
			lines = append(lines, "and "+count(len(a.asks)-explainedAsks, "more ask"))
			break
		}
		lines = append(lines, fmt.Sprintf("waiting for %s: %s", e.ask.spec.describe(), s.whyWaiting(e.ask)))
	}
	return strings.Join(lines, "\n")
}

func whyNotAdmitted(a *App, l *limit) string {
	ahead := 0
	for _, other := range l.parked {
		if admitsLater(a, other) < 0 {
			ahead++
		}
	}
	return fmt.Sprintf("waiting to be admitted: %s already runs %s, and its limit is %d (%d more ahead of this one); "+
		"it starts when enough of them end, or after %s", l.subject(), count(l.totals.running, "application"), l.maxRunning,
		ahead, l.raise("max-running-apps", "N"))
}

func (l *limit) subject() string {
	name := fmt.Sprintf("queue %q", l.of.path)
	if l.of.above == nil {
		name = "the cluster"
	}
	if l.user != "" {
		return fmt.Sprintf("user %q in %s", l.user, name)
	}
	return name
}

// raise says how to raise one of the limit's settings.
func (l *limit) raise(flag, value string) string {
	_, named := l.of.config.Users[l.user]
	switch {
	case l.of.onDemand:
		return fmt.Sprintf("a change to the template of queue %q", l.of.above.path)
	case named:
		return fmt.Sprintf("a change to the entry for %q under the queue's users", l.user)
	case l.user != "":
		flag = "user-" + flag
	}
	return fmt.Sprintf("`bobbin admin queue set %s --%s %s`", l.of.path, flag, value)
}

func (spec *Ask) describe() string {
	what := count(spec.Count, "container")
	if spec.Gang {
		what = "a gang of " + what
	} else if spec.Master {
		what = "its app master"
	}
	if where := spec.where(); where != "" {
		return fmt.Sprintf("%s (%v) on nodes%s", what, spec.Shape, where)
	}
	return fmt.Sprintf("%s (%v)", what, spec.Shape)
}

// where describes the nodes that the ask is confined to, starting with a space, or is empty.
func (spec *Ask) where() (text string) {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(spec.Labels)) {
		labels = append(labels, key+"="+spec.Labels[key])
	}
	if len(labels) > 0 {
		text = " labelled " + someOf(labels)
	}
	if places := slices.Concat(spec.Nodes, spec.Racks); spec.Strict && len(places) > 0 {
		text += " among " + someOf(places)
	}
	return text
}

func (s *Scheduler) whyWaiting(k *ask) string {
	if len(s.nodeByName) == 0 {
		return "no nodes are registered; it starts when one joins (`bobbin join`)"
	}
	if k.promises > 0 {
		return s.whyPromised(k)
	}
	if text := s.whyNoNode(k); text != "" {
		return text
	}
	if l := k.limitAgainst(); l != nil && k.grants() > len(k.claims) {
		return s.whyLimited(k, l)
	}
	if len(k.claims) > 0 {
		cl := k.claims[0]
		text := "room is reserved for it on " + someOf(cl.nodeNames()) + ", and it starts when enough containers there have ended"
		if cl.start != Never {
			text += fmt.Sprintf(" (within %v, by their time limits)", s.until(cl.start))
		}
		return text
	}
	return s.whyNoRoom(k)
}

func (s *Scheduler) until(at time.Duration) time.Duration { return max(at-s.now, 0).Round(time.Second) }

func (cl *claim) nodeNames() (names []string) {
	for i := range cl.parts {
		names = append(names, cl.parts[i].node.spec.Name)
	}
	return names
}

func (s *Scheduler) whyPromised(k *ask) string {
	victims, grace := 0, time.Duration(0)
	var nodes []string
	for _, cl := range k.claims {
		nodes = append(nodes, cl.nodeNames()...)
		for _, c := range cl.victims {
			if c.state == warned || c.state == killed {
				victims, grace = victims+1, max(grace, c.App.leaf.grace)
			}
		}
	}
	slices.Sort(nodes)
	text := fmt.Sprintf("preemption is making room for %d on %s", k.promises*k.class.members, someOf(slices.Compact(nodes)))
	if victims > 0 {
		text += fmt.Sprintf("; %s warned, with a preemptionGrace of %v", count(victims, "container"), grace)
	}
	return text
}

// whyNoNode explains an ask that would not fit even on an idle cluster. Otherwise it is empty.
func (s *Scheduler) whyNoNode(k *ask) string {
	c, room := k.class, 0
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

func (s *Scheduler) whyLimited(k *ask, l *limit) string {
	if !l.overCap(k.class) {
		return fmt.Sprintf("app masters in %s hold %v, and may hold %v (masterShare, %v of %v); it starts when one of them ends, or after %s",
			l.subject(), s.names.amount(l.totals.masters), s.names.amount(l.maxMasters), l.of.masterShare(),
			s.names.amount(l.of.reach), l.raise("master-share", "PERCENT"))
	}
	setting, share := "max", l.of.config.Max
	if l.user != "" {
		setting, share = "userMax", l.of.config.limitsFor(l.user).Max
	}
	most := share.String()
	if share.Percent > 0 {
		most += fmt.Sprintf(" of the cluster (%v)", s.names.amount(l.max))
	}
	frees := "when containers there end"
	if !k.class.need.fitsIn(&l.max) {
		frees = "when more nodes join"
	}
	return fmt.Sprintf("%s holds %v, and its %s is %s; it starts %s, or after %s", l.subject(),
		s.names.amount(l.totals.used.plus(&l.totals.held, 1)), setting, most, frees, l.raise("max", "SHARE"))
}

func (s *Scheduler) whyNoRoom(k *ask) string {
	c, room, nodes, held := k.class, 0, 0, 0
	var best *Node
	var bestFit float64
	for slot := range common(&c.selector.nodes, nil, 0) {
		n := s.nodes[slot]
		if n.spec.Unschedulable != "" || !c.shape.fitsIn(&n.capacity) {
			continue
		}
		if room += s.roomFor(c, n, c.members); room >= c.members {
			return "there is room, and it is about to be granted"
		}
		if nodes++; n.reservation != nil || len(n.promises) > 0 {
			held++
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
	if s.boxedIn(c) {
		return text + "); app masters are in the way, so it starts when one of them ends"
	}
	return text + "); " + s.whyNoPreemption(k) + "; it starts when containers end or nodes join"
}

func (s *Scheduler) whyNoPreemption(k *ask) string {
	a, q := k.app, k.app.leaf
	if s.recovering {
		return "nothing is preempted until all nodes have reported to the new manager"
	}
	if a.containers == s.root.containers {
		return "this application holds all that is in use"
	}
	guarantee := "no guarantee"
	if q.guaranteed {
		guarantee = fmt.Sprintf("a guarantee of %v", s.names.amount(q.guarantee))
	}
	text := fmt.Sprintf("queue %q holds %v with %s", q.path, s.names.amount(q.used), guarantee)
	largest := slices.MaxFunc(s.appsInOrder(), func(x, y *App) int {
		return cmp.Compare(x.used.ratioTo(&s.total), y.used.ratioTo(&s.total))
	})
	if largest == a {
		return text + ", and this application holds the most"
	}
	text += fmt.Sprintf(", and the largest holder (queue %q) has %v", largest.leaf.path, s.names.amount(largest.used))
	switch {
	case !largest.leaf.preemptible:
		return text + ", which is not preemptible"
	case largest.leaf == q && q.order == FIFO:
		return text + ", which it keeps since the order is fifo"
	case largest.leaf == q && largest.spec.Priority > a.spec.Priority:
		return text + fmt.Sprintf(" at the higher priority %d", largest.spec.Priority)
	}
	return text + "; no preemption that a guarantee or fair share allows would make it fit"
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// someOf lists the first few items.
func someOf(items []string) string {
	const shown = 5
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}

package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const explainedAsks = 3

// explainer says why an ask waits. It asks the same questions as those who decide, and changes no decision.
type explainer struct {
	round  *round
	nodes  *nodeTable
	queues *queueTree
	holds  *holdTable
	finder *nodeFinder
}

// Why says what the application waits for and what would free it, a line for each of its first few asks. It is empty
// if the application waits for nothing.
func (s *Scheduler) Why(a *App) string {
	s.queues.resize()
	if l := a.fullLimit(); a.waiting > 0 && l != nil {
		return whyNotAdmitted(a, l)
	}
	var lines []string
	for e := a.children.head(); e != nil; e = e.next() {
		if len(lines) == explainedAsks {
			lines = append(lines, "and "+count(len(a.asks)-explainedAsks, "more ask"))
			break
		}
		lines = append(lines, fmt.Sprintf("waiting for %s: %s", e.ask.spec.describe(), s.explainer.whyWaiting(e.ask)))
	}
	return strings.Join(lines, "\n")
}

func whyNotAdmitted(a *App, l *limit) string {
	at, parked := slices.BinarySearchFunc(l.parked, a, admitsLater)
	ahead := len(l.parked) - at
	if parked {
		ahead--
	}
	heaviest := ""
	if l.user == "" {
		top := l.of.mostRunning()
		heaviest = fmt.Sprintf("user %q runs %d; ", top.user, top.running)
	}
	if !l.full() {
		heaviest += "the rest is kept for users who run fewer; "
	}
	return fmt.Sprintf("waiting to be admitted: %s already runs %s, and its limit is %d (%d more ahead of this one); "+
		"%sit starts when enough of them end, or after %s", l.subject(), count(l.totals.running, "application"), l.maxRunning,
		ahead, heaviest, l.raise("max-running-apps", "N"))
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
		return fmt.Sprintf("%s (%v) on nodes%s", what, spec.size(), where)
	}
	return fmt.Sprintf("%s (%v)", what, spec.size())
}

// where describes the nodes that the ask is confined to, starting with a space, or is empty.
func (spec *Ask) where() string {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(spec.Labels)) {
		labels = append(labels, key+"="+spec.Labels[key])
	}
	if len(labels) == 0 {
		return ""
	}
	if spec.given != nil && len(spec.given.labels) == 0 {
		return " labelled " + labels[0] + " (the queue's defaultLabel)"
	}
	return " labelled " + someOf(labels)
}

func (x *explainer) whyWaiting(k *ask) string {
	if len(x.nodes.byName) == 0 {
		return "no nodes are registered; it starts when one joins (`bobbin join`)"
	}
	if k.promises > 0 {
		return x.whyPromised(k)
	}
	nodes := x.nodeReasonsFor(k.class)
	if nodes.noNode != "" {
		return nodes.noNode
	}
	if l := k.limitAgainst(); l != nil && k.grants() > len(k.holds) {
		return x.whyLimited(k, l)
	}
	if len(k.holds) > 0 {
		h := k.holds[0]
		text := "room is reserved for it on " + someOf(h.nodeNames()) + ", and it starts when enough containers there have ended"
		if h.start != Never {
			text += fmt.Sprintf(" (within %v, by their time limits)", x.until(h.start))
		}
		return text
	}
	switch {
	case nodes.noRoom == "":
		return "there is room, and it is about to be granted"
	case nodes.blockedByMasters:
		return nodes.noRoom + "; app masters are in the way, so it starts when one of them ends"
	}
	return nodes.noRoom + "; " + x.whyNoPreemption(k) + "; it starts when containers end or nodes join"
}

func (x *explainer) until(at time.Duration) time.Duration {
	return max(at-x.round.now, 0).Round(time.Second)
}

func (h *hold) nodeNames() (names []string) {
	for i := range h.parts {
		names = append(names, h.parts[i].node.spec.Name)
	}
	return names
}

func (x *explainer) whyPromised(k *ask) string {
	victims, grace := 0, time.Duration(0)
	var nodes []string
	for _, h := range k.holds {
		nodes = append(nodes, h.nodeNames()...)
		for _, c := range h.victims {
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

func (x *explainer) whyLimited(k *ask, l *limit) string {
	if !l.overCap(k.class) {
		top := l.of.mostMasters()
		return fmt.Sprintf("app masters in %s hold %v, and may hold %v (masterShare, %v of %v); those of user %q hold %v; "+
			"it starts when one of them ends, or after %s",
			l.subject(), x.nodes.names.amount(l.totals.masters), x.nodes.names.amount(l.maxMasters), l.of.masterShare(),
			x.nodes.names.amount(l.of.reach), top.user, x.nodes.names.amount(top.masters), l.raise("master-share", "PERCENT"))
	}
	setting, share := "max", l.of.config.Max
	if l.user != "" {
		setting, share = "userMax", l.of.config.limitsFor(l.user).Max
	}
	most := share.String()
	if share.Percent > 0 {
		most += fmt.Sprintf(" of the cluster (%v)", x.nodes.names.amount(l.max))
	}
	frees := "when containers there end"
	if !l.admits(k.class, new(vector)) {
		frees = "when more nodes join"
	}
	return fmt.Sprintf("%s holds %v, and its %s is %s; it starts %s, or after %s", l.subject(),
		x.nodes.names.amount(l.totals.used.plus(&l.totals.held, 1)), setting, most, frees, l.raise("max", "SHARE"))
}

func (x *explainer) whyNoPreemption(k *ask) string {
	a, q := k.app, k.app.leaf
	if x.round.recovering {
		return "nothing is preempted until all nodes have reported to the new manager"
	}
	if a.containers == x.queues.root.containers {
		return "no other application holds anything"
	}
	guarantee := "no guarantee"
	if q.guaranteed {
		guarantee = fmt.Sprintf("a guarantee of %v", x.nodes.names.amount(q.guarantee))
	}
	text := fmt.Sprintf("queue %q holds %v with %s", q.path, x.nodes.names.amount(q.used), guarantee)
	other := x.queues.root.lastWithContainers()
	if other == a {
		return text + ", and this application has the weakest claim to more"
	}
	text += fmt.Sprintf(", and the application with the weakest claim (in queue %q) holds %v", other.leaf.path, x.nodes.names.amount(other.used))
	switch {
	case !other.leaf.preemptible:
		return text + ", which is not preemptible"
	case other.leaf == q && q.order == FIFO:
		return text + ", which it keeps since the order is fifo"
	case other.leaf == q && other.spec.Priority > a.spec.Priority:
		return text + fmt.Sprintf(" at the higher priority %d", other.spec.Priority)
	}
	return text + "; no preemption that a guarantee or fair share allows would make it fit"
}

// lastWithContainers goes down through those that are last in line and hold anything. g must hold something.
func (g *group) lastWithContainers() *App {
	for g.app == nil {
		e := g.children.tail()
		for e.group.containers == 0 {
			e = e.previous()
		}
		g = e.group
	}
	return g.app
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

const itemsShown = 5

// someOf lists the first few items.
func someOf(items []string) string { return firstOf(items[:min(len(items), itemsShown)], len(items)) }

// firstOf lists the first of so many items.
func firstOf(first []string, all int) string {
	if all > len(first) {
		return fmt.Sprintf("%s and %d more", strings.Join(first, ", "), all-len(first))
	}
	return strings.Join(first, ", ")
}

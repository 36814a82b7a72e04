package scheduler

import "time"

// Passes are this far apart, and further after one that did much work in vain.
const (
	minPassInterval = 100 * time.Millisecond
	maxPassInterval = time.Second
	backoffPerWork  = time.Microsecond
)

// preemptor goes over the asks that wait, in passes, and turns the planner's plans into promises and warnings.
type preemptor struct {
	round    *round
	nodes    *nodeTable
	classes  *classTable
	queues   *queueTree
	holds    *holdTable
	reserver *reserver
	evictor  *evictor
	planner  *planner

	pass pass
}

// pass is one round of looking for victims for the asks that wait. It may take several calls of Schedule.
type pass struct {
	// number counts passes, and version those that followed a change.
	number, version uint64
	// unfinished is set when a search was put off.
	unfinished bool
	// asks take turns at one grant each; those that get it go on to again.
	asks, again         []*ask
	next                int
	wasted, sweptInVain int
	notBefore           time.Duration
}

// classSearch is what searches for victims have learnt about a class.
type classSearch struct {
	// cursor is the slot at which the next sweep goes on.
	cursor           int
	checkedInPass    uint64
	blockedByMasters bool
}

func (pr *preemptor) nextPass() time.Duration {
	switch {
	case pr.round.recovering:
		return Never
	case len(pr.pass.asks) > 0:
		return pr.round.now
	case (pr.round.changed || pr.pass.unfinished) && pr.queues.root.asked > 0 && pr.queues.root.containers > 0:
		return pr.pass.notBefore
	}
	return Never
}

func (pr *preemptor) preempt() {
	p := &pr.pass
	if pr.nextPass() > pr.round.now {
		return
	}
	if len(p.asks) == 0 {
		if p.number++; pr.round.changed {
			p.version++
		}
		pr.round.changed, p.unfinished, p.wasted, p.sweptInVain = false, false, 0, 0
		pr.collectWaiting(&pr.queues.root.group)
	}
	for p.next < len(p.asks) && pr.round.budget > 0 {
		k, budget := p.asks[p.next], pr.round.budget
		if k.grants() > k.promises && pr.makeRoom(k) {
			p.again = append(p.again, k)
		} else {
			p.wasted += budget - pr.round.budget
		}
		if p.next++; p.next == len(p.asks) {
			p.asks, p.again, p.next = p.again, emptied(p.asks), 0
		}
		if len(pr.nodes.dirty) > 0 {
			break // room has come free, which may make victims needless
		}
	}
	p.notBefore = pr.round.now + min(max(time.Duration(p.wasted)*backoffPerWork, minPassInterval), maxPassInterval)
}

func (pr *preemptor) collectWaiting(g *group) {
	if g.asked == 0 || g.running == 0 {
		return
	}
	for e := g.children.head(); e != nil; e = e.next() {
		if k := e.ask; k == nil {
			pr.collectWaiting(e.group)
		} else if k.since = min(k.since, pr.round.now); k.grants() > k.promises {
			pr.pass.asks = append(pr.pass.asks, k)
		}
	}
}

// makeRoom tries to promise the ask one more grant.
func (pr *preemptor) makeRoom(k *ask) bool {
	pr.round.spend(1)
	for _, l := range k.app.limits {
		if len(k.holds) == k.promises && l.overMasterShare(k.class) {
			return false
		}
	}
	if pr.reserver.displace(k) {
		return false
	}
	if pr.planner.planFor(k, restoringShares) || pr.planner.plan.passedOver && pr.planner.planFor(k, lastResort) ||
		pr.planner.deadlocked(k.app) && pr.planner.planFor(k, breakingDeadlock) {
		pr.commitPlan(k)
		return true
	}
	return false
}

func (pr *preemptor) commitPlan(k *ask) {
	p := &pr.planner.plan
	pr.planner.dropNeedlessVictims()
	pr.planner.withdrawPlan(k)
	for _, at := range p.assignments {
		if r := at.node.reservation; r != nil {
			pr.holds.drop(r.hold)
		}
	}
	pr.holds.trim(k, k.grants()-1)
	h := pr.holds.add(k, p.assignments, true)
	for _, v := range p.victims {
		h.victims = append(h.victims, v.container)
		pr.evictor.warn(v.container, v.cause, k.app)
	}
	if len(p.victims) == 0 {
		pr.nodes.markDirty(p.assignments[0].node)
	}
	k.sweep, k.app.forewarned, pr.round.changed = sweepState{}, nil, true
	pr.round.spend(stepCost * (1 + len(p.victims)))
	if k.class.master && k.app.containers == 0 {
		pr.forewarn(k.app, k.class)
	}
}

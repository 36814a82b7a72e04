package scheduler

import (
	"time"
)

// Passes are this far apart, and further after one that did much work in vain.
const (
	minPassInterval = 100 * time.Millisecond
	maxPassInterval = time.Second
	backoffPerWork  = time.Microsecond
)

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

func (s *Scheduler) nextPass() time.Duration {
	switch {
	case s.recovering:
		return Never
	case len(s.pass.asks) > 0:
		return s.now
	case (s.changed || s.pass.unfinished) && s.root.asked > 0 && s.root.containers > 0:
		return s.pass.notBefore
	}
	return Never
}

func (s *Scheduler) preempt() {
	p := &s.pass
	if s.nextPass() > s.now {
		return
	}
	if len(p.asks) == 0 {
		if p.number++; s.changed {
			p.version++
		}
		s.changed, p.unfinished, p.wasted, p.sweptInVain = false, false, 0, 0
		s.collectWaiting(&s.root.group)
	}
	for p.next < len(p.asks) && s.budget > 0 {
		k, budget := p.asks[p.next], s.budget
		if k.grants() > k.promises && s.makeRoom(k) {
			p.again = append(p.again, k)
		} else {
			p.wasted += budget - s.budget
		}
		if p.next++; p.next == len(p.asks) {
			p.asks, p.again, p.next = p.again, emptied(p.asks), 0
		}
		if len(s.dirty) > 0 {
			break // room has come free, which may make victims needless
		}
	}
	p.notBefore = s.now + min(max(time.Duration(p.wasted)*backoffPerWork, minPassInterval), maxPassInterval)
}

func (s *Scheduler) collectWaiting(g *group) {
	if g.asked == 0 || g.running == 0 {
		return
	}
	for e := g.children.head(); e != nil; e = e.next() {
		if k := e.ask; k == nil {
			s.collectWaiting(e.group)
		} else if k.since = min(k.since, s.now); k.grants() > k.promises {
			s.pass.asks = append(s.pass.asks, k)
		}
	}
}

// makeRoom tries to promise the ask one more grant.
func (s *Scheduler) makeRoom(k *ask) bool {
	s.spend(1)
	for _, l := range k.app.limits {
		if len(k.holds) == k.promises && l.overMasterShare(k.class) {
			return false
		}
	}
	if s.displaceReservation(k) {
		return false
	}
	if s.planFor(k, restoringShares) || s.plan.passedOver && s.planFor(k, lastResort) ||
		s.deadlocked(k.app) && s.planFor(k, breakingDeadlock) {
		s.commitPlan(k)
		return true
	}
	return false
}

func (s *Scheduler) commitPlan(k *ask) {
	p := &s.plan
	s.dropNeedlessVictims()
	s.withdrawPlan(k)
	for _, at := range p.assignments {
		if r := at.node.reservation; r != nil {
			s.dropHold(r.hold)
		}
	}
	s.trimHolds(k, k.grants()-1)
	h := s.addHold(k, p.assignments, true)
	for _, v := range p.victims {
		h.victims = append(h.victims, v.container)
		s.warn(v.container, v.cause, k.app)
	}
	if len(p.victims) == 0 {
		s.markDirty(p.assignments[0].node)
	}
	k.sweep, k.app.forewarned, s.changed = sweepState{}, nil, true
	s.spend(stepCost * (1 + len(p.victims)))
	if k.class.master && k.app.containers == 0 {
		s.forewarn(k.app, k.class)
	}
}

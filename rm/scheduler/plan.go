package scheduler

import "slices"

// plan is a preemption being worked out. Its victims are already out of the loads, and its assignments in the nodes'
// promised room, so that each step sees the ones before; nothing is ranked anew unless it is committed.
type plan struct {
	assignments []assignment
	victims     []victim
	// indexed has the node of each victim that the indexes count on so far.
	indexed []*Node
	purpose purpose
	// passedOver is set if a container was left alone for being forewarned.
	passedOver bool
	// seeded is set if it began with victims that were forewarned, any of which may be needless.
	seeded bool
}

type purpose uint8

const (
	restoringShares purpose = iota
	breakingDeadlock
	forewarning
	// lastResort is restoringShares, and may take those that are forewarned for other applications.
	lastResort
)

type victim struct {
	container *Container
	cause     cause
}

// planFor looks for victims that make the ask's next grant fit, under its caps and on nodes.
func (s *Scheduler) planFor(k *ask, why purpose) bool {
	p := &s.plan
	p.assignments, p.victims, p.purpose = p.assignments[:0], emptied(p.victims), why
	p.passedOver = false
	// Any other victims would need a grace of their own.
	for _, c := range k.app.forewarned {
		if e := c.eviction; e != nil && e.forewarned && why == restoringShares {
			if cause := s.mayEvict(k, c); cause != noCause {
				s.addVictim(c, cause)
			}
		}
	}
	p.seeded = len(p.victims) > 0
	ok := s.planUnderCaps(k)
	for placed := 0; ok && placed < k.class.members; placed++ {
		n := s.planNode(k)
		if ok = n != nil; ok {
			s.addToPlan(k, n)
		}
	}
	if !ok {
		s.undoVictims(0)
		s.releasePlanned(k)
		return false
	}
	for _, u := range k.app.totals {
		u.load.add(&k.class.need, 1)
		u.held.add(&k.class.need, 1)
	}
	return true
}

func (s *Scheduler) addToPlan(k *ask, n *Node) {
	p := &s.plan
	at := slices.IndexFunc(p.assignments, func(at assignment) bool { return at.node == n })
	if at < 0 {
		at, p.assignments = len(p.assignments), append(p.assignments, assignment{node: n})
	}
	p.assignments[at].count++
	n.promised.add(&k.class.shape, 1)
	s.roomChanged(n)
}

// indexVictims lets the search for room see what the plan's victims will leave over.
func (s *Scheduler) indexVictims() {
	p := &s.plan
	for _, v := range p.victims[len(p.indexed):] {
		p.indexed = append(p.indexed, v.container.Node)
		s.roomChanged(v.container.Node)
	}
}

func (s *Scheduler) releasePlanned(k *ask) {
	for _, n := range s.plan.indexed {
		s.roomChanged(n)
	}
	s.plan.indexed = emptied(s.plan.indexed)
	for _, at := range s.plan.assignments {
		at.node.promised.add(&k.class.shape, -at.count)
		s.roomChanged(at.node)
	}
}

// withdrawPlan takes a finished plan's own need out of the totals again, for its hold to put back.
func (s *Scheduler) withdrawPlan(k *ask) {
	s.releasePlanned(k)
	for _, u := range k.app.totals {
		u.load.add(&k.class.need, -1)
		u.held.add(&k.class.need, -1)
	}
}

func (s *Scheduler) addVictim(c *Container, why cause) {
	for member := range c.withGang(running) {
		member.state = warned
		member.setEvicting(true)
		s.plan.victims = append(s.plan.victims, victim{member, why})
	}
}

func (s *Scheduler) undoVictims(keep int) {
	for _, v := range s.plan.victims[keep:] {
		v.container.state = running
		v.container.setEvicting(false)
	}
	s.plan.victims = s.plan.victims[:keep]
}

// dropNeedlessVictims takes out of the plan those that later choices made needless, app masters first.
func (s *Scheduler) dropNeedlessVictims() {
	p := &s.plan
	if len(p.victims) < 2 && !p.seeded {
		return
	}
	var tried *gang
	for _, v := range slices.Backward(p.victims) {
		if c := v.container; c.state == warned && (c.gang == nil || c.gang != tried) {
			tried = c.gang
			if c.spareIfNeedless() {
				for member := range c.withGang(warned) {
					member.state = running
				}
			}
		}
	}
	p.victims = slices.DeleteFunc(p.victims, func(v victim) bool { return v.container.state == running })
}

// eachVictim calls visit, until it returns false, with containers that k may evict, in the order in which they should
// go. It reports whether it stopped short for want of looks.
func (s *Scheduler) eachVictim(k *ask, from, looks int, visit func(*Container, cause) bool) (cutShort bool) {
	s.eachBorrower(k, from, func(a *App) bool {
		if a.unsorted {
			a.sortContainers()
		}
		for c := a.youngest; c != nil; c = c.older {
			if c.state != running {
				continue
			}
			if looks--; looks < 0 {
				return false
			}
			s.spend(2)
			if why := s.mayEvict(k, c); why != noCause && !visit(c, why) {
				return false
			}
		}
		return true
	})
	return looks < 0
}

// planUnderCaps makes room under each cap that is in the way, from the others under that cap.
func (s *Scheduler) planUnderCaps(k *ask) bool {
	need := &k.class.need
	for _, l := range k.app.limits {
		fits := func() bool { return !l.capped || need.fitsBeside(&l.totals.load, &l.max) }
		if fits() {
			continue
		}
		from := len(k.app.path) - 1 // a user's cap is shared only with their own applications
		if l.user == "" {
			from = slices.Index(k.app.path, &l.of.group) + 1
		}
		for _, masters := range []bool{false, true} {
			s.eachVictim(k, from, maxLooks*maxLooks*k.class.members, func(c *Container, why cause) bool {
				short := shortfall(need, new(l.max.plus(&l.totals.load, -1)))
				if c.class.master == masters && covers(&c.class.shape, &short) > 0 {
					s.addVictim(c, why)
				}
				return !fits()
			})
			if fits() {
				break
			}
		}
		if !fits() {
			return false
		}
	}
	return true
}

func shortfall(need, room *vector) (short vector) {
	for d := range need {
		if need[d] > 0 {
			short[d] = max(need[d]-room[d], 0)
		}
	}
	return short
}

// covers measures how much of a shortfall a shape makes up: one for each resource that it makes up in full.
func covers(shape, short *vector) (sum float64) {
	for d := range short {
		if short[d] > 0 {
			sum += float64(min(shape[d], short[d])) / float64(short[d])
		}
	}
	return sum
}

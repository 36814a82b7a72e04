package scheduler

import "slices"

// planner works out which containers must go for one grant of an ask. It has one plan at a time, which its caller
// commits or undoes before anything else happens.
type planner struct {
	round  *round
	nodes  *nodeTable
	queues *queueTree
	// pass is the one under way, to which searches are charged.
	pass *pass

	plan    plan
	scratch []*Container
}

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
func (pl *planner) planFor(k *ask, why purpose) bool {
	p := &pl.plan
	p.assignments, p.victims, p.purpose = p.assignments[:0], emptied(p.victims), why
	p.passedOver = false
	// Any other victims would need a grace of their own.
	for _, c := range k.app.forewarned {
		if e := c.eviction; e != nil && e.forewarned && why == restoringShares {
			if cause := pl.mayEvict(k, c); cause != noCause {
				pl.addVictim(c, cause)
			}
		}
	}
	p.seeded = len(p.victims) > 0
	ok := pl.planUnderCaps(k)
	for placed := 0; ok && placed < k.class.members; placed++ {
		n := pl.planNode(k)
		if ok = n != nil; ok {
			pl.addToPlan(k, n)
		}
	}
	if !ok {
		pl.undoVictims(0)
		pl.releasePlanned(k)
		return false
	}
	for _, u := range k.app.totals {
		u.load.add(&k.class.need, 1)
		u.held.add(&k.class.need, 1)
	}
	return true
}

func (pl *planner) addToPlan(k *ask, n *Node) {
	p := &pl.plan
	at := slices.IndexFunc(p.assignments, func(at assignment) bool { return at.node == n })
	if at < 0 {
		at, p.assignments = len(p.assignments), append(p.assignments, assignment{node: n})
	}
	p.assignments[at].count++
	n.promised.add(&k.class.shape, 1)
	pl.nodes.roomChanged(n)
}

// indexVictims lets the search for room see what the plan's victims will leave over.
func (pl *planner) indexVictims() {
	p := &pl.plan
	for _, v := range p.victims[len(p.indexed):] {
		p.indexed = append(p.indexed, v.container.Node)
		pl.nodes.roomChanged(v.container.Node)
	}
}

func (pl *planner) releasePlanned(k *ask) {
	for _, n := range pl.plan.indexed {
		pl.nodes.roomChanged(n)
	}
	pl.plan.indexed = emptied(pl.plan.indexed)
	for _, at := range pl.plan.assignments {
		at.node.promised.add(&k.class.shape, -at.count)
		pl.nodes.roomChanged(at.node)
	}
}

// withdrawPlan takes a finished plan's own need out of the totals again, for its hold to put back.
func (pl *planner) withdrawPlan(k *ask) {
	pl.releasePlanned(k)
	for _, u := range k.app.totals {
		u.load.add(&k.class.need, -1)
		u.held.add(&k.class.need, -1)
	}
}

func (pl *planner) addVictim(c *Container, why cause) {
	for member := range c.withGang(running) {
		member.state = warned
		member.setEvicting(true)
		pl.plan.victims = append(pl.plan.victims, victim{member, why})
	}
}

func (pl *planner) undoVictims(keep int) {
	for _, v := range pl.plan.victims[keep:] {
		v.container.state = running
		v.container.setEvicting(false)
	}
	pl.plan.victims = pl.plan.victims[:keep]
}

// dropNeedlessVictims takes out of the plan those that later choices made needless, app masters first.
func (pl *planner) dropNeedlessVictims() {
	p := &pl.plan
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
func (pl *planner) eachVictim(k *ask, from, looks int, visit func(*Container, cause) bool) (cutShort bool) {
	pl.eachBorrower(k, from, func(a *App) bool {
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
			pl.round.spend(2)
			if why := pl.mayEvict(k, c); why != noCause && !visit(c, why) {
				return false
			}
		}
		return true
	})
	return looks < 0
}

// planUnderCaps makes room under each cap that is in the way, from the others under that cap.
func (pl *planner) planUnderCaps(k *ask) bool {
	need := &k.class.need
	for _, l := range k.app.limits {
		fits := func() bool { return !l.capped || l.admits(k.class, &l.totals.load) }
		if fits() {
			continue
		}
		from := len(k.app.path) - 1 // a user's cap is shared only with their own applications
		if l.user == "" {
			from = slices.Index(k.app.path, &l.of.group) + 1
		}
		for _, masters := range []bool{false, true} {
			pl.eachVictim(k, from, maxLooks*maxLooks*k.class.members, func(c *Container, why cause) bool {
				short := shortfall(need, new(l.max.plus(&l.totals.load, -1)))
				if c.class.master == masters && covers(&c.class.shape, &short) > 0 {
					pl.addVictim(c, why)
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
	for d := range need.span() {
		if need[d] > 0 {
			short[d] = max(need[d]-room[d], 0)
		}
	}
	return short
}

// covers measures how much of a shortfall a shape makes up: one for each resource that it makes up in full.
func covers(shape, short *vector) (sum float64) {
	for d := range short.span() {
		if short[d] > 0 {
			sum += float64(min(shape[d], short[d])) / float64(short[d])
		}
	}
	return sum
}

package scheduler

// Two applications are compared where their paths part: as two queues, two users of a queue, or two applications of
// a user. Every preemption either moves room into a guarantee, from where nothing can take it, or lowers the larger
// of the two shares. That alone can still go in circles, since what a large victim leaves over is lent again. So an
// application that has lost containers takes, for its fair share, no room that has changed hands maxTakeovers times:
// in a circle all have lost, and each turn would add to the count.
const maxTakeovers = 3

// A share is starved below this part of another's. The margin keeps small differences from costing containers.
const starvedBelow = 0.8

// cause is why one application may take from another.
type cause uint8

const (
	noCause cause = iota
	forGuarantee
	forFairShare
	// forProgress breaks a deadlock of app masters that leave each other no room.
	forProgress
)

// withinGuarantee reports whether g is a queue whose guarantee covers need as well.
func (g *group) withinGuarantee(need *vector) bool {
	return g.queue != nil && g.queue.guaranteed && need.fitsBeside(&g.load, &g.queue.guarantee)
}

// borrows reports whether g holds more than its guarantee of some resource in loss.
func (g *group) borrows(loss *vector) bool {
	return g.queue == nil || !g.queue.guaranteed || !loss.fitsBeside(new(g.load.plus(loss, -1)), &g.queue.guarantee)
}

func (g *group) keepsGuaranteeWithout(loss *vector) bool {
	return g.queue == nil || !g.queue.guaranteed || new(g.load.plus(loss, -1)).ratioTo(&g.queue.guarantee) >= 1
}

// starvedBeside reports whether mine is so far below its sibling that it may take something from it.
func (t *queueTree) starvedBeside(mine, theirs *group, need *vector) bool {
	if mine.byAge || mine.rank.priority < theirs.rank.priority {
		return false
	}
	share := t.share(theirs, &theirs.load)
	return t.share(mine, &mine.load) < starvedBelow*share && t.share(mine, new(mine.load.plus(need, 1))) < share
}

// mayTake returns the cause for which k may have victim lose that much, if there is one.
func (t *queueTree) mayTake(k *ask, victim *App, loss *vector) cause {
	if victim == k.app || !victim.leaf.preemptible {
		return noCause
	}
	if k.class.master && victim.rescued && victim.load.plus(loss, -1) == victim.masters {
		return noCause
	}
	depth, need := fork(k.app, victim), &k.class.need
	mine, theirs := k.app.path[depth], victim.path[depth]
	borrowed, spare := true, true
	for _, g := range victim.path[depth:] {
		borrowed = borrowed && g.borrows(loss)
		spare = spare && g.keepsGuaranteeWithout(loss)
	}
	if borrowed && mine.withinGuarantee(need) {
		return forGuarantee
	}
	if !borrowed || !spare || !t.starvedBeside(mine, theirs, need) {
		return noCause
	}
	const rounding = 1e-9
	after := t.share(mine, new(mine.load.plus(need, 1))) - rounding
	if after <= starvedBelow*t.share(theirs, &theirs.load) || after <= t.share(theirs, new(theirs.load.plus(loss, -1))) {
		return forFairShare
	}
	return noCause
}

// outranks reports whether k has so much the better right to room that other may not reserve it.
func (t *queueTree) outranks(k *ask, other *App) bool {
	if k.app == other {
		return false
	}
	depth, need := fork(k.app, other), &k.class.need
	mine, theirs := k.app.path[depth], other.path[depth]
	if theirs.rank.share < 0 {
		return false
	}
	if mine.rank.priority > theirs.rank.priority || mine.withinGuarantee(need) {
		return true
	}
	return new(other.used.plus(&other.masters, -1)).ratioTo(&t.nodes.total) > 0 && t.starvedBeside(mine, theirs, need)
}

// mayEvict is mayTake for a container, and with it the rest of its gang. An app master goes only for a guarantee.
func (pl *planner) mayEvict(k *ask, c *Container) cause {
	if c.state != running {
		return noCause
	}
	if e := c.eviction; e != nil && e.forewarned && e.forID != k.app.spec.ID && pl.plan.purpose != lastResort {
		pl.plan.passedOver = true
		return noCause
	}
	if pl.plan.purpose == breakingDeadlock {
		if c.class.master && c.App.rank.seq > k.app.rank.seq && c.App.leaf.preemptible && pl.deadlocked(c.App) {
			return forProgress
		}
		return noCause
	}
	loss := &c.class.shape
	if c.gang != nil {
		loss = &vector{}
		for member := range c.withGang(running) {
			loss.add(&member.class.shape, 1)
		}
		pl.round.spend(len(c.gang.members) / 8)
	}
	why := pl.queues.mayTake(k, c.App, loss)
	if why == forFairShare && (c.class.master || c.takeovers >= maxTakeovers && k.app.hasLost) {
		return noCause
	}
	return why
}

// deadlocked reports whether the application has only its master, and its next ask would not fit even if all but the
// app masters ended.
func (pl *planner) deadlocked(a *App) bool {
	next := a.children.head()
	if next == nil || a.containers != 1 || a.used != a.masters {
		return false
	}
	c := next.ask.class
	if c.search.checkedInPass != pl.pass.number {
		c.search.checkedInPass, c.search.blockedByMasters = pl.pass.number, pl.nodes.blockedByMasters(c)
	}
	return c.search.blockedByMasters
}

// eachBorrower calls visit, until it returns false, with applications that k may be entitled to take from, the least
// deserving first. It looks only at those that part from k's at depth from or lower.
func (pl *planner) eachBorrower(k *ask, from int, visit func(*App) bool) {
	need := &k.class.need
	for _, mine := range k.app.path[from:] {
		guaranteed := mine.withinGuarantee(need)
		for e := mine.parent.children.tail(); e != nil && e.rank.share >= 0; e = e.previous() {
			pl.round.spend(1)
			if e == &mine.entry && guaranteed {
				continue
			}
			if guaranteed || pl.queues.starvedBeside(mine, e.group, need) {
				if !pl.eachAppUnder(e.group, visit) {
					return
				}
			} else if mine.byAge || e.rank.priority >= mine.rank.priority {
				break // those ahead of it hold less still
			}
		}
	}
}

func (pl *planner) eachAppUnder(g *group, visit func(*App) bool) bool {
	switch pl.round.spend(1); {
	case g.containers == 0 || g.rank.share < 0 || g.queue != nil && g.queue.isLeaf() && !g.queue.preemptible:
		return true
	case g.app != nil:
		return visit(g.app)
	}
	for e := g.children.tail(); e != nil; e = e.previous() {
		if !pl.eachAppUnder(e.group, visit) {
			return false
		}
	}
	return true
}

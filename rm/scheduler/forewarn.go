package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/resource"
)

// A forewarning is withdrawn this long after its grace, if the application hasn't asked by then.
const forewarningLasts = 30 * time.Second

// forewarn warns those whose room the first container of a new application is likely to need, along with the victims
// for its master. Otherwise it would wait out one grace for the master and then another. They are preempted only if the
// application does ask, and they are still the ones to go.
func (pr *preemptor) forewarn(a *App, master *class) {
	const likelyMiB = 1024
	likely := Ask{Shape: resource.Amount{Cores: max(master.amount.Cores, 1), MemoryMiB: max(master.amount.MemoryMiB, likelyMiB)}}
	likely = pr.queues.resolve(a.leaf, &a.spec, *cmp.Or(a.spec.Expected, &likely))
	k := &ask{app: a, class: pr.classes.classFor(&likely, a)}
	if !pr.planner.planFor(k, forewarning) {
		return
	}
	pr.planner.dropNeedlessVictims()
	victims := slices.Clone(pr.planner.plan.victims)
	pr.planner.undoVictims(0)
	pr.planner.withdrawPlan(k)
	for _, v := range victims {
		if c := v.container; c.eviction == nil {
			pr.evictor.announce(c, v.cause, a)
			c.eviction.forewarned, c.eviction.forApp = true, a
			a.forewarned, a.yetToAsk = append(a.forewarned, c), true
			pr.evictor.setTimer(c.eviction, c.eviction.killAt+forewarningLasts)
		}
	}
}

// setAside keeps the room of a forewarned container that has ended early, as at its SIGTERM, until the application
// asks. Lent again, it would take another grace to get back. It reports false if the room is not wanted.
func (ev *evictor) setAside(c *Container) bool {
	e := c.eviction
	if !e.forewarned || e.due == Never || !e.forApp.yetToAsk {
		return false
	}
	e.forApp.setAside = append(e.forApp.setAside, c)
	c.Node.setAside.add(&c.class.shape, 1)
	return true
}

// freeSetAside lets the room that was set aside for the application go to whoever is next in line.
func (ev *evictor) freeSetAside(a *App) {
	for _, c := range a.setAside {
		ev.setTimer(c.eviction, Never)
		if c.Node.setAside.add(&c.class.shape, -1); c.Node.slot >= 0 {
			ev.nodes.roomChanged(c.Node)
			ev.nodes.markDirty(c.Node)
		}
	}
	a.setAside, a.yetToAsk = nil, false
}

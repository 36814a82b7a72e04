package scheduler

import (
	"fmt"
	"iter"
	"slices"
	"time"
)

// eviction is the record of a container's preemption.
type eviction struct {
	victim *Container
	// due is when its timer fires: at killAt, or later for a container that is only forewarned.
	killAt, due time.Duration
	seq         uint64
	cause       cause
	// The application that the room is for.
	forID, forQueue string
	// forewarned is set until a promise counts on the container.
	forewarned bool
	forApp     *App // set along with it
}

// evictor takes a victim from its warning to its end: killed when its grace is over, or spared once no promise needs it.
type evictor struct {
	round  *round
	nodes  *nodeTable
	queues *queueTree

	scratch []*Container
}

// KillAt returns when a warned container will be preempted.
func (c *Container) KillAt() time.Duration {
	if c.eviction == nil {
		return Never
	}
	return c.eviction.killAt
}

// PreemptedFor says why the container was warned or preempted. It is empty if it wasn't.
func (c *Container) PreemptedFor() string {
	e := c.eviction
	switch {
	case e == nil:
		return ""
	case e.cause == forGuarantee:
		return fmt.Sprintf("%s needs the room, to restore the guarantee of queue %q", e.forID, e.forQueue)
	case e.cause == forFairShare:
		return fmt.Sprintf("%s in queue %q needs the room, having less than its fair share", e.forID, e.forQueue)
	}
	return fmt.Sprintf("the older %s needs the room, since app masters left none for their own containers", e.forID)
}

// withGang yields c and the other members of its gang, those that are in the given state.
func (c *Container) withGang(state containerState) iter.Seq[*Container] {
	return func(yield func(*Container) bool) {
		members := []*Container{c}
		if c.gang != nil {
			members = c.gang.members
		}
		for _, member := range members {
			if member.state == state && !yield(member) {
				return
			}
		}
	}
}

// setEvicting takes the container's room out of the loads, or puts it back.
func (c *Container) setEvicting(evicting bool) {
	sign, n := -1, c.Node
	if evicting {
		sign, n.victims = 1, append(n.victims, c)
	} else {
		n.victims = without(n.victims, c)
	}
	n.evicting.add(&c.class.shape, sign)
	for _, u := range c.App.totals {
		u.load.add(&c.class.shape, -sign)
	}
}

// spareIfNeedless puts a warned container and its gang back in the loads if every promise can be kept without them.
func (c *Container) spareIfNeedless() bool {
	if !c.Node.promised.isZero() && !c.class.shape.fitsIn(new(c.Node.prospect())) {
		return false
	}
	for member := range c.withGang(warned) {
		member.setEvicting(false)
	}
	needed := slices.ContainsFunc(c.App.limits, func(l *limit) bool {
		return l.capped && !l.totals.held.isZero() && !l.totals.load.fitsIn(&l.max)
	})
	for member := range c.withGang(warned) {
		n := member.Node
		needed = needed || !n.promised.fitsIn(new(new(n.prospect()).plus(&n.promised, 1)))
	}
	if needed {
		for member := range c.withGang(warned) {
			member.setEvicting(true)
		}
	}
	return !needed
}

// announce warns a container. One that was forewarned, or spared earlier in this call, just keeps its old deadline.
func (ev *evictor) announce(c *Container, why cause, forApp *App) {
	if c.eviction == nil {
		c.eviction = &eviction{victim: c, killAt: ev.round.now + c.App.leaf.grace, due: Never, seq: ev.round.nextSeq()}
		ev.round.out.Warned = append(ev.round.out.Warned, c)
	}
	e := c.eviction
	e.cause, e.forID, e.forQueue = why, forApp.spec.ID, forApp.leaf.path
}

func (ev *evictor) setTimer(e *eviction, at time.Duration) {
	ev.round.timers.cancel(e.due, e.seq)
	ev.round.timers.set(at, e.seq, e)
	e.due = at
}

// warn carries out a committed plan's choice of victim.
func (ev *evictor) warn(c *Container, why cause, forApp *App) {
	ev.announce(c, why, forApp)
	c.eviction.forewarned = false
	ev.setTimer(c.eviction, c.eviction.killAt)
	forApp.rescued = forApp.rescued || why == forProgress
	c.App.madeWay = c.App.madeWay || why == forProgress
	c.App.unlink(c)
	ev.nodes.roomChanged(c.Node)
	ev.queues.refresh(&c.App.group)
}

func (ev *evictor) spareNeedless(n *Node) {
	if len(n.victims) == 0 {
		return
	}
	victims := append(ev.scratch[:0], n.victims...)
	ev.scratch = victims
	for _, c := range slices.Backward(victims) {
		if c.state != warned || !c.spareIfNeedless() {
			continue
		}
		for member := range c.withGang(warned) {
			member.state = running
			member.App.link(member)
			ev.setTimer(member.eviction, Never)
			ev.nodes.roomChanged(member.Node)
			ev.round.out.Spared = append(ev.round.out.Spared, member)
		}
		ev.queues.refresh(&c.App.group)
		ev.round.changed = true
	}
}

// settleSpared leaves out of the decisions those that were spared only to be chosen again.
func (ev *evictor) settleSpared() {
	ev.round.out.Spared = slices.DeleteFunc(ev.round.out.Spared, func(c *Container) bool {
		if c.state != running || c.eviction == nil {
			return true
		}
		c.eviction = nil
		return false
	})
}

// endGrace kills a victim along with its gang, so that none of them is spared alone, or spares one only forewarned.
func (ev *evictor) endGrace(c *Container) {
	if c.eviction.due = Never; c.state == running {
		ev.round.out.Spared = append(ev.round.out.Spared, c)
	} else if c.state == released {
		ev.freeSetAside(c.eviction.forApp)
		return
	}
	for member := range c.withGang(warned) {
		member.state, c.App.hasLost = killed, true
		ev.setTimer(member.eviction, Never)
		ev.round.out.Preempted = append(ev.round.out.Preempted, member)
	}
}

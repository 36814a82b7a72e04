package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/packed"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// claim takes the current attempt's word that it has a container, until its node reports. It returns nil for one that is
// known to have ended, whose exit the app master then gets.
func (a *application) claim(id ids.Container, nodeName []byte) *container {
	if c := a.container(id); c != nil {
		return c
	}
	attempt, n := a.currentAttempt(), a.cluster.nodes.byName[string(nodeName)]
	if a.hasExit(id) {
		return nil
	}
	if id.Application == a.number && a.keeps(id.Attempt) && id.Epoch < a.cluster.config.Epoch && n != nil && n.awaited {
		return a.track(id, n, a.isMaster(id))
	}
	a.deliver(attempt.Number, lostExit(id.String(), "it was not on its node when the managers changed leader"), nil)
	return nil
}

// hasExit and isMaster run for each of millions of containers, so they seldom spell an id.
func (a *application) hasExit(id ids.Container) bool {
	return len(a.exits) > 0 && a.exits[id.String()].exit != nil
}

func (a *application) isMaster(id ids.Container) bool {
	return id.Sequence == 1 && id.String() == a.currentAttempt().GetContainer()
}

// reconcile makes this leader's picture of a node agree with its agent's, which is the truth.
func (n *node) reconcile(report *pb.NodeReport) {
	n.strays = nil
	_ = packed.EachGrant(report.Hello, func(grant packed.Grant) { // Attach has checked them.
		if c := n.confirm(&grant); c != nil {
			c.listed = true
			c.sendKill()
		} else {
			n.killStray(grant.Container.String())
		}
	})
	n.takeExits(report.Exits)
	for _, c := range slices.Backward(n.containers.all) {
		if !c.takeListed() && !c.unsent {
			c.exited(lostExit(c.id(), fmt.Sprintf("its node, %s, no longer had it when its agent reconnected", n.name)), nil)
		} else if c.application.over() {
			n.sendEnded(c.application.id)
		}
	}
	for _, id := range report.Hello.Applications {
		a := n.cluster.applications.get(id)
		if a == nil || a.over() {
			n.sendEnded(id)
		} else if !n.hosts(a) {
			n.host(a)
		}
		if a != nil {
			a.noteLogs(n)
		}
	}
}

// confirm returns a container that the agent reports, having booked it if it is an earlier leader's. It returns nil for a stray.
func (n *node) confirm(grant *packed.Grant) *container {
	cluster, id := n.cluster, grant.Container
	a := cluster.applications.byNumber[id.Application]
	if a == nil {
		return nil
	}
	c := a.container(id)
	if c != nil && c.node != n {
		return nil
	} else if c != nil && c.booked != nil {
		return c
	}
	claimed, givenUp := c != nil, id.Epoch >= cluster.config.Epoch || a.hasExit(id)
	if givenUp || !a.keeps(id.Attempt) || grant.Shape.Check() != nil || grant.Master != a.isMaster(id) {
		return nil
	}
	if !claimed {
		c = a.track(id, n, grant.Master)
	}
	c.priority = grant.Priority
	c.book(cluster.scheduler.Recover(a.scheduled, n.scheduled, scheduler.ContainerSpec{
		AskID: grant.Ask, Shape: grant.Shape, Master: grant.Master, Gang: grant.Gang, TimeLimit: milliseconds(grant.TimeLimitMs),
		Started: cluster.elapsed(cmp.Or(grant.GrantedMs, cluster.wall.UnixMilli())),
	}))
	if stopped := a.currentAttempt().GetStopped(); c.master && stopped != nil {
		// The last leader may not have got to send it. If it did, the earlier time holds.
		c.keepNotice(&notice{stopped.Cause, stopped.Message, cluster.now + pb.LongestNotice})
	}
	if !claimed && !c.master && a.session != nil && !a.ending {
		c.sendLease(c.grant()).Earlier = true
	}
	return c
}

func (n *node) killStray(id string) {
	if n.strays == nil {
		n.strays = map[string]bool{}
	}
	n.strays[id] = true
	orders := n.orders()
	orders.Kills = append(orders.Kills, &pb.Kill{Container: id, Cause: pb.Exit_CAUSE_APPLICATION_ENDED, Message: "it was given up while its node was out of touch"})
}

func (n *node) takeExits(exits []*pb.ContainerExit) {
	for _, reported := range exits {
		exit := reported.GetExit()
		id := exit.GetContainer()
		number, c := n.cluster.applications.container(id)
		switch a := n.cluster.applications.byNumber[number.Application]; {
		case c != nil && c.node == n:
			c.exited(exit, n)
		case n.strays[id]:
			delete(n.strays, id)
			n.acknowledge(id)
			n.update()
			n.reviewDrain()
		case a == nil || c != nil:
			n.acknowledge(id)
		case a.exits[id].exit != nil: // It is a repeat, or was given up for lost.
			a.exits[id] = pendingExit{a.exits[id].exit, n}
		case number.Epoch >= n.cluster.config.Epoch:
			n.acknowledge(id)
		default:
			a.deliver(number.Attempt, exit, n)
		}
	}
}

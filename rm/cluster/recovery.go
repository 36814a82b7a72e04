package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// claim takes the current attempt's word that it has a container, until its node reports. It returns nil for one that is
// known to have ended, whose exit the app master then gets.
func (a *application) claim(id ids.Container, nodeName string) *container {
	own := id.Application == a.number
	if c := a.byKey[keyOf(id)]; c != nil && own {
		return c
	}
	attempt, n := a.currentAttempt(), a.cluster.nodes.byName[nodeName]
	if len(a.exits) > 0 && a.exits[id.String()].exit != nil {
		return nil
	}
	if own && id.Attempt == attempt.Number && id.Epoch < a.cluster.config.Epoch && n != nil && n.awaited {
		return a.track(keyOf(id), n, id.Sequence == 1 && id.String() == attempt.Container)
	}
	a.deliver(attempt.Number, lostExit(id.String(), "it was not on its node when the managers changed leader"), nil)
	return nil
}

// reconcile makes this leader's picture of a node agree with its agent's, which is the truth.
func (n *node) reconcile(report *pb.NodeReport) {
	n.strays = nil
	for _, grant := range report.Hello.Grants {
		if c := n.confirm(grant); c != nil {
			c.listed = true
			c.sendKill()
		} else {
			n.killStray(grant.Container)
		}
	}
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
func (n *node) confirm(grant *pb.Grant) *container {
	cluster := n.cluster
	a, key := cluster.applications.ownerOf(grant.Container)
	if a == nil {
		return nil
	}
	c := a.byKey[key]
	if c != nil && c.node != n {
		return nil
	} else if c != nil && c.booked != nil {
		return c
	}
	shape, claimed := resource.FromProto(grant.Resources), c != nil
	givenUp := key.epoch >= cluster.config.Epoch || a.exits[grant.Container].exit != nil
	if givenUp || !a.mayGoOn(key.attempt) || shape.Check() != nil || grant.Master != (grant.Container == a.currentAttempt().Container) {
		return nil
	}
	if !claimed {
		c = a.track(key, n, grant.Master)
	}
	c.priority = grant.Priority
	c.book(cluster.scheduler.Recover(a.scheduled, n.scheduled, scheduler.ContainerSpec{
		AskID: grant.Ask, Shape: shape, Master: grant.Master, Gang: grant.Gang, TimeLimit: milliseconds(grant.TimeLimitMs),
		Started: cluster.elapsed(cmp.Or(grant.GrantedMs, cluster.wall.UnixMilli())),
	}))
	if stopped := a.currentAttempt().Stopped; c.master && stopped != nil {
		// The last leader may not have got to send it. If it did, the earlier time holds.
		c.notice = &notice{stopped.Cause, stopped.Message, cluster.now + pb.LongestNotice}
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
		a, key := n.cluster.applications.ownerOf(id)
		switch {
		case a != nil && a.byKey[key] != nil && a.byKey[key].node == n:
			a.byKey[key].exited(exit, n)
		case n.strays[id]:
			delete(n.strays, id)
			n.acknowledge(id)
			n.update()
			n.reviewDrain()
		case a == nil || a.byKey[key] != nil:
			n.acknowledge(id)
		case a.exits[id].exit != nil: // It is a repeat, or was given up for lost.
			a.exits[id] = pendingExit{a.exits[id].exit, n}
		case key.epoch >= n.cluster.config.Epoch:
			n.acknowledge(id)
		default:
			a.deliver(key.attempt, exit, n)
		}
	}
}

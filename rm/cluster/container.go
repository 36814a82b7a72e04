package cluster

import (
	"cmp"
	"slices"

	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/abridge"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const maxShownContainers = 1000

// container is a grant that has not ended. There can be millions, so it holds little.
type container struct {
	*page
	node *node
	// booked is nil while it is only claimed, which it can be only on an awaited node.
	booked *scheduler.Container
	// kill is the order that it has been given, which is repeated if its node attaches again.
	kill     *pb.Kill
	index    [2]int32 // by side
	priority int32
	slot     uint8
	master   bool
	// unsent is set while an app master's container waits for its attempt to be stored.
	unsent bool
	// listed is set only within an event, for those that a peer has named.
	listed bool
}

func (c *container) id() string {
	id := c.first
	id.Sequence += int64(c.slot)
	return id.String()
}

func (c *container) attempt() int32 { return c.first.Attempt }

func (c *container) takeListed() (listed bool) {
	listed, c.listed = c.listed, false
	return listed
}

func (l *containerList) views() (views []*pb.Container) {
	for _, c := range l.all[:min(len(l.all), maxShownContainers)] {
		if c.booked != nil {
			views = append(views, c.view(c.id()))
		}
	}
	slices.SortFunc(views, func(a, b *pb.Container) int { return cmp.Compare(a.Id, b.Id) })
	return views
}

func (c *container) view(id string) *pb.Container {
	return &pb.Container{
		Id: id, Node: c.node.name, Resources: c.resources(), GrantedMs: c.application.cluster.unixMilli(c.booked.Started()),
		DiskBytes: c.node.status.GetDiskBytes()[id],
	}
}

// resources must not be changed: an application's containers are mostly alike, and share it.
func (c *container) resources() *pb.Resources {
	a, shape := c.application, c.booked.Shape()
	if a.lastResources == nil || !a.lastShape.Equal(shape) {
		a.lastShape, a.lastResources = shape, shape.Proto()
	}
	return a.lastResources
}

func (c *container) book(booked *scheduler.Container) {
	c.booked, booked.Owner = booked, c
	c.count(1)
}

func (c *container) count(sign int32) {
	a := c.application
	a.meter.count(c.booked, sign)
	a.cluster.applications.views.touch(a)
	c.node.changed()
}

// newContainer names what the scheduler has granted to the current attempt.
func (a *application) newContainer(booked *scheduler.Container) *container {
	a.lastSequence++
	id := ids.Container{Application: a.number, Attempt: a.record.Application.Attempt, Epoch: a.cluster.config.Epoch, Sequence: a.lastSequence}
	c := a.track(id, booked.Node.Owner.(*node), booked.Master())
	c.book(booked)
	return c
}

// grant tells a new container's node and app master. A gang's members come in one step, and so in one message.
func (a *application) grant(booked *scheduler.Container) {
	if booked.Master() {
		a.launchMaster(booked)
		return
	}
	c := a.newContainer(booked)
	c.priority = a.session.asks[booked.AskID].Priority // Only a session has other asks.
	orders := c.node.orders()
	orders.Grants, a.session.follows = append(orders.Grants, c.sendLease(c.grant()).Grant), true
}

func (c *container) grant() *pb.Grant {
	a, booked := c.application, c.booked
	return &pb.Grant{
		Container: c.id(), Ask: booked.AskID, User: a.record.Application.User, Resources: c.resources(),
		Priority: c.priority, TimeLimitMs: booked.TimeLimit().Milliseconds(), Epoch: c.first.Epoch,
		Master: c.master, Gang: booked.Gang(), GrantedMs: a.cluster.unixMilli(booked.Started()), Paced: a.paces(c.master),
	}
}

func (c *container) sendLease(grant *pb.Grant) *pb.Lease {
	events, lease := c.application.events(), &pb.Lease{Grant: grant, Endpoint: c.node.record.Endpoint, Spot: c.node.spot}
	events.Leases = append(events.Leases, lease)
	return lease
}

// stop has the container killed. Its room stays booked until its exit is reported.
func (c *container) stop(cause pb.Exit_Cause, message string) {
	if c.kill == nil {
		c.kill = &pb.Kill{Container: c.id(), Cause: cause, Message: message}
		c.sendKill()
	}
}

func (c *container) sendKill() {
	if c.kill != nil {
		orders := c.node.orders()
		orders.Kills = append(orders.Kills, c.kill)
	}
}

func lostExit(id, message string) *pb.Exit {
	return &pb.Exit{Container: id, Cause: pb.Exit_CAUSE_LOST, Message: message}
}

// exited frees a container's room. reporter is the node that reported the exit, or nil if this leader concluded it.
func (c *container) exited(exit *pb.Exit, reporter *node) {
	a := c.application
	if c.booked != nil {
		c.release(exit)
	}
	if c.untrack(); a.ending && len(a.containers.all) == 0 {
		a.afterEnd(func() {
			if a.cluster.applications.byNumber[a.number] == a {
				a.store(nil) // It has the exits that came after its end.
			}
		})
	}
	a.dropContainersIfDone()
	a.deliver(c.attempt(), exit, reporter)
	c.node.reviewDrain()
}

func (c *container) release(exit *pb.Exit) {
	a, ended := c.application, c.view(exit.Container)
	if ended.Exit = withoutStderr(exit); a.ending {
		a.afterEnd(func() { a.noteLateEnded(ended) })
	} else {
		a.chargeEnded(c.booked)
		a.noteEnded(ended)
	}
	c.count(-1)
	a.cluster.scheduler.Release(c.booked)
}

// withoutStderr returns an exit that is small enough to keep.
func withoutStderr(e *pb.Exit) *pb.Exit {
	if len(e.StderrTail) == 0 && len(e.Message) <= 1<<10 {
		return e
	}
	return &pb.Exit{
		Container: e.Container, Cause: e.Cause, Code: e.Code, Signal: e.Signal, Message: abridge.Text(e.Message, 1<<10),
		PeakMemoryBytes: e.PeakMemoryBytes, RanMs: e.RanMs, Label: e.Label,
	}
}

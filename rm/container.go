package rm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/rm/store"
)

// container is a grant that has not ended. There can be millions, so it holds little.
type container struct {
	id          string
	application *application
	node        *node
	booked      *scheduler.Container
	// since is the scheduler's time of the grant, and grantedMs the wall clock's.
	since     time.Duration
	grantedMs int64
	epoch     int64
	attempt   int32
	priority  int32
	// unsent is set while an app master's container waits for its attempt to be stored.
	unsent bool
	// kill is the order that it has been given, which is repeated if its node reconnects.
	kill   *pb.Kill
	notice *notice
}

func (c *container) grant() *pb.Grant {
	return &pb.Grant{
		Container: c.id, Ask: c.booked.AskID, User: c.application.record.Application.User, Resources: c.booked.Shape().Proto(),
		Priority: c.priority, TimeLimitMs: c.booked.TimeLimit().Milliseconds(), Epoch: c.epoch,
		Master: c.booked.Master(), Gang: c.booked.Gang(), GrantedMs: c.grantedMs, Paced: c.application.paces(c.booked.Master()),
	}
}

func (l *leader) track(c *container) {
	a, n := c.application, c.node
	c.booked.Owner = c
	a.containers[c.id], n.containers[c.id] = c, c
	a.meter.count(c, 1)
	n.host(a)
}

// grant names what the scheduler granted, and tells each container's node and app master.
func (l *leader) grant(granted []*scheduler.Container) {
	for len(granted) > 0 {
		// One application's grants go out as one message, which a gang needs.
		a, run := granted[0].App.Owner.(*application), 1
		for run < len(granted) && granted[run].App == granted[0].App {
			run++
		}
		leases := make([]*pb.Lease, 0, run)
		var last *pb.Lease
		for _, booked := range granted[:run] {
			if last = l.grantOne(a, booked, last); last != nil {
				leases = append(leases, last)
			}
		}
		if len(leases) > 0 {
			a.tell(func(events *pb.MasterEvents) { events.Leases = append(events.Leases, leases...) })
		}
		granted = granted[run:]
	}
}

// grantOne returns nil for an app master's own container. previous is as for lease.
func (l *leader) grantOne(a *application, booked *scheduler.Container, previous *pb.Lease) *pb.Lease {
	n := booked.Node.Owner.(*node)
	var started *pb.Attempt
	if booked.Master() {
		started = a.nextAttempt()
	}
	a.lastSequence++
	c := &container{application: a, node: n, booked: booked, epoch: l.term.Meta.Epoch, attempt: a.record.Application.Attempt}
	c.since, c.grantedMs = l.now(), time.Now().UnixMilli()
	c.id = ids.Container{Application: a.number, Attempt: c.attempt, Epoch: c.epoch, Sequence: a.lastSequence}.String()
	l.track(c)
	if started != nil {
		started.Container, started.Node, c.unsent = c.id, n.name, true
		l.launchMaster(a, c)
		return nil
	}
	c.priority = a.session.asks[booked.AskID].Priority
	lease := l.lease(c, previous)
	n.order(func(orders *pb.NodeOrders) { orders.Grants = append(orders.Grants, lease.Grant) })
	return lease
}

// lease signs a grant. previous, if not nil, is the same attempt's last lease, whose node token may do again.
func (l *leader) lease(c *container, previous *pb.Lease) *pb.Lease {
	keys := l.nodeKeys(c.node)
	id := &pb.Identity{Kind: pb.Identity_KIND_APPLICATION, User: c.application.record.Application.User, Application: c.application.id, Attempt: c.attempt}
	lease := &pb.Lease{Grant: c.grant(), Endpoint: c.node.record.Endpoint, Spot: c.node.spot, SealedSecrets: c.application.sealedSecrets(keys)}
	if previous != nil && previous.Endpoint == lease.Endpoint {
		lease.NodeToken = previous.NodeToken
	} else {
		lease.NodeToken = keys.Sign(id).String()
	}
	id.Kind, id.Container = pb.Identity_KIND_GRANT, c.id
	lease.Signature = keys.Sign(id).String()
	return lease
}

// earlierLease is for a container that the app master may or may not have heard of.
func (l *leader) earlierLease(c *container) *pb.Lease {
	lease := l.lease(c, nil)
	lease.Earlier = true
	return lease
}

// adopt takes up a container that an agent reports and this leader doesn't know. It reports false if nobody wants it.
func (l *leader) adopt(n *node, grant *pb.Grant) bool {
	id, err := ids.ParseContainer(grant.Container)
	a := l.applications[id.Application.String()]
	shape := resource.FromProto(grant.Resources)
	// This leader knows all of its own grants that it has not given up for lost.
	if err != nil || a == nil || !a.isCurrent(id.Attempt) || id.Epoch >= l.term.Meta.Epoch || shape.Check() != nil {
		return false
	}
	_, givenUp := a.exits[grant.Container]
	if givenUp || a.containers[grant.Container] != nil || grant.Master != (grant.Container == a.currentAttempt().Container) {
		return false
	}
	c := &container{id: grant.Container, application: a, node: n, epoch: id.Epoch, attempt: id.Attempt, priority: grant.Priority}
	c.grantedMs = cmp.Or(grant.GrantedMs, time.Now().UnixMilli())
	c.since = l.sinceBegan(c.grantedMs)
	c.booked = l.scheduler.Recover(a.scheduled, n.scheduled, scheduler.ContainerSpec{
		AskID: grant.Ask, Shape: shape, Master: grant.Master, Gang: grant.Gang, TimeLimit: milliseconds(grant.TimeLimitMs),
		Started: c.since,
	})
	l.track(c)
	if stopped := a.currentAttempt().Stopped; grant.Master && stopped != nil {
		// The last leader may not have got to send it. If it did, the earlier time holds.
		c.notice = &notice{stopped.Cause, stopped.Message, l.now() + pb.LongestNotice}
	}
	switch s := a.session; {
	case s == nil || grant.Master:
	case s.released[c.id]:
		c.stop(pb.Exit_CAUSE_RELEASED, releasedMessage)
	case !n.awaited || s.held[c.id] != n.name:
		lease := l.earlierLease(c)
		a.tell(func(events *pb.MasterEvents) { events.Leases = append(events.Leases, lease) })
	}
	return true
}

// claim is a container that an application believes it has, on a node that has yet to report to this leader.
type claim struct {
	id          string
	application *application
	attempt     int32
}

// claim checks a container that an application believes it has, now or when its node reports.
func (l *leader) claim(a *application, id, nodeName string) {
	if _, ended := a.exits[id]; ended || a.containers[id] != nil {
		return
	}
	if n := l.nodes[nodeName]; n != nil && n.awaited {
		n.claims = append(n.claims, claim{id, a, a.record.Application.Attempt})
		n.host(a)
		return
	}
	l.deliver(a, a.record.Application.Attempt, lostExit(id, "it was not on its node when the managers changed leader"), nil)
}

func lostExit(id, message string) *pb.Exit {
	return &pb.Exit{Container: id, Cause: pb.Exit_CAUSE_LOST, Message: message}
}

const releasedMessage = "its app master gave it back"

// stop has the container killed. Its room stays booked until its exit is reported.
func (c *container) stop(cause pb.Exit_Cause, message string) {
	if c.kill == nil {
		c.kill = &pb.Kill{Container: c.id, Cause: cause, Message: message}
		c.sendKill()
	}
}

func (c *container) sendKill() {
	c.node.order(func(orders *pb.NodeOrders) { orders.Kills = append(orders.Kills, c.kill) })
}

// exited frees a container's room. reporter is the node that reported the exit, or nil if the rm concluded it.
func (l *leader) exited(c *container, exit *pb.Exit, reporter *node) {
	a := c.application
	ended := c.view(l)
	ended.Exit = withoutStderr(exit)
	if a.ending {
		last := len(a.containers) == 1
		a.afterEnd(func() { l.recordLateExit(a, ended, last) })
	} else {
		c.charge(a.record.Application, l.now())
		a.keepEnded(ended)
		l.storeUsageSoon(a)
	}
	a.meter.count(c, -1)
	l.scheduler.Release(c.booked)
	delete(a.containers, c.id)
	delete(c.node.containers, c.id)
	a.dropContainersIfDone()
	l.deliver(a, c.attempt, exit, reporter)
	l.reviewDrain(c.node)
}

// recordLateExit adds a container that outlived its application to the final record, which is stored again with the last.
func (l *leader) recordLateExit(a *application, ended *pb.Container, last bool) {
	a.ended = slices.Clone(a.record.Ended) // Views share the record's.
	a.keepEnded(ended)
	a.record.Ended, a.ended = a.ended, nil
	if last && l.applications[a.id] == a {
		l.term.Write(nil, store.PutApplication(a.record))
	}
}

// deliver takes an exit to whoever it concerns: the attempt that it ends, its app master, or nobody.
func (l *leader) deliver(a *application, attempt int32, exit *pb.Exit, reporter *node) {
	a.noteOutput(reporter, exit)
	switch {
	case a == nil || !a.isCurrent(attempt):
		reporter.acknowledge(exit.Container)
	case exit.Container == a.currentAttempt().Container:
		l.endAttempt(a, exit)
		// The node keeps the exit until what follows from it is stored.
		l.write(func() { reporter.acknowledge(exit.Container) })
	default:
		a.report(exit, reporter)
	}
}

// charge adds what the container has used to its application's totals.
func (c *container) charge(summary *pb.Application, now time.Duration) {
	shape, seconds := c.booked.Shape(), (now - c.since).Seconds()
	summary.CoreSeconds += float64(shape.Cores) * seconds
	summary.MemoryMibSeconds += float64(shape.MemoryMiB) * seconds
}

// withoutStderr returns an exit that is small enough to keep.
func withoutStderr(e *pb.Exit) *pb.Exit {
	if len(e.StderrTail) == 0 && len(e.Message) <= 1<<10 {
		return e
	}
	return &pb.Exit{
		Container: e.Container, Cause: e.Cause, Code: e.Code, Signal: e.Signal, Message: shorten(e.Message, 1<<10),
		PeakMemoryBytes: e.PeakMemoryBytes, RanMs: e.RanMs, Label: e.Label,
	}
}

// preempt passes on the scheduler's warnings and kills.
func (l *leader) preempt(decisions *scheduler.Decisions) {
	for _, booked := range decisions.Warned {
		l.warn(booked.Owner.(*container))
		l.noticeBeforePreemption(booked.Owner.(*container))
	}
	for _, booked := range decisions.Spared {
		c := booked.Owner.(*container)
		c.tell(&pb.Warning{Container: c.id, Withdrawn: true})
	}
	for _, booked := range decisions.Preempted {
		c := booked.Owner.(*container)
		l.evict(c, pb.Exit_CAUSE_PREEMPTED, preemptedMessage(c))
	}
	for _, booked := range decisions.Expired {
		booked.Owner.(*container).stop(pb.Exit_CAUSE_OVER_TIME, fmt.Sprintf("it ran past its time limit of %v", booked.TimeLimit()))
	}
}

func preemptedMessage(c *container) string { return "preempted: " + c.booked.PreemptedFor() }

func (l *leader) warn(c *container) {
	c.tell(&pb.Warning{Container: c.id, GraceMs: max(0, c.booked.KillAt()-l.now()).Milliseconds(), Reason: c.booked.PreemptedFor()})
}

func (c *container) tell(warning *pb.Warning) {
	if c.application.isCurrent(c.attempt) {
		c.application.tell(func(events *pb.MasterEvents) { events.Warnings = append(events.Warnings, warning) })
	}
}

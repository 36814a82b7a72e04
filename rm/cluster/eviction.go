package cluster

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// notice is the order to send a container SIGTERM ahead of a kill that is due. It can't be withdrawn.
type notice struct {
	cause   pb.Exit_Cause
	message string
	due     time.Duration
}

// preempt passes on the scheduler's warnings and kills.
func preempt(decisions *scheduler.Decisions) {
	for _, booked := range decisions.Warned {
		c := booked.Owner.(*container)
		c.warn()
		c.noticeBeforePreemption()
	}
	for _, booked := range decisions.Spared {
		c := booked.Owner.(*container)
		c.sendWarning(&pb.Warning{Container: c.id(), Withdrawn: true})
	}
	for _, booked := range decisions.Preempted {
		booked.Owner.(*container).evict(pb.Exit_CAUSE_PREEMPTED, preempted(booked))
	}
	for _, booked := range decisions.Expired {
		booked.Owner.(*container).stop(pb.Exit_CAUSE_OVER_TIME, overTime(booked.TimeLimit()))
	}
}

func preempted(booked *scheduler.Container) string { return "preempted: " + booked.PreemptedFor() }

func (c *container) warn() {
	grace := max(0, c.booked.KillAt()-c.application.cluster.now)
	c.sendWarning(&pb.Warning{Container: c.id(), GraceMs: grace.Milliseconds(), Reason: c.booked.PreemptedFor()})
}

func (c *container) sendWarning(warning *pb.Warning) {
	if c.wanted() {
		events := c.application.events()
		events.Warnings = append(events.Warnings, warning)
	}
}

// noticeBeforePreemption gives a warned container its notice when the time comes, unless it has been spared by then.
func (c *container) noticeBeforePreemption() {
	cluster, due := c.application.cluster, c.booked.KillAt()
	left := due - cluster.now
	if ahead := pb.NoticeWithin(left); ahead > 0 {
		cluster.setAlarm(new(alarm), left-ahead, func() {
			if c.tracked() && c.booked.KillAt() == due {
				c.giveNotice(&notice{pb.Exit_CAUSE_PREEMPTED, preempted(c.booked), due})
			}
		})
	}
}

// giveNotice also gives it to those that would end with the container: its gang, or all that an app master has.
func (c *container) giveNotice(n *notice) {
	if given := c.notice(); c.kill != nil || given != nil && given.due <= n.due {
		return
	}
	if c.setNotice(n); c.master && c.application.submission.GetKeepContainers() || !c.master && !c.booked.Gang() {
		return
	}
	shared := *n
	if shared.message = "another in its gang is stopping: " + n.message; c.master {
		shared.message = "its app master is stopping: " + n.message
	}
	for _, other := range c.application.containers.all {
		if other.notice() == nil && other.booked != nil && other.attempt() == c.attempt() && (c.master || other.booked.AskID == c.booked.AskID) {
			other.setNotice(&shared)
		}
	}
}

func (c *container) notice() *notice { return c.application.notices[c] }

func (c *container) keepNotice(n *notice) {
	if c.application.notices == nil {
		c.application.notices = map[*container]*notice{}
	}
	c.application.notices[c] = n
}

func (c *container) setNotice(n *notice) {
	if c.node.format < version.Format {
		return // Its agent knows only kills.
	}
	if c.keepNotice(n); c.markStopped(n.cause, n.message) {
		c.application.cluster.write(c.sendNotice)
	} else {
		c.sendNotice()
	}
}

func (c *container) sendNotice() {
	if n := c.notice(); n != nil && c.kill == nil {
		orders, left := c.node.orders(), max(n.due-c.application.cluster.now, 0)
		orders.Notices = append(orders.Notices, &pb.Kill{Container: c.id(), Cause: n.cause, Message: n.message, DueInMs: left.Milliseconds()})
	}
}

// evict kills a container for the cluster's reasons, and not for its application's.
func (c *container) evict(cause pb.Exit_Cause, message string) {
	c.markStopped(cause, message)
	c.stop(cause, message)
}

// markStopped reports whether c is the current app master. If so it stores that the cluster is stopping it, so that
// no leader believes what that says from here on: Spark's shutdown hook, for one, reports a failure. It gets no more
// containers, which would end with it and have had no notice.
func (c *container) markStopped(cause pb.Exit_Cause, message string) bool {
	a := c.application
	if !c.master || !a.isCurrent(c.attempt()) {
		return false
	}
	if current := a.currentAttempt(); current.Stopped == nil {
		current.Stopped = &pb.Exit{Cause: cause, Message: message}
		a.store(nil)
		a.cluster.scheduler.ClearAsks(a.scheduled)
	}
	return true
}

// asStopped blames the cluster for the exit of an app master that it was stopping, even one that overtook its SIGTERM.
func asStopped(attempt *pb.Attempt, exit *pb.Exit) *pb.Exit {
	if attempt.Stopped != nil {
		exit = proto.CloneOf(exit)
		exit.Cause, exit.Message = attempt.Stopped.Cause, attempt.Stopped.Message
	}
	return exit
}

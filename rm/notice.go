package rm

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

// notice is the order to send a container SIGTERM ahead of a kill that is due. It can't be withdrawn.
type notice struct {
	cause   pb.Exit_Cause
	message string
	due     time.Duration
}

// noticeBeforePreemption gives a warned container its notice when the time comes, unless it has been spared by then.
func (l *leader) noticeBeforePreemption(c *container) {
	due := c.booked.KillAt()
	left := due - l.now()
	ahead := pb.NoticeWithin(left)
	if ahead == 0 {
		return
	}
	go func() {
		if pause.For(l.term.Context(), left-ahead) {
			l.do(func() {
				if c.node.containers[c.id] == c && c.booked.KillAt() == due {
					l.giveNotice(c, &notice{pb.Exit_CAUSE_PREEMPTED, preemptedMessage(c), due})
				}
			})
		}
	}()
}

// giveNotice also gives it to those that would end with the container: its gang, or all that an app master has.
func (l *leader) giveNotice(c *container, n *notice) {
	if c.kill != nil || c.notice != nil && c.notice.due <= n.due {
		return
	}
	l.noticeOne(c, n)
	if !c.booked.Master() && !c.booked.Gang() {
		return
	}
	for _, other := range c.application.containers {
		if other.notice == nil && other.attempt == c.attempt && (c.booked.Master() || other.booked.AskID == c.booked.AskID) {
			l.noticeOne(other, n)
		}
	}
}

func (l *leader) noticeOne(c *container, n *notice) {
	if c.node.format < version.Format {
		return // Its agent knows only kills.
	}
	if c.notice = n; l.markStopped(c, n.cause, n.message) {
		l.write(func() { l.sendNotice(c) })
	} else {
		l.sendNotice(c)
	}
}

func (l *leader) sendNotice(c *container) {
	if n := c.notice; n != nil && c.kill == nil {
		order := &pb.Kill{Container: c.id, Cause: n.cause, Message: n.message, DueInMs: max(n.due-l.now(), 0).Milliseconds()}
		c.node.order(func(orders *pb.NodeOrders) { orders.Notices = append(orders.Notices, order) })
	}
}

// evict kills a container for the cluster's reasons, and not for its application's.
func (l *leader) evict(c *container, cause pb.Exit_Cause, message string) {
	l.markStopped(c, cause, message)
	c.stop(cause, message)
}

// markStopped reports whether c is the current app master. If so it stores that the cluster is stopping it, so that
// no leader believes what that says from here on: Spark's shutdown hook, for one, reports a failure. It gets no more
// containers, which would end with it and have had no notice.
func (l *leader) markStopped(c *container, cause pb.Exit_Cause, message string) bool {
	a := c.application
	if !c.booked.Master() || !a.isCurrent(c.attempt) {
		return false
	}
	if current := a.currentAttempt(); current.Stopped == nil {
		current.Stopped = &pb.Exit{Cause: cause, Message: message}
		l.term.Write(nil, store.PutApplication(a.record))
		l.scheduler.ClearAsks(a.scheduled)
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

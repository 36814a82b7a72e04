package cluster

import (
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

// SetPriority changes an application's place in its queue, and is answered once that is stored.
// One that has ended is left as it is.
type SetPriority struct {
	Call[*pb.Application]
	Target
	Priority int32
}

func (e *SetPriority) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	} else if !a.live() {
		return e.answer(c, a.summary())
	}
	if err := c.scheduler.SetPriority(a.scheduled, e.Priority); err != nil {
		return refusal(err)
	}
	c.audit(e.User, "set application's priority", zap.String("application", a.id), zap.Int32("priority", e.Priority))
	a.record.Application.Priority = e.Priority
	a.changed()
	a.store(func() { e.finish(c, a.summary(), nil) })
	return nil
}

// SetTimeLeft replaces an application's time limit. Once that is stored, it is answered with how much of Left the
// queue's own limit takes away.
type SetTimeLeft struct {
	Call[time.Duration]
	Target
	Left time.Duration
}

func (e *SetTimeLeft) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	} else if !a.live() {
		a.afterEnd(func() { e.fail(c, a.overError()) })
		return nil
	}
	limit := c.scheduler.SetTimeLeft(a.scheduled, c.now, e.Left)
	c.audit(e.User, "set application's time limit", zap.String("application", a.id), zap.Duration("limit", limit))
	a.chargeUser(-1)
	a.submission = proto.CloneOf(a.submission)
	a.submission.TimeLimitMs = max(limit.Milliseconds(), 1)
	a.chargeUser(1)
	return e.answerOnceStored(c, limit-a.scheduled.TimeLimit(), records.PutSubmission(a.id, a.submission))
}

// FailAttempt ends an attempt as if its app master had failed, and is answered once what follows is stored.
// One that has ended is left as it is.
type FailAttempt struct {
	Call[Done]
	Target
	Number int32
}

func (e *FailAttempt) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	}
	if a.isCurrent(e.Number) {
		c.audit(e.User, "fail attempt", zap.String("application", a.id), zap.Int32("attempt", e.Number))
		if why := "was failed by " + e.User.Name; a.clientMode() {
			a.end(pb.Application_FAILED, "its only attempt "+why)
		} else {
			a.endAttempt(&pb.Exit{Code: 1, Message: why})
		}
	}
	return e.answerOnceStored(c, Done{})
}

package cluster

import (
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

// Kill ends an application, and is answered once an end is stored.
type Kill struct {
	Call[*pb.Application]
	Target
	Reason string
}

func (e *Kill) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	}
	if a.live() {
		why := "killed by " + e.User.Name
		if e.Reason != "" {
			why += ": " + e.Reason
		}
		c.audit(e.User, "kill application", zap.String("application", a.id))
		a.end(pb.Application_KILLED, why)
	}
	a.afterEnd(func() { e.finish(c, a.summary(), nil) })
	return nil
}

// Move takes an application, with its containers, to another queue.
type Move struct {
	Call[*pb.Application]
	Target
	Queue string
}

func (e *Move) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	}
	if !a.live() {
		a.afterEnd(func() { e.fail(c, a.overError()) })
		return nil
	}
	queue, err := c.scheduler.CheckMove(a.scheduled, e.Queue, e.User.Name, e.User.Groups, e.User.Admin, firstAsks(a.submission)...)
	if err != nil {
		return refusal(err)
	}
	c.audit(e.User, "move application", zap.String("application", a.id), zap.String("from", a.record.Application.Queue), zap.String("to", queue))
	c.scheduler.MoveApp(a.scheduled, queue)
	a.record.Application.Queue = queue
	a.changed()
	a.store(func() { e.finish(c, a.summary(), nil) })
	return nil
}

// Revoked ends the applications of a user whose revocation is stored. If the term ends first, the next leader does.
type Revoked struct {
	Call[Done]
	User string
}

func (e *Revoked) apply(c *Cluster) error {
	// The empty write waits for submissions that were accepted before the revocation, and are being stored.
	c.write(func() { c.endApplicationsOf(e.User, c.config.ClusterMs, func() { e.finish(c, Done{}, nil) }) })
	return nil
}

func (c *Cluster) endApplicationsOf(user string, clusterMs int64, done func()) {
	for _, a := range c.applications.live() {
		if a.number.Cluster <= clusterMs && (a.record.Application.User == user || a.record.Submitter == user) {
			a.end(pb.Application_KILLED, "the user "+user+" was revoked")
		}
	}
	c.write(done, records.DeleteRevocation(user))
}

// checkNotRevoked catches a user who was revoked while their call was on its way.
func (c *Cluster) checkNotRevoked(user string) error {
	if c.facts.Users[user] == nil {
		return RevokedError(user)
	}
	return nil
}

// RevokedError refuses what is done for a user who is no longer in the directory.
func RevokedError(user string) error {
	return status.Errorf(codes.Unauthenticated, "the user %s has been revoked", user)
}

package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/abridge"
	"github.com/bobbin/bobbin/rm/records"
)

// Finish is an app master's last word. It is answered once what follows is stored.
type Finish struct {
	Call[Done]
	Attempt
	Request *pb.FinishAttempt
	// ByYARN says that a success may only be the end of a watched driver's session.
	ByYARN bool
}

func (e *Finish) apply(c *Cluster) error {
	request := e.Request
	if a := c.applications.get(e.Application); a != nil && e.ByYARN && request.State == pb.Application_SUCCEEDED && a.stopSession(e.Number) {
		return e.answerOnceStored(c, Done{})
	} else if a != nil && a.record.Application.State == request.State && a.record.Application.Attempt == e.Number {
		return e.answer(c, Done{}) // It is a repeat of a call whose answer was lost.
	}
	a, err := e.find(c)
	switch {
	case err != nil:
		return err
	case a.currentAttempt().Stopped != nil: // Its container's exit ends the attempt.
	case request.Retry && request.State == pb.Application_FAILED && !a.clientMode() && a.failuresLeft() > 1:
		a.endAttempt(&pb.Exit{Code: 1, Message: request.Diagnostics})
	default:
		summary := a.record.Application
		summary.TrackingUrl = cmp.Or(abridge.Text(request.TrackingUrl, maxMasterText), summary.TrackingUrl)
		why := request.Diagnostics
		if e.ByYARN && request.State == pb.Application_FAILED {
			why += a.lastContainerFailure()
		}
		a.end(request.State, why)
	}
	return e.answerOnceStored(c, Done{})
}

// lastContainerFailure is for the app masters of YARN's frameworks, which often say only that a task failed.
func (a *application) lastContainerFailure() string {
	for _, c := range slices.Backward(a.ended) {
		if c.Exit.OwnFault() {
			return fmt.Sprintf("\nthe last container to fail was %s, on %s: %s", cmp.Or(c.Exit.Label, c.Id), c.Node, c.Exit.Summary())
		}
	}
	return ""
}

// SaveCheckpoint stores what an app master leaves for the next attempt, and charges its user.
type SaveCheckpoint struct {
	Call[Done]
	Attempt
	Data []byte
}

func (e *SaveCheckpoint) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	}
	user := a.record.Application.User
	if err := c.checkRecordRoom(user, len(e.Data)-len(a.checkpoint)); err != nil {
		return err
	}
	// It is charged while on its way too, or many at once would all pass.
	load := c.applications.loads[user]
	load.bytes += conf.Size(len(e.Data))
	c.try(func(err error) {
		if load.bytes -= conf.Size(len(e.Data)); err == nil && !a.over() {
			load.bytes += conf.Size(len(e.Data) - len(a.checkpoint))
			a.checkpoint = e.Data
		}
		e.finish(c, Done{}, err)
	}, records.PutCheckpoint(a.id, e.Data))
	return nil
}

// Describe stores what an app master has learnt of its application.
type Describe struct {
	Call[Done]
	Attempt
	Description *pb.Description
}

func (e *Describe) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	}
	summary := a.record.Application
	summary.Name = cmp.Or(abridge.Text(e.Description.Name, MaxName), summary.Name)
	summary.Engine = cmp.Or(abridge.Text(e.Description.Engine, maxEngine), summary.Engine)
	a.changed()
	return e.answerOnceStored(c, Done{}, records.PutApplication(a.record))
}

// GetAttempt succeeds only for an application's current attempt.
type GetAttempt struct {
	Call[AttemptReport]
	Attempt
}

// AttemptReport must not be changed.
type AttemptReport struct {
	Submission *pb.Submission
	// Groups were its user's when it was submitted.
	Groups []string
	// Nodes counts those of the cluster that are not lost.
	Nodes int32
	// Headroom is how much more the application could have now, without preemption.
	Headroom resource.Amount
	Priority int32
}

func (e *GetAttempt) apply(c *Cluster) error {
	a, err := e.find(c)
	if err != nil {
		return err
	}
	return e.answer(c, AttemptReport{a.submission, a.record.Groups, c.nodes.live, c.scheduler.Headroom(a.scheduled), a.record.Application.Priority})
}

package cluster

import (
	"cmp"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/abridge"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// The longest name and engine that an application may have.
const MaxName, maxEngine = 1024, 512

// submissionKey tells a repeated submission from a new one.
type submissionKey struct{ submitter, key string }

func (a *application) submissionKey() submissionKey {
	return submissionKey{a.record.Submitter, a.record.SubmissionKey}
}

// Submit is a well-formed submission. It is answered once it is stored, with the identity of its latest attempt.
type Submit struct {
	Call[*pb.Identity]
	// Owner is Submitter, unless that is a service account.
	Submitter, Owner *pb.User
	Submission       *pb.Submission
}

func (e *Submit) apply(c *Cluster) (err error) {
	a := c.applications.byKey[submissionKey{e.Submitter.Name, cmp.Or(e.Submission.Application, e.Submission.Key)}]
	if a == nil {
		if a, err = e.accept(c); err != nil {
			return err
		}
		a.storeSubmission()
	}
	if !c.applications.storing[a.number] {
		return e.answer(c, a.identity())
	}
	a.whenStored = append(a.whenStored, func(err error) { e.finish(c, a.identity(), err) })
	return nil
}

// accept checks a new submission against the cluster's rules.
func (e *Submit) accept(c *Cluster) (*application, error) {
	s, owner := e.Submission, e.Owner
	if err := cmp.Or(c.checkNotRevoked(e.Submitter.Name), c.checkLoad(owner.Name, s)); err != nil {
		return nil, err
	}
	if s.AtMostOnce && c.facts.Format < version.Format {
		return nil, status.Error(codes.FailedPrecondition, pb.AtMostOnceTooEarly)
	}
	if len(s.MasterLabels) > 0 && c.facts.Format < version.Format {
		return nil, errNotFinalized("an app master's node label")
	}
	queue, err := c.scheduler.Place(scheduler.AppSpec{
		User: owner.Name, Groups: owner.Groups, Queue: s.Queue, Priority: s.Priority, TimeLimit: milliseconds(s.TimeLimitMs), YARN: byYARN(s),
	}, firstAsks(s)...)
	if err != nil {
		return nil, refusal(err)
	}
	number, err := c.idFor(s)
	if err != nil {
		return nil, err
	}
	a := &application{cluster: c, id: number.String(), number: number, submission: s}
	a.record = &pb.ApplicationRecord{
		Application: &pb.Application{
			Id: a.id, Name: s.Name, User: owner.Name, Queue: queue, Type: s.Type, Tags: s.Tags, Engine: abridge.Text(s.Engine, maxEngine),
			Priority: s.Priority, ClientMode: s.Master == nil, SubmittedMs: c.wall.UnixMilli(),
		},
		Groups: owner.Groups, Submitter: e.Submitter.Name, SubmissionKey: cmp.Or(s.Application, s.Key, a.id),
	}
	if a.clientMode() {
		a.nextAttempt()
	}
	return a, nil
}

func (a *application) storeSubmission() {
	r := &a.cluster.applications
	r.byKey[a.submissionKey()], r.storing[a.number] = a, true
	a.chargeUser(1)
	a.cluster.try(func(err error) {
		if delete(r.storing, a.number); err != nil {
			delete(r.byKey, a.submissionKey())
			a.chargeUser(-1)
			a.stored(err)
			return
		}
		r.remember(a)
		a.stored(nil)
		a.activate()
	}, records.PutApplication(a.record), records.PutSubmission(a.id, a.submission))
}

// byYARN tells YARN's clients from ours, since only they reserve an id first.
func byYARN(submission *pb.Submission) bool { return submission.Application != "" }

// firstAsks are those that each attempt is known to make.
func firstAsks(submission *pb.Submission) (asks []scheduler.Ask) {
	if submission.Master != nil {
		asks = append(asks, masterAskOf(submission))
	}
	if expected := expectedAsk(submission); expected != nil {
		asks = append(asks, *expected)
	}
	return asks
}

func expectedAsk(submission *pb.Submission) *scheduler.Ask {
	if submission.ExpectedAsk == nil {
		return nil
	}
	ask := askOf(submission.ExpectedAsk)
	ask.Count = max(ask.Count, 1)
	return &ask
}

// Reserve asks for an id that no other application has or will be given, to be named in a submission.
type Reserve struct{ Call[Reservation] }

// Reservation also has the most of each resource that any node has, within the queues' limits on YARN's asks.
type Reservation struct {
	Application string
	Largest     *pb.Resources
}

func (e *Reserve) apply(c *Cluster) error {
	largest := c.nodes.largest()
	cores, memory := c.scheduler.YARNMaximum()
	largest.Cores, largest.MemoryMib = min(largest.Cores, cmp.Or(cores, largest.Cores)), min(largest.MemoryMib, cmp.Or(memory, largest.MemoryMib))
	return e.answer(c, Reservation{c.nextID().String(), largest})
}

func (c *Cluster) lastID() ids.Application {
	return ids.Application{Cluster: c.config.ClusterMs, Sequence: c.applications.lastSequence}
}

func (c *Cluster) nextID() ids.Application {
	c.applications.lastSequence++
	return c.lastID()
}

func (c *Cluster) idFor(submission *pb.Submission) (ids.Application, error) {
	if submission.Application == "" {
		return c.nextID(), nil
	}
	switch number, err := ids.ParseApplication(submission.Application); {
	case err != nil:
		return number, invalid.Err(err)
	case number.Compare(c.lastID()) > 0 || number == ids.Application{}:
		return number, invalid.Errorf("the id %s has not been reserved", number)
	case c.applications.byNumber[number] != nil || c.applications.storing[number]:
		return number, status.Errorf(codes.PermissionDenied, "the id %s is taken", number)
	default:
		return number, nil
	}
}

// refusal gives one of the scheduler's errors its gRPC code.
func refusal(err error) error {
	code := codes.InvalidArgument
	if refused, ok := errors.AsType[*scheduler.Refusal](err); ok {
		switch refused.Kind {
		case scheduler.Denied:
			code = codes.PermissionDenied
		case scheduler.QueueFull:
			code = codes.ResourceExhausted
		case scheduler.QueueStopped, scheduler.NeverFits:
			code = codes.FailedPrecondition
		case scheduler.Invalid, scheduler.UnknownQueue:
		}
	}
	return status.Error(code, err.Error())
}

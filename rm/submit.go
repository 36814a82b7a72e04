package rm

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/rm/store"
)

const (
	maxSubmission = conf.MiB
	// One user's live submissions may take this much of etcd.
	maxUserSubmissions = 128 * conf.MiB
	maxName            = 1024
	maxEngine          = 512
	maxTags            = 32
	maxTag             = 256
	maxTimeLimit       = 100 * 365 * day
)

// submissionKey tells a repeated submission from a new one.
type submissionKey struct{ submitter, key string }

func (a *application) submissionKey() submissionKey {
	return submissionKey{a.record.Submitter, a.record.SubmissionKey}
}

// userLoad is one user's live applications.
type userLoad struct {
	applications int
	bytes        conf.Size
}

func (l *leader) chargeUser(a *application, sign int) {
	name := a.record.Application.User
	load := l.userLoad[name]
	if load == nil {
		load = new(userLoad)
		l.userLoad[name] = load
	}
	load.applications += sign
	load.bytes += conf.Size(sign * (proto.Size(a.submission) + len(a.checkpoint)))
	if load.applications == 0 {
		delete(l.userLoad, name)
	}
}

// submissionBlobs names the blobs of a submission that has been checked, whose ProxyUser is its owner.
func submissionBlobs(submission *pb.Submission) []blobs.Name {
	var names []blobs.Name
	for _, file := range slices.Concat(submission.Master.GetFiles(), submission.Files) {
		if name, err := blobs.ByHash(submission.ProxyUser, file.Blob); err == nil {
			names = append(names, name)
		}
	}
	return names
}

func checkSubmission(s *pb.Submission) error {
	switch size := conf.Size(proto.Size(s)); {
	case size > maxSubmission:
		return invalidf("the submission is %v with its arguments, environment and settings; the limit is %v. Put large data in a file and pass it with --files", size, maxSubmission)
	case len(s.Name) > maxName:
		return invalidf("the application's name is %d bytes; the limit is %d", len(s.Name), maxName)
	case len(s.Tags) > maxTags || slices.ContainsFunc(append([]string{s.Type, s.Key}, s.Tags...), func(tag string) bool { return len(tag) > maxTag }):
		return invalidf("an application may have %d tags; each, like its type and key, may be %d bytes", maxTags, maxTag)
	case s.TimeLimitMs < 0 || s.TimeLimitMs > maxTimeLimit.Milliseconds():
		return invalidf("the time limit must be between 0 and 100 years")
	case s.Master != nil && len(s.Master.Command) == 0:
		return invalidf("the app master has no command")
	}
	return nil
}

func (s applicationService) Submit(ctx context.Context, submission *pb.Submission) (*pb.Submitted, error) {
	caller, owner, err := s.m.actingFor(ctx, submission.ProxyUser)
	if err != nil {
		return nil, err
	}
	if err := checkSubmission(submission); err != nil {
		return nil, err
	}
	submitter, _ := userOrParent(ctx) // It has been checked.
	submission.ProxyUser, submission.Parent = owner.Name, submitter.Application
	for _, name := range submissionBlobs(submission) {
		file, err := s.m.blobs.Read(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, status.Errorf(codes.FailedPrecondition, "the submission names a file that has not been uploaded: %s", name)
		} else if err != nil {
			return nil, err
		}
		_ = file.Close()
	}
	id, err := await(ctx, s.m, func(l *leader, answer func(*pb.Identity, error)) {
		l.submit(caller, owner, submission, func(a *application, err error) {
			if err != nil {
				answer(nil, err)
			} else {
				answer(a.attemptIdentity(), nil)
			}
		})
	})
	if err != nil {
		return nil, err
	}
	submitted := &pb.Submitted{Application: id.Application}
	if submission.Master == nil {
		directory := s.m.store.Directory()
		submitted.Credentials, err = s.m.attemptCredentials(id, s.m.authority.Cluster(directory.Addresses()), directory.Keys)
	}
	return submitted, err
}

// reserveID returns an id that no other application has or will be given.
func (l *leader) reserveID() ids.Application {
	l.lastSequence++
	return ids.Application{Cluster: l.term.Meta.ClusterMs, Sequence: l.lastSequence}
}

func (l *leader) submit(caller, owner *pb.User, submission *pb.Submission, answer func(*application, error)) {
	key := submissionKey{caller.Name, cmp.Or(submission.Application, submission.Key)}
	a := l.submissions[key]
	if a != nil && l.applications[a.id] == a {
		answer(a, nil)
		return
	}
	if a == nil {
		var err error
		if a, err = l.accept(caller, owner, submission); err != nil {
			answer(nil, err)
			return
		}
	}
	a.whenStored = append(a.whenStored, func(err error) { answer(a, err) })
}

// accept checks a new submission against the cluster's rules and starts to store it.
func (l *leader) accept(caller, owner *pb.User, submission *pb.Submission) (*application, error) {
	if err := l.checkNotRevoked(caller); err != nil {
		return nil, err
	}
	if err := l.checkLoad(owner.Name, submission); err != nil {
		return nil, err
	}
	if submission.AtMostOnce && !l.finalized() {
		return nil, status.Error(codes.FailedPrecondition, pb.AtMostOnceTooEarly)
	}
	var asks []scheduler.Ask
	if submission.Master != nil {
		asks = append(asks, masterAskOf(submission))
	}
	if expected := expectedAsk(submission); expected != nil {
		asks = append(asks, *expected)
	}
	queue, err := l.scheduler.Place(scheduler.AppSpec{
		User: owner.Name, Groups: owner.Groups, Queue: submission.Queue, Priority: submission.Priority, TimeLimit: milliseconds(submission.TimeLimitMs),
	}, asks...)
	if err != nil {
		return nil, refusal(err)
	}
	number, err := l.idFor(submission)
	if err != nil {
		return nil, err
	}
	a := &application{id: number.String(), number: number, submission: submission}
	a.record = &pb.ApplicationRecord{
		Application: &pb.Application{
			Id: a.id, Name: submission.Name, User: owner.Name, Queue: queue, Type: submission.Type, Tags: submission.Tags,
			Engine:   shorten(submission.Engine, maxEngine),
			Priority: submission.Priority, ClientMode: submission.Master == nil, SubmittedMs: time.Now().UnixMilli(),
		},
		Groups: owner.Groups, Submitter: caller.Name, SubmissionKey: cmp.Or(submission.Application, submission.Key, a.id),
	}
	if a.clientMode() {
		a.nextAttempt()
	}
	l.submissions[a.submissionKey()], l.storing[number] = a, true
	l.chargeUser(a, 1)
	l.try(func(err error) {
		delete(l.storing, number)
		if err != nil {
			delete(l.submissions, a.submissionKey())
			l.chargeUser(a, -1)
			a.stored(err)
			return
		}
		l.remember(a)
		a.stored(nil)
		l.activate(a)
	}, store.PutApplication(a.record), store.PutSubmission(a.id, submission))
	return a, nil
}

func expectedAsk(submission *pb.Submission) *scheduler.Ask {
	if submission.ExpectedAsk == nil {
		return nil
	}
	ask := askOf(submission.ExpectedAsk)
	ask.Count = max(ask.Count, 1)
	return &ask
}

func (l *leader) idFor(submission *pb.Submission) (ids.Application, error) {
	if submission.Application == "" {
		return l.reserveID(), nil
	}
	number, err := ids.ParseApplication(submission.Application)
	if err != nil {
		return number, invalid(err)
	}
	if number.Compare(ids.Application{Cluster: l.term.Meta.ClusterMs, Sequence: l.lastSequence}) > 0 {
		return number, invalidf("the id %s has not been reserved", number)
	}
	if l.applications[submission.Application] != nil || l.storing[number] {
		return number, status.Errorf(codes.PermissionDenied, "the id %s is taken", number)
	}
	return number, nil
}

func (l *leader) checkLoad(user string, submission *pb.Submission) error {
	load := l.userLoad[user]
	switch {
	case load == nil:
		return nil
	case load.applications >= l.config.MaxUserApplications:
		return status.Errorf(codes.ResourceExhausted, "%s has %d applications waiting or running, the most that rm.maxUserApplications allows; wait for some to end", user, load.applications)
	}
	return l.checkRecordRoom(user, proto.Size(submission))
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

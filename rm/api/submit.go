package api

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/leader"
)

const (
	maxSubmission = conf.MiB
	maxTags       = 32
	maxTag        = 256
)

func checkSubmission(s *pb.Submission) error {
	switch size := conf.Size(proto.Size(s)); {
	case size > maxSubmission:
		return invalid.Errorf("the submission is %v with its arguments, environment and settings; the limit is %v. Put large data in a file and pass it with --files", size, maxSubmission)
	case len(s.Name) > cluster.MaxName:
		return invalid.Errorf("the application's name is %d bytes; the limit is %d", len(s.Name), cluster.MaxName)
	case len(s.Tags) > maxTags || slices.ContainsFunc(append([]string{s.Type, s.Key}, s.Tags...), func(tag string) bool { return len(tag) > maxTag }):
		return invalid.Errorf("an application may have %d tags; each, like its type and key, may be %d bytes", maxTags, maxTag)
	case s.TimeLimitMs < 0 || s.TimeLimitMs > maxTimeLimit.Milliseconds():
		return invalid.Errorf("the time limit must be between 0 and 100 years")
	case s.FailureValidityMs < 0 || s.FailureValidityMs > maxTimeLimit.Milliseconds():
		return invalid.Errorf("the validity interval of failures must be between 0 and 100 years")
	case s.Master != nil && len(s.Master.Command) == 0:
		return invalid.Errorf("the app master has no command")
	}
	return nil
}

// Submit returns once the application is stored. In client mode it also returns the app master's credentials.
func (s Applications) Submit(ctx context.Context, submission *pb.Submission) (*pb.Submitted, error) {
	caller, owner, err := s.Callers.ActingFor(ctx, submission.ProxyUser)
	if err != nil {
		return nil, err
	}
	if err := checkSubmission(submission); err != nil {
		return nil, err
	}
	submitter, _ := identity.UserOrParent(ctx) // It has been checked.
	submission.ProxyUser, submission.Parent = owner.Name, submitter.Application
	for _, name := range blobs.OfSubmission(submission) {
		file, err := s.Blobs.Read(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, status.Errorf(codes.FailedPrecondition, "the submission names a file that has not been uploaded: %s", name)
		} else if err != nil {
			return nil, err
		}
		_ = file.Close()
	}
	l, err := s.Role.Leading()
	if err != nil {
		return nil, err
	}
	if err := s.Renewer.Admit(ctx, l, owner.Name, submission); err != nil {
		return nil, err
	}
	id, err := leader.Ask(ctx, l, &cluster.Submit{Submitter: caller, Owner: owner, Submission: submission})
	if err != nil {
		return nil, err
	}
	submitted := &pb.Submitted{Application: id.Application}
	if submission.Master == nil {
		submitted.Credentials, err = s.Issuer.AttemptCredentials(id)
	}
	return submitted, err
}

package api

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/internal/redact"
	"github.com/bobbin/bobbin/rm/leader"
)

// Applications is what users do with theirs.
type Applications struct{ *Manager }

// Inspect returns an application that the calling user may manage. With why, it says what that waits for.
func (s Applications) Inspect(ctx context.Context, id string, why bool) (cluster.ApplicationReport, error) {
	return s.inspect(ctx, id, &cluster.GetApplication{Why: why})
}

func (s Applications) inspect(ctx context.Context, id string, request *cluster.GetApplication) (_ cluster.ApplicationReport, err error) {
	if request.Target, err = s.Callers.Target(ctx, id); err != nil {
		return cluster.ApplicationReport{}, err
	}
	return leader.Ask(ctx, s.Role, request)
}

// Report is Get without the details. An app master's report token is good for it too, and for nothing else.
func (s Applications) Report(ctx context.Context, id string) (cluster.ApplicationReport, error) {
	bearer, notMaster := rpc.Caller(ctx, pb.Identity_KIND_REPORT)
	request := &cluster.GetApplication{Why: true, UpToNow: true}
	if notMaster != nil {
		return s.inspect(ctx, id, request)
	} else if id != bearer.Application {
		return cluster.ApplicationReport{}, status.Errorf(codes.PermissionDenied, "the app master of %s may read no other application's report", bearer.Application)
	}
	if _, err := leader.Ask(ctx, s.Role, &cluster.GetAttempt{Attempt: cluster.AttemptOf(bearer)}); err != nil {
		return cluster.ApplicationReport{}, err
	}
	request.Target = cluster.Target{User: &pb.User{Name: bearer.User}, Application: id}
	return leader.Ask(ctx, s.Role, request)
}

// Get is Inspect with the details.
func (s Applications) Get(ctx context.Context, ref *pb.ApplicationRef) (*pb.Application, error) {
	report, err := s.inspect(ctx, ref.Application, &cluster.GetApplication{Why: true, Details: true, UpToNow: true})
	// An ended application's too, since what counts as a secret may have grown since they were stored.
	if err == nil {
		report.Details.Conf = redact.Conf(report.Details.Conf)
		s.addLastError(ctx, report.Application)
	}
	return report.Application, err
}

// Follow sends the application whenever it has changed, until it has ended or send fails.
func (s Applications) Follow(ctx context.Context, id string, send func(*pb.Application) error) error {
	w, err := s.Role.Watch(id)
	if err != nil {
		return err
	}
	defer w.Stop()
	var sent *pb.Application
	for waitingSince := time.Now(); ; {
		report, err := s.Inspect(ctx, id, true)
		if err != nil {
			return err
		}
		view := report.Application
		if view.Waiting == "" {
			waitingSince = time.Now()
		} else if time.Since(waitingSince) < leader.WatchRefresh {
			view.Waiting = ""
		}
		if !proto.Equal(view, sent) {
			if err := send(view); err != nil || view.State.Ended() {
				return err
			}
			sent = view
		}
		if err := w.Wait(ctx); err != nil {
			return err
		}
	}
}

// Kill returns once the application has ended.
func (s Applications) Kill(ctx context.Context, request *pb.KillApplication) (*pb.Application, error) {
	target, err := s.Callers.Target(ctx, request.Application)
	if err != nil {
		return nil, err
	}
	return leader.Ask(ctx, s.Role, &cluster.Kill{Target: target, Reason: request.Reason})
}

// Move takes an application to another queue.
func (s Applications) Move(ctx context.Context, request *pb.MoveApplication) (*pb.Application, error) {
	target, err := s.Callers.Target(ctx, request.Application)
	if err != nil {
		return nil, err
	}
	return leader.Ask(ctx, s.Role, &cluster.Move{Target: target, Queue: request.Queue})
}

// SetPriority changes an application's place in its queue.
func (s Applications) SetPriority(ctx context.Context, id string, priority int32) (*pb.Application, error) {
	target, err := s.Callers.Target(ctx, id)
	if err != nil {
		return nil, err
	}
	return leader.Ask(ctx, s.Role, &cluster.SetPriority{Target: target, Priority: priority})
}

// SetExpiry replaces an application's time limit with one that ends at expiry, and returns that or, if its queue's limit ends
// sooner, when. Time that it has yet to wait for its start is added to both.
func (s Applications) SetExpiry(ctx context.Context, id string, expiry time.Time) (time.Time, error) {
	target, err := s.Callers.Target(ctx, id)
	if err != nil {
		return expiry, err
	}
	left := time.Until(expiry)
	if left <= 0 || left > maxTimeLimit {
		return expiry, invalid.Errorf("the expiry, %s, must be within the next 100 years", expiry.Format(time.RFC3339))
	}
	sooner, err := leader.Ask(ctx, s.Role, &cluster.SetTimeLeft{Target: target, Left: left})
	return expiry.Add(-sooner), err
}

// FailAttempt ends an attempt as a failure of its own, if it is the current one.
func (s Applications) FailAttempt(ctx context.Context, id string, number int32) error {
	target, err := s.Callers.Target(ctx, id)
	if err == nil {
		_, err = leader.Ask(ctx, s.Role, &cluster.FailAttempt{Target: target, Number: number})
	}
	return err
}

// ReportDriver takes what a client has seen of a Spark driver that it started.
func (s Applications) ReportDriver(ctx context.Context, report *pb.DriverReport) (*pb.Empty, error) {
	user, err := s.Callers.User(ctx)
	if err != nil {
		return nil, err
	}
	return leader.Do(ctx, s.Role, &cluster.ReportDriver{User: user.Name, Report: report})
}

package yarnapi

import (
	"context"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/identity"
)

func (s *server) report(ctx context.Context, ref *yarn.ApplicationRef) (*yarn.ApplicationAnswer, error) {
	app, err := s.apps.Report(ctx, yarnwire.ApplicationText(ref.Id))
	if err != nil {
		return nil, err
	}
	report := yarnwire.Report(app.Application)
	caller, _ := identity.UserOrParent(ctx)
	if app.State == pb.Application_RUNNING {
		report.ClientToken, err = s.clientToken(app.Application, caller.GetUser())
	}
	// The submitter who is to run the app master gets its token.
	if app.ClientMode && app.State == pb.Application_PENDING && caller.GetUser() == app.Submitter {
		token := s.Issuer.Token(cluster.AttemptIdentity(app.Application))
		report.MasterToken = yarnwire.NewToken(token, yarnwire.MasterTokenKind, "").Proto()
	}
	return &yarn.ApplicationAnswer{Application: report}, err
}

func (s *server) applications(ctx context.Context, request *yarn.ListApplications) (*yarn.Applications, error) {
	if request.Scope == yarn.Scope_SCOPE_OWN {
		caller, err := s.Callers.User(ctx)
		if err != nil || len(request.Users) > 0 && !slices.Contains(request.Users, caller.Name) {
			return new(yarn.Applications), err
		}
		request.Users = []string{caller.Name}
	}
	reports, err := yarnwire.List(request, func(page *pb.ListApplications) (*pb.ApplicationList, error) { return s.apps.List(ctx, page) })
	return &yarn.Applications{Applications: reports}, err
}

func (s *server) kill(ctx context.Context, request *yarn.Kill) (*yarn.Done, error) {
	_, err := s.apps.Kill(ctx, &pb.KillApplication{Application: yarnwire.ApplicationText(request.Id), Reason: request.Reason})
	return &yarn.Done{Done: true}, err
}

func (s *server) move(ctx context.Context, request *yarn.Move) (*yarn.Empty, error) {
	_, err := s.apps.Move(ctx, &pb.MoveApplication{Application: yarnwire.ApplicationText(request.Id), Queue: request.Queue})
	return &yarn.Empty{}, err
}

func (s *server) setPriority(ctx context.Context, request *yarn.SetPriority) (*yarn.PriorityAnswer, error) {
	app, err := s.apps.SetPriority(ctx, yarnwire.ApplicationText(request.Id), request.Priority.GetValue())
	return &yarn.PriorityAnswer{Priority: &yarn.Priority{Value: app.GetPriority()}}, err
}

const expiryLayout = "2006-01-02T15:04:05.000-0700"

func (s *server) setExpiry(ctx context.Context, request *yarn.SetExpiries) (*yarn.Expiries, error) {
	if len(request.Expiries) != 1 {
		return nil, ipc.Refused.Errorf("give one timeout, the application's lifetime")
	}
	asked := request.Expiries[0]
	expiry, err := time.Parse(expiryLayout, asked.Time)
	if err != nil {
		return nil, ipc.Refused.Errorf("%.80q is not a time; write it as %s", asked.Time, expiryLayout)
	}
	// Hadoop compares the answer's text with its own, so the zone must be the same.
	expiry, err = s.apps.SetExpiry(ctx, yarnwire.ApplicationText(request.Id), expiry)
	return &yarn.Expiries{Expiries: []*yarn.Expiry{{Kind: asked.Kind, Time: expiry.Format(expiryLayout)}}}, err
}

func (s *server) failAttempt(ctx context.Context, ref *yarn.AttemptRef) (*yarn.Empty, error) {
	if _, err := s.attempt(ctx, ref); err != nil {
		return nil, err
	}
	return &yarn.Empty{}, s.apps.FailAttempt(ctx, yarnwire.ApplicationText(ref.Id.Application), ref.Id.Number)
}

func (s *server) get(ctx context.Context, id *yarn.ApplicationId) (*pb.Application, error) {
	return s.apps.Get(ctx, &pb.ApplicationRef{Application: yarnwire.ApplicationText(id)})
}

var lastAttemptStates = map[pb.Application_State]yarn.AttemptState{
	pb.Application_PENDING: yarn.AttemptState_ATTEMPT_LAUNCHED, pb.Application_RUNNING: yarn.AttemptState_ATTEMPT_RUNNING,
	pb.Application_SUCCEEDED: yarn.AttemptState_ATTEMPT_FINISHED, pb.Application_FAILED: yarn.AttemptState_ATTEMPT_FAILED,
	pb.Application_KILLED: yarn.AttemptState_ATTEMPT_KILLED,
}

func attemptReport(app *pb.Application, attempt *pb.Attempt) *yarn.Attempt {
	report := &yarn.Attempt{
		Id: &yarn.AttemptId{Application: yarnwire.ApplicationID(app.Id), Number: attempt.Number}, Container: yarnwire.ContainerID(attempt.Container),
		StartedMs: attempt.StartedMs, FinishedMs: attempt.EndedMs, State: yarn.AttemptState_ATTEMPT_FAILED, Diagnostics: new(attempt.Exit.GetMessage()),
	}
	if attempt.Exit == nil {
		report.State, report.Diagnostics, report.FinishedMs = lastAttemptStates[app.State], &app.Diagnostics, app.FinishedMs
		report.Host, report.Port, report.TrackingUrl = app.MasterHost, app.MasterPort, app.TrackingUrl
	}
	return report
}

func (s *server) attempts(ctx context.Context, ref *yarn.ApplicationRef) (*yarn.Attempts, error) {
	app, err := s.get(ctx, ref.Id)
	list := new(yarn.Attempts)
	for _, attempt := range app.GetDetails().GetAttempts() {
		list.Attempts = append(list.Attempts, attemptReport(app, attempt))
	}
	return list, err
}

func (s *server) attempt(ctx context.Context, ref *yarn.AttemptRef) (*yarn.Attempts, error) {
	list, err := s.attempts(ctx, &yarn.ApplicationRef{Id: ref.Id.GetApplication()})
	list.Attempts = slices.DeleteFunc(list.Attempts, func(a *yarn.Attempt) bool { return a.Id.Number != ref.Id.GetNumber() })
	if err == nil && len(list.Attempts) == 0 {
		err = ipc.NoAttempt.Errorf("%s has had no attempt %d", yarnwire.ApplicationText(ref.Id.GetApplication()), ref.Id.GetNumber())
	}
	return list, err
}

func (s *server) containers(ctx context.Context, ref *yarn.AttemptRef) (*yarn.Containers, error) {
	app, err := s.get(ctx, ref.Id.GetApplication())
	if err != nil {
		return nil, err
	}
	endpoints, err := s.endpoints(ctx)
	list := new(yarn.Containers)
	for _, c := range app.Details.GetRunning() {
		if id := yarnwire.ContainerID(c.Id); id.Attempt.Number == ref.Id.GetNumber() {
			list.Containers = append(list.Containers, &yarn.ContainerReport{
				Id: id, Resource: yarnwire.Resource(c.Resources), Node: yarnwire.NodeID(endpoints[c.Node]), GrantedMs: c.GrantedMs,
				State: yarn.ContainerState_CONTAINER_RUNNING, Diagnostics: new(""), LogUrl: s.logsURL(app.Id, c.Id), HttpAddress: endpoints[c.Node].GetAgentAddress(),
			})
		}
	}
	return list, err
}

func (s *server) container(ctx context.Context, ref *yarn.ContainerRef) (*yarn.Containers, error) {
	list, err := s.containers(ctx, &yarn.AttemptRef{Id: ref.Id.GetAttempt()})
	if err != nil {
		return nil, err
	}
	list.Containers = slices.DeleteFunc(list.Containers, func(c *yarn.ContainerReport) bool { return c.Id.Number != ref.Id.GetNumber() })
	if len(list.Containers) == 0 {
		return nil, ipc.NoContainer.Errorf("%s is not running", yarnwire.ContainerText(ref.Id))
	}
	return list, nil
}

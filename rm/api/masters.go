package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/leader"
)

const maxCheckpoint = 256 << 10

// Masters is what app masters do.
type Masters struct{ *Manager }

// Session is an app master's time in touch with one leader.
type Session struct {
	// Outbox has what Take has yet to return, unsigned.
	Outbox *leader.Outbox[pb.MasterEvents]

	loop    *leader.Loop
	core    cluster.Session
	issuer  *identity.Issuer
	attempt cluster.Attempt
	secrets *pb.LaunchSecrets
	// edition is that of the last list of managers that was sent.
	edition string
}

// Register opens a session for the calling attempt, in place of any earlier one. The caller must Close it.
func (s Masters) Register(ctx context.Context, register *pb.Register) (_ *Session, err error) {
	session := &Session{issuer: s.Issuer}
	if session.attempt, err = identity.Attempt(ctx); err != nil {
		return nil, err
	}
	request, err := cluster.NewRegister(session.attempt, &session.core, register)
	if err != nil {
		return nil, err
	}
	if session.loop, err = s.Role.Leading(); err != nil {
		return nil, err
	}
	session.Outbox = leader.OpenOutbox(session.loop, &session.core.Stream)
	// Once it is open it must be closed, so the answer is awaited even if the app master leaves.
	if session.secrets, err = leader.Ask(context.WithoutCancel(ctx), session.loop, request); err != nil {
		session.Outbox.Close(err)
		return nil, err
	}
	return session, nil
}

// Take waits for events, which start with Registered. Its error has a gRPC code once the session is over.
// One goroutine may call it at a time.
func (s *Session) Take(ctx context.Context) (*pb.MasterEvents, error) {
	events, err := s.Outbox.Take(ctx)
	if err != nil {
		return nil, err
	}
	edition := s.issuer.Edition()
	if edition.SignLeases(s.attempt, s.secrets, events.Leases); edition.Serial != s.edition {
		s.edition, events.Managers = edition.Serial, edition.Managers
	}
	return events, nil
}

// Update applies what the app master says. scheduled, unless nil, is closed once all is granted that could be at once.
// Take then has it, unless messages are being rationed.
func (s *Session) Update(update *pb.MasterUpdate, scheduled chan struct{}) {
	event := &cluster.Update{Session: &s.core, Update: update}
	event.Caller = scheduled
	s.loop.PostFromStream(event)
}

// Close ends the session. The attempt goes on if its app master registers again in time.
func (s *Session) Close() {
	s.Outbox.Close(status.Error(codes.Canceled, "the session is closed"))
	s.loop.PostFromStream(cluster.Leave{Session: &s.core})
}

// Finish ends the calling attempt.
func (s Masters) Finish(ctx context.Context, request *pb.FinishAttempt) (*pb.Empty, error) {
	return s.finish(ctx, &cluster.Finish{Request: request})
}

// FinishByYARN is Finish for YARN's protocol, by which a Spark driver reports success whenever its session stops.
func (s Masters) FinishByYARN(ctx context.Context, request *pb.FinishAttempt) (*pb.Empty, error) {
	return s.finish(ctx, &cluster.Finish{Request: request, ByYARN: true})
}

func (s Masters) finish(ctx context.Context, event *cluster.Finish) (*pb.Empty, error) {
	if state := event.Request.State; state != pb.Application_SUCCEEDED && state != pb.Application_FAILED && state != pb.Application_KILLED {
		return nil, invalid.Errorf("%v is not a final state", state)
	}
	return s.doFor(ctx, &event.Attempt, event)
}

// doFor sets attempt, which is the request's, to the caller's.
func (s Masters) doFor(ctx context.Context, attempt *cluster.Attempt, request cluster.Request[cluster.Done]) (_ *pb.Empty, err error) {
	if *attempt, err = identity.Attempt(ctx); err != nil {
		return nil, err
	}
	return leader.Do(ctx, s.Role, request)
}

// SaveCheckpoint stores what the calling attempt leaves for the next.
func (s Masters) SaveCheckpoint(ctx context.Context, checkpoint *pb.Checkpoint) (*pb.Empty, error) {
	if len(checkpoint.Data) > maxCheckpoint {
		return nil, invalid.Errorf("the checkpoint is %d bytes; the limit is %d", len(checkpoint.Data), maxCheckpoint)
	}
	event := &cluster.SaveCheckpoint{Data: checkpoint.Data}
	return s.doFor(ctx, &event.Attempt, event)
}

// Describe stores what the calling attempt has learnt of its application.
func (s Masters) Describe(ctx context.Context, description *pb.Description) (*pb.Empty, error) {
	event := &cluster.Describe{Description: description}
	return s.doFor(ctx, &event.Attempt, event)
}

// Current succeeds only for an application's current attempt.
func (s Masters) Current(ctx context.Context) (cluster.AttemptReport, error) {
	attempt, err := identity.Attempt(ctx)
	if err != nil {
		return cluster.AttemptReport{}, err
	}
	return leader.Ask(ctx, s.Role, &cluster.GetAttempt{Attempt: attempt})
}

// Permit is Current, for an app master that is about to commit output.
func (s Masters) Permit(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	_, err := s.Current(ctx)
	return &pb.Empty{}, err
}

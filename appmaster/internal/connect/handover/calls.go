package handover

import (
	"context"
	"errors"
	"io"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/google/uuid"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/proto/spark"
)

// caller is any request.
type caller interface {
	proto.Message
	GetSessionId() string
	GetUser() *spark.User
	GetClientType() string
}

// header is who makes a session's requests. Spark knows a session by its user too.
type header struct {
	id         string
	user       *spark.User
	clientType *string
}

func headerOf(from caller) header {
	return header{from.GetSessionId(), from.GetUser(), new(from.GetClientType())}
}

func (h header) config(operation *spark.ConfigOperation) *spark.ConfigRequest {
	return &spark.ConfigRequest{SessionId: h.id, User: h.user, ClientType: h.clientType, Operation: operation}
}

// client is a session as its client knows it.
type client struct {
	header
	serverID string // the one that it has been told, if that was the native server's
}

// meet begins each call. It has a new session start on Spark with the defaults that it would have here, where they
// depend on the client's version.
func (s *Server) meet(ctx context.Context, from caller) error {
	s.mu.Lock()
	known := s.sessions[from.GetSessionId()] != nil
	s.mu.Unlock()
	if known {
		return nil
	}
	c := &client{header: headerOf(from)}
	keys := &spark.Texts{Values: []string{settings.ANSI.Name, settings.TimeZone.Name}}
	defaults, err := s.native.Config(ctx, c.config(&spark.ConfigOperation{Kind: &spark.ConfigOperation_Get{Get: keys}}))
	if err != nil {
		return err
	}
	set := c.config(&spark.ConfigOperation{Kind: &spark.ConfigOperation_Set{Set: &spark.Pairs{Pairs: defaults.Pairs}}})
	err = s.change(from, func() (*step, error) {
		c.serverID = defaults.ServerSessionId
		s.remember(c)
		return callStep(set, service.Config), nil
	})
	if errors.Is(err, errMoved) {
		if _, err = forward(ctx, s, s.moved(), set, service.Config); err == nil {
			s.remember(c)
		}
	}
	return err
}

func (s *Server) remember(c *client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[c.id] = c
}

// unary makes a call here, or else on Spark.
func unary[Request caller, Response proto.Message](
	ctx context.Context, s *Server, request Request, native func(context.Context, Request) (Response, error), remote method[Request, Response],
) (response Response, err error) {
	if err := s.meet(ctx, request); err != nil {
		return response, err
	}
	target := s.moved()
	if target == nil {
		response, err = native(ctx, request)
		if target, err = s.settle(request, err); target == nil {
			return response, err
		}
	}
	return forward(ctx, s, target, request, remote)
}

// journaled is a native call that Spark must get too, if there is a handover.
func journaled[Request caller, Response proto.Message](
	s *Server, native func(context.Context, Request) (Response, error), remote method[Request, Response],
) func(context.Context, Request) (Response, error) {
	return func(ctx context.Context, request Request) (response Response, _ error) {
		err := s.change(request, func() (_ *step, err error) {
			response, err = native(ctx, request)
			return callStep(request, remote), err
		})
		return response, err
	}
}

// Config implements the service, as the other exported methods in this file do.
func (s *Server) Config(ctx context.Context, request *spark.ConfigRequest) (*spark.ConfigResponse, error) {
	native := s.native.Config
	if op := request.GetOperation(); op.GetSet() != nil || op.GetUnset() != nil {
		native = journaled(s, native, service.Config)
	}
	response, err := unary(ctx, s, request, native, service.Config)
	for _, pair := range response.GetPairs() {
		// Spark 4.1 ends these sizes with a b, on which a newer client fails.
		if strings.HasPrefix(pair.Key, "spark.sql.session.localRelation") && pair.Value != nil {
			pair.Value = new(strings.TrimSuffix(*pair.Value, "b"))
		}
	}
	return response, err
}

func (s *Server) AnalyzePlan(ctx context.Context, request *spark.AnalyzePlanRequest) (*spark.AnalyzePlanResponse, error) {
	native := s.native.AnalyzePlan
	if request.GetPersist() != nil || request.GetUnpersist() != nil {
		native = journaled(s, native, service.AnalyzePlan)
	}
	response, err := unary(ctx, s, request, native, service.AnalyzePlan)
	if err == nil && s.bindNames {
		s.dataFrames.note(request, request.GetSchema().GetPlan().GetRoot())
	}
	return response, err
}

func (s *Server) ArtifactStatus(ctx context.Context, request *spark.ArtifactStatusRequest) (*spark.ArtifactStatusResponse, error) {
	return unary(ctx, s, request, s.native.ArtifactStatus, service.ArtifactStatus)
}

func (s *Server) GetStatus(ctx context.Context, request *spark.GetStatusRequest) (*spark.GetStatusResponse, error) {
	return unary(ctx, s, request, s.native.GetStatus, service.GetStatus)
}

func (s *Server) FetchErrorDetails(ctx context.Context, request *spark.FetchErrorDetailsRequest) (*spark.FetchErrorDetailsResponse, error) {
	return unary(ctx, s, request, s.native.FetchErrorDetails, service.FetchErrorDetails)
}

func (s *Server) CloneSession(ctx context.Context, request *spark.CloneSessionRequest) (*spark.CloneSessionResponse, error) {
	if request.GetNewSessionId() == "" {
		request.NewSessionId = new(uuid.NewString())
	}
	clone := &client{header: headerOf(request)}
	clone.id = request.GetNewSessionId()
	native := func(ctx context.Context, request *spark.CloneSessionRequest) (*spark.CloneSessionResponse, error) {
		response, err := s.native.CloneSession(ctx, request)
		clone.serverID = response.GetNewServerSessionId()
		return response, err
	}
	response, err := unary(ctx, s, request, journaled(s, native, service.CloneSession), service.CloneSession)
	if err == nil {
		s.remember(clone)
	}
	return response, err
}

func (s *Server) ReleaseSession(ctx context.Context, request *spark.ReleaseSessionRequest) (*spark.ReleaseSessionResponse, error) {
	if s.moved() != nil {
		defer s.native.ReleaseSession(ctx, request) //nolint:errcheck // Spark's answer is the one that counts.
	}
	response, err := unary(ctx, s, request, journaled(s, s.native.ReleaseSession, service.ReleaseSession), service.ReleaseSession)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, request.SessionId)
	s.journal.forget(request.SessionId)
	return response, err
}

// Interrupt reaches both engines, since an operation that began here ends here.
func (s *Server) Interrupt(ctx context.Context, request *spark.InterruptRequest) (*spark.InterruptResponse, error) {
	here, err := s.native.Interrupt(ctx, request)
	target := s.moved()
	if target == nil {
		return here, err
	}
	there, err := forward(ctx, s, target, request, service.Interrupt)
	if err == nil {
		there.OperationIds = append(there.OperationIds, here.GetOperationIds()...)
	}
	return there, err
}

// engineOf returns nil for an operation that is native, or is to be if it is new.
func (s *Server) engineOf(operation string, isNew bool) Spark {
	s.mu.Lock()
	defer s.mu.Unlock()
	if isNew && s.target == nil && operation != "" {
		s.operations[operation] = true
	}
	if s.operations[operation] {
		return nil
	}
	return s.target
}

func (s *Server) forgetOperation(operation string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.operations, operation)
}

func (s *Server) ReleaseExecute(ctx context.Context, request *spark.ReleaseExecuteRequest) (*spark.ReleaseExecuteResponse, error) {
	if target := s.engineOf(request.OperationId, false); target != nil {
		return forward(ctx, s, target, request, service.ReleaseExecute)
	} else if request.All != nil {
		defer s.forgetOperation(request.OperationId)
	}
	return s.native.ReleaseExecute(ctx, request)
}

type responses = grpc.ServerStreamingServer[spark.ExecutePlanResponse]

func (s *Server) ExecutePlan(request *spark.ExecutePlanRequest, stream responses) error {
	if err := s.meet(stream.Context(), request); err != nil {
		return err
	}
	return operate(s, s.engineOf(request.GetOperationId(), true), request, stream, s.native.ExecutePlan, s.executeOnSpark)
}

func (s *Server) executeOnSpark(
	to service, ctx context.Context, request *spark.ExecutePlanRequest, _ ...grpc.CallOption,
) (grpc.ServerStreamingClient[spark.ExecutePlanResponse], error) {
	if next, _ := stepFor(request); next != nil {
		for _, pin := range s.dataFrames.pinsBefore(next, true) {
			_ = pin.replay(s.life, to) // Its DataFrame fails if it is used again.
		}
	}
	return to.ExecutePlan(ctx, request)
}

// ReattachExecute may find that its operation was refused while the client was away. Spark then says that it has no such
// operation, and the client sends the plan again.
func (s *Server) ReattachExecute(request *spark.ReattachExecuteRequest, stream responses) error {
	return operate(s, s.engineOf(request.OperationId, false), request, stream, s.native.ReattachExecute, service.ReattachExecute)
}

func operate[Request interface {
	caller
	GetOperationId() string
}](
	s *Server, target Spark, request Request, stream responses, native func(Request, responses) error,
	remote method[Request, grpc.ServerStreamingClient[spark.ExecutePlanResponse]],
) (err error) {
	if target == nil {
		if target, err = s.settle(request, native(request, stream)); target == nil {
			return err
		}
		s.forgetOperation(request.GetOperationId())
	}
	from, err := remote(spark.NewSparkConnectServiceClient(target), stream.Context(), request)
	if err == nil {
		err = rpc.Each(from.Recv, func(response *spark.ExecutePlanResponse) error { return stream.Send(forClient(s, request, response)) })
	}
	return fromSpark(err)
}

// AddArtifacts keeps what it reads, for the journal or for Spark.
func (s *Server) AddArtifacts(stream grpc.ClientStreamingServer[spark.AddArtifactsRequest, spark.AddArtifactsResponse]) error {
	upload := &upload{ClientStreamingServer: stream}
	if err := rpc.Each(stream.Recv, func(part *spark.AddArtifactsRequest) error {
		upload.parts = append(upload.parts, part)
		return nil
	}); err != nil {
		return err
	} else if len(upload.parts) == 0 {
		return s.native.AddArtifacts(upload)
	}
	response, err := unary(stream.Context(), s, upload.parts[0], func(_ context.Context, first *spark.AddArtifactsRequest) (*spark.AddArtifactsResponse, error) {
		err := s.change(first, func() (*step, error) { return upload.step(), s.native.AddArtifacts(upload) })
		return upload.response, err
	}, upload.send)
	if err != nil {
		return err
	}
	return stream.SendAndClose(response)
}

// upload is a stream of artifacts that has been read, and can be read again.
type upload struct {
	grpc.ClientStreamingServer[spark.AddArtifactsRequest, spark.AddArtifactsResponse]
	parts    []*spark.AddArtifactsRequest
	read     int
	response *spark.AddArtifactsResponse
}

func (u *upload) Recv() (*spark.AddArtifactsRequest, error) {
	if u.read++; u.read > len(u.parts) {
		return nil, io.EOF
	}
	return u.parts[u.read-1], nil
}

func (u *upload) SendAndClose(response *spark.AddArtifactsResponse) error {
	u.response = response
	return nil
}

func (u *upload) step() *step {
	step := callStep(u.parts[0], u.send)
	for _, part := range u.parts[1:] {
		step.bytes += proto.Size(part)
	}
	return step
}

func (u *upload) send(to service, ctx context.Context, _ *spark.AddArtifactsRequest, _ ...grpc.CallOption) (*spark.AddArtifactsResponse, error) {
	stream, err := to.AddArtifacts(ctx)
	if err != nil {
		return nil, err
	}
	for _, part := range u.parts {
		if stream.Send(part) != nil {
			break // The answer says why.
		}
	}
	return stream.CloseAndRecv()
}

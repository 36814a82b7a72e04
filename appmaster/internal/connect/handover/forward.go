package handover

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/bobbin/bobbin/proto/spark"
)

type service = spark.SparkConnectServiceClient

// method is one of a service's, such as service.Config.
type method[Request, Response any] func(service, context.Context, Request, ...grpc.CallOption) (Response, error)

func forward[Request caller, Response proto.Message](
	ctx context.Context, s *Server, target Spark, request Request, remote method[Request, Response],
) (Response, error) {
	response, err := remote(spark.NewSparkConnectServiceClient(target), ctx, request)
	if err != nil {
		return response, fromSpark(err)
	}
	return forClient(s, request, response), nil
}

// serverIDField is in requests and responses. Either end gives up on a session if it sees that change.
const serverIDField = "server_session_id"

// adapter makes each request fit for Spark on its way there.
type adapter struct {
	Spark
	dataFrames *dataFrames
}

func (a adapter) adapt(message any) (caller, error) {
	request := message.(caller)
	fields := request.ProtoReflect()
	if field := fields.Descriptor().Fields().ByName(serverIDField); field != nil {
		fields.Clear(field)
	}
	return a.dataFrames.substitute(request)
}

func (a adapter) Invoke(ctx context.Context, method string, message, reply any, options ...grpc.CallOption) error {
	request, err := a.adapt(message)
	if err != nil {
		return err
	}
	return a.Spark.Invoke(ctx, method, request, reply, options...)
}

func (a adapter) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := a.Spark.NewStream(ctx, desc, method, options...)
	return adaptedStream{stream, a}, err
}

type adaptedStream struct {
	grpc.ClientStream
	adapter adapter
}

func (s adaptedStream) SendMsg(message any) error {
	request, err := s.adapter.adapt(message)
	if err != nil {
		return err
	}
	return s.ClientStream.SendMsg(request)
}

func forClient[Response proto.Message](s *Server, from caller, response Response) Response {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.sessions[from.GetSessionId()]; c != nil && c.serverID != "" {
		message := response.ProtoReflect()
		message.Set(message.Descriptor().Fields().ByName(serverIDField), protoreflect.ValueOfString(c.serverID))
	}
	return response
}

// fromSpark keeps a client from trying for ten minutes to reach a Spark that has died.
func fromSpark(err error) error {
	if status.Code(err) == codes.Unavailable {
		return status.Errorf(codes.Internal, "Apache Spark, to which this was handed over, has stopped: %s", status.Convert(err).Message())
	}
	return err
}

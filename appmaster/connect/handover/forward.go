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
	response, err := remote(spark.NewSparkConnectServiceClient(target), ctx, forSpark(request))
	if err != nil {
		return response, fromSpark(err)
	}
	return forClient(s, request, response), nil
}

// serverIDField is in requests and responses. Either end gives up on a session if it sees that change.
const serverIDField = "server_session_id"

func forSpark[Request caller](request Request) Request {
	message := request.ProtoReflect()
	if field := message.Descriptor().Fields().ByName(serverIDField); field != nil {
		message.Clear(field)
	}
	return request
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

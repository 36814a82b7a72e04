package nodeagent

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// streamMemory bounds what the agent holds for users' connections.
const streamMemory = 256 * conf.MiB

// grpcService implements pb.AgentServer.
type grpcService struct {
	pb.UnimplementedAgentServer
	agent *Agent
}

func (s grpcService) Start(ctx context.Context, request *pb.StartContainers) (*pb.StartResults, error) {
	caller, err := rpc.Caller(ctx, pb.Identity_KIND_APPLICATION)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, PushWait)
	defer cancel()
	answer := &pb.StartResults{}
	for _, one := range request.GetContainers() {
		result := &pb.StartResults_One{}
		if err := s.agent.Start(ctx, caller, one.GetSignature(), one.GetSpec()); err != nil {
			result.Refusal, result.AlreadyStarted = err.Error(), errors.Is(err, ErrAlreadyStarted)
		}
		answer.Results = append(answer.Results, result)
	}
	return answer, nil
}

func (s grpcService) Logs(request *pb.LogRequest, stream grpc.ServerStreamingServer[pb.LogChunks]) error {
	caller, err := rpc.Caller(stream.Context(), pb.Identity_KIND_APPLICATION, pb.Identity_KIND_MANAGER)
	if err != nil {
		return err
	}
	if caller.GetKind() == pb.Identity_KIND_APPLICATION && caller.GetApplication() != request.GetApplication() {
		return status.Error(codes.PermissionDenied, "the token is for another application")
	}
	if _, err := ids.ParseApplication(request.GetApplication()); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	return s.agent.readLogs(stream.Context(), request, stream.Send)
}

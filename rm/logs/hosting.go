package logs

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/leader"
)

// peerTimeout bounds a small question to another manager.
const peerTimeout = 2 * time.Second

// hosting asks the leader, whichever that is, how some applications stand with a node.
func (s *Service) hosting(ctx context.Context, node *pb.Identity, applications ...string) (*pb.Hosting, error) {
	request := &pb.HostingRequest{Node: node, Applications: applications}
	other := s.Role.Other()
	if _, err := s.Role.Leading(); err == nil || other == nil {
		return s.askLoop(ctx, request)
	}
	connection, err := s.Peers.Connect(other.Address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	hosting, err := pb.NewPeersClient(connection).GetHosting(ctx, request)
	// A leader of the first release would not look for logs on a standby, so it must get them itself.
	if code := status.Code(err); code == codes.Unimplemented || code == codes.DeadlineExceeded {
		return nil, s.Role.NotLeader()
	}
	return hosting, err
}

// GetHosting answers a standby.
func (s *Service) GetHosting(ctx context.Context, request *pb.HostingRequest) (*pb.Hosting, error) {
	if _, err := rpc.Caller(ctx, pb.Identity_KIND_MANAGER); err != nil {
		return nil, err
	}
	if request.Node == nil {
		return nil, status.Error(codes.InvalidArgument, "no node is named")
	}
	return s.askLoop(ctx, request)
}

func (s *Service) askLoop(ctx context.Context, request *pb.HostingRequest) (*pb.Hosting, error) {
	known, err := leader.Ask(ctx, s.Role, &cluster.GetHosting{Node: request.Node, Applications: request.Applications})
	if err != nil {
		return nil, err
	}
	hosting := &pb.Hosting{Attached: known.Attached, Applications: int64(known.Applications), Nodes: int64(known.Nodes)}
	for i, id := range request.Applications {
		if known.Of[i].Here {
			hosting.Here = append(hosting.Here, id)
		}
		if known.Of[i].Over {
			hosting.Over = append(hosting.Over, id)
		}
	}
	return hosting, nil
}

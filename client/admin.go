package client

import (
	"context"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// Nodes returns every node of the cluster.
func (c *Client) Nodes(ctx context.Context) (nodes []*pb.Node, err error) {
	err = follow(ctx, c.leader, func(conn *grpc.ClientConn) (grpc.ServerStreamingClient[pb.NodeList], error) {
		nodes = nil
		return pb.NewAdminClient(conn).ListNodes(ctx, &pb.Empty{})
	}, func(page *pb.NodeList) error {
		nodes = append(nodes, page.Nodes...)
		return nil
	})
	return nodes, err
}

// SaveSnapshot writes the cluster's state to w. If it fails, as on a failover, what was written is of no use.
func (c *Client) SaveSnapshot(ctx context.Context, w io.Writer) error {
	return c.SaveSnapshotNoting(ctx, w, func(string) {})
}

// SaveSnapshotNoting is SaveSnapshot that tells note of each file that no manager had, and so the snapshot lacks.
func (c *Client) SaveSnapshotNoting(ctx context.Context, w io.Writer, note func(string)) error {
	stream, err := c.Admin.SaveSnapshot(ctx, &pb.Empty{})
	if err != nil {
		return err
	}
	return plain(rpc.Each(stream.Recv, func(chunk *pb.SnapshotChunk) error {
		if chunk.Notice != "" {
			note(chunk.Notice)
		}
		_, err := w.Write(chunk.Data)
		return err
	}))
}

// Join adds this machine to the cluster that issued the invitation, and returns its secrets.
func Join(ctx context.Context, invitation auth.Invitation, request *pb.JoinRequest) (*pb.Joined, error) {
	managers, err := rpc.NewManagers(invitation.Managers, invitation.ClientTLS(), rpc.FixedToken(invitation.Token))
	if err != nil {
		return nil, err
	}
	defer managers.Close()
	joined, err := pb.NewAdminClient(leader{managers, defaultTimeout}).Join(ctx, request)
	if status.Code(err) == codes.Unauthenticated {
		err = fmt.Errorf("%w; get another with `bobbin admin join-token`", err)
	}
	return joined, err
}

package client

import (
	"context"
	"io"

	"google.golang.org/grpc"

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
	stream, err := c.Admin.SaveSnapshot(ctx, &pb.Empty{})
	if err != nil {
		return err
	}
	return Each(stream, func(chunk *pb.SnapshotChunk) error {
		_, err := w.Write(chunk.Data)
		return err
	})
}

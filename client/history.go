package client

import (
	"context"
	"io"

	"google.golang.org/grpc"

	pb "github.com/bobbin/bobbin/proto"
)

// History copies to w what an attempt (0 for the latest) has recorded so far, with every byte once even through a failover.
func (c *Client) History(ctx context.Context, id string, attempt int32, w io.Writer) error {
	var offset int64
	return follow(ctx, c.leader, func(conn *grpc.ClientConn) (grpc.ServerStreamingClient[pb.HistoryChunk], error) {
		return pb.NewApplicationsClient(conn).History(ctx, &pb.HistoryRequest{Application: id, Attempt: attempt, Offset: offset})
	}, func(chunk *pb.HistoryChunk) error {
		offset += int64(len(chunk.Data))
		_, err := w.Write(chunk.Data)
		return err
	})
}

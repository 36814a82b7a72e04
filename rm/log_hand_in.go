package rm

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

func (s blobService) PutLogs(stream grpc.ClientStreamingServer[pb.LogUpload, pb.Empty]) error {
	ctx := stream.Context()
	id, err := rpc.Caller(ctx, pb.Identity_KIND_NODE)
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	copies, err := query(ctx, s.m, func(l *leader) (*logCopies, error) {
		n := l.nodes[id.Node]
		if n != nil && id.IssuedMs <= n.record.RemovedMs {
			return nil, status.Errorf(codes.PermissionDenied, "node %s was removed from the cluster", id.Node)
		}
		if a := l.applications[first.Application]; a == nil || !a.over() {
			return nil, status.Errorf(codes.NotFound, "the logs of %.80q are not wanted", first.Application)
		}
		if n == nil {
			return new(logCopies), nil
		}
		return &n.logCopies, nil
	})
	if err != nil {
		return err
	}
	if err := s.m.takeLogs(ctx, blobs.Logs(first.Application, id.Node), stream.Recv); err == nil {
		copies.drop(s.m.blobs, first.Application, id.Node)
	} else if !errors.Is(err, errNoOutput) {
		return err
	}
	return stream.SendAndClose(&pb.Empty{})
}

var errNoOutput = errors.New("the logs are empty")

func (m *manager) takeLogs(ctx context.Context, name blobs.Name, receive func() (*pb.LogUpload, error)) error {
	// An agent that restarts may hand in again what is left of logs that it has removed: part of them, or nothing.
	if m.blobs.Touch(name) {
		return m.blobs.Spread(ctx, name)
	}
	return m.blobs.WriteLogs(ctx, name, bounded(func(file io.Writer) error {
		size := 0
		err := rpc.Each(receive, func(upload *pb.LogUpload) error {
			n, err := file.Write(upload.Bundle)
			size += n
			return err
		})
		if err == nil && size == 0 {
			return errNoOutput
		}
		return err
	}))
}

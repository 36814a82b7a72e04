package rm

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

func (s applicationService) History(request *pb.HistoryRequest, stream grpc.ServerStreamingServer[pb.HistoryChunk]) error {
	return s.history(stream.Context(), request, stream.Send)
}

// history is History for any front door. It sends nothing for an attempt that recorded nothing.
func (s applicationService) history(ctx context.Context, request *pb.HistoryRequest, send func(*pb.HistoryChunk) error) error {
	latest, err := inspect(ctx, s.m, request.Application, func(_ *leader, a *application) int32 { return a.record.Application.Attempt })
	if err != nil {
		return err
	}
	name := blobs.History(request.Application, cmp.Or(request.Attempt, latest))
	file, err := s.m.blobs.ReadGrowing(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		if loss := s.m.blobs.Loss(name); loss != "" {
			return status.Errorf(codes.NotFound, "the event log of %s was %s", request.Application, loss)
		}
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	offset, err := file.Seek(request.Offset, io.SeekStart)
	if err != nil {
		return invalid(err)
	}
	return blobs.Send(file, func(data []byte) error {
		offset += int64(len(data))
		return send(&pb.HistoryChunk{Offset: offset - int64(len(data)), Data: data})
	})
}

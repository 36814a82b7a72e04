package nodeagent

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/nodeagent/keeper"
	"github.com/bobbin/bobbin/nodeagent/localize"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// A smaller blob comes straight from the leader, which costs that less than finding it a source.
	largeBlob = 4 * conf.MiB
	// A source that sends nothing for this long is given up.
	sourceTimeout = 10 * time.Second
)

func (f fetcher) FetchBlob(ctx context.Context, application string, file *pb.LocalResource, save localize.Save) error {
	err := f.fetchBlob(ctx, &pb.BlobRef{Application: application, Hash: file.GetBlob()}, file.GetSize(), save)
	switch code := status.Code(err); {
	case errors.Is(err, syscall.ENOSPC):
		// While the part that was fetched is still there to be counted.
		for _, d := range f.disks.all {
			if isFull(d.dir) {
				f.space.survey(d)
			}
		}
	case code == codes.NotFound || code == codes.PermissionDenied || code == codes.InvalidArgument || code == codes.DataLoss:
		return keeper.BadLaunchf("can't fetch one of its files: %s", status.Convert(err).Message())
	}
	return err
}

func (f fetcher) fetchBlob(ctx context.Context, ref *pb.BlobRef, size int64, save localize.Save) error {
	fromLeader := func(to io.Writer) error { return f.readFromLeader(ctx, ref, to) }
	if size >= int64(largeBlob) {
		err := f.managers.Do(ctx, rpc.Forever, func(leader *grpc.ClientConn) error { return f.fetchAsGuided(ctx, leader, ref, save, fromLeader) })
		// A manager that has yet to be upgraded guides nobody.
		if status.Code(err) != codes.Unimplemented {
			return err
		}
	}
	return save(fromLeader)
}

// fetchAsGuided tries the sources that the leader names. A copy that is under way outlasts that leader.
func (f fetcher) fetchAsGuided(ctx context.Context, leader *grpc.ClientConn, ref *pb.BlobRef, save localize.Save, fromLeader func(io.Writer) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	guide, err := pb.NewBlobsClient(leader).Locate(ctx)
	if err != nil {
		return err
	}
	for search := (&pb.BlobSearch{Blob: ref}); ; search = new(pb.BlobSearch) {
		_ = guide.Send(search) // Recv has the reason.
		source, err := guide.Recv()
		if err != nil {
			return err
		}
		err = save(func(to io.Writer) error { return f.readFromSource(ctx, source, to) })
		if _, ownDisk := errors.AsType[*fs.PathError](err); ownDisk || ctx.Err() != nil {
			return err
		}
		if err != nil && source.GetNode() != "" {
			f.log.Info("another node failed to send a file", zap.String("node", source.GetNode()), zap.Error(err))
			continue
		} else if err != nil {
			err = save(fromLeader)
		}
		// The leader ends the stream once it knows, and till then a cancellation could overtake the news.
		if err == nil && guide.Send(&pb.BlobSearch{Fetched: true}) == nil {
			_, _ = guide.Recv()
		}
		return err
	}
}

func (f fetcher) readFromSource(ctx context.Context, source *pb.BlobSource, to io.Writer) error {
	server, method := auth.ManagerServer, pb.Blobs_Get_FullMethodName
	if source.GetNode() != "" {
		server, method = auth.NodeServer(source.GetNode()), pb.Agent_GetBlob_FullMethodName
	}
	connection, err := rpc.Dial(source.GetAddress(), f.credentials.Current().Trust.ClientTLS(server), rpc.FixedToken(source.GetTicket()))
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled, left := time.AfterFunc(sourceTimeout, cancel), source.GetSize()
	defer stalled.Stop()
	// The ticket says what is wanted, so both calls take an empty request.
	return readChunks(ctx, connection, method, new(pb.Empty), func(data []byte) error {
		if left -= int64(len(data)); left < 0 || len(data) == 0 {
			return errors.New("it sent more than the file has")
		}
		stalled.Stop()
		defer stalled.Reset(sourceTimeout)
		_, err := to.Write(data)
		return err
	})
}

// readFromLeader rides out a failover: it reads the blob again and skips what it has written.
func (f fetcher) readFromLeader(ctx context.Context, ref *pb.BlobRef, to io.Writer) error {
	written := 0
	return f.managers.Do(ctx, rpc.Forever, func(connection *grpc.ClientConn) error {
		skip := written
		return readChunks(ctx, connection, pb.Blobs_Get_FullMethodName, ref, func(data []byte) error {
			old := min(skip, len(data))
			_, err := to.Write(data[old:])
			skip, written = skip-old, written+len(data)-old
			return err
		})
	})
}

func readChunks(ctx context.Context, connection *grpc.ClientConn, method string, request any, take func([]byte) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := connection.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method)
	if err != nil {
		return err
	}
	_ = stream.SendMsg(request) // Recv has the reason.
	chunks := grpc.GenericClientStream[pb.Empty, pb.BlobChunk]{ClientStream: stream}
	return rpc.Each(chunks.Recv, func(chunk *pb.BlobChunk) error { return take(chunk.GetData()) })
}

func (s grpcService) GetBlob(_ *pb.Empty, stream grpc.ServerStreamingServer[pb.BlobChunk]) error {
	ticket, err := rpc.Caller(stream.Context(), pb.Identity_KIND_BLOB)
	if err != nil {
		return err
	}
	file, err := s.agent.cache.OpenBlob(stream.Context(), ticket.GetOwner(), ticket.GetBlob())
	if err != nil {
		return status.Error(codes.NotFound, "this node no longer has the file")
	}
	return rpc.SendFile(file, stream)
}

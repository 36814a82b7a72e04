package rm

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

const (
	maxBlob   = 16 * conf.GiB
	maxHashes = 10_000
)

// blobService is the door for bulk.
type blobService struct {
	pb.UnimplementedBlobsServer
	m *manager
}

func (s blobService) Missing(ctx context.Context, request *pb.BlobHashes) (*pb.BlobHashes, error) {
	_, owner, err := s.m.actingFor(ctx, request.ProxyUser)
	if err != nil {
		return nil, err
	}
	if len(request.Hashes) > maxHashes {
		return nil, invalidf("%d files; the limit is %d", len(request.Hashes), maxHashes)
	}
	missing := new(pb.BlobHashes)
	for _, hash := range request.Hashes {
		name, err := blobs.ByHash(owner.Name, hash)
		if err != nil {
			return nil, invalid(err)
		}
		if !s.m.blobs.Has(name) {
			missing.Hashes = append(missing.Hashes, hash)
		} else if err := s.m.blobs.Spread(ctx, name); err != nil {
			return nil, err
		}
	}
	return missing, nil
}

func (s blobService) Put(stream grpc.ClientStreamingServer[pb.BlobChunk, pb.Empty]) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	_, owner, err := s.m.actingFor(stream.Context(), first.ProxyUser)
	if err != nil {
		return err
	}
	name, err := blobs.ByHash(owner.Name, first.Hash)
	if err != nil {
		return invalid(err)
	}
	err = s.m.putBlob(stream.Context(), name, func(file io.Writer) error {
		write := func(chunk *pb.BlobChunk) error {
			_, err := file.Write(chunk.Data)
			return err
		}
		if err := write(first); err != nil {
			return err
		}
		return rpc.Each(stream.Recv, write)
	})
	if err != nil {
		return err
	}
	return stream.SendAndClose(&pb.Empty{})
}

// putBlob stores an upload, which fill writes, on a majority of the managers.
func (m *manager) putBlob(ctx context.Context, name blobs.Name, fill func(io.Writer) error) error {
	err := m.blobs.Write(name, bounded(fill))
	if errors.Is(err, blobs.ErrWrongHash) {
		return invalid(err)
	} else if err != nil {
		return err
	}
	return m.blobs.Spread(ctx, name)
}

func bounded(fill func(io.Writer) error) func(io.Writer) error {
	return func(file io.Writer) error { return fill(&boundedWriter{file, maxBlob}) }
}

type boundedWriter struct {
	io.Writer
	room conf.Size
}

func (w *boundedWriter) Write(data []byte) (int, error) {
	if w.room -= conf.Size(len(data)); w.room < 0 {
		return 0, status.Errorf(codes.ResourceExhausted, "the file is over the limit of %v", maxBlob)
	}
	return w.Writer.Write(data)
}

func (s blobService) Get(ref *pb.BlobRef, stream grpc.ServerStreamingServer[pb.BlobChunk]) error {
	ctx := stream.Context()
	id, err := rpc.Caller(ctx, pb.Identity_KIND_NODE)
	if err != nil {
		return err
	}
	owner, err := query(ctx, s.m, func(l *leader) (string, error) {
		a, n := l.applications[ref.Application], l.nodes[id.Node]
		if n != nil && n.awaited {
			return "", status.Error(codes.Unavailable, "the node has yet to attach to this leader")
		}
		if a == nil || l.hostOf(a, id.Node) == nil || id.IssuedMs <= n.record.RemovedMs {
			return "", status.Errorf(codes.PermissionDenied, "node %s doesn't run %s", id.Node, ref.Application)
		}
		return a.record.Application.User, nil
	})
	if err != nil {
		return err
	}
	name, err := blobs.ByHash(owner, ref.Hash)
	if err != nil {
		return invalid(err)
	}
	file, err := s.m.blobs.ReadChecked(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return status.Errorf(codes.NotFound, "%v; submit it again", err)
	} else if err != nil {
		return err
	}
	return blobs.Serve(file, stream)
}

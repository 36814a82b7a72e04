package api

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/leader"
)

const maxHashes = 10_000

// Files is users' programs and files, which are known by their hashes.
type Files struct{ *Manager }

// Name returns that of a file of the caller's, or of proxyUser's if that isn't empty.
func (s Files) Name(ctx context.Context, proxyUser, hash string) (blobs.Name, error) {
	_, owner, err := s.Callers.ActingFor(ctx, proxyUser)
	if err != nil {
		return "", err
	}
	name, err := blobs.ByHash(owner.Name, hash)
	return name, invalid.Err(err)
}

// Missing says which must be uploaded. The others are now on a majority of the managers.
func (s Files) Missing(ctx context.Context, request *pb.BlobHashes) (*pb.BlobHashes, error) {
	_, owner, err := s.Callers.ActingFor(ctx, request.ProxyUser)
	if err != nil {
		return nil, err
	}
	if len(request.Hashes) > maxHashes {
		return nil, invalid.Errorf("%d files; the limit is %d", len(request.Hashes), maxHashes)
	}
	missing := new(pb.BlobHashes)
	for _, hash := range request.Hashes {
		name, err := blobs.ByHash(owner.Name, hash)
		if err != nil {
			return nil, invalid.Err(err)
		}
		if !s.Blobs.Has(name) {
			missing.Hashes = append(missing.Hashes, hash)
		} else if err := s.Blobs.Spread(ctx, name); err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// OpenForNode opens a file of an application that the calling node runs.
func (s Files) OpenForNode(ctx context.Context, ref *pb.BlobRef) (*os.File, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_NODE)
	if err != nil {
		return nil, err
	}
	hosting, err := leader.Ask(ctx, s.Role, &cluster.GetHosting{Node: id, Applications: []string{ref.Application}})
	switch {
	case err != nil:
		return nil, err
	case hosting.Awaited:
		return nil, status.Error(codes.Unavailable, "the node has yet to attach to this leader")
	case !hosting.Of[0].Here:
		return nil, status.Errorf(codes.PermissionDenied, "node %s doesn't run %s", id.Node, ref.Application)
	}
	name, err := blobs.ByHash(hosting.Of[0].User, ref.Hash)
	if err != nil {
		return nil, invalid.Err(err)
	}
	file, err := s.Blobs.ReadChecked(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, status.Errorf(codes.NotFound, "%v; submit it again", err)
	}
	return file, err
}

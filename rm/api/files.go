package api

import (
	"context"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/internal/invalid"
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
		} else if err := s.Blobs.Replicate(ctx, name); err != nil {
			return nil, err
		}
	}
	return missing, nil
}

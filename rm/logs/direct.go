package logs

import (
	"context"
	"crypto/md5"
	"errors"
	"net"
	"net/url"
	"strings"

	"go.uber.org/zap"
	"google.golang.org/grpc/peer"

	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/internal/storage"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/internal/invalid"
)

// PlaceLogs lets the calling node write its logs of an ended application to object storage itself.
func (s *Service) PlaceLogs(ctx context.Context, bundle *pb.LogDigest) (*pb.LogPlace, error) {
	if _, err := rpc.Caller(ctx, pb.Identity_KIND_NODE); err != nil {
		return nil, err
	}
	if s.Blobs.Archive == nil || !s.Blobs.Archive.CanPresign() {
		return new(pb.LogPlace), nil
	}
	if bundle.Size == 0 {
		return &pb.LogPlace{Direct: true}, nil
	}
	if bundle.Size < 0 || len(bundle.Md5) != md5.Size {
		return nil, invalid.Errorf("a bundle needs a size and an MD5, and this has %d and %d bytes", bundle.Size, len(bundle.Md5))
	}
	node, err := s.handingIn(ctx, bundle.Application)
	if err != nil {
		return nil, err
	}
	name := blobs.Logs(bundle.Application, node)
	// As in take, the first logs to be handed in stand.
	if s.Blobs.Touch(name) {
		return new(pb.LogPlace), nil
	}
	stored, err := s.Blobs.Archive.Has(ctx, name)
	if stored {
		s.dropCopy(bundle.Application, node)
		return &pb.LogPlace{Direct: true, Stored: true}, nil
	}
	var signed storage.Presigned
	if err == nil {
		signed, err = s.Blobs.Archive.PresignPut(ctx, name, bundle.Size, bundle.Md5)
	}
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		s.Log.Warn("a node can't be sent to rm.logStorage, so its logs come through the managers", zap.String("node", node), zap.Error(err))
	}
	if err != nil || !meansTheSameToCaller(ctx, signed.URL) {
		return new(pb.LogPlace), nil //nolint:nilerr // The node has another way.
	}
	return &pb.LogPlace{Direct: true, Url: signed.URL, Headers: signed.Headers}, nil
}

// meansTheSameToCaller is false for a loopback URL and a node on another machine, where anyone's program may have that port.
func meansTheSameToCaller(ctx context.Context, location string) bool {
	parsed, err := url.Parse(location)
	caller, known := peer.FromContext(ctx)
	if err != nil || !known {
		return false
	}
	from, _, _ := net.SplitHostPort(caller.Addr.String())
	return !isLocal(parsed.Hostname()) || isLocal(from)
}

func isLocal(host string) bool {
	ip := net.ParseIP(host)
	return ip.IsLoopback() || ip.IsUnspecified() || strings.HasSuffix("."+host, ".localhost")
}

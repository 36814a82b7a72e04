package logs

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

// HandIn takes the calling node's logs of an ended application. The first upload names that, and the rest carry the bundle.
func (s *Service) HandIn(ctx context.Context, receive func() (*pb.LogUpload, error)) error {
	first, err := receive()
	if err != nil {
		return err
	}
	node, err := s.handingIn(ctx, first.Application)
	if err != nil {
		return err
	}
	if err = s.take(ctx, blobs.Logs(first.Application, node), receive); err == nil {
		s.dropCopy(first.Application, node)
	} else if errors.Is(err, errNoOutput) {
		return nil
	}
	return err
}

// handingIn returns the calling node, if the application's logs are wanted.
func (s *Service) handingIn(ctx context.Context, application string) (string, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_NODE)
	if err != nil {
		return "", err
	}
	hosting, err := s.hosting(ctx, id, application)
	if err == nil && len(hosting.Over) == 0 {
		err = status.Errorf(codes.NotFound, "the logs of %.80q are not wanted", application)
	}
	return id.Node, err
}

var errNoOutput = errors.New("the logs are empty")

func (s *Service) take(ctx context.Context, name blobs.Name, receive func() (*pb.LogUpload, error)) error {
	// An agent that restarts may hand in again what is left of logs that it has removed: part of them, or nothing.
	if s.Blobs.Touch(name) {
		return s.Blobs.Replicate(ctx, name)
	}
	return s.Blobs.WriteLogs(ctx, name, blobs.Bounded(func(file io.Writer) error {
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

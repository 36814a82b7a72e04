package blobs

import (
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/conf"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/invalid"
)

// MaxSize bounds one file.
const MaxSize = 16 * conf.GiB

// Put stores an upload, which fill writes, on a majority of the managers.
func (s *Store) Put(ctx context.Context, name Name, fill func(io.Writer) error) error {
	err := s.Write(name, Bounded(fill))
	if errors.Is(err, ErrWrongHash) {
		return invalid.Err(err)
	} else if err != nil {
		return err
	}
	return s.Replicate(ctx, name)
}

// Bounded refuses what fill writes past MaxSize.
func Bounded(fill func(io.Writer) error) func(io.Writer) error {
	return func(file io.Writer) error { return fill(Limit(file, MaxSize)) }
}

// Limit refuses what is written past a size.
func Limit(to io.Writer, limit conf.Size) io.Writer { return &boundedWriter{to, limit, limit} }

type boundedWriter struct {
	io.Writer
	limit, room conf.Size
}

func (w *boundedWriter) Write(data []byte) (int, error) {
	if w.room -= conf.Size(len(data)); w.room < 0 {
		return 0, status.Errorf(codes.ResourceExhausted, "the file is over the limit of %v", w.limit)
	}
	return w.Writer.Write(data)
}

// OfSubmission names the blobs of a submission that has been checked, whose ProxyUser is its owner.
func OfSubmission(submission *pb.Submission) []Name {
	var names []Name
	for _, file := range slices.Concat(submission.Master.GetFiles(), submission.Files) {
		if name, err := ByHash(submission.ProxyUser, file.Blob); err == nil {
			names = append(names, name)
		}
	}
	return names
}

// InUse has the blobs of all the submissions.
func InUse(submissions map[string]*pb.Submission) map[Name]bool {
	inUse := map[Name]bool{}
	for _, submission := range submissions {
		for _, name := range OfSubmission(submission) {
			inUse[name] = true
		}
	}
	return inUse
}

package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/eventlog"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/internal/spark/sparklog"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/leader"
)

// ReadHistory sends an attempt's event log, which is nothing for one that recorded nothing.
func (s *Service) ReadHistory(ctx context.Context, request *pb.HistoryRequest, send func(*pb.HistoryChunk) error) error {
	latest, err := s.lastAttempt(ctx, request.Application)
	if err != nil {
		return err
	}
	name := blobs.History(request.Application, cmp.Or(request.Attempt, latest))
	file, err := s.Blobs.ReadGrowing(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		if loss := s.Blobs.Loss(name); loss != "" {
			return status.Errorf(codes.NotFound, "the event log of %s was %s", request.Application, loss)
		}
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	offset, err := file.Seek(request.Offset, io.SeekStart)
	if err != nil {
		return invalid.Err(err)
	}
	return rpc.SendChunks(file, func(data []byte) error {
		offset += int64(len(data))
		return send(&pb.HistoryChunk{Offset: offset - int64(len(data)), Data: data})
	})
}

// AppendHistory adds to the calling attempt's event log.
func (s *Service) AppendHistory(ctx context.Context, chunk *pb.HistoryChunk) (*pb.HistorySize, error) {
	attempt, err := identity.Attempt(ctx)
	if err == nil {
		_, err = leader.Ask(ctx, s.Role, &cluster.GetAttempt{Attempt: attempt})
	}
	if err = cmp.Or(err, checkHistorySize(chunk.Offset, chunk.Data)); err != nil {
		return nil, err
	}
	size, err := s.Blobs.Append(blobs.History(attempt.Application, attempt.Number), chunk.Offset, chunk.Data)
	if err != nil {
		return nil, fmt.Errorf("store the event log: %w", err)
	}
	return &pb.HistorySize{Size: size}, nil
}

func checkHistorySize(offset int64, data []byte) error {
	if offset < 0 || offset > eventlog.MaxBytes-int64(len(data)) {
		return status.Errorf(codes.ResourceExhausted, "an event log may hold up to %d MiB", eventlog.MaxBytes>>20)
	}
	return nil
}

func (s *Service) sealHistory(attempt cluster.Attempt) {
	if err := s.Blobs.Seal(context.Background(), blobs.History(attempt.Application, attempt.Number)); err != nil {
		s.Log.Warn("an event log couldn't be copied to the other managers", zap.String("application", attempt.Application), zap.Error(err))
	}
}

// lastAttempt is for a user who may manage the application.
func (s *Service) lastAttempt(ctx context.Context, id string) (int32, error) {
	target, err := s.Callers.Target(ctx, id)
	if err != nil {
		return 0, err
	}
	report, err := leader.Ask(ctx, s.Role, &cluster.GetApplication{Target: target})
	return report.GetAttempt(), err
}

// attemptToWrite is the last one, or the caller's own.
func (s *Service) attemptToWrite(ctx context.Context, id string) (int32, error) {
	if own, err := identity.Attempt(ctx); err == nil && own.Application == id {
		_, err := s.Role.Leading()
		return own.Number, err
	}
	attempt, err := s.lastAttempt(ctx, id)
	if err == nil && attempt == 0 {
		err = status.Errorf(codes.FailedPrecondition, "%s has not started, so it can have no event log", id)
	}
	return attempt, err
}

// ImportSparkEvents stores Spark's event log, as it arrives, as the history of an application's latest attempt.
func (s *Service) ImportSparkEvents(ctx context.Context, id string, log io.Reader) error {
	attempt, err := s.attemptToWrite(ctx, id)
	if err != nil {
		return err
	}
	history := &growingBlob{store: s.Blobs, name: blobs.History(id, attempt)}
	err = sparklog.Convert(blobs.Limit(history, eventlog.MaxBytes), log)
	if errors.Is(err, sparklog.ErrNotSparks) {
		err = invalid.Err(err)
	}
	if sealed := s.Blobs.Seal(context.WithoutCancel(ctx), history.name); err == nil {
		err = sealed
	}
	return err
}

// PutHistory is AppendHistory for the client that started a driver.
func (s *Service) PutHistory(ctx context.Context, upload *pb.HistoryUpload) (*pb.HistorySize, error) {
	attempt, err := s.attemptToWrite(ctx, upload.Application)
	if err = cmp.Or(err, checkHistorySize(upload.Offset, upload.Data)); err != nil {
		return nil, err
	}
	name := blobs.History(upload.Application, attempt)
	size, err := appendHistory(s.Blobs, name, upload.Offset, upload.Data)
	if err == nil && upload.Last && size >= upload.Offset {
		err = s.Blobs.Seal(context.WithoutCancel(ctx), name)
	}
	return &pb.HistorySize{Size: size}, err
}

// growingBlob appends to a blob that others read meanwhile.
type growingBlob struct {
	store *blobs.Store
	name  blobs.Name
	size  int64
}

func (b *growingBlob) Write(data []byte) (int, error) {
	_, err := appendHistory(b.store, b.name, b.size, data)
	b.size += int64(len(data))
	return len(data), err
}

// appendHistory is Append for a log whose first part the attempt's end may have sealed.
func appendHistory(store *blobs.Store, name blobs.Name, offset int64, data []byte) (int64, error) {
	size, err := store.Append(name, offset, data)
	if err != nil || size >= offset {
		return size, err
	}
	if err := store.Unseal(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	return store.Append(name, offset, data)
}

package rm

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/eventlog/sparklog"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
)

// importSparkEvents stores Spark's event log, as it arrives, as the history of an application's latest attempt.
// The caller is that attempt, or a user who may manage the application.
func (m *manager) importSparkEvents(ctx context.Context, id string, log io.Reader) error {
	attempt, err := m.latestAttempt(ctx, id)
	if err != nil {
		return err
	}
	history := &growingBlob{store: m.blobs, name: blobs.History(id, attempt)}
	err = sparklog.Convert(&boundedWriter{history, maxHistory}, log)
	if errors.Is(err, sparklog.ErrNotSparks) {
		err = invalid(err)
	}
	if sealed := m.blobs.Seal(context.WithoutCancel(ctx), history.name); err == nil {
		err = sealed
	}
	return err
}

func (c yarnCore) ImportEvents(ctx context.Context, id string, log io.Reader) error {
	return c.m.importSparkEvents(ctx, id, log)
}

func (m *manager) latestAttempt(ctx context.Context, id string) (int32, error) {
	if caller, err := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT); err == nil && caller.Application == id {
		return caller.Attempt, nil
	}
	attempt, err := inspect(ctx, m, id, func(_ *leader, a *application) int32 { return a.record.Application.Attempt })
	if err == nil && attempt == 0 {
		err = status.Errorf(codes.FailedPrecondition, "%s has not started, so it can have no event log", id)
	}
	return attempt, err
}

// growingBlob appends to a blob that others read meanwhile.
type growingBlob struct {
	store *blobs.Store
	name  blobs.Name
	size  int64
}

func (b *growingBlob) Write(data []byte) (int, error) {
	size, err := b.store.Append(b.name, b.size, data)
	if err == nil && size < b.size {
		// The attempt's end has sealed the first part, and the rest goes after it.
		if err = b.store.Unseal(b.name); err == nil {
			_, err = b.store.Append(b.name, b.size, data)
		}
	}
	b.size += int64(len(data))
	return len(data), err
}

package logs

import (
	"context"
	"crypto/md5"
	"errors"
	"io"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/internal/storage"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// A write to object storage has this long, and a second more for each leastDirectRate bytes.
	directTimeout, leastDirectRate = time.Minute, 1 << 20
	// After one has failed, logs go through the managers for this long.
	directRest = 10 * time.Minute
)

// storeDirectly writes the logs to object storage, if the managers offer that, and reports whether they have seen them there.
func (app *Application) storeDirectly(ctx context.Context, managers *rpc.Standbys) bool {
	s := app.store
	s.mu.Lock()
	resting := time.Since(s.directFailed) < directRest
	s.mu.Unlock()
	digest := &pb.LogDigest{Application: app.id}
	// Whatever goes wrong with the managers, the other way meets it too, and deals with it.
	ask := func() (place *pb.LogPlace) {
		_ = managers.Do(ctx, func(connection *grpc.ClientConn) (err error) {
			if place, err = pb.NewBlobsClient(connection).PlaceLogs(ctx, digest); status.Code(err) == codes.Unimplemented {
				return nil
			}
			return err
		})
		return place
	}
	if resting || !ask().GetDirect() {
		return false
	}
	// The bundle is made twice, since the disk may have no room for it.
	sum := md5.New()
	err := app.bundle(ctx, func(pieces []byte) error {
		digest.Size += int64(len(pieces))
		_, err := sum.Write(pieces)
		return err
	})
	if digest.Md5 = sum.Sum(nil); err != nil {
		return false
	}
	place := ask()
	if place.GetUrl() == "" {
		return place.GetStored()
	}
	if err = app.put(ctx, storage.Presigned{URL: place.GetUrl(), Headers: place.GetHeaders()}, digest.GetSize()); err == nil && !ask().GetStored() {
		err = errors.New("the managers don't find what was written")
	}
	if err != nil && ctx.Err() == nil {
		s.cfg.Log.Warn("can't write logs to rm.logStorage, so for a while they go through the managers", zap.String("application", app.id), zap.Error(err))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.directFailed = time.Now()
	}
	return err == nil
}

func (app *Application) put(ctx context.Context, to storage.Presigned, size int64) error {
	ctx, cancel := context.WithTimeout(ctx, directTimeout+time.Duration(size/leastDirectRate)*time.Second)
	defer cancel()
	content, filling := io.Pipe()
	defer func() { _ = content.Close() }()
	go func() {
		_ = filling.CloseWithError(app.bundle(ctx, func(pieces []byte) error {
			_, err := filling.Write(pieces)
			return err
		}))
	}()
	return to.Put(ctx, content, size)
}

package logs

import (
	"context"
	"errors"
	"io"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/logbundle"
	"github.com/bobbin/bobbin/internal/pause"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// handInTimeout is how long logs wait for managers that refuse them.
const handInTimeout = time.Hour

// HandIn gives the logs of a closed application to object storage or to the managers. It reports false if ctx ended first.
func (app *Application) HandIn(ctx context.Context, managers *rpc.Standbys) bool {
	if len(app.snapshot()) == 0 || app.storeDirectly(ctx, managers) {
		return true
	}
	for since := time.Now(); ; {
		err := managers.Do(ctx, func(connection *grpc.ClientConn) error { return app.upload(ctx, connection) })
		if err == nil || status.Code(err) == codes.NotFound {
			break
		}
		if !pause.For(ctx, min(time.Second+time.Since(since)/2, time.Minute)) {
			return false
		}
		app.store.cfg.Log.Warn("can't hand in logs", zap.String("application", app.id), zap.Error(err))
		if time.Since(since) > handInTimeout {
			break
		}
	}
	return true
}

func (app *Application) upload(ctx context.Context, connection *grpc.ClientConn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewBlobsClient(connection).PutLogs(ctx)
	if err != nil {
		return err
	}
	if err := stream.Send(&pb.LogUpload{Application: app.id}); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	err = app.bundle(ctx, func(pieces []byte) error { return stream.Send(&pb.LogUpload{Bundle: pieces}) })
	// Send's EOF means that the answer has come early.
	if err == nil || errors.Is(err, io.EOF) {
		_, err = stream.CloseAndRecv()
	}
	return err
}

// bundle passes all the logs to write, in whole pieces. It gives the same bytes each time, once the application is closed.
func (app *Application) bundle(ctx context.Context, write func(pieces []byte) error) error {
	return app.Read(ctx, &pb.LogRequest{Application: app.id}, func(batch *pb.LogChunks) error {
		pieces, err := logbundle.Append(nil, batch.GetChunks()...)
		if err != nil {
			return err
		}
		return write(pieces)
	})
}

package rm

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin/bobbin/internal/eventlog"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/store"
)

const maxCheckpoint = 256 << 10

// masterService is the door for app masters.
type masterService struct {
	pb.UnimplementedMastersServer
	m *manager
}

func (s masterService) Negotiate(stream grpc.BidiStreamingServer[pb.MasterUpdate, pb.MasterEvents]) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	session, err := s.m.openMaster(stream.Context(), first.Register)
	if err != nil {
		return err
	}
	session.Update(first, nil)
	go func() {
		defer session.Close()
		_ = rpc.Each(stream.Recv, func(update *pb.MasterUpdate) error {
			session.Update(update, nil)
			return nil
		})
	}()
	return forward(stream.Context(), session.leader, session.Events, false, func(events *pb.MasterEvents, pulse *pb.Pulse) { events.Pulse = pulse }, stream.Send)
}

// forAttempt runs begin on the loop, if the caller is its application's current attempt.
func (s masterService) forAttempt(ctx context.Context, begin func(l *leader, a *application, done func(error))) (*pb.Empty, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT)
	if err != nil {
		return nil, err
	}
	return await(ctx, s.m, func(l *leader, answer func(*pb.Empty, error)) {
		if a, err := l.attemptOf(id); err != nil {
			answer(nil, err)
		} else {
			begin(l, a, func(err error) { answer(&pb.Empty{}, err) })
		}
	})
}

func (s masterService) Finish(ctx context.Context, request *pb.FinishAttempt) (*pb.Empty, error) {
	id, err := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT)
	if err != nil {
		return nil, err
	}
	if state := request.State; state != pb.Application_SUCCEEDED && state != pb.Application_FAILED && state != pb.Application_KILLED {
		return nil, invalidf("%v is not a final state", state)
	}
	return await(ctx, s.m, func(l *leader, answer func(*pb.Empty, error)) {
		a, err := l.attemptOf(id)
		if err != nil {
			// A repeat of a call whose answer was lost.
			if a = l.applications[id.Application]; a != nil && a.record.Application.State == request.State && a.record.Application.Attempt == id.Attempt {
				err = nil
			}
			answer(&pb.Empty{}, err)
			return
		}
		switch {
		case a.currentAttempt().GetStopped() != nil: // Its container's exit ends the attempt.
		case request.Retry && request.State == pb.Application_FAILED && !a.clientMode() && a.record.Failures+1 < a.submission.MaxAttempts:
			l.endAttempt(a, &pb.Exit{Code: 1, Message: request.Diagnostics})
		default:
			l.end(a, request.State, request.Diagnostics)
		}
		l.write(func() { answer(&pb.Empty{}, nil) })
	})
}

func (s masterService) SaveCheckpoint(ctx context.Context, checkpoint *pb.Checkpoint) (*pb.Empty, error) {
	if len(checkpoint.Data) > maxCheckpoint {
		return nil, invalidf("the checkpoint is %d bytes; the limit is %d", len(checkpoint.Data), maxCheckpoint)
	}
	return s.forAttempt(ctx, func(l *leader, a *application, done func(error)) { l.saveCheckpoint(a, checkpoint.Data, done) })
}

func (s masterService) Permit(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	return s.forAttempt(ctx, func(_ *leader, _ *application, done func(error)) { done(nil) })
}

func (s masterService) Describe(ctx context.Context, description *pb.Description) (*pb.Empty, error) {
	return s.forAttempt(ctx, func(l *leader, a *application, done func(error)) {
		summary := a.record.Application
		summary.Name = cmp.Or(shorten(description.Name, maxName), summary.Name)
		summary.Engine = cmp.Or(shorten(description.Engine, maxEngine), summary.Engine)
		l.list(a)
		a.changed()
		l.term.Write(func() { done(nil) }, store.PutApplication(a.record))
	})
}

func (s masterService) AppendHistory(ctx context.Context, chunk *pb.HistoryChunk) (*pb.HistorySize, error) {
	if _, err := s.Permit(ctx, nil); err != nil {
		return nil, err
	}
	if err := checkHistorySize(chunk.Offset, chunk.Data); err != nil {
		return nil, err
	}
	id, _ := rpc.Caller(ctx, pb.Identity_KIND_ATTEMPT)
	size, err := s.m.blobs.Append(blobs.History(id.Application, id.Attempt), chunk.Offset, chunk.Data)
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

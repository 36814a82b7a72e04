package rm

import (
	"context"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

// What changes without waking a watcher, the number of containers and the reason for a wait, is looked at this often.
const watchRefresh = time.Second

// applicationService is the door for users.
type applicationService struct {
	pb.UnimplementedApplicationsServer
	m *manager
}

// managing runs begin on the loop, with an application that the calling user may manage.
func managing[T any](ctx context.Context, m *manager, id string, begin func(l *leader, user *pb.User, a *application, answer func(T, error))) (T, error) {
	var none T
	user, err := m.user(ctx)
	if err != nil {
		return none, err
	}
	return await(ctx, m, func(l *leader, answer func(T, error)) {
		if a, err := l.applicationFor(user, id); err != nil {
			answer(none, err)
		} else {
			begin(l, user, a, answer)
		}
	})
}

// inspect returns what look makes of an application that the calling user may manage.
func inspect[T any](ctx context.Context, m *manager, id string, look func(*leader, *application) T) (T, error) {
	return managing(ctx, m, id, func(l *leader, _ *pb.User, a *application, answer func(T, error)) { answer(look(l, a), nil) })
}

func (s applicationService) Get(ctx context.Context, ref *pb.ApplicationRef) (*pb.Application, error) {
	view, err := inspect(ctx, s.m, ref.Application, func(l *leader, a *application) *pb.Application {
		view := l.summary(a)
		view.Waiting, view.Details = l.why(a), l.details(a)
		return view
	})
	// An ended application's too, since what counts as a secret may have grown since they were stored.
	if err == nil {
		view.Details.Conf = shownConf(view.Details.Conf)
	}
	return view, err
}

// watcher is woken when an application changes.
type watcher struct {
	leader      *leader
	application *application
	changed     chan struct{}
}

// watch must be followed by stop.
func (m *manager) watch(ctx context.Context, id string) (watcher, error) {
	return inspect(context.WithoutCancel(ctx), m, id, func(l *leader, a *application) watcher {
		w := watcher{l, a, make(chan struct{}, 1)}
		if a.watchers == nil {
			a.watchers = map[chan struct{}]struct{}{}
		}
		a.watchers[w.changed] = struct{}{}
		return w
	})
}

func (w watcher) stop() { w.leader.do(func() { delete(w.application.watchers, w.changed) }) }

// wait returns when the application may have changed.
func (w watcher) wait(ctx context.Context) error {
	select {
	case <-w.changed:
	case <-time.After(watchRefresh):
	case <-w.leader.term.Context().Done():
		return errStepDown
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

func (s applicationService) Watch(ref *pb.ApplicationRef, stream grpc.ServerStreamingServer[pb.Application]) error {
	return s.watch(stream.Context(), ref.Application, stream.Send)
}

// watch is Watch for any front door. It stops at the first error from send.
func (s applicationService) watch(ctx context.Context, id string, send func(*pb.Application) error) error {
	w, err := s.m.watch(ctx, id)
	if err != nil {
		return err
	}
	defer w.stop()
	var sent *pb.Application
	var waitingSince time.Time
	for {
		view, err := inspect(ctx, s.m, id, func(l *leader, a *application) *pb.Application {
			view := l.summary(a)
			view.Waiting = l.why(a)
			return view
		})
		if err != nil {
			return err
		}
		if view.Waiting == "" || waitingSince.IsZero() {
			waitingSince = time.Now()
		}
		if time.Since(waitingSince) < watchRefresh {
			view.Waiting = ""
		}
		if !proto.Equal(view, sent) {
			if err := send(view); err != nil || view.State.Ended() {
				return err
			}
			sent = view
		}
		if err := w.wait(ctx); err != nil {
			return err
		}
	}
}

func (s applicationService) Kill(ctx context.Context, request *pb.KillApplication) (*pb.Application, error) {
	return managing(ctx, s.m, request.Application, func(l *leader, user *pb.User, a *application, answer func(*pb.Application, error)) {
		if !a.over() && !a.ending {
			why := "killed by " + user.Name
			if request.Reason != "" {
				why += ": " + request.Reason
			}
			l.audit(user, "kill application", zap.String("application", a.id))
			l.end(a, pb.Application_KILLED, why)
		}
		a.afterEnd(func() { answer(l.summary(a), nil) })
	})
}

func (s applicationService) Move(ctx context.Context, request *pb.MoveApplication) (*pb.Application, error) {
	return managing(ctx, s.m, request.Application, func(l *leader, user *pb.User, a *application, answer func(*pb.Application, error)) {
		if a.over() || a.ending {
			a.afterEnd(func() { answer(nil, a.overError()) })
			return
		}
		queue, err := l.scheduler.CheckMove(a.scheduled, request.Queue, user.Name, user.Groups, user.Admin)
		if err != nil {
			answer(nil, refusal(err))
			return
		}
		l.audit(user, "move application", zap.String("application", a.id), zap.String("from", a.record.Application.Queue), zap.String("to", queue))
		l.scheduler.MoveApp(a.scheduled, queue)
		a.record.Application.Queue = queue
		l.list(a)
		a.changed()
		l.write(func() { answer(l.summary(a), nil) }, store.PutApplication(a.record))
	})
}

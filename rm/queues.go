package rm

import (
	"context"
	"encoding/json"
	"sync"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/queueedit"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/rm/store"
)

// queueService is the door for the queue configuration. A configuration is never changed once the scheduler has it,
// so the work on its text is done off the loop.
type queueService struct {
	pb.UnimplementedQueuesServer
	m *manager
	// changing is held from reading the configuration until its successor is in force, so no change undoes another.
	changing sync.Mutex
}

func (s *queueService) List(ctx context.Context, _ *pb.Empty) (*pb.QueueList, error) {
	if _, err := s.m.user(ctx); err != nil {
		return nil, err
	}
	type snapshot struct {
		config scheduler.Config
		usage  []scheduler.QueueUsage
	}
	now, err := query(ctx, s.m, func(l *leader) (snapshot, error) { return snapshot{l.scheduler.Config(), l.scheduler.Queues()}, nil })
	list := &pb.QueueList{Queues: make([]*pb.Queue, len(now.usage))}
	for i, q := range now.usage {
		settings := now.config.Queues[q.Path]
		if template := now.config.Queues[scheduler.ParentPath(q.Path)].Template; q.OnDemand && template != nil {
			settings = *template
		}
		list.Queues[i] = &pb.Queue{
			Path: q.Path, Leaf: q.Leaf, OnDemand: q.OnDemand, Stopped: q.Stopped, Order: string(q.Order), Weight: q.Weight,
			Guaranteed: q.Guaranteed.Proto(), Max: q.Max.Proto(), Used: q.Used.Proto(), Masters: q.Masters.Proto(),
			Held: q.Held.Proto(), Pending: q.Pending.Proto(), Containers: int64(q.Containers), PendingContainers: int64(q.PendingContainers),
			RunningApplications: int64(q.RunningApps), WaitingApplications: int64(q.WaitingApps), Settings: queueedit.Settings(settings),
		}
	}
	return list, err
}

func (s *queueService) Export(ctx context.Context, _ *pb.Empty) (*pb.QueueFile, error) {
	if _, err := s.m.administrator(ctx); err != nil {
		return nil, err
	}
	config, err := query(ctx, s.m, func(l *leader) (scheduler.Config, error) { return l.scheduler.Config(), nil })
	if err != nil {
		return nil, err
	}
	text, err := queueedit.Format(config)
	return &pb.QueueFile{Yaml: text}, err
}

func (s *queueService) Apply(ctx context.Context, file *pb.QueueFile) (*pb.QueueChanges, error) {
	user, err := s.m.administrator(ctx)
	if err != nil {
		return nil, err
	}
	return s.change(ctx, user, file.DryRun, func(scheduler.Config) (scheduler.Config, error) { return queueedit.Parse(file.Yaml) })
}

func (s *queueService) Edit(ctx context.Context, edit *pb.QueueEdit) (*pb.QueueChanges, error) {
	path := scheduler.CleanPath(edit.Path)
	user, err := s.editor(ctx, edit, path)
	if err != nil {
		return nil, err
	}
	return s.change(ctx, user, false, func(config scheduler.Config) (scheduler.Config, error) {
		switch edit.Action {
		case pb.QueueEdit_ACTION_ADD:
			return queueedit.Add(config, path, edit.Settings)
		case pb.QueueEdit_ACTION_REMOVE:
			return queueedit.Remove(config, path)
		default:
			return queueedit.Set(config, path, edit.Settings)
		}
	})
}

// editor returns the caller, if they administer the cluster, or only stop or start a queue that they administer.
func (s *queueService) editor(ctx context.Context, edit *pb.QueueEdit, path string) (*pb.User, error) {
	_, setsStopped := edit.Settings["stopped"]
	if edit.Action != pb.QueueEdit_ACTION_SET || !setsStopped || len(edit.Settings) > 1 || scheduler.CheckPath(path) != nil {
		return s.m.administrator(ctx)
	}
	user, err := s.m.user(ctx)
	if err != nil {
		return nil, err
	}
	return query(ctx, s.m, func(l *leader) (*pb.User, error) {
		if user.Admin || l.scheduler.MayAdminister(user.Name, user.Groups, path) {
			return user, nil
		}
		return nil, status.Errorf(codes.PermissionDenied, "only an administrator of queue %q may do that, and %s is not one", path, user.Name)
	})
}

// change checks the configuration that edit makes of the current one, stores it, and only then puts it in force.
func (s *queueService) change(
	ctx context.Context, user *pb.User, dryRun bool, edit func(scheduler.Config) (scheduler.Config, error),
) (*pb.QueueChanges, error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	var term *store.Term
	before, err := query(ctx, s.m, func(l *leader) (scheduler.Config, error) {
		term = l.term
		return l.scheduler.Config(), nil
	})
	if err != nil {
		return nil, err
	}
	after, err := edit(before)
	if err != nil {
		return nil, invalid(err)
	}
	if err := after.Check(); err != nil {
		return nil, invalid(err)
	}
	stored, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	changes := &pb.QueueChanges{Lines: queueedit.Diff(before, after)}
	// A write that has begun ends whether or not the caller waits, and the lock must be held until then.
	return await(context.WithoutCancel(ctx), s.m, func(l *leader, answer func(*pb.QueueChanges, error)) {
		if l.term != term {
			answer(nil, errStepDown)
		} else if err := l.scheduler.CheckConfig(after); err != nil {
			answer(nil, status.Error(codes.FailedPrecondition, err.Error()))
		} else if dryRun || len(changes.Lines) == 0 {
			answer(changes, nil)
		} else {
			l.try(func(err error) {
				if err == nil {
					l.audit(user, "change queues", zap.Strings("changes", changes.Lines))
					err = l.scheduler.Configure(after)
				}
				answer(changes, err)
			}, store.PutQueues(stored))
		}
	})
}

package api

import (
	"context"
	"encoding/json"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/queues"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// Queues is the queue configuration. One is never changed once the scheduler has it, so it can be read off the loop.
type Queues struct{ *Manager }

// List is for any user.
func (s Queues) List(ctx context.Context, _ *pb.Empty) (*pb.QueueList, error) {
	if _, err := s.Callers.User(ctx); err != nil {
		return nil, err
	}
	now, err := leader.Ask(ctx, s.Role, &cluster.GetQueues{Usage: true})
	list := &pb.QueueList{Queues: make([]*pb.Queue, len(now.Usage))}
	for i, q := range now.Usage {
		list.Queues[i] = &pb.Queue{
			Path: q.Path, Leaf: q.Leaf, OnDemand: q.OnDemand, Stopped: q.Stopped, Order: string(q.Order), Weight: q.Weight,
			Guaranteed: q.Guaranteed.Proto(), Max: q.Max.Proto(), Used: q.Used.Proto(), Masters: q.Masters.Proto(),
			Held: q.Held.Proto(), Pending: q.Pending.Proto(), Containers: int64(q.Containers), PendingContainers: int64(q.PendingContainers),
			RunningApplications: int64(q.RunningApps), WaitingApplications: int64(q.WaitingApps), Settings: queues.Settings(now.Config.Of(q.Path)),
			Labels: q.Labels, DefaultLabel: q.DefaultLabel, RequireLabel: q.RequireLabel,
		}
	}
	return list, err
}

// Open returns the paths of the queues whose lists let the caller submit.
func (s Queues) Open(ctx context.Context) ([]string, error) {
	user, err := s.Callers.User(ctx)
	if err != nil {
		return nil, err
	}
	return leader.Ask(ctx, s.Role, &cluster.GetOpenQueues{User: user})
}

// Export returns the configuration as a file.
func (s Queues) Export(ctx context.Context, _ *pb.Empty) (*pb.QueueFile, error) {
	if _, err := s.Callers.Administrator(ctx); err != nil {
		return nil, err
	}
	now, err := leader.Ask(ctx, s.Role, new(cluster.GetQueues))
	if err != nil {
		return nil, err
	}
	text, err := queues.Format(now.Config)
	return &pb.QueueFile{Yaml: text}, err
}

// Apply replaces the configuration.
func (s Queues) Apply(ctx context.Context, file *pb.QueueFile) (*pb.QueueChanges, error) {
	user, err := s.Callers.Administrator(ctx)
	if err != nil {
		return nil, err
	}
	return s.change(ctx, user, file.DryRun, func(scheduler.Config) (scheduler.Config, error) { return queues.Parse(file.Yaml) })
}

// Edit changes one queue.
func (s Queues) Edit(ctx context.Context, edit *pb.QueueEdit) (*pb.QueueChanges, error) {
	path := scheduler.CleanPath(edit.Path)
	user, err := s.editor(ctx, edit, path)
	if err != nil {
		return nil, err
	}
	return s.change(ctx, user, false, func(config scheduler.Config) (scheduler.Config, error) {
		switch edit.Action {
		case pb.QueueEdit_ACTION_ADD:
			return queues.Add(config, path, edit.Settings)
		case pb.QueueEdit_ACTION_REMOVE:
			return queues.Remove(config, path)
		default:
			return queues.Set(config, path, edit.Settings)
		}
	})
}

// editor returns the caller, if they administer the cluster, or only stop or start a queue that they administer.
func (s Queues) editor(ctx context.Context, edit *pb.QueueEdit, path string) (*pb.User, error) {
	_, setsStopped := edit.Settings["stopped"]
	if edit.Action != pb.QueueEdit_ACTION_SET || !setsStopped || len(edit.Settings) > 1 || scheduler.CheckPath(path) != nil {
		return s.Callers.Administrator(ctx)
	}
	user, err := s.Callers.User(ctx)
	if err != nil {
		return nil, err
	}
	now, err := leader.Ask(ctx, s.Role, new(cluster.GetQueues))
	if err == nil && !user.Admin && !now.Config.MayAdminister(user.Name, user.Groups, path) {
		err = status.Errorf(codes.PermissionDenied, "only an administrator of queue %q may do that, and %s is not one", path, user.Name)
	}
	return user, err
}

// change checks the configuration that edit makes of the current one, stores it, and only then puts it in force.
func (s Queues) change(
	ctx context.Context, user *pb.User, dryRun bool, edit func(scheduler.Config) (scheduler.Config, error),
) (*pb.QueueChanges, error) {
	s.changingQueues.Lock()
	defer s.changingQueues.Unlock()
	l, err := s.Role.Leading()
	if err != nil {
		return nil, err
	}
	before, err := leader.Ask(ctx, l, new(cluster.GetQueues))
	if err != nil {
		return nil, err
	}
	after, err := edit(before.Config)
	if err != nil {
		return nil, invalid.Err(err)
	}
	if err := after.Check(); err != nil {
		return nil, invalid.Err(err)
	}
	change := &cluster.Configure{By: user, Config: after, Changes: queues.Diff(before.Config, after)}
	if !dryRun && len(change.Changes) > 0 {
		if change.JSON, err = json.Marshal(after); err != nil {
			return nil, err
		}
	}
	// A write that has begun ends whether or not the caller waits, and the lock must be held until then.
	_, err = leader.Ask(context.WithoutCancel(ctx), l, change)
	return &pb.QueueChanges{Lines: change.Changes}, err
}

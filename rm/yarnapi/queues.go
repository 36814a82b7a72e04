package yarnapi

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/queues"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// reservedContainers is always none: room is kept for an ask, and has no container in it.
const reservedContainers = 0

// queue is one with its place in the tree, and the counts of the applications in and below it that the cluster remembers.
// In YARN's shares, memory stands for all resources.
type queue struct {
	*pb.Queue
	parent   *queue
	children []*queue
	states   map[pb.Application_State]int64
	// users have live applications.
	users map[string]bool
}

// queueTree has each queue by bobbin's path.
type queueTree map[string]*queue

// queueTree counts no applications, which takes a walk of all that are remembered.
func (s *server) queueTree(ctx context.Context) (queueTree, error) {
	list, err := api.Queues{Manager: s.Manager}.List(ctx, nil)
	return newQueueTree(list), err
}

func (s *server) countedQueueTree(ctx context.Context) (queueTree, error) {
	tree, err := s.queueTree(ctx)
	if err != nil {
		return nil, err
	}
	applications, err := s.apps.All(ctx)
	if err != nil {
		return nil, err
	}
	for app := range applications {
		for q := tree.nearest(app.Queue); q != nil; q = q.parent {
			if q.states[app.State]++; !app.State.Ended() {
				q.users[app.User] = true
			}
		}
	}
	return tree, nil
}

func newQueueTree(list *pb.QueueList) queueTree {
	tree := queueTree{}
	for _, source := range list.GetQueues() {
		q := &queue{Queue: source, parent: tree[scheduler.ParentPath(source.Path)], states: map[pb.Application_State]int64{}, users: map[string]bool{}}
		if tree[q.Path] = q; q.parent != nil {
			q.parent.children = append(q.parent.children, q)
		}
	}
	return tree
}

// nearest returns the queue at path or, if that is gone, the nearest above it.
func (t queueTree) nearest(path string) *queue {
	for t[path] == nil {
		path = scheduler.ParentPath(path)
	}
	return t[path]
}

// find returns nil for an ambiguous name too, as YARN does.
func (t queueTree) find(name string) *queue {
	path, _ := queues.Find(scheduler.CleanPath(name), slices.Collect(maps.Keys(t)))
	return t[path]
}

// fullPath undoes scheduler.CleanPath.
func fullPath(path string) string {
	if path == scheduler.Root {
		return path
	}
	return scheduler.Root + "." + path
}

func (q *queue) name() string { return q.Path[strings.LastIndexByte(q.Path, '.')+1:] }

// size is what its use is measured against: its guarantee or, with none, its cap.
func (q *queue) size() *pb.Resources {
	if q.Guaranteed.GetMemoryMib() == 0 {
		return q.Max
	}
	return q.Guaranteed
}

func share(part, whole *pb.Resources) float32 {
	return float32(part.GetMemoryMib()) / float32(max(whole.GetMemoryMib(), 1))
}

// info has the queues below it too, to a depth of levels.
func (q *queue) info(levels int) *yarn.Queue {
	whole := cmp.Or(q.parent, q)
	info := &yarn.Queue{
		Name: q.name(), Path: fullPath(q.Path), Weight: float32(q.Weight), State: yarn.QueueState_QUEUE_RUNNING, Statistics: q.statistics(),
		Capacity: new(share(q.Guaranteed, whole.Guaranteed)), MaxCapacity: new(share(q.Max, whole.Max)), CurrentCapacity: new(share(q.Used, q.size())),
	}
	if info.DefaultLabel = labelName(q.DefaultLabel); len(q.Labels) == 0 {
		info.Labels = []string{"*"}
	}
	for _, label := range q.Labels {
		if label != scheduler.Nothing {
			info.Labels = append(info.Labels, labelName(label))
		}
	}
	if q.Stopped {
		info.State = yarn.QueueState_QUEUE_STOPPED
	}
	for i := 0; levels > 0 && i < len(q.children); i++ {
		info.Children = append(info.Children, q.children[i].info(levels-1))
	}
	return info
}

// available is how much more of a resource it could use, within its cap and those above.
func (q *queue) available(of func(*pb.Resources) int64) int64 {
	left := max(of(q.Max)-of(q.Used), 0)
	if q.parent == nil {
		return left
	}
	return min(left, q.parent.available(of))
}

func (q *queue) statistics() *yarn.QueueStatistics {
	var submitted int64
	for _, count := range q.states {
		submitted += count
	}
	return &yarn.QueueStatistics{
		Submitted: &submitted, Pending: new(q.states[pb.Application_PENDING]), Running: new(q.states[pb.Application_RUNNING]),
		Completed: new(q.states[pb.Application_SUCCEEDED]), Failed: new(q.states[pb.Application_FAILED]), Killed: new(q.states[pb.Application_KILLED]),
		AvailableMib: new(q.available((*pb.Resources).GetMemoryMib)), AvailableCores: new(q.available((*pb.Resources).GetCores)),
		UsedMib: new(q.Used.GetMemoryMib()), PendingMib: new(q.Pending.GetMemoryMib()), ReservedMib: new(q.Held.GetMemoryMib()),
		UsedCores: new(q.Used.GetCores()), PendingCores: new(q.Pending.GetCores()), ReservedCores: new(q.Held.GetCores()),
		ActiveUsers: new(int64(len(q.users))), Containers: &q.Containers, PendingContainers: &q.PendingContainers,
		ReservedContainers: new(int64(reservedContainers)),
	}
}

func (s *server) queue(ctx context.Context, ref *yarn.QueueRef) (*yarn.QueueAnswer, error) {
	tree, err := s.countedQueueTree(ctx)
	found := tree.find(ref.Name)
	if found == nil {
		return &yarn.QueueAnswer{}, err
	}
	levels := 0
	if ref.Children && ref.Recursive {
		levels = math.MaxInt
	} else if ref.Children {
		levels = 1
	}
	info := found.info(levels)
	if ref.Applications {
		var live *yarn.Applications
		live, err = s.applications(ctx, &yarn.ListApplications{Queues: []string{info.Path}, States: yarnwire.LiveStates})
		info.Applications = live.Applications
	}
	return &yarn.QueueAnswer{Queue: info}, err
}

// queueRights never has the right to administer, which no token for Hadoop's clients carries.
func (s *server) queueRights(ctx context.Context, _ *yarn.Empty) (*yarn.QueueRights, error) {
	open, err := api.Queues{Manager: s.Manager}.Open(ctx)
	list := new(yarn.QueueRights)
	for _, path := range open {
		list.Queues = append(list.Queues, &yarn.QueueRights_Entry{Queue: fullPath(path), Rights: []yarn.QueueRight{yarn.QueueRight_RIGHT_SUBMIT}})
	}
	return list, err
}

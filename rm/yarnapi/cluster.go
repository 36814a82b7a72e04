package yarnapi

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/queues"
)

func (s *server) metrics(ctx context.Context, _ *yarn.Empty) (*yarn.MetricsAnswer, error) {
	status, err := api.Admin{Manager: s.Manager}.Status(ctx, nil)
	return &yarn.MetricsAnswer{Metrics: nodeMetrics(status)}, err
}

func nodeMetrics(status *pb.ClusterStatus) *yarn.Metrics {
	count := func(state pb.Node_State) int32 { return status.GetNodes()[state.String()] }
	m := &yarn.Metrics{
		Active: count(pb.Node_RUNNING), Decommissioning: count(pb.Node_DRAINING), Decommissioned: count(pb.Node_DRAINED),
		Lost: count(pb.Node_LOST), Unhealthy: count(pb.Node_UNHEALTHY),
	}
	m.Nodes = m.Active + m.Decommissioning + m.Unhealthy
	return m
}

func (s *server) nodes(ctx context.Context, request *yarn.ListNodes) (*yarn.Nodes, error) {
	nodes, err := api.Nodes{Manager: s.Manager}.Summaries(ctx)
	list := new(yarn.Nodes)
	for _, node := range nodes {
		if report := nodeReport(node); len(request.States) == 0 || slices.Contains(request.States, report.State) {
			list.Nodes = append(list.Nodes, report)
		}
	}
	return list, err
}

var nodeStates = map[pb.Node_State]yarn.NodeState{
	pb.Node_RUNNING: yarn.NodeState_NODE_RUNNING, pb.Node_DRAINING: yarn.NodeState_NODE_DECOMMISSIONING,
	pb.Node_DRAINED: yarn.NodeState_NODE_DECOMMISSIONED, pb.Node_UNHEALTHY: yarn.NodeState_NODE_UNHEALTHY, pb.Node_LOST: yarn.NodeState_NODE_LOST,
}

func nodeReport(node *pb.Node) *yarn.NodeReport {
	report := &yarn.NodeReport{
		Id: yarnwire.NodeID(node.Endpoint), HttpAddress: node.Endpoint.GetAgentAddress(), Rack: yarnwire.Rack(node.Endpoint),
		Used: yarnwire.Resource(node.Used), Capacity: yarnwire.Resource(node.Capacity), Containers: node.Containers,
		State: nodeStates[node.State], Health: &node.Reason,
	}
	for key, value := range node.Labels {
		report.Labels = append(report.Labels, strings.TrimPrefix(key+"="+value, "partition="))
	}
	slices.Sort(report.Labels)
	return report
}

const rootQueue = "root"

func (s *server) queue(ctx context.Context, ref *yarn.QueueRef) (*yarn.QueueAnswer, error) {
	list, err := api.Queues{Manager: s.Manager}.List(ctx, nil)
	if err != nil {
		return nil, err
	}
	return s.describeQueue(ctx, list, ref)
}

func (s *server) describeQueue(ctx context.Context, list *pb.QueueList, ref *yarn.QueueRef) (_ *yarn.QueueAnswer, err error) {
	// YARN's capacities are shares of the parent's. Memory stands for all resources.
	type known struct {
		*yarn.Queue
		source *pb.Queue
	}
	byPath := map[string]known{}
	for _, q := range list.Queues {
		path := rootQueue
		if q.Path != rootQueue {
			path = rootQueue + "." + q.Path
		}
		dot := strings.LastIndexByte(path, '.')
		parent := byPath[path[:max(dot, 0)]]
		whole := cmp.Or(parent.source, q)
		info := &yarn.Queue{
			Name: path[dot+1:], Path: path, Weight: float32(q.Weight), State: yarn.QueueState_QUEUE_RUNNING,
			Capacity: share(q.Guaranteed, whole.Guaranteed), MaxCapacity: share(q.Max, whole.Max), CurrentCapacity: share(q.Used, q.Guaranteed),
		}
		if q.Guaranteed.GetMemoryMib() == 0 {
			info.CurrentCapacity = share(q.Used, q.Max)
		}
		if q.Stopped {
			info.State = yarn.QueueState_QUEUE_STOPPED
		}
		if parent.Queue != nil {
			parent.Children = append(parent.Children, info)
		}
		byPath[path] = known{info, q}
	}
	meant, _ := queues.Find(ref.Name, slices.Collect(maps.Keys(byPath)))
	found := cmp.Or(byPath[ref.Name].Queue, byPath[rootQueue+"."+ref.Name].Queue, byPath[meant].Queue)
	if found == nil {
		return &yarn.QueueAnswer{}, nil // As in YARN, for an ambiguous name too.
	}
	for _, child := range found.Children {
		if !ref.Recursive {
			child.Children = nil
		}
	}
	if !ref.Children {
		found.Children = nil
	}
	if ref.Applications {
		var live *yarn.Applications
		live, err = s.applications(ctx, &yarn.ListApplications{Queues: []string{found.Path}, States: yarnwire.LiveStates})
		found.Applications = live.Applications
	}
	return &yarn.QueueAnswer{Queue: found}, err
}

func share(part, whole *pb.Resources) *float32 {
	return new(float32(part.GetMemoryMib()) / float32(max(whole.GetMemoryMib(), 1)))
}

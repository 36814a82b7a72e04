package yarnapi

import (
	"context"
	"slices"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/rm/api"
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

// endpoints has each node's, by its name.
func (s *server) endpoints(ctx context.Context) (map[string]*pb.Endpoint, error) {
	nodes, err := api.Nodes{Manager: s.Manager}.Summaries(ctx)
	endpoints := map[string]*pb.Endpoint{}
	for _, node := range nodes {
		endpoints[node.Name] = node.Endpoint
	}
	return endpoints, err
}

var nodeStates = map[pb.Node_State]yarn.NodeState{
	pb.Node_RUNNING: yarn.NodeState_NODE_RUNNING, pb.Node_DRAINING: yarn.NodeState_NODE_DECOMMISSIONING,
	pb.Node_DRAINED: yarn.NodeState_NODE_DECOMMISSIONED, pb.Node_UNHEALTHY: yarn.NodeState_NODE_UNHEALTHY, pb.Node_LOST: yarn.NodeState_NODE_LOST,
}

func nodeReport(node *pb.Node) *yarn.NodeReport {
	return &yarn.NodeReport{
		Id: yarnwire.NodeID(node.Endpoint), HttpAddress: node.Endpoint.GetAgentAddress(), Rack: yarnwire.Rack(node.Endpoint),
		Used: yarnwire.Resource(node.Used), Capacity: yarnwire.Resource(node.Capacity), Containers: node.Containers,
		State: nodeStates[node.State], Health: &node.Reason, Labels: labelNames(node),
	}
}

func (s *server) resourceTypes(ctx context.Context, _ *yarn.Empty) (*yarn.ResourceTypes, error) {
	summary, err := api.Admin{Manager: s.Manager}.Status(ctx, nil)
	return &yarn.ResourceTypes{Types: yarnwire.ResourceTypes(summary.GetCapacity())}, err
}

// noResourceProfiles answers as YARN does while that feature is off, which is what its clients catch.
func noResourceProfiles(context.Context, *yarn.Empty) (*yarn.Empty, error) {
	return nil, ipc.NotEnabled.Errorf("bobbin has no resource profiles; ask for memory and cores")
}

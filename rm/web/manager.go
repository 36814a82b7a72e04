package web

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/identity"
	"github.com/bobbin/bobbin/rm/leader"
	"github.com/bobbin/bobbin/rm/logs"
	"github.com/bobbin/bobbin/rm/scheduler"
)

// manager is the Cluster of a real manager.
type manager struct {
	api.Applications
	*logs.Service
	*identity.Browsers
	nodes api.Nodes
	use   useHistory
}

func newManager(m *api.Manager) *manager {
	return &manager{Applications: api.Applications{Manager: m}, Service: m.Logs, Browsers: m.Browsers, nodes: api.Nodes{Manager: m}}
}

func (m *manager) Leader() *pb.Manager { return m.Manager.Role.Other() }

func (m *manager) GetNode(ctx context.Context, ref *pb.NodeRef) (*pb.Node, error) {
	return m.nodes.GetNode(ctx, ref)
}

// Nodes puts those that need attention first.
func (m *manager) Nodes(ctx context.Context, filter NodeFilter) (*pb.NodesPage, error) {
	all, err := m.nodes.All(ctx)
	if err != nil {
		return nil, err
	}
	search, byState := strings.ToLower(filter.Search), make([][]*pb.Node, len(pb.Node_State_name))
	for n := range all {
		if (len(filter.States) == 0 || slices.Contains(filter.States, n.State)) && mentions(n.Node, search) {
			byState[n.State] = append(byState[n.State], n.Node)
		}
	}
	slices.Reverse(byState)
	found := slices.Concat(byState...)
	return &pb.NodesPage{Total: int32(len(found)), Nodes: found[min(filter.Offset, len(found)):min(filter.Offset+filter.Limit, len(found))]}, nil
}

// mentions looks for text in lower case in a node's name, rack and labels.
func mentions(n *pb.Node, search string) bool {
	found := strings.Contains(n.Name, search) || strings.Contains(strings.ToLower(n.Endpoint.Rack), search)
	for key, value := range n.Labels {
		found = found || strings.Contains(strings.ToLower(key+"="+value), search)
	}
	return found
}

func (m *manager) Overview(ctx context.Context) (*pb.ClusterPage, error) {
	page, err := overview(ctx, m.Manager)
	if err == nil {
		root := page.Queues[0]
		page.Use = append(m.use.samples(), &pb.UseSample{AtMs: time.Now().UnixMilli(), Capacity: root.Max, Used: root.Used, Pending: root.Pending})
	}
	return page, err
}

// overview is what the cluster's page and the metrics share.
func overview(ctx context.Context, m *api.Manager) (*pb.ClusterPage, error) {
	status, err := api.Admin{Manager: m}.Status(ctx, &pb.Empty{})
	if err != nil {
		return nil, err
	}
	queues, err := api.Queues{Manager: m}.List(ctx, &pb.Empty{})
	if err != nil {
		return nil, err
	}
	now, err := leader.Ask(ctx, m.Role, &cluster.GetQueues{Demand: true})
	slices.SortFunc(now.Demand, func(a, b scheduler.Demand) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Labels, b.Labels))
	})
	page := &pb.ClusterPage{Status: status, Queues: queues.Queues}
	for _, d := range now.Demand {
		page.Demand = append(page.Demand, &pb.Demand{Queue: d.Queue, Labels: d.Labels, Containers: int32(d.Containers), Resources: d.Amount.Proto()})
	}
	return page, err
}

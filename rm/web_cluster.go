package rm

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/rm/web"
)

// webCluster is a manager as its pages see it. It calls the gRPC services, so the same rules of access hold.
type webCluster struct {
	applicationService
	adminService
	monitoringService
	m   *manager
	use useHistory
}

func newWebCluster(m *manager) *webCluster {
	return &webCluster{applicationService: applicationService{m: m}, adminService: adminService{m: m}, monitoringService: monitoringService{m: m}, m: m}
}

func (c *webCluster) Leader() *pb.Manager {
	if leader := c.m.store.Directory().Leader; leader != nil && leader.Name != c.m.self.Name {
		return leader
	}
	return nil
}

func (c *webCluster) ReadLogs(ctx context.Context, request *pb.LogRequest, send func(*pb.LogChunks) error) error {
	return c.logs(ctx, request, send)
}

func (c *webCluster) ReadHistory(ctx context.Context, request *pb.HistoryRequest, send func(*pb.HistoryChunk) error) error {
	return c.history(ctx, request, send)
}

func (c *webCluster) ImportSparkEvents(ctx context.Context, id string, log io.Reader) error {
	return c.m.importSparkEvents(ctx, id, log)
}

func (c *webCluster) Overview(ctx context.Context) (*pb.ClusterPage, error) {
	page, err := c.m.overview(ctx)
	if err == nil {
		root := page.Queues[0]
		page.Use = append(c.use.samples(), &pb.UseSample{AtMs: time.Now().UnixMilli(), Capacity: root.Max, Used: root.Used, Pending: root.Pending})
	}
	return page, err
}

// overview is what the cluster's page and the metrics share.
func (m *manager) overview(ctx context.Context) (*pb.ClusterPage, error) {
	status, err := adminService{m: m}.Status(ctx, &pb.Empty{})
	if err != nil {
		return nil, err
	}
	queues, err := (&queueService{m: m}).List(ctx, &pb.Empty{})
	if err != nil {
		return nil, err
	}
	demand, err := query(ctx, m, func(l *leader) ([]scheduler.Demand, error) { return l.scheduler.Demand(), nil })
	slices.SortFunc(demand, func(a, b scheduler.Demand) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Labels, b.Labels))
	})
	page := &pb.ClusterPage{Status: status, Queues: queues.Queues}
	for _, d := range demand {
		page.Demand = append(page.Demand, &pb.Demand{Queue: d.Queue, Labels: d.Labels, Containers: int32(d.Containers), Resources: d.Amount.Proto()})
	}
	return page, err
}

// nodeBrief is enough of a node to filter and to find it. What it points to is replaced, never changed.
type nodeBrief struct {
	state    pb.Node_State
	endpoint *pb.Endpoint
	labels   map[string]string
}

func (m *manager) nodeBriefs(ctx context.Context) ([]nodeBrief, error) {
	return query(ctx, m, func(l *leader) ([]nodeBrief, error) {
		briefs := make([]nodeBrief, 0, len(l.nodes))
		for _, n := range l.nodes {
			if !n.removed() {
				briefs = append(briefs, nodeBrief{n.state(), n.record.Endpoint, n.scheduled.Spec().Labels})
			}
		}
		return briefs, nil
	})
}

func (n nodeBrief) mentions(lowerCase string) bool {
	texts := []string{n.endpoint.Node, n.endpoint.Rack}
	for key, value := range n.labels {
		texts = append(texts, key+"="+value)
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), lowerCase) })
}

// Nodes puts those that need attention first. Only the nodes that it returns cost the loop more than a glance.
func (c *webCluster) Nodes(ctx context.Context, filter web.NodeFilter) (*pb.NodesPage, error) {
	briefs, err := c.m.nodeBriefs(ctx)
	if err != nil {
		return nil, err
	}
	search := strings.ToLower(filter.Search)
	briefs = slices.DeleteFunc(briefs, func(n nodeBrief) bool {
		return len(filter.States) > 0 && !slices.Contains(filter.States, n.state) || search != "" && !n.mentions(search)
	})
	slices.SortFunc(briefs, func(a, b nodeBrief) int {
		return cmp.Or(int(b.state-a.state), len(a.endpoint.Node)-len(b.endpoint.Node), cmp.Compare(a.endpoint.Node, b.endpoint.Node))
	})
	return query(ctx, c.m, func(l *leader) (*pb.NodesPage, error) {
		page := &pb.NodesPage{Total: int32(len(briefs))}
		for _, brief := range briefs[min(filter.Offset, len(briefs)):min(filter.Offset+filter.Limit, len(briefs))] {
			if n := l.nodes[brief.endpoint.Node]; n != nil && !n.removed() {
				page.Nodes = append(page.Nodes, l.nodeView(n))
			}
		}
		return page, nil
	})
}

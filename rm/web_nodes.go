package rm

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/web"
)

// nodeBrief is enough of a node to count, filter and find it. As with a listing, the loop only copies their tree.
type nodeBrief struct {
	name      string
	state     pb.Node_State
	hindrance string
	capacity  resource.Amount
	endpoint  *pb.Endpoint
	// searched is its name, rack and labels, in lower case.
	searched string
	warnings []string
}

// newNodeBriefs puts node-9 before node-10.
func newNodeBriefs() *btree.BTreeG[nodeBrief] {
	return btree.NewBTreeGOptions(func(a, b nodeBrief) bool {
		return cmp.Or(len(a.name)-len(b.name), strings.Compare(a.name, b.name)) < 0
	}, btree.Options{NoLocks: true})
}

// brief follows a change in how a node stands.
func (l *leader) brief(n *node) {
	if n.scheduled == nil {
		return
	}
	spec := n.scheduled.Spec()
	texts := []string{n.name, spec.Rack}
	for key, value := range spec.Labels {
		texts = append(texts, key+"="+value)
	}
	l.briefs.Set(nodeBrief{n.name, n.state(), spec.Unschedulable, spec.Capacity, n.record.Endpoint, strings.ToLower(strings.Join(texts, "\n")), n.status.GetWarnings()})
}

func (m *manager) nodeBriefs(ctx context.Context) (*btree.BTreeG[nodeBrief], error) {
	return query(ctx, m, func(l *leader) (*btree.BTreeG[nodeBrief], error) { return l.briefs.Copy(), nil })
}

// Nodes puts those that need attention first.
func (c *webCluster) Nodes(ctx context.Context, filter web.NodeFilter) (*pb.NodesPage, error) {
	briefs, err := c.m.nodeBriefs(ctx)
	if err != nil {
		return nil, err
	}
	page, search, byState := new(pb.NodesPage), strings.ToLower(filter.Search), make([][]string, len(pb.Node_State_name))
	for n := range briefs.Scan {
		if (len(filter.States) == 0 || slices.Contains(filter.States, n.state)) && strings.Contains(n.searched, search) {
			if page.Total++; len(byState[n.state]) < filter.Offset+filter.Limit {
				byState[n.state] = append(byState[n.state], n.name)
			}
		}
	}
	slices.Reverse(byState)
	names := slices.Concat(byState...)
	names = names[min(filter.Offset, len(names)):min(filter.Offset+filter.Limit, len(names))]
	page.Nodes, err = c.m.nodeViews(ctx, names)
	return page, err
}

// nodeViews leaves out the nodes that have gone.
func (m *manager) nodeViews(ctx context.Context, names []string) ([]*pb.Node, error) {
	views, err := inTurns(ctx, m, names, func(l *leader, name string) *pb.Node {
		if n := l.nodes[name]; n != nil && !n.removed() {
			return l.nodeView(n)
		}
		return nil
	})
	return slices.DeleteFunc(views, func(n *pb.Node) bool { return n == nil }), err
}

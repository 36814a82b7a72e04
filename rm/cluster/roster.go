package cluster

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
)

// roster is the nodes that the cluster has known, lost and removed ones too, until they are forgotten.
type roster struct {
	byName map[string]*node
	// views has those that are not removed.
	views views[NodeView]
	// awaited have neither reported to this leader nor timed out. missed timed out, and have not reported since.
	awaited, missed btree.Set[string]
	// lastReturn is when one that was awaited last reported.
	lastReturn time.Duration
	// live counts those that are neither lost nor removed.
	live int32
	// cores, memory and named count the nodes that are not removed, by how much they have.
	cores, memory sizes
	named         map[string]*sizes
	refused       refusedAgents
}

// sizes is a multiset of one resource's amounts.
type sizes struct{ counts btree.Map[int64, int] }

func (s *sizes) count(size int64, sign int) {
	if was, _ := s.counts.Get(size); was+sign == 0 {
		s.counts.Delete(size)
	} else {
		s.counts.Set(size, was+sign)
	}
}

func (s *sizes) largest() int64 {
	size, _, _ := s.counts.Max()
	return size
}

func newRoster() roster {
	// node-9 comes before node-10.
	byName := func(a, b NodeView) bool { return cmp.Or(len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name)) < 0 }
	return roster{byName: map[string]*node{}, named: map[string]*sizes{}, views: views[NodeView]{tree: newTree(byName)}}
}

// count adds a node's record to the totals, or with a sign of -1 takes it away.
func (r *roster) count(record *pb.NodeRecord, sign int) {
	capacity := record.Capacity
	if capacity == nil {
		return
	}
	if record.LostMs == 0 {
		r.live += int32(sign)
	}
	r.cores.count(capacity.Cores, sign)
	r.memory.count(capacity.MemoryMib, sign)
	for name, size := range capacity.Named {
		r.named[name] = cmp.Or(r.named[name], new(sizes))
		if r.named[name].count(size, sign); r.named[name].counts.Len() == 0 {
			delete(r.named, name)
		}
	}
}

// largest returns the most of each resource that one node has.
func (r *roster) largest() *pb.Resources {
	largest := &pb.Resources{Cores: r.cores.largest(), MemoryMib: r.memory.largest(), Named: map[string]int64{}}
	for name, sizes := range r.named {
		largest.Named[name] = sizes.largest()
	}
	return largest
}

func (c *Cluster) addNode(record *pb.NodeRecord) *node {
	n := &node{cluster: c, name: record.Endpoint.Node, record: record, applications: map[*application]bool{}}
	c.nodes.byName[n.name] = n
	c.nodes.count(record, 1)
	return n
}

// find returns a node that an operator has named.
func (r *roster) find(name string) (*node, error) {
	if n := r.byName[name]; n != nil && !n.removed() {
		return n, nil
	}
	return nil, status.Errorf(codes.NotFound, "there is no node %.200q; `bobbin admin node list` shows them", name)
}

// admit returns the node that a token is for, which is nil for a new one. It refuses a token from before the node's removal.
func (r *roster) admit(id *pb.Identity) (*node, error) {
	n := r.byName[id.Node]
	if n != nil && id.IssuedMs <= n.record.RemovedMs {
		return nil, status.Errorf(codes.PermissionDenied, "node %s was removed from the cluster; bring it back with `bobbin join --anew TOKEN`", n.name)
	}
	return n, nil
}

// CheckNode fails with PERMISSION_DENIED for the token of a node that has been removed.
type CheckNode struct {
	Call[Done]
	Node *pb.Identity
}

func (e *CheckNode) apply(c *Cluster) error {
	if _, err := c.nodes.admit(e.Node); err != nil {
		return err
	}
	return e.answer(c, Done{})
}

func namesOf(nodes []*node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.name)
	}
	return names
}

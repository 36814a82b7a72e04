package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/abridge"
)

// NodeView is a node in a listing. It must not be changed.
type NodeView struct {
	*pb.Node
	// Hindrance says why it takes no new containers, if it doesn't.
	Hindrance string
	// OwnWarnings is how many of Warnings, from the first, are its agent's.
	OwnWarnings int
	// Outdated says why it may run an earlier release, if it may. A lost node doesn't: it is checked if it returns.
	Outdated string
}

// ListNodes asks for those that are not removed, in order of name, as of one moment.
type ListNodes struct{ Call[*btree.BTreeG[NodeView]] }

func (e *ListNodes) apply(c *Cluster) error {
	c.nodes.views.whenFresh(func(tree *btree.BTreeG[NodeView]) { e.finish(c, tree, nil) })
	return nil
}

// GetNode asks for one node, with its containers.
type GetNode struct {
	Call[*pb.Node]
	Node string
}

func (e *GetNode) apply(c *Cluster) error {
	n, err := c.nodes.find(e.Node)
	if err != nil {
		return err
	}
	view := n.summary()
	view.Running = n.containers.views()
	return e.answer(c, view)
}

func (n *node) staleMark() *bool { return &n.stale }

func (n *node) view() (NodeView, bool) {
	if n.scheduled == nil {
		return NodeView{}, false
	}
	view := NodeView{Node: n.summary(), Hindrance: n.scheduled.Spec().Unschedulable, OwnWarnings: len(n.status.GetWarnings())}
	switch {
	case n.lost():
	case n.link == nil:
		view.Outdated = "node " + n.name + " has yet to report"
	case n.format < version.Format:
		view.Outdated = "node " + n.name + " runs an earlier release"
	case n.status.OldKeeper:
		view.Outdated = "the keeper of " + n.name + " runs an earlier release (`systemctl reload bobbin-keeper`)"
	}
	return view, true
}

func (n *node) state() pb.Node_State {
	switch {
	case n.lost():
		return pb.Node_LOST
	case n.draining && n.drainWaitsFor() != "":
		return pb.Node_DRAINING
	case n.draining:
		return pb.Node_DRAINED
	case n.status.GetUnhealthy() != "":
		return pb.Node_UNHEALTHY
	default:
		return pb.Node_RUNNING
	}
}

// summary is the node as users see it.
func (n *node) summary() *pb.Node {
	spec, usage := n.scheduled.Spec(), n.cluster.scheduler.NodeUsage(n.scheduled)
	view := &pb.Node{
		Name: n.name, State: n.state(), Containers: int32(usage.Containers), Capacity: n.record.Capacity, Used: usage.Used.Proto(),
		Labels: spec.Labels, Exclusive: n.record.Exclusive, Endpoint: n.record.Endpoint, Reason: spec.Unschedulable,
		Warnings: slices.Clone(n.status.GetWarnings()), Enforcement: n.status.GetEnforcement(), Version: n.version,
	}
	switch view.State {
	case pb.Node_DRAINING:
		view.Reason = "waiting for " + n.drainWaitsFor()
	case pb.Node_DRAINED:
		view.Reason = n.status.GetLeaving()
	case pb.Node_LOST:
		view.Reason = "silent since before " + time.UnixMilli(n.record.LostMs).UTC().Format(time.RFC3339)
	case pb.Node_UNHEALTHY:
		view.Reason = n.status.Unhealthy
	case pb.Node_RUNNING:
	}
	if n.draining {
		view.DrainDeadlineMs = cmp.Or(n.record.DrainDeadlineMs, n.cluster.unixMilli(n.drainedBy))
	}
	for _, report := range n.slow {
		view.Warnings = append(view.Warnings, "slow for "+report.application+": "+report.message)
	}
	return view
}

// slowReport is an application's word that a node ran its tasks slowly. It is shown for a day.
type slowReport struct {
	application, message string
	at                   time.Duration
}

func (n *node) reportSlow(application, message string) {
	const kept = 5
	n.slow = slices.DeleteFunc(n.slow, func(r slowReport) bool { return r.application == application })
	n.slow = append(n.slow[max(0, len(n.slow)-kept+1):], slowReport{application, abridge.Text(message, 256), n.cluster.now})
	n.expireSlow()
}

func (n *node) expireSlow() {
	c := n.cluster
	n.slow = slices.DeleteFunc(n.slow, func(r slowReport) bool { return c.now-r.at >= day })
	if n.changed(); len(n.slow) > 0 {
		c.setAlarm(&n.slowAlarm, n.slow[0].at+day-c.now, n.expireSlow)
	}
}

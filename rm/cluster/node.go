package cluster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	heartbeatsPerTimeout = 4
	// Acknowledgements travel with the next order, unless this many have gathered.
	acknowledgeAfter = 256
	// A lost node's record must fit in one write.
	maxRecordedApplications = 10_000
)

// HeartbeatInterval is how often agents report.
func HeartbeatInterval(nodeTimeout time.Duration) time.Duration {
	return nodeTimeout / heartbeatsPerTimeout
}

// node is one in the roster.
type node struct {
	cluster *Cluster
	name    string
	// record is replaced and never changed, since leases and views share its parts. It has no Capacity once the node is removed.
	record *pb.NodeRecord
	// These three are its agent's word, and unset until that has reported to this leader.
	status  *pb.NodeStatus
	version string
	format  int32

	// scheduled is nil once it is removed.
	scheduled *scheduler.Node
	spot      bool
	stale     bool
	// awaited is set until it first reports to this leader or times out.
	awaited bool
	// joining counts the writes on their way that put it in the roster, or back there.
	joining int
	// link is nil while the agent is not attached.
	link         *Link
	lastStream   streamNumber
	acknowledged []string
	// heard is the time of the last report. timeout loses the node, and then forgets it.
	heard   time.Duration
	timeout alarm

	containers containerList
	// applications have had a container here. The value says whether they may still need their files.
	applications map[*application]bool
	// strays are containers that nobody wants. The node gets no others until they have ended.
	strays map[string]bool
	// slow has what applications have lately said of its speed, oldest first.
	slow      []slowReport
	slowAlarm alarm
	drain
}

func (n *node) lost() bool    { return n.record.LostMs != 0 }
func (n *node) removed() bool { return n.record.Capacity == nil }

func (n *node) changed() { n.cluster.nodes.views.touch(n) }

// recover starts from the node's stored record.
func (n *node) recover() {
	if n.lost() {
		n.forgetInTime()
	} else {
		n.awaited = true
		n.cluster.nodes.awaited.Insert(n.name)
		n.checkSilence()
	}
	if !n.removed() {
		n.updateDrain()
	}
}

// edit stores a change to the node's record, if change makes one.
func (n *node) edit(change func(*pb.NodeRecord)) {
	record := proto.CloneOf(n.record)
	if change(record); !proto.Equal(record, n.record) {
		n.cluster.nodes.count(n.record, -1)
		n.cluster.nodes.count(record, 1)
		n.record = record
		n.cluster.write(nil, records.PutNode(record))
	}
}

func (n *node) labels() map[string]string {
	if len(n.record.OperatorLabels) == 0 {
		return n.record.AgentLabels
	}
	labels := map[string]string{}
	maps.Copy(labels, n.record.AgentLabels)
	maps.Copy(labels, n.record.OperatorLabels)
	return labels
}

// hindrance says why the node takes no new containers, if it doesn't.
func (n *node) hindrance() string {
	switch {
	case n.lost():
		return "lost"
	case n.link == nil:
		return "not connected"
	case n.draining:
		return "draining"
	case n.status.Unhealthy != "":
		return "unhealthy: " + n.status.Unhealthy
	case n.joining > 0:
		return "joining"
	case len(n.strays) > 0:
		return "stopping containers that were given up"
	default:
		return ""
	}
}

// update tells the scheduler how the node stands.
func (n *node) update() {
	c := n.cluster
	spec := scheduler.NodeSpec{
		Name: n.name, Capacity: resource.FromProto(n.record.Capacity), Labels: n.labels(), Rack: n.record.Endpoint.Rack,
		Exclusive: n.record.Exclusive, Unschedulable: n.hindrance(),
	}
	scheduled, err := c.scheduler.SetNode(spec)
	if err != nil {
		c.warn("a node can't be used", zap.String("node", n.name), zap.Error(err))
		spec.Capacity, spec.Unschedulable = resource.Amount{}, err.Error()
		scheduled, _ = c.scheduler.SetNode(spec)
	}
	n.scheduled, n.spot, scheduled.Owner = scheduled, scheduler.IsSpot(spec.Labels), n
	n.changed()
}

// host notes that the application has files here that it may need.
func (n *node) host(a *application) {
	needed, known := n.applications[a]
	if !known {
		a.nodes = append(a.nodes, n)
		a.changed()
	}
	if !needed {
		n.applications[a] = true
	}
}

// hosts reports whether a live application has had a container here. Either may be nil.
func (n *node) hosts(a *application) (hosted bool) {
	if n != nil {
		_, hosted = n.applications[a]
	}
	return hosted
}

func (n *node) hosted() []*application {
	return slices.SortedFunc(maps.Keys(n.applications), oldestFirst)
}

func (n *node) hostedIDs() (ids []string) {
	for _, a := range n.hosted() {
		ids = append(ids, a.id)
	}
	return ids
}

// recoverHosted is for a lost node, which can't tell a new leader whose logs and files have gone with it.
func (n *node) recoverHosted() {
	for _, id := range n.record.Applications {
		if a := n.cluster.applications.get(id); a != nil && a.live() {
			n.host(a)
		}
	}
}

// orders returns what the agent is sent next. One that is not attached misses nothing: its hello is checked in full.
func (n *node) orders() *pb.NodeOrders {
	if n.link == nil {
		return new(pb.NodeOrders)
	}
	orders := n.link.message(&n.cluster.sends)
	orders.Acknowledge, n.acknowledged = append(orders.Acknowledge, n.acknowledged...), emptied(n.acknowledged)
	return orders
}

func (n *node) sendEnded(application string) {
	orders := n.orders()
	orders.Ended = append(orders.Ended, application)
	n.noteEnded(application)
}

// acknowledge lets the agent forget an exit. n may be nil, for an exit that no agent reported.
func (n *node) acknowledge(container string) {
	if n == nil || n.link == nil {
		return
	}
	if n.acknowledged = append(n.acknowledged, container); len(n.acknowledged) >= acknowledgeAfter {
		n.orders()
	}
}

// checkSilence loses the node if it has been silent for too long, and otherwise looks again when it could have been.
func (n *node) checkSilence() {
	c := n.cluster
	deadline := n.heard + c.config.NodeTimeout
	if n.awaited {
		// While others are still coming back, it may only be queueing behind them.
		deadline = max(deadline, c.nodes.lastReturn+HeartbeatInterval(c.config.NodeTimeout))
	}
	if deadline <= c.now {
		c.warn("a node is lost", zap.String("node", n.name), zap.Int("containers", len(n.containers.all)))
		n.lose(fmt.Sprintf("its node, %s, was lost: silent for %v", n.name, c.config.NodeTimeout))
		return
	}
	if len(n.acknowledged) > 0 {
		n.orders()
	}
	c.setAlarm(&n.timeout, deadline-c.now, n.checkSilence)
}

// lose gives up on all that the node runs and holds.
func (n *node) lose(why string) {
	c := n.cluster
	n.edit(func(record *pb.NodeRecord) {
		record.LostMs, record.LogsUnsaved, record.Applications = c.wall.UnixMilli(), n.logsUnsaved(), n.hostedIDs()
		record.Applications = record.Applications[:min(len(record.Applications), maxRecordedApplications)]
	})
	n.detach()
	n.strays = nil
	n.update()
	n.tellHosted()
	for _, held := range slices.Backward(n.containers.all) {
		held.exited(lostExit(held.id(), why), nil)
	}
	if n.awaited {
		c.nodes.missed.Insert(n.name)
	}
	n.stopAwaiting()
	n.reviewDrain()
	n.forgetInTime()
}

func (n *node) stopAwaiting() {
	if awaited := &n.cluster.nodes.awaited; n.awaited {
		n.awaited = false
		if awaited.Delete(n.name); awaited.Len() == 0 {
			n.cluster.scheduler.SetRecovering(false)
		}
	}
}

// forgetInTime is for a node that is lost. A removed one's record is what refuses its token, so that stays for as long
// as the key that signed that does.
func (n *node) forgetInTime() {
	c := n.cluster
	left := c.config.ForgetNodes - c.since(n.record.LostMs)
	if n.removed() {
		if left = day; c.facts.OldestKeyMs > n.record.RemovedMs {
			left = 0
		}
	}
	if left > 0 {
		c.setAlarm(&n.timeout, left, n.forgetInTime)
		return
	}
	c.setAlarm(&n.timeout, 0, func() {
		n.unschedule()
		c.nodes.count(n.record, -1)
		delete(c.nodes.byName, n.name)
		c.write(nil, records.DeleteNode(n.name))
	})
}

// unschedule takes a node that has no containers from the scheduler, and from listings.
func (n *node) unschedule() {
	c := n.cluster
	c.alarms.stop(&n.drainAlarm)
	c.nodes.missed.Delete(n.name)
	if n.drain = (drain{}); n.scheduled != nil {
		c.scheduler.RemoveNode(n.scheduled)
		c.nodes.views.tree.Delete(NodeView{Node: &pb.Node{Name: n.name}})
		n.scheduled = nil
	}
}

// change is how the node stands, as app masters are told.
func (n *node) change() *pb.NodeChange {
	change := &pb.NodeChange{Node: n.name, Endpoint: n.record.Endpoint}
	if n.lost() {
		change.State = pb.NodeChange_LOST
	} else if n.draining {
		change.State, change.RemainingMs = pb.NodeChange_DRAINING, max(0, n.drainedBy-n.cluster.now).Milliseconds()
	}
	return change
}

func (n *node) tellHosted() {
	change := n.change()
	for _, a := range n.hosted() {
		events := a.events()
		events.Nodes = append(events.Nodes, change)
	}
}

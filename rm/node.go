package rm

import (
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/scheduler"
	"github.com/bobbin/bobbin/rm/store"
)

// Acknowledgements travel with the next order, unless this many have gathered.
const acknowledgeAfter = 256

// node is one in the roster.
type node struct {
	name string
	// The messages and maps in record are replaced, never changed, since leases and listings share them.
	record    *pb.NodeRecord
	status    *pb.NodeStatus
	version   string
	format    int32
	spot      bool
	scheduled *scheduler.Node // nil once removed

	// link is nil while the agent is not attached.
	link     *mailbox.Box[pb.NodeOrders]
	keys     *auth.Keyring
	issuedMs int64
	// heard is the scheduler's time of the last report. The stream's goroutine sets it, so a heartbeat is no event.
	heard        atomic.Int64
	silence      alarm
	acknowledged []string

	containers map[string]*container
	// applications have had a container here. The value says whether they may still need their files.
	applications map[*application]bool
	// awaited is set until the node first reports to this leader or times out; claims wait for that.
	awaited bool
	claims  []claim
	// strays are containers that nobody wants. The node gets no others until they have ended.
	strays map[string]bool
	// slow has what applications have said of its speed.
	slow []slowReport

	logCopies logCopies

	drain
}

func (n *node) lost() bool    { return n.record.LostMs != 0 }
func (n *node) removed() bool { return n.record.RemovedMs != 0 && n.scheduled == nil }

func (l *leader) addNode(record *pb.NodeRecord) *node {
	n := &node{name: record.Endpoint.Node, record: record, containers: map[string]*container{}, applications: map[*application]bool{}}
	l.nodes[n.name] = n
	l.fitStreamBudget()
	return n
}

func (l *leader) recoverNode(record *pb.NodeRecord) {
	n := l.addNode(record)
	if record.Capacity == nil {
		return // It was removed.
	}
	if !n.lost() {
		n.awaited = true
		l.awaited++
		l.checkSilence(n)
	}
	if deadline := record.DrainDeadlineMs; deadline != 0 {
		l.setDrainDeadline(n, time.Until(time.UnixMilli(deadline)))
	}
	l.updateNode(n)
}

func (l *leader) forgetNode(n *node) {
	l.unschedule(n)
	delete(l.nodes, n.name)
	l.term.Write(nil, store.DeleteNode(n.name))
}

// unschedule takes a node that has no containers from the scheduler.
func (l *leader) unschedule(n *node) {
	n.silence.stop()
	n.deadline.stop()
	if n.scheduled != nil {
		l.scheduler.RemoveNode(n.scheduled)
		l.briefs.Delete(nodeBrief{name: n.name})
		n.scheduled, l.largestNode = nil, nil
	}
}

func (n *node) labels() map[string]string {
	if len(n.record.OperatorLabels) == 0 {
		return n.record.AgentLabels
	}
	labels := maps.Clone(n.record.OperatorLabels)
	for key, value := range n.record.AgentLabels {
		if _, overridden := labels[key]; !overridden {
			labels[key] = value
		}
	}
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
	case len(n.strays) > 0:
		return "stopping containers that were given up"
	default:
		return ""
	}
}

// updateNode tells the scheduler how the node stands.
func (l *leader) updateNode(n *node) {
	spec := scheduler.NodeSpec{
		Name: n.name, Capacity: resource.FromProto(n.record.Capacity), Labels: n.labels(), Rack: n.record.Endpoint.Rack,
		Exclusive: n.record.Exclusive, Unschedulable: n.hindrance(),
	}
	scheduled, err := l.scheduler.SetNode(spec)
	if err != nil {
		l.log.Warn("a node can't be used", zap.String("node", n.name), zap.Error(err))
		spec.Capacity.Named, spec.Unschedulable = nil, err.Error()
		spec.Capacity.Cores, spec.Capacity.MemoryMiB = 0, 0
		scheduled, _ = l.scheduler.SetNode(spec)
	}
	n.scheduled, n.spot, scheduled.Owner = scheduled, scheduler.IsSpot(spec.Labels), n
	l.brief(n)
}

func (l *leader) nodeKeys(n *node) *auth.Keyring {
	if n.keys == nil {
		n.keys = l.directory.Keys.ForNode(n.name)
	}
	return n.keys
}

// host notes that the application has files here that it may need.
func (n *node) host(a *application) {
	needed, known := n.applications[a]
	if needed {
		return
	}
	if !known {
		a.nodes = append(a.nodes, n)
		a.changed()
	}
	n.applications[a] = true
}

// order adds to what the agent is sent next. One that is not attached misses nothing: its hello is checked in full.
func (n *node) order(add func(*pb.NodeOrders)) {
	if n.link == nil {
		return
	}
	n.link.Put(func(orders *pb.NodeOrders) {
		orders.Acknowledge = append(orders.Acknowledge, n.acknowledged...)
		add(orders)
	})
	n.acknowledged = n.acknowledged[:0]
}

// acknowledge lets the agent forget an exit. n may be nil, for an exit that no agent reported.
func (n *node) acknowledge(container string) {
	if n == nil || n.link == nil {
		return
	}
	if n.acknowledged = append(n.acknowledged, container); len(n.acknowledged) >= acknowledgeAfter {
		n.sendAcknowledgements()
	}
}

func (n *node) sendAcknowledgements() {
	if len(n.acknowledged) > 0 {
		n.order(func(*pb.NodeOrders) {})
	}
}

// checkSilence loses the node if it has been silent for too long, and otherwise looks again when it could have been.
func (l *leader) checkSilence(n *node) {
	timeout := l.config.NodeTimeout.Std()
	deadline := time.Duration(n.heard.Load()) + timeout
	if n.awaited {
		// While others are still coming back, it may only be queueing behind them.
		deadline = max(deadline, l.lastReturn+timeout/heartbeatsPerTimeout)
	}
	if left := deadline - l.now(); left > 0 {
		n.sendAcknowledgements()
		n.silence.set(l, left, func() { l.checkSilence(n) })
		return
	}
	l.log.Warn("a node is lost", zap.String("node", n.name), zap.Int("containers", len(n.containers)))
	l.loseNode(n, fmt.Sprintf("its node, %s, was lost: silent for %v", n.name, timeout))
	l.term.Write(nil, store.PutNode(n.record))
}

// loseNode gives up on all that the node runs and holds.
func (l *leader) loseNode(n *node, why string) {
	n.record.LostMs, l.largestNode = time.Now().UnixMilli(), nil
	if n.link != nil {
		n.link.Close(errDetached)
	}
	n.link, n.strays = nil, nil
	l.updateNode(n)
	l.tellHosted(n)
	l.spreadLogCopies(n)
	for _, c := range n.containers {
		l.exited(c, lostExit(c.id, why), nil)
	}
	l.settleClaims(n, why)
	l.reviewDrain(n)
}

// settleClaims ends the wait for a node that has reported or been lost. What was claimed and is not there is lost.
func (l *leader) settleClaims(n *node, why string) {
	if !n.awaited {
		return
	}
	claims := n.claims
	n.awaited, n.claims = false, nil
	for _, c := range claims {
		if _, ended := c.application.exits[c.id]; !ended && n.containers[c.id] == nil {
			l.deliver(c.application, c.attempt, lostExit(c.id, why), nil)
		}
	}
	if l.awaited--; l.awaited == 0 {
		l.scheduler.SetRecovering(false)
		for _, a := range l.applications {
			if a.session != nil {
				a.session.held = nil
			}
		}
	}
}

// change is how the node stands, as app masters are told.
func (n *node) change(now time.Duration) *pb.NodeChange {
	change := &pb.NodeChange{Node: n.name, Endpoint: n.record.Endpoint}
	if n.lost() {
		change.State = pb.NodeChange_LOST
	} else if n.draining {
		change.State, change.RemainingMs = pb.NodeChange_DRAINING, max(0, n.until-now).Milliseconds()
	}
	return change
}

func (l *leader) tellHosted(n *node) {
	change := n.change(l.now())
	for a := range n.applications {
		a.tell(func(events *pb.MasterEvents) { events.Nodes = append(events.Nodes, change) })
	}
}

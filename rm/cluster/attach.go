package cluster

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/packed"
	"github.com/bobbin/bobbin/internal/resource"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/internal/invalid"
)

const maxNodeDescription = 16 << 10

var errDetached = status.Error(codes.Unavailable, "the node was given up, or has attached again")

// Link is one stream from one agent. The credentials in its launches have only their Application and Attempt.
type Link struct {
	Stream[pb.NodeOrders]
	node *node
}

// current reports whether the link is attached, and has been neither replaced nor closed.
func (l *Link) current() bool { return l.node != nil && l.node.link == l }

// Attach opens a link, in place of any earlier one, with the agent's first report.
type Attach struct {
	Call[Done]
	Node   *pb.Identity
	Link   *Link
	Report *pb.NodeReport
}

func (e *Attach) check() error {
	switch hello := e.Report.GetHello(); {
	case hello.GetProtocol() == 0 || e.Report.Status == nil:
		return ErrNoProtocol
	case hello.Endpoint.GetNode() != e.Node.Node:
		return status.Errorf(codes.PermissionDenied, "the token of node %s can't speak for %q", e.Node.Node, hello.Endpoint.GetNode())
	case proto.Size(hello.Endpoint)+len(hello.Version)+len(hello.Instance) > maxNodeDescription:
		return invalid.Errorf("the node's addresses are over the limit of %d bytes", maxNodeDescription)
	}
	if err := packed.EachGrant(e.Report.Hello, func(packed.Grant) {}); err != nil {
		return invalid.Err(err)
	}
	return checkStatus(e.Report.Status)
}

func checkStatus(status *pb.NodeStatus) error {
	if proto.Size(status) > maxNodeDescription {
		return invalid.Errorf("the node's labels and warnings are over the limit of %d bytes", maxNodeDescription)
	}
	return invalid.Err(resource.FromProto(status.GetCapacity()).Check())
}

func (e *Attach) apply(c *Cluster) error {
	if err := e.check(); err != nil {
		return err
	}
	hello := e.Report.Hello
	if err := c.checkAllegiance(hello); err != nil {
		return err
	}
	n, err := c.nodes.admit(e.Node)
	if err != nil {
		return err
	}
	if err := c.checkOriginal(n, hello); err != nil {
		return err
	}
	if n == nil {
		n = c.addNode(&pb.NodeRecord{Endpoint: hello.Endpoint})
	}
	if err := n.lastStream.advance(hello.Stream); err != nil {
		return err
	}
	e.Link.open(&c.sends)
	n.attach(e.Link, e.Report)
	return e.answer(c, Done{})
}

func (n *node) attach(link *Link, report *pb.NodeReport) {
	c, hello := n.cluster, report.Hello
	n.detach()
	n.link, link.node, n.version, n.format, n.heard = link, n, hello.Version, hello.Format, c.now
	if c.nodes.missed.Delete(n.name); n.awaited {
		c.nodes.lastReturn = c.now
	}
	n.checkSilence()
	n.orders().Welcome = &pb.Welcome{Cluster: c.config.Cluster, Epoch: c.config.Epoch, HeartbeatMs: HeartbeatInterval(c.config.NodeTimeout).Milliseconds()}
	n.takeStatus(hello.Endpoint, hello.Instance, report.Status)
	n.reconcile(report)
	n.stopAwaiting()
	n.enforceDrain()
	if n.update(); n.draining {
		n.tellHosted()
		n.reviewDrain()
	}
	n.endStopped()
}

func (n *node) detach() {
	if n.link != nil {
		n.link.close(&n.cluster.sends, errDetached)
		n.link, n.acknowledged = nil, nil
	}
}

// takeStatus stores what has changed of a node that is attached.
func (n *node) takeStatus(endpoint *pb.Endpoint, instance string, status *pb.NodeStatus) {
	before, leaving := n.record, n.status.GetLeaving()
	n.status = status
	n.edit(func(record *pb.NodeRecord) {
		record.Endpoint, record.Instance, record.AgentLabels, record.LostMs = endpoint, instance, status.Labels, 0
		record.Applications, record.LogsUnsaved = nil, false
		record.Capacity = resource.FromProto(status.Capacity).Proto()
	})
	// The next leader would give up for lost whatever had been granted on a node that it didn't await.
	if before.Capacity == nil || before.LostMs != 0 {
		n.joining++
		n.cluster.write(func() {
			if n.joining--; n.scheduled != nil {
				n.update()
			}
		})
	}
	if status.Leaving != leaving {
		n.updateDrain()
	} else if n.update(); before.LostMs != 0 || !proto.Equal(before.Endpoint, endpoint) {
		n.tellHosted()
	}
}

// endStopped ends the applications that the node has stopped, so that they don't go on to fill the next node's disks.
// A node repeats the request until it hears of the end, and can make it only of an application that it hosts.
func (n *node) endStopped() {
	for _, stop := range n.status.Stops {
		if a := n.cluster.applications.get(stop.Application); n.hosts(a) {
			a.end(pb.Application_FAILED, stop.Message)
		}
	}
}

// Report is any of a link's later reports. An empty one is a heartbeat.
type Report struct {
	Link   *Link
	Report *pb.NodeReport
}

func (e Report) apply(c *Cluster) error {
	if !e.Link.current() {
		return nil
	}
	n := e.Link.node
	if n.heard = c.now; e.Report.Status != nil {
		if err := checkStatus(e.Report.Status); err != nil {
			n.detach()
			e.Link.close(&c.sends, err)
			n.update()
			return nil
		}
		n.takeStatus(n.record.Endpoint, n.record.Instance, e.Report.Status)
		n.endStopped()
	}
	n.takeExits(e.Report.Exits)
	return nil
}

// Detach follows the end of a link's stream. The node's containers are kept until it times out.
type Detach struct{ Link *Link }

func (e Detach) apply(*Cluster) error {
	if e.Link.current() {
		e.Link.node.detach()
		e.Link.node.update()
	}
	return nil
}

package rm

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/resource"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

const (
	heartbeatsPerTimeout = 4
	maxNodeDescription   = 16 << 10
)

var errDetached = status.Error(codes.Unavailable, "the node was given up, or has attached again")

// nodeService is the door for agents.
type nodeService struct {
	pb.UnimplementedNodesServer
	m *manager
}

// attachment is one stream from one agent.
type attachment struct {
	leader *leader
	node   *node
	link   *mailbox.Box[pb.NodeOrders]
}

func (s nodeService) Attach(stream grpc.BidiStreamingServer[pb.NodeReport, pb.NodeOrders]) error {
	ctx := stream.Context()
	id, err := rpc.Caller(ctx, pb.Identity_KIND_NODE)
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if err := checkHello(id, first); err != nil {
		return err
	}
	// Once attached it must be detached, so the answer is awaited even if the agent leaves.
	at, err := query(context.WithoutCancel(ctx), s.m, func(l *leader) (attachment, error) { return l.attach(id, first) })
	if err != nil {
		return err
	}
	go func() {
		_ = rpc.Each(stream.Recv, at.receive)
		// Detaching here keeps it behind the stream's last report.
		at.leader.do(at.detach)
		at.link.Close(errDetached)
	}()
	setPulse := func(orders *pb.NodeOrders, pulse *pb.Pulse) { orders.Pulse = pulse }
	return forward(ctx, at.leader, at.link, true, setPulse, func(orders *pb.NodeOrders) error {
		if orders.Credentials != nil {
			orders.Credentials = s.m.nodeCredentials(id.Node)
		}
		return stream.Send(orders)
	})
}

func checkHello(id *pb.Identity, report *pb.NodeReport) error {
	hello := report.GetHello()
	switch {
	case hello.GetProtocol() == 0 || report.Status == nil:
		return errNoProtocol
	case hello.Endpoint.GetNode() != id.Node:
		return status.Errorf(codes.PermissionDenied, "the token of node %s can't speak for %q", id.Node, hello.Endpoint.GetNode())
	case proto.Size(hello.Endpoint)+len(hello.Version)+len(hello.Instance) > maxNodeDescription:
		return invalidf("the node's addresses are over the limit of %d bytes", maxNodeDescription)
	}
	return checkStatus(report.Status)
}

func checkStatus(status *pb.NodeStatus) error {
	if proto.Size(status) > maxNodeDescription {
		return invalidf("the node's labels and warnings are over the limit of %d bytes", maxNodeDescription)
	}
	return invalid(resource.FromProto(status.GetCapacity()).Check())
}

func (at attachment) receive(report *pb.NodeReport) error {
	l, n := at.leader, at.node
	n.heard.Store(int64(l.now()))
	if len(report.Exits) == 0 && report.Status == nil {
		return nil
	}
	if err := checkStatus(report.Status); err != nil {
		at.link.Close(err)
		return err
	}
	l.do(func() {
		if n.link != at.link {
			return
		}
		if report.Status != nil {
			l.takeStatus(n, n.record.Endpoint, n.record.Instance, report.Status)
			l.endStopped(n)
		}
		l.takeExits(n, report.Exits)
	})
	return nil
}

func (at attachment) detach() {
	if n := at.node; n.link == at.link {
		n.link = nil
		at.leader.updateNode(n)
	}
}

func (l *leader) attach(id *pb.Identity, report *pb.NodeReport) (attachment, error) {
	hello := report.Hello
	if err := l.checkAllegiance(hello); err != nil {
		return attachment{}, err
	}
	if err := l.checkFormat(hello); err != nil {
		return attachment{}, err
	}
	n := l.nodes[id.Node]
	if n != nil && id.IssuedMs <= n.record.RemovedMs {
		return attachment{}, status.Errorf(codes.PermissionDenied, "node %s was removed from the cluster; bring it back with `bobbin join --anew TOKEN`", n.name)
	}
	if err := l.checkOriginal(n, hello); err != nil {
		return attachment{}, err
	}
	if n == nil {
		n = l.addNode(&pb.NodeRecord{Endpoint: hello.Endpoint})
	} else if n.link != nil {
		n.link.Close(errDetached)
	}
	n.link, n.version, n.issuedMs, n.acknowledged = mailbox.New[pb.NodeOrders](), hello.Version, id.IssuedMs, nil
	n.format = hello.Format
	n.heard.Store(int64(l.now()))
	if n.awaited {
		l.lastReturn = l.now()
	}
	l.checkSilence(n)
	n.order(func(orders *pb.NodeOrders) {
		orders.Welcome = &pb.Welcome{Cluster: l.store.Cluster(), Epoch: l.term.Meta.Epoch, HeartbeatMs: l.config.NodeTimeout.Std().Milliseconds() / heartbeatsPerTimeout}
	})
	if id.Serial != l.edition || time.Since(time.UnixMilli(id.IssuedMs)) > renewAfter {
		n.renewCredentials()
	}
	l.takeStatus(n, hello.Endpoint, hello.Instance, report.Status)
	l.reconcile(n, report)
	l.endStopped(n)
	return attachment{l, n, n.link}, nil
}

// renewCredentials leaves it to the node's stream to make them: for 10,000 nodes that would stop the loop for seconds.
func (n *node) renewCredentials() {
	n.issuedMs = time.Now().UnixMilli()
	n.order(func(orders *pb.NodeOrders) { orders.Credentials = new(pb.NodeCredentials) })
}

// nodeCredentials returns nil if they can't be made.
func (m *manager) nodeCredentials(node string) *pb.NodeCredentials {
	directory := m.store.Directory()
	credentials, err := m.authority.NodeCredentials(node, directory.Keys, directory.Addresses())
	if err != nil {
		m.log.Error("a node's credentials couldn't be renewed", zap.String("node", node), zap.Error(err))
	}
	return credentials
}

// takeStatus stores what has changed of a node that is attached.
func (l *leader) takeStatus(n *node, endpoint *pb.Endpoint, instance string, status *pb.NodeStatus) {
	before, leaving := proto.CloneOf(n.record), n.status.GetLeaving()
	n.status = status
	n.record.Endpoint, n.record.Instance, n.record.AgentLabels, n.record.LostMs = endpoint, instance, status.Labels, 0
	n.record.Capacity = resource.FromProto(status.Capacity).Proto()
	if !proto.Equal(before, n.record) {
		l.largestNode = nil
		l.term.Write(nil, store.PutNode(n.record))
	}
	if status.Leaving != leaving {
		l.updateDrain(n)
		return
	}
	l.updateNode(n)
	if before.LostMs != 0 || !proto.Equal(before.Endpoint, endpoint) {
		l.tellHosted(n)
	}
}

// reconcile makes this leader's picture of a node agree with its agent's, which is the truth.
func (l *leader) reconcile(n *node, report *pb.NodeReport) {
	present := make(map[string]bool, len(report.Hello.Grants))
	n.strays = nil
	for _, grant := range report.Hello.Grants {
		present[grant.Container] = true
		if c := n.containers[grant.Container]; c != nil && c.kill != nil {
			c.sendKill()
		} else if c == nil && !l.adopt(n, grant) {
			n.killStray(grant.Container)
		}
	}
	l.takeExits(n, report.Exits)
	why := fmt.Sprintf("its node, %s, no longer had it when its agent reconnected", n.name)
	for _, c := range n.containers {
		if !present[c.id] && !c.unsent {
			l.exited(c, lostExit(c.id, why), nil)
		} else if c.application.over() {
			l.hostOrEnd(n, c.application.id)
		}
	}
	for _, id := range report.Hello.Applications {
		l.applications[id].noteLogs(n)
		l.hostOrEnd(n, id)
	}
	l.settleClaims(n, why)
	l.enforceDrain(n)
	l.updateNode(n)
	if n.draining {
		l.tellHosted(n)
		l.reviewDrain(n)
	}
}

func (n *node) killStray(id string) {
	if n.strays == nil {
		n.strays = map[string]bool{}
	}
	n.strays[id] = true
	kill := &pb.Kill{Container: id, Cause: pb.Exit_CAUSE_APPLICATION_ENDED, Message: "it was given up while its node was out of touch"}
	n.order(func(orders *pb.NodeOrders) { orders.Kills = append(orders.Kills, kill) })
}

// hostOrEnd deals with an application that has files on the node.
func (l *leader) hostOrEnd(n *node, id string) {
	if a := l.applications[id]; a == nil || a.over() {
		n.order(func(orders *pb.NodeOrders) { orders.Ended = append(orders.Ended, id) })
	} else if _, known := n.applications[a]; !known {
		n.host(a)
	}
}

func (l *leader) takeExits(n *node, exits []*pb.ContainerExit) {
	for _, reported := range exits {
		exit := reported.GetExit()
		id := exit.GetContainer()
		if c := n.containers[id]; c != nil {
			l.exited(c, exit, n)
		} else if n.strays[id] {
			delete(n.strays, id)
			n.acknowledge(id)
			l.updateNode(n)
			l.reviewDrain(n)
		} else {
			l.takeUnknownExit(n, exit)
		}
	}
}

// takeUnknownExit deals with a repeat, or with the end of a container that an earlier leader granted.
func (l *leader) takeUnknownExit(n *node, exit *pb.Exit) {
	id, err := ids.ParseContainer(exit.GetContainer())
	a := l.applications[id.Application.String()]
	if err != nil || a == nil || a.containers[exit.Container] != nil {
		n.acknowledge(exit.GetContainer())
	} else if pending, ok := a.exits[exit.Container]; ok {
		a.exits[exit.Container] = pendingExit{pending.exit, n}
	} else if id.Epoch >= l.term.Meta.Epoch {
		n.acknowledge(exit.Container)
	} else {
		l.deliver(a, id.Attempt, exit, n)
	}
}

//go:build linux

package load

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/packed"
	"github.com/bobbin/bobbin/internal/rpc"
	"github.com/bobbin/bobbin/internal/version"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	nodeCores = 128
	// A container of the short ask, or an app master, ends after this long.
	lifetime = time.Second
)

// agent speaks a node's side of Nodes.Attach. It runs nothing: a container is a grant, and perhaps a timer.
type agent struct {
	counts *agentCounts
	name   string

	mu    sync.Mutex
	token string
	epoch int64
	held  map[string]*pb.Grant
	// exits are those not yet acknowledged.
	exits    map[string]*pb.ContainerExit
	outbox   *mailbox.Box[pb.NodeReport]
	stream   context.Context
	attached presence
}

func (g *generator) runAgent(ctx context.Context, number int) error {
	a := &agent{counts: g.counts, name: fmt.Sprintf("node-%d", number), held: map[string]*pb.Grant{}, exits: map[string]*pb.ContainerExit{}}
	id := &pb.Identity{Kind: pb.Identity_KIND_NODE, Node: a.name, IssuedMs: time.Now().UnixMilli(), Serial: auth.Edition(g.keys, g.Addresses)}
	a.token = g.keys.Sign(id).String()
	leader, err := rpc.NewManagers(g.Addresses, g.trust.ClientTLS(auth.ManagerServer), func() string {
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.token
	})
	if err != nil {
		return err
	}
	defer leader.Close()
	return rpc.Converse(ctx, leader, rpc.Conversation[pb.NodeReport, pb.NodeOrders]{
		Method: pb.Nodes_Attach_FullMethodName, StandbyMethod: pb.Nodes_Reattach_FullMethodName,
		Timeout: rpc.Forever, Begin: a.hello, Receive: a.obey,
		End:  func() { a.attached.set(&g.counts.attached, false) },
		Pack: func(first *pb.NodeReport) { packed.PackGrants(first.Hello) },
	})
}

func (a *agent) hello(stream context.Context, _ string) *mailbox.Box[pb.NodeReport] {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stream, a.outbox = stream, mailbox.New[pb.NodeReport]()
	a.outbox.Put(func(report *pb.NodeReport) {
		report.Hello = &pb.Hello{Protocol: pb.Protocol, Format: version.Format, Epoch: a.epoch, Endpoint: &pb.Endpoint{
			Node: a.name, AgentAddress: "127.0.0.1:1", ShuffleAddress: "127.0.0.1:1",
		}}
		report.Status = &pb.NodeStatus{Capacity: &pb.Resources{Cores: nodeCores, MemoryMib: nodeCores * 4096}}
		report.Hello.Grants = make([]*pb.Grant, 0, len(a.held))
		for _, grant := range a.held {
			report.Hello.Grants = append(report.Hello.Grants, grant)
		}
		for _, exit := range a.exits {
			report.Exits = append(report.Exits, exit)
		}
	})
	return a.outbox
}

// beat sends heartbeats, the first after a part of the interval, so that nodes that joined together don't beat together.
func beat(ctx context.Context, outbox *mailbox.Box[pb.NodeReport], interval time.Duration, part float64) {
	time.AfterFunc(time.Duration(float64(interval)*part), func() {
		if ctx.Err() == nil {
			outbox.Put(func(*pb.NodeReport) {})
			beat(ctx, outbox, interval, 1)
		}
	})
}

func (a *agent) obey(orders *pb.NodeOrders) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if welcome := orders.Welcome; welcome != nil {
		a.counts.welcomed.Add(1)
		a.attached.set(&a.counts.attached, true)
		beat(a.stream, a.outbox, time.Duration(welcome.HeartbeatMs)*time.Millisecond, 1-rand.Float64())
	}
	a.epoch, a.token = max(a.epoch, orders.Welcome.GetEpoch()), cmp.Or(orders.Credentials.GetToken(), a.token)
	for _, launch := range orders.Launches {
		orders.Grants = append(orders.Grants, launch.Grant)
	}
	var short []string
	a.counts.grants.Add(int64(len(orders.Grants)))
	for _, grant := range orders.Grants {
		if a.held[grant.Container] = grant; grant.Ask != longAsk {
			short = append(short, grant.Container)
		}
	}
	if len(a.held) > nodeCores {
		return fmt.Errorf("overbooked: %d containers on %d cores", len(a.held), nodeCores)
	}
	if len(short) > 0 {
		time.AfterFunc(lifetime, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			for _, id := range short {
				a.end(id, pb.Exit_CAUSE_EXITED)
			}
		})
	}
	for _, kill := range orders.Kills {
		a.end(kill.Container, kill.Cause)
	}
	for _, id := range orders.Acknowledge {
		delete(a.exits, id)
	}
	return nil
}

func (a *agent) end(id string, cause pb.Exit_Cause) {
	if grant := a.held[id]; grant != nil {
		exit := &pb.Exit{Container: id, Cause: cause}
		delete(a.held, id)
		a.exits[id] = &pb.ContainerExit{Exit: exit, Grant: grant}
		a.outbox.Put(func(report *pb.NodeReport) { report.Exits = append(report.Exits, &pb.ContainerExit{Exit: exit}) })
	}
}

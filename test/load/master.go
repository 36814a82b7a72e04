//go:build linux

package load

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/packed"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// Containers of the long ask run to the end of the test.
const longAsk, shortAsk = 1, 2

var shape = &pb.Resources{Cores: 1, MemoryMib: 4096}

// master speaks a client-mode app master's side of Masters.Negotiate.
type master struct {
	cluster    *Cluster
	registered presence

	mu sync.Mutex
	// held has the node of each container.
	held map[string]string
	// due has, for each ask, when each outstanding container was due to be asked for.
	due    [shortAsk + 1][]time.Time
	outbox *mailbox.Box[pb.MasterUpdate]
}

func (m *master) run(user *client.Client) error {
	ctx := m.cluster.ctx
	submitted, err := user.Submit(ctx, &pb.Submission{Name: "load", Type: "load"})
	if err != nil {
		return err
	}
	leader, err := rpc.NewManagers(m.cluster.addresses, m.cluster.Trust.ClientTLS(auth.ManagerServer), rpc.FixedToken(submitted.Credentials.Token))
	if err != nil {
		return err
	}
	defer leader.Close()
	return rpc.Converse(ctx, leader, rpc.Conversation[pb.MasterUpdate, pb.MasterEvents]{
		Method: pb.Masters_Negotiate_FullMethodName, StandbyMethod: pb.Masters_Renegotiate_FullMethodName,
		Timeout: rpc.Forever, Begin: m.register, Receive: m.take,
		End:  func() { m.registered.set(&m.cluster.registered, false) },
		Pack: func(first *pb.MasterUpdate) { packed.PackRegister(first.Register) },
	})
}

func (m *master) register(context.Context, string) *mailbox.Box[pb.MasterUpdate] {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.outbox = mailbox.New[pb.MasterUpdate]()
	m.outbox.Put(func(update *pb.MasterUpdate) {
		update.Register = &pb.Register{Protocol: pb.Protocol, Held: maps.Clone(m.held)}
		for id, due := range m.due {
			if len(due) > 0 {
				update.Asks = append(update.Asks, &pb.Ask{Id: int64(id), Change: int64(len(due)), Resources: shape})
			}
		}
	})
	return m.outbox
}

func (m *master) ask(id int64, count int, due time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for range count {
		m.due[id] = append(m.due[id], due)
	}
	m.outbox.Put(func(update *pb.MasterUpdate) {
		update.Asks = append(update.Asks, &pb.Ask{Id: id, Change: int64(count), Resources: shape})
	})
}

func (m *master) take(events *pb.MasterEvents) error {
	now := time.Now()
	if events.Registered != nil {
		m.registered.set(&m.cluster.registered, true)
	}
	if len(events.Refusals) > 0 {
		return fmt.Errorf("an ask was refused: %s", events.Refusals[0].Reason)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var release, acknowledge []string
	for _, lease := range events.Leases {
		switch id, ask := lease.Grant.Container, lease.Grant.Ask; {
		case m.held[id] != "":
		case lease.Earlier:
			release = append(release, id)
		case len(m.due[ask]) == 0:
			return fmt.Errorf("%s was granted and never asked for", id)
		default:
			m.held[id] = lease.Endpoint.Node
			m.cluster.grants.Add(now.Sub(m.due[ask][0]))
			m.due[ask] = m.due[ask][1:]
		}
	}
	for _, exit := range events.Exits {
		if acknowledge = append(acknowledge, exit.Container); m.held[exit.Container] == "" {
			continue
		}
		delete(m.held, exit.Container)
		if m.cluster.exits.Add(1); exit.Cause != pb.Exit_CAUSE_EXITED {
			m.cluster.lost.Add(1)
		}
	}
	if len(release)+len(acknowledge) > 0 {
		m.outbox.Put(func(update *pb.MasterUpdate) {
			update.Release, update.Acknowledge = append(update.Release, release...), append(update.Acknowledge, acknowledge...)
		})
	}
	return nil
}

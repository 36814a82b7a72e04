package client

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/packed"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// negotiate keeps a stream open to the leader for as long as the attempt lasts.
func (m *Master) negotiate(registered chan<- *pb.Registered) {
	m.end(plain(rpc.Converse(m.life, m.leader.managers, rpc.Conversation[pb.MasterUpdate, pb.MasterEvents]{
		Method: pb.Masters_Negotiate_FullMethodName, StandbyMethod: pb.Masters_Renegotiate_FullMethodName, Timeout: m.leader.timeout,
		Begin: func(context.Context, string) *mailbox.Box[pb.MasterUpdate] { return m.startOver() },
		Pack:  func(first *pb.MasterUpdate) { packed.PackRegister(first.Register) },
		Receive: func(events *pb.MasterEvents) error {
			if events.Registered != nil && registered != nil {
				registered <- events.Registered
				registered = nil
			}
			m.receive(events)
			return nil
		},
	})))
	m.events.Close(context.Cause(m.life))
}

// startOver replaces what was waiting to be sent with all that a new stream must know.
func (m *Master) startOver() *mailbox.Box[pb.MasterUpdate] {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.register.Stream++
	m.updates = mailbox.New[pb.MasterUpdate]()
	m.updates.Put(func(u *pb.MasterUpdate) {
		u.Register, u.Progress = proto.CloneOf(m.register), m.progress
		u.Register.Held = make(map[string]string, len(m.held))
		for id, held := range m.held {
			u.Register.Held[id] = held.node
			if held.released {
				u.Release = append(u.Release, id)
			}
		}
		for _, id := range slices.Sorted(maps.Keys(m.asks)) {
			if shape := m.asks[id].shape; shape.Change > 0 {
				u.Asks = append(u.Asks, proto.CloneOf(shape))
			}
		}
		for node, avoided := range m.avoided {
			if avoided {
				u.AvoidNodes = append(u.AvoidNodes, node)
			}
		}
		u.DoneWithNodes = slices.Collect(maps.Keys(m.doneWith))
	})
	return m.updates
}

// receive passes on what is news to the app master, and answers the rest itself.
func (m *Master) receive(events *pb.MasterEvents) {
	m.leader.managers.SetAddresses(events.Managers)
	m.mu.Lock()
	defer m.mu.Unlock()
	leases := slices.DeleteFunc(events.Leases, func(lease *pb.Lease) bool { return !m.takeLease(lease) })
	exits := slices.DeleteFunc(events.Exits, func(exit *pb.Exit) bool { return !m.takeExit(exit) })
	warnings := slices.DeleteFunc(events.Warnings, func(warning *pb.Warning) bool { return m.held[warning.Container] == nil })
	for _, refusal := range events.Refusals {
		if a := m.asks[refusal.Ask]; a != nil {
			a.shape.Change = 0
			m.forgetIfMet(a)
		}
	}
	if len(leases)+len(exits)+len(warnings)+len(events.Nodes)+len(events.Refusals) == 0 {
		return
	}
	m.events.Put(func(unread *pb.MasterEvents) {
		unread.Leases = append(unread.Leases, leases...)
		unread.Exits = append(unread.Exits, exits...)
		unread.Warnings = append(unread.Warnings, warnings...)
		unread.Nodes = append(unread.Nodes, events.Nodes...)
		unread.Refusals = append(unread.Refusals, events.Refusals...)
	})
}

// takeLease reports whether the lease is new and wanted. It gives back one that isn't wanted.
func (m *Master) takeLease(lease *pb.Lease) bool {
	id, a := lease.Grant.Container, m.asks[lease.Grant.Ask]
	if m.held[id] != nil {
		return false
	}
	if lease.Earlier || a == nil || a.shape.Change == 0 {
		m.updates.Put(func(u *pb.MasterUpdate) { u.Release = append(u.Release, id) })
		return false
	}
	a.shape.Change--
	a.unread++
	m.held[id] = &container{node: lease.Endpoint.GetNode()}
	delete(m.doneWith, lease.Endpoint.GetNode())
	return true
}

// takeExit acknowledges an exit, and reports whether the app master was waiting for it.
func (m *Master) takeExit(exit *pb.Exit) bool {
	m.updates.Put(func(u *pb.MasterUpdate) { u.Acknowledge = append(u.Acknowledge, exit.Container) })
	awaited := m.held[exit.Container] != nil
	delete(m.held, exit.Container)
	return awaited
}

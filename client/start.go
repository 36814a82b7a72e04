package client

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/mailbox"
	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// agentTimeout outlasts an agent's restart.
const agentTimeout = 15 * time.Second

type launch struct {
	lease *pb.Lease
	spec  *pb.LaunchSpec
}

// Bytes turns a command or an environment into the form that a LaunchSpec takes.
func Bytes(words ...string) [][]byte {
	converted := make([][]byte, len(words))
	for i, word := range words {
		converted[i] = []byte(word)
	}
	return converted
}

// Start has the lease's node run spec, which must not change afterwards. If the node can't be reached or refuses,
// the container's exit says so, with CAUSE_NODE_FAULT.
func (m *Master) Start(lease *pb.Lease, spec *pb.LaunchSpec) {
	if len(m.tokens) > 0 {
		spec = proto.CloneOf(spec)
		spec.HadoopCredentials = m.tokens
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil {
		return
	}
	address := lease.Endpoint.AgentAddress
	box := m.agents[address]
	if box == nil {
		box = mailbox.New[[]launch]()
		m.agents[address] = box
		m.running.Go(func() { m.serveAgent(lease.Endpoint, box) })
	}
	box.Put(func(batch *[]launch) { *batch = append(*batch, launch{lease, spec}) })
}

// serveAgent sends one node its launches, as many at a time as have gathered.
func (m *Master) serveAgent(endpoint *pb.Endpoint, box *mailbox.Box[[]launch]) {
	conn, err := rpc.Dial(endpoint.AgentAddress, m.trust.ClientTLS(auth.NodeServer(endpoint.Node)), nil)
	if err != nil {
		m.end(err)
		return
	}
	defer conn.Close()
	_ = box.Forward(m.life, func(batch *[]launch) error { // It ends only with m.life.
		for rest := *batch; len(rest) > 0; {
			n := fitInMessage(rest)
			m.startAll(pb.NewAgentClient(conn), rest[:n])
			rest = rest[n:]
		}
		return nil
	})
}

func fitInMessage(launches []launch) int {
	size := 0
	for i, l := range launches {
		if size += proto.Size(l.spec) + len(l.lease.Signature); size > rpc.MaxMessage/2 && i > 0 {
			return i
		}
	}
	return len(launches)
}

func (m *Master) startAll(agent pb.AgentClient, launches []launch) {
	request := &pb.StartContainers{Containers: make([]*pb.StartContainers_One, len(launches))}
	for i, l := range launches {
		request.Containers[i] = &pb.StartContainers_One{Signature: l.lease.Signature, Spec: l.spec}
	}
	answer, err := m.callStart(agent, request, launches[len(launches)-1].lease.NodeToken)
	for i, l := range launches {
		switch code := status.Code(err); {
		case code == codes.InvalidArgument || code == codes.ResourceExhausted || code == codes.Internal:
			m.notStarted(l, pb.Exit_CAUSE_LAUNCH_FAILED, plain(err).Error())
		case err != nil:
			m.notStarted(l, pb.Exit_CAUSE_NODE_FAULT, fmt.Sprintf("its agent at %s doesn't answer: %v", l.lease.Endpoint.AgentAddress, plain(err)))
		case i < len(answer.Results) && answer.Results[i].Refusal != "" && !answer.Results[i].AlreadyStarted:
			m.notStarted(l, pb.Exit_CAUSE_NODE_FAULT, answer.Results[i].Refusal)
		}
	}
}

// callStart may repeat the call, since a grant starts only once.
func (m *Master) callStart(agent pb.AgentClient, request *pb.StartContainers, token string) (*pb.StartResults, error) {
	ctx, cancel := context.WithTimeout(m.life, agentTimeout)
	defer cancel()
	for {
		answer, err := agent.Start(ctx, request, grpc.WaitForReady(true), grpc.PerRPCCredentials(rpc.FixedToken(token)))
		if status.Code(err) != codes.Unavailable {
			return answer, err
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// notStarted ends a container at once: the rm's own exit for it would take as long as losing the node.
func (m *Master) notStarted(l launch, cause pb.Exit_Cause, why string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	id := l.lease.Grant.Container
	// A released one is refused for that reason, and its exit is on the way.
	if held := m.held[id]; held == nil || held.released || m.life.Err() != nil {
		return
	}
	delete(m.held, id)
	m.updates.Put(func(u *pb.MasterUpdate) { u.Release = append(u.Release, id) })
	exit := &pb.Exit{
		Container: id, Cause: cause, Label: l.spec.Label,
		Message: fmt.Sprintf("could not be started on %s: %s", l.lease.Endpoint.Node, why),
	}
	m.events.Put(func(unread *pb.MasterEvents) { unread.Exits = append(unread.Exits, exit) })
}

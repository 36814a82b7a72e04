package yarnapi

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

// news is what an app master is to be told in its next answer.
type news struct {
	// staged goes to nodes inside each container's token, so that they can turn staged files' URLs into blobs.
	staged map[string]string

	leases   []*pb.Lease
	exits    []*pb.Exit
	nodes    []*pb.NodeChange
	refusals []*pb.Refusal
	// victims are repeated in every answer, as in YARN, until they end or are spared.
	victims map[string]bool
	// introduced has the names of the nodes whose tokens were sent, by address.
	introduced map[string]string
}

func newNews(files []*pb.LocalResource) news {
	n := news{staged: map[string]string{}, victims: map[string]bool{}, introduced: map[string]string{}}
	for _, file := range files {
		n.staged[file.Name] = file.Blob
	}
	return n
}

func (n *news) add(events *pb.MasterEvents, asks *askTable) {
	for _, lease := range events.Leases {
		// YARN's app masters don't say what they hold, and Spark releases a grant that it sees twice, running or not.
		// One that it never saw expires.
		if !lease.Earlier {
			a := asks.byID[lease.Grant.Ask-1]
			a.wanted, a.unseen = max(a.wanted-1, 0), a.unseen+1
			n.leases = append(n.leases, lease)
		}
	}
	for _, warning := range events.Warnings {
		if n.victims[warning.Container] = true; warning.Withdrawn {
			delete(n.victims, warning.Container)
		}
	}
	for _, exit := range events.Exits {
		delete(n.victims, exit.Container)
	}
	n.exits, n.nodes, n.refusals = append(n.exits, events.Exits...), append(n.nodes, events.Nodes...), append(n.refusals, events.Refusals...)
}

func (n *news) empty() bool { return len(n.leases)+len(n.exits)+len(n.nodes)+len(n.refusals) == 0 }

func (n *news) take(asks *askTable) (*yarn.Allocation, error) {
	if len(n.refusals) > 0 {
		refusal := n.refusals[0]
		n.refusals, asks.byID[refusal.Ask-1].wanted = n.refusals[1:], 0
		return nil, ipc.InvalidResource.Errorf("%s", refusal.Reason)
	}
	answer := new(yarn.Allocation)
	for _, lease := range n.leases {
		a := asks.byID[lease.Grant.Ask-1]
		a.unseen--
		if err := n.addGrant(answer, lease, a.example); err != nil {
			return nil, err
		}
	}
	for _, exit := range n.exits {
		answer.Ended = append(answer.Ended, yarnwire.Status(exit.Container, exit))
	}
	for _, change := range n.nodes {
		answer.Nodes = append(answer.Nodes, changeReport(change))
	}
	if len(n.victims) > 0 {
		contract := new(yarn.PreemptionContract)
		for _, id := range slices.Sorted(maps.Keys(n.victims)) {
			contract.Victims = append(contract.Victims, &yarn.Victim{Id: yarnwire.ContainerID(id)})
		}
		answer.Preemption = &yarn.Preemption{Contract: contract}
	}
	n.leases, n.exits, n.nodes = nil, nil, nil
	return answer, nil
}

func (n *news) addGrant(answer *yarn.Allocation, lease *pb.Lease, asked *yarn.Ask) error {
	node, address := yarnwire.NodeID(lease.Endpoint), lease.Endpoint.GetAgentAddress()
	token := yarnwire.Token{Kind: yarnwire.ContainerTokenKind, Service: address}
	var err error
	token.Identifier, err = proto.Marshal(&yarn.Ticket{Signature: lease.Signature, StagedBlobs: n.staged, SealedSecrets: lease.SealedSecrets})
	answer.Granted = append(answer.Granted, &yarn.Container{
		Id: yarnwire.ContainerID(lease.Grant.Container), Node: node, HttpAddress: address, Token: token.Proto(),
		Resource: yarnwire.Resource(lease.Grant.Resources), Priority: &yarn.Priority{Value: asked.Priority.GetValue()}, RequestId: asked.RequestId,
	})
	if name := lease.Endpoint.GetNode(); n.introduced[address] != name {
		n.introduced[address] = name
		token := yarnwire.NewToken(lease.NodeToken, yarnwire.NodeTokenKind, address)
		answer.NodeTokens = append(answer.NodeTokens, &yarn.NodeToken{Node: node, Token: token.Proto()})
	}
	return err
}

func changeReport(change *pb.NodeChange) *yarn.NodeReport {
	const usable, unusable, decommissioning = 0, 1, 2
	report := nodeReport(&pb.Node{Endpoint: change.Endpoint})
	switch change.State {
	case pb.NodeChange_RUNNING:
		report.UpdateType = new(int32(usable))
	case pb.NodeChange_LOST:
		report.State, report.UpdateType = yarn.NodeState_NODE_LOST, new(int32(unusable))
	case pb.NodeChange_DRAINING:
		report.State, report.UpdateType = yarn.NodeState_NODE_DECOMMISSIONING, new(int32(decommissioning))
		report.DrainSeconds = new(uint32(change.RemainingMs / 1000))
	}
	return report
}

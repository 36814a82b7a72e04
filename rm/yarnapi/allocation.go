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

// allocation is what an app master is to be told in its next answer.
type allocation struct {
	// staged goes to nodes inside each container's token, so that they can turn staged files' URLs into blobs.
	staged map[string]string

	attempt int32

	// kept are the leases of earlier attempts.
	leases, kept []*pb.Lease
	exits        []*pb.Exit
	nodes        []*pb.NodeChange
	refusals     []*pb.Refusal
	// victims are repeated in every answer, as in YARN, until they end or are spared.
	victims map[string]bool
	// tokenSent has the names of the nodes whose tokens were sent, by address.
	tokenSent map[string]string
}

func newAllocation(attempt int32, files []*pb.LocalResource) allocation {
	next := allocation{attempt: attempt, staged: map[string]string{}, victims: map[string]bool{}, tokenSent: map[string]string{}}
	for _, file := range files {
		next.staged[file.Name] = file.Blob
	}
	return next
}

func (next *allocation) add(events *pb.MasterEvents, asks *askTable) {
	for _, lease := range events.Leases {
		// YARN's app masters don't say what they hold, and Spark releases a grant that it sees twice, running or not.
		// One that it never saw expires.
		if !lease.Earlier {
			a := asks.byID[lease.Grant.Ask-1]
			a.wanted, a.unseen = max(a.wanted-1, 0), a.unseen+1
			next.leases = append(next.leases, lease)
		} else if yarnwire.ContainerID(lease.Grant.Container).GetAttempt().GetNumber() < next.attempt {
			next.kept = append(next.kept, lease)
		}
	}
	for _, warning := range events.Warnings {
		if next.victims[warning.Container] = true; warning.Withdrawn {
			delete(next.victims, warning.Container)
		}
	}
	for _, exit := range events.Exits {
		delete(next.victims, exit.Container)
	}
	next.exits, next.nodes, next.refusals = append(next.exits, events.Exits...), append(next.nodes, events.Nodes...), append(next.refusals, events.Refusals...)
}

func (next *allocation) empty() bool {
	return len(next.leases)+len(next.kept)+len(next.exits)+len(next.nodes)+len(next.refusals) == 0
}

func (next *allocation) take(asks *askTable) (*yarn.Allocation, error) {
	if len(next.refusals) > 0 {
		refusal := next.refusals[0]
		next.refusals, asks.byID[refusal.Ask-1].wanted = next.refusals[1:], 0
		return nil, ipc.InvalidResource.Errorf("%s", refusal.Reason)
	}
	answer := new(yarn.Allocation)
	for _, lease := range next.leases {
		a := asks.byID[lease.Grant.Ask-1]
		asks.told(a)
		granted, err := next.container(answer, lease, a.example)
		if err != nil {
			return nil, err
		}
		answer.Granted = append(answer.Granted, granted)
	}
	for _, exit := range next.exits {
		answer.Ended = append(answer.Ended, yarnwire.Status(exit.Container, exit))
	}
	for _, change := range next.nodes {
		answer.Nodes = append(answer.Nodes, changeReport(change))
	}
	if len(next.victims) > 0 {
		contract := new(yarn.PreemptionContract)
		for _, id := range slices.Sorted(maps.Keys(next.victims)) {
			contract.Victims = append(contract.Victims, &yarn.Victim{Id: yarnwire.ContainerID(id)})
		}
		answer.Preemption = &yarn.Preemption{Contract: contract}
	}
	next.leases, next.exits, next.nodes = nil, nil, nil
	return answer, next.takeKept(answer)
}

func (next *allocation) takeKept(answer *yarn.Allocation) error {
	for _, lease := range next.kept {
		kept, err := next.container(answer, lease, &yarn.Ask{Priority: &yarn.Priority{Value: -lease.Grant.Priority}})
		if err != nil {
			return err
		}
		answer.Kept = append(answer.Kept, kept)
	}
	next.kept = nil
	return nil
}

// container describes a lease, and adds its node's token to answer unless that has been sent.
func (next *allocation) container(answer *yarn.Allocation, lease *pb.Lease, asked *yarn.Ask) (*yarn.Container, error) {
	node, address := yarnwire.NodeID(lease.Endpoint), lease.Endpoint.GetAgentAddress()
	token := yarnwire.Token{Kind: yarnwire.ContainerTokenKind, Service: address}
	var err error
	token.Identifier, err = proto.Marshal(&yarn.Ticket{Signature: lease.Signature, StagedBlobs: next.staged, SealedSecrets: lease.SealedSecrets})
	if name := lease.Endpoint.GetNode(); next.tokenSent[address] != name {
		next.tokenSent[address] = name
		token := yarnwire.NewToken(lease.NodeToken, yarnwire.NodeTokenKind, address)
		answer.NodeTokens = append(answer.NodeTokens, &yarn.NodeToken{Node: node, Token: token.Proto()})
	}
	return &yarn.Container{
		Id: yarnwire.ContainerID(lease.Grant.Container), Node: node, HttpAddress: address, Token: token.Proto(),
		Resource: yarnwire.Resource(lease.Grant.Resources), Priority: &yarn.Priority{Value: asked.Priority.GetValue()}, RequestId: asked.RequestId,
	}, err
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

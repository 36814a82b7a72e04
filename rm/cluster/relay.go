package cluster

import (
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/records"
)

// These are LogGap.EndedNs for a node where nothing that counts has printed, and for one where anything may have.
const NoOutput, UnknownOutput = 1, math.MaxInt64

// relay is what the leader knows of a submitter that relays its application's output.
type relay struct {
	readers int
	// outputEnded has each node's latest Exit.OutputEndedNs, until it is forgotten.
	outputEnded map[string]int64
	forgotten   bool
}

// paces reports whether a container is to wait for the submitter.
func (a *application) paces(master bool) bool {
	relayed := a.submission.GetRelay()
	return relayed == pb.Submission_RELAY_ALL || relayed == pb.Submission_RELAY_MASTER && master
}

// noteOutput follows an exit, which n has reported unless it is nil.
func (a *application) noteOutput(n *node, exit *pb.Exit) {
	if n == nil || a.submission.GetRelay() != pb.Submission_RELAY_ALL {
		return
	}
	if a.relay.outputEnded == nil {
		a.relay.outputEnded = map[string]int64{}
	}
	if a.relay.outputEnded[n.name] = max(a.relay.outputEnded[n.name], exit.OutputEndedNs); exit.OutputEndedNs == 0 {
		a.relay.outputEnded[n.name] = UnknownOutput // The agent is an older one.
	}
}

// noteLogs follows a node's report, as it attaches, that it has files of the application.
func (a *application) noteLogs(n *node) {
	switch {
	case a.over() && !slices.Contains(a.record.Nodes, n.name):
		// It ended before the node had reported to this leader.
		a.record.Nodes = append(slices.Clip(a.record.Nodes), n.name)
	case !a.over() && !a.paces(true) && a.relay.readers == 0:
		// The agent may have missed or forgotten that the submitter left.
		n.sendReceipt(&pb.LogReceipt{Application: a.id})
	}
}

func (n *node) sendReceipt(receipt *pb.LogReceipt) {
	orders := n.orders()
	orders.Receipts = append(orders.Receipts, receipt)
}

// JoinRelay counts a reader that confirms what it is sent, until LeaveRelay.
type JoinRelay struct{ Application string }

func (e JoinRelay) apply(c *Cluster) error {
	if a := c.applications.get(e.Application); a != nil {
		a.relay.readers++
	}
	return nil
}

// LeaveRelay ends the relay when its last reader has hung up. That is stored, so that no later leader has containers wait.
type LeaveRelay struct {
	Application string
	// Silent says that the reader was cut off, and may come back.
	Silent bool
}

func (e LeaveRelay) apply(c *Cluster) error {
	a := c.applications.get(e.Application)
	if a == nil {
		return nil
	}
	if a.relay.readers--; a.relay.readers > 0 || e.Silent {
		return nil
	}
	a.relay.outputEnded, a.relay.forgotten = nil, true
	if a.submission.GetRelay() != pb.Submission_RELAY_NOTHING && !a.ending {
		a.chargeUser(-1)
		a.submission = proto.CloneOf(a.submission)
		a.submission.Relay = pb.Submission_RELAY_NOTHING
		a.chargeUser(1)
		c.write(nil, records.PutSubmission(a.id, a.submission))
	}
	for _, n := range a.nodes {
		n.sendReceipt(&pb.LogReceipt{Application: a.id})
	}
	return nil
}

// ConfirmLogs passes a reader's receipt on to its node.
type ConfirmLogs struct {
	Call[Done]
	Target
	Receipt *pb.LogReceipt
}

func (e *ConfirmLogs) apply(c *Cluster) error {
	if _, err := e.find(c); err != nil {
		return err
	}
	if n := c.nodes.byName[e.Receipt.Node]; n != nil {
		n.sendReceipt(e.Receipt)
	}
	return e.answer(c, Done{})
}

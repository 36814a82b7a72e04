package rm

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
)

// A submitter that hangs up has this long to come back, as one does that only lost patience with the leader.
const relayReturn = 5 * time.Second

// relay is what the leader knows of a submitter that relays its application's output.
type relay struct {
	readers int
	// left says that it has hung up, so that nothing should wait for it.
	left bool
	// outputEnded has each node's latest Exit.OutputEndedNs, until it is forgotten.
	outputEnded map[string]int64
	forgotten   bool
}

// paces reports whether a container is to wait for the submitter.
func (a *application) paces(master bool) bool {
	relayed := a.submission.GetRelay()
	return !a.relay.left && (relayed == pb.Submission_RELAY_ALL || relayed == pb.Submission_RELAY_MASTER && master)
}

// noteOutput follows an exit that a node has reported.
func (a *application) noteOutput(n *node, exit *pb.Exit) {
	if a == nil || n == nil || a.submission.GetRelay() != pb.Submission_RELAY_ALL {
		return
	}
	if a.relay.outputEnded == nil {
		a.relay.outputEnded = map[string]int64{}
	}
	if a.relay.outputEnded[n.name] = max(a.relay.outputEnded[n.name], exit.OutputEndedNs); exit.OutputEndedNs == 0 {
		a.relay.outputEnded[n.name] = unknownOutput // The agent is an older one.
	}
}

// These are LogGap.EndedNs for a node where nothing that counts has printed, and for one where anything may have.
const noOutput, unknownOutput = 1, math.MaxInt64

// outputOwed is LogGap.EndedNs for a node that request can't read.
func (l *leader) outputOwed(a *application, request *pb.LogRequest, node string) int64 {
	ended, known := a.relay.outputEnded[node]
	switch attempts := a.record.Attempts; {
	case request.MastersOnly && len(attempts) > 0 && attempts[len(attempts)-1].Node == node:
		return unknownOutput
	case request.MastersOnly:
		return noOutput
	case known:
		return ended
	case l.inherited(a) || a.relay.forgotten:
		return unknownOutput
	default:
		return noOutput
	}
}

// relaying counts a reader that confirms, until the function that it returns is called.
func (w watcher) relaying(ctx context.Context) (done func()) {
	l, a := w.leader, w.application
	l.do(func() { a.relay.readers, a.relay.left = a.relay.readers+1, false })
	return func() {
		time.AfterFunc(relayReturn, func() {
			l.do(func() {
				if a.relay.readers--; a.relay.readers > 0 || rpc.WentSilent(ctx) {
					return
				}
				if a.relay.left = true; a.over() {
					a.relay.outputEnded, a.relay.forgotten = nil, true
				}
				for _, n := range a.nodes {
					n.passReceipt(&pb.LogReceipt{Application: a.id})
				}
			})
		})
	}
}

func (s applicationService) ConfirmLogs(ctx context.Context, receipt *pb.LogReceipt) (*pb.Empty, error) {
	return inspect(ctx, s.m, receipt.Application, func(l *leader, _ *application) *pb.Empty {
		if n := l.nodes[receipt.Node]; n != nil {
			n.passReceipt(receipt)
		}
		return &pb.Empty{}
	})
}

func (n *node) passReceipt(receipt *pb.LogReceipt) {
	n.order(func(orders *pb.NodeOrders) { orders.Receipts = append(orders.Receipts, receipt) })
}

// noteLateNode records that a node has logs of an application that ended before the node had reported to this leader.
func (a *application) noteLateNode(n *node) {
	if a != nil && a.over() && !slices.Contains(a.record.Nodes, n.name) {
		a.record.Nodes = append(slices.Clip(a.record.Nodes), n.name)
	}
}

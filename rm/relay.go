package rm

import (
	"context"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin/bobbin/internal/rpc"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/store"
)

// A submitter that hangs up has this long to come back, as one does that only lost patience with the leader.
const relayReturn = 5 * time.Second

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
	l.do(func() { a.relay.readers++ })
	return func() {
		time.AfterFunc(relayReturn, func() {
			l.do(func() {
				if a.relay.readers--; a.relay.readers == 0 && !rpc.WentSilent(ctx) {
					l.endRelay(a)
				}
			})
		})
	}
}

// endRelay follows a submitter's hanging up. It is stored, so that no later leader has containers wait for it.
func (l *leader) endRelay(a *application) {
	a.relay.outputEnded, a.relay.forgotten = nil, true
	if a.submission.GetRelay() != pb.Submission_RELAY_NOTHING && !a.ending {
		l.chargeUser(a, -1)
		a.submission = proto.CloneOf(a.submission)
		a.submission.Relay = pb.Submission_RELAY_NOTHING
		l.chargeUser(a, 1)
		l.term.Write(nil, store.PutSubmission(a.id, a.submission))
	}
	for _, n := range a.nodes {
		n.passReceipt(&pb.LogReceipt{Application: a.id})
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

// noteLogs follows a node's report, as it attaches, that it has files of the application.
func (a *application) noteLogs(n *node) {
	switch {
	case a == nil:
	case a.over() && !slices.Contains(a.record.Nodes, n.name):
		// It ended before the node had reported to this leader.
		a.record.Nodes = append(slices.Clip(a.record.Nodes), n.name)
	case !a.over() && !a.paces(true) && a.relay.readers == 0:
		// The agent may have missed or forgotten that the submitter left.
		n.passReceipt(&pb.LogReceipt{Application: a.id})
	}
}

package logs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/leader"
)

const mostNamedNodes = 5

// logTally is what one reader has been sent, and what it may have missed.
type logTally struct {
	mu sync.Mutex
	// heard has the nodes from which output came.
	heard map[string]bool
	gaps  []logGap
}

type logGap struct {
	// node is empty for a gap that is no one node's.
	node, notice string
	// copied says that the managers have all but the end, and so know which containers were there.
	copied bool
	// absent says that no logs were found, which is no loss unless something is known to have printed there.
	absent bool
}

func newLogTally() *logTally { return &logTally{heard: map[string]bool{}} }

// pass sends output, for one node at a time.
func (t *logTally) pass(node string, chunks *pb.LogChunks, send func(*pb.LogChunks) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.heard[node] = true
	return send(&pb.LogChunks{Chunks: chunks.Chunks, Node: node, Receipt: chunks.Receipt, EndedNs: chunks.EndedNs}) // Notices are not a node's to give.
}

func (t *logTally) add(gap logGap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.gaps = append(t.gaps, gap)
}

func (t *logTally) unreadable(node string, copied bool, why error) {
	loss := "can't be read"
	if copied {
		loss = "may lack their last seconds"
	}
	t.add(logGap{node: node, copied: copied, notice: fmt.Sprintf("the logs on %s %s: %v", node, loss, why)})
}

func (t *logTally) absent(node string) {
	t.add(logGap{node: node, absent: true, notice: fmt.Sprintf("the logs on %s are no longer kept", node)})
}

func (t *logTally) unreported(nodes []string) {
	if len(nodes) == 0 {
		return
	}
	slices.Sort(nodes)
	names := strings.Join(nodes[:min(len(nodes), mostNamedNodes)], ", ")
	if len(nodes) > mostNamedNodes {
		names += fmt.Sprintf(" and %d more", len(nodes)-mostNamedNodes)
	}
	t.add(logGap{notice: fmt.Sprintf("any logs on %s are left out: the new leader has had no report from there yet; try again shortly", names)})
}

// notices is for when all has been sent, and outputs has each gap's.
// It leaves out the gaps on nodes that can't have had what request asks for.
func (t *logTally) notices(request *pb.LogRequest, outputs []cluster.Output) (notices []string) {
	for i, gap := range t.gaps {
		// A container is on one node, but a task may have been tried on several.
		elsewhere := len(t.heard) > 0 && !t.heard[gap.node] && (request.Container != "" || request.Label != "" && gap.copied)
		if !elsewhere && (!gap.absent || outputs[i].Printed) {
			notices = append(notices, gap.notice)
		}
	}
	slices.Sort(notices)
	return notices
}

// sendGaps ends a reader's stream with what it may have missed.
func (r reader) sendGaps(ctx context.Context, send func(*pb.LogChunks) error) error {
	gaps, last := r.tally.gaps, new(pb.LogChunks)
	if len(gaps) == 0 {
		return nil
	}
	request := &cluster.GetOutput{Target: r.target, MastersOnly: r.request.MastersOnly}
	for _, gap := range gaps {
		request.Nodes = append(request.Nodes, gap.node)
	}
	outputs, err := leader.Ask(ctx, r.Role, request)
	if err != nil {
		return err
	}
	if !r.request.Confirms {
		last.Notices, gaps = r.tally.notices(r.request, outputs), nil
	}
	for i, gap := range gaps {
		if owed := outputs[i].OwedNs; !gap.absent || owed != cluster.NoOutput && owed != cluster.UnknownOutput {
			last.Gaps = append(last.Gaps, &pb.LogGap{Node: gap.node, Notice: gap.notice, EndedNs: owed})
		}
	}
	if len(last.Notices)+len(last.Gaps) == 0 {
		return nil
	}
	return send(last)
}

package rm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
)

const (
	// Until a leader is this old, a reader of logs waits for nodes to report to it.
	reportPatience = 3 * time.Second
	mostNamedNodes = 5
)

// inherited reports whether an application may have had containers that this leader never heard of.
func (l *leader) inherited(a *application) bool {
	summary, began := a.record.Application, l.began.UnixMilli()
	return summary.SubmittedMs <= began && (!a.over() || summary.FinishedMs >= began) && len(a.record.Attempts) > 0
}

// lostUnreported is like unreportedNodes, for those that this leader gave up waiting for.
func (l *leader) lostUnreported(a *application, request *pb.LogRequest) (names []string) {
	if !l.inherited(a) || request.MastersOnly {
		return nil
	}
	for name, n := range l.nodes {
		if n.record.LostMs >= l.began.UnixMilli() && n.status == nil && !n.removed() {
			names = append(names, name)
		}
	}
	return names
}

// unreportedNodes names the nodes that may have logs that request asks for, but have yet to tell this leader what they hold.
func (l *leader) unreportedNodes(a *application, request *pb.LogRequest) (names []string) {
	if l.awaited == 0 || !l.inherited(a) || request.MastersOnly {
		return nil
	}
	for name, n := range l.nodes {
		if n.awaited {
			names = append(names, name)
		}
	}
	return names
}

// awaitReports gives a new leader a moment to learn where an application's logs are. A follower hears of each node as it reports.
func (m *manager) awaitReports(ctx context.Context, request *pb.LogRequest) error {
	for !request.Follow {
		early, err := inspect(ctx, m, request.Application, func(l *leader, a *application) bool {
			return l.now() < reportPatience && len(l.unreportedNodes(a, request)) > 0
		})
		if err != nil || !early {
			return err
		}
		if !pause.For(ctx, agentRetryPause) {
			return context.Cause(ctx)
		}
	}
	return nil
}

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

// notices is for when all has been sent. It leaves out the gaps on nodes that can't have had what request asks for.
func (t *logTally) notices(request *pb.LogRequest, a *application) (notices []string) {
	for _, gap := range t.gaps {
		// A container is on one node, but a task may have been tried on several.
		elsewhere := len(t.heard) > 0 && !t.heard[gap.node] && (request.Container != "" || request.Label != "" && gap.copied)
		if !elsewhere && (!gap.absent || a.printedOn(gap.node)) {
			notices = append(notices, gap.notice)
		}
	}
	slices.Sort(notices)
	return notices
}

// printedOn reports whether the exits that an ended application's record keeps show output on that node.
func (a *application) printedOn(node string) bool {
	return slices.ContainsFunc(a.record.Ended, func(c *pb.Container) bool { return c.Node == node && c.Exit.GetOutputEndedNs() > noOutput })
}

// sendGaps ends a reader's stream with what it may have missed.
func (r logReader) sendGaps(ctx context.Context, send func(*pb.LogChunks) error) (err error) {
	last := new(pb.LogChunks)
	switch {
	case len(r.tally.gaps) == 0:
	case !r.request.Confirms:
		last.Notices, err = inspect(ctx, r.m, r.request.Application, func(_ *leader, a *application) []string { return r.tally.notices(r.request, a) })
	default:
		last.Gaps, err = inspect(ctx, r.m, r.request.Application, func(l *leader, a *application) (gaps []*pb.LogGap) {
			for _, gap := range r.tally.gaps {
				owed := l.outputOwed(a, r.request, gap.node)
				if !gap.absent || owed != noOutput && owed != unknownOutput {
					gaps = append(gaps, &pb.LogGap{Node: gap.node, Notice: gap.notice, EndedNs: owed})
				}
			}
			return gaps
		})
	}
	if err != nil || len(last.Notices)+len(last.Gaps) == 0 {
		return err
	}
	return send(last)
}

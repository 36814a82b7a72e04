package chaos

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
)

// span is a stretch of time.
type span struct{ from, to time.Time }

func (s span) overlap(other span) time.Duration {
	return max(0, min(s.to.Sub(s.from), s.to.Sub(other.from), other.to.Sub(s.from), other.to.Sub(other.from)))
}

// Waits knows when the cluster was able to start jobs, and when each did start.
type Waits struct {
	mu sync.Mutex
	// able has the spans with one leader, a healthy node, and no node yet to report or expire.
	able []span
	// started is when a process was first seen in a container of an application's, other than its app master's.
	started map[string]time.Time
}

// settleTime is enough for a node to get over a fault of its own.
const settleTime = 5 * time.Second

// WatchWaits notes when the cluster is able, until ctx is done. It also fails the test for a node that is unhealthy by no fault of its own.
func (s *Site) WatchWaits(ctx context.Context) {
	connected, w := s.Client(), &s.Waits
	for last := int64(0); pause.For(ctx, 100*time.Millisecond); {
		epoch := s.ableLeader(ctx, connected)
		w.mu.Lock()
		if now := time.Now(); epoch != 0 && epoch == last {
			w.able[len(w.able)-1].to = now
		} else if epoch != 0 {
			w.able = append(w.able, span{now, now})
		}
		w.mu.Unlock()
		last = epoch
	}
}

// ableLeader returns its epoch, or 0.
func (s *Site) ableLeader(ctx context.Context, connected *client.Client) int64 {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status, statusErr := connected.Admin.Status(ctx, &pb.Empty{})
	nodes, nodesErr := connected.Nodes(ctx)
	able := statusErr == nil && nodesErr == nil && status.Nodes[pb.Node_RUNNING.String()] > 0 &&
		!slices.ContainsFunc(status.Warnings, func(warning string) bool { return strings.Contains(warning, "have yet to report") })
	for _, n := range nodes {
		m := s.Nodes[slices.IndexFunc(s.Nodes, func(m *Machine) bool { return m.Name == n.Name })]
		if n.State == pb.Node_UNHEALTHY && m.wellFor() > settleTime {
			s.T.Errorf("%s: %s is unhealthy, %v after its last fault: %s", time.Now().Format(clock), n.Name, m.wellFor(), n.Reason)
		}
		able = able && (m.wellFor() > 0 || n.State == pb.Node_LOST || n.State == pb.Node_UNHEALTHY)
	}
	if !able {
		return 0
	}
	return status.Epoch
}

func (w *Waits) see(env map[string]string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.started == nil {
		w.started = map[string]time.Time{}
	}
	if id := env["BOBBIN_APPLICATION"]; env["BOBBIN_CREDENTIALS"] == "" && w.started[id].IsZero() {
		w.started[id] = time.Now()
	}
}

// Of returns the longest that a job waited to start while the cluster was able. One that was too quick to be seen
// counts as started at its end.
func (w *Waits) Of(j Job) (longest time.Duration) {
	waited := j.lasted
	if started, seen := w.started[j.ID]; seen {
		waited.to = started
	}
	for _, able := range w.able {
		longest = max(longest, able.overlap(waited))
	}
	return longest
}

// AbleFor returns how long the cluster was able, in spans longer than least. Only in those can a wait be too long.
func (w *Waits) AbleFor(least time.Duration) (total time.Duration) {
	for _, able := range w.able {
		if length := able.to.Sub(able.from); length > least {
			total += length
		}
	}
	return total
}

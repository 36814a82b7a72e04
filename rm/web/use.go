package web

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/pause"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/cluster"
	"github.com/bobbin/bobbin/rm/leader"
)

const (
	firstUseInterval = 2 * time.Second
	// With samples this far apart, they span more than a day.
	lastUseInterval = 4 * time.Minute
	maxUseSamples   = 400
)

// useHistory is the cluster's use since this manager began to lead, in fewer samples the longer that is.
type useHistory struct {
	mu   sync.Mutex
	kept []*pb.UseSample
}

func (h *useHistory) samples() []*pb.UseSample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.kept)
}

// record takes samples until ctx is done.
func (h *useHistory) record(ctx context.Context, role *leader.Role) {
	for interval := firstUseInterval; pause.For(ctx, interval); {
		var sample *pb.UseSample // A standby gets none.
		if queues, err := leader.Ask(ctx, role, new(cluster.GetQueues)); err == nil {
			root := queues.Total
			sample = &pb.UseSample{AtMs: time.Now().UnixMilli(), Capacity: root.Max.Proto(), Used: root.Used.Proto(), Pending: root.Pending.Proto()}
		}
		interval = h.add(sample, interval)
	}
}

// add returns how long to wait for the next sample.
func (h *useHistory) add(sample *pb.UseSample, interval time.Duration) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch h.kept = append(h.kept, sample); {
	case sample == nil:
		h.kept, interval = nil, firstUseInterval
	case len(h.kept) <= maxUseSamples:
	case interval >= lastUseInterval:
		h.kept = slices.Delete(h.kept, 0, 1)
	default:
		var halved []*pb.UseSample
		for pair := range slices.Chunk(h.kept, 2) {
			halved = append(halved, pair[0])
		}
		h.kept, interval = halved, 2*interval
	}
	return interval
}

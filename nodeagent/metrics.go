package nodeagent

import (
	"context"
	"time"

	probes "github.com/bobbin/bobbin/internal/health"
	"github.com/bobbin/bobbin/nodeagent/keeper"
)

// monitor answers for the keeper too, which has no network.
func (a *Agent) monitor() probes.Port {
	locked := func(check func() bool) func() bool {
		return func() bool {
			a.mu.Lock()
			defer a.mu.Unlock()
			return check()
		}
	}
	return probes.OnNode(a.credentials, map[string]func() bool{
		"manager": locked(func() bool { return a.reports != nil }),
		"keeper":  a.keeper.connected,
		"node":    locked(func() bool { return a.status().GetUnhealthy() == "" }),
	}, a.sample)
}

func (a *Agent) sample(s *probes.Samples) {
	ctx, cancel := context.WithTimeout(a.life, time.Second)
	defer cancel()
	if size, err := a.keeper.ask(ctx, &keeper.Call{Measure: true}); err == nil {
		s.Gauge("keeper_goroutines", "Goroutines of this node's keeper.", float64(size.Goroutines))
		s.Gauge("keeper_heap_bytes", "Bytes of live heap of this node's keeper.", float64(size.HeapBytes))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	good, _ := a.disks.good()
	s.Gauge("node_containers", "Containers that hold room on this node.", float64(len(a.containers)))
	s.Gauge("node_applications", "Applications that have files on this node.", float64(len(a.applications)))
	s.Gauge("node_unusable_disks", "Work disks that are full or broken.", float64(len(a.disks.all)-len(good)))
	s.Resources("node_capacity", "that this node offers", a.capacity.Proto())
	s.Resources("node_used", "that this node's containers hold", a.used.Proto())
}

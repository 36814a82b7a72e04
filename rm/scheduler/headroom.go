package scheduler

import "github.com/bobbin/bobbin/internal/resource"

// Headroom is how much more an application could hold now: what is free on the nodes that its latest ask may use,
// within each of its limits.
func (s *Scheduler) Headroom(a *App) resource.Amount {
	s.queues.resize()
	room := s.nodes.total.plus(&s.queues.root.used, -1)
	for _, k := range s.nodes.kinds.byKey {
		if !labelsSuit(a.labels, k.spec.Labels, k.exclusive) {
			s.nodes.kinds.update()
			room.add(&k.free, -1)
		}
	}
	for _, l := range a.limits {
		if l.capped {
			room.lowerTo(new(l.max.plus(&l.totals.used, -1)))
		}
	}
	room.clampAtZero()
	return s.nodes.names.amount(room)
}

package scheduler

import (
	"cmp"
	"slices"
)

// Queues lists every queue, each before those below it, starting with Root.
func (s *Scheduler) Queues() []QueueUsage {
	s.resize()
	return s.appendUsage(make([]QueueUsage, 0, len(s.queues)), s.root)
}

// Total is the first of Queues.
func (s *Scheduler) Total() QueueUsage {
	s.resize()
	return s.usageOf(s.root)
}

func (s *Scheduler) usageOf(q *queue) QueueUsage {
	amount := s.names.amount
	return QueueUsage{
		Path: q.path, Leaf: q.isLeaf(), OnDemand: q.onDemand, Stopped: q.stoppedBy != nil, Order: q.order, Weight: q.weight,
		Guaranteed: amount(q.guarantee), Max: amount(q.reach),
		Used: amount(q.used), Masters: amount(q.masters), Held: amount(q.held), Pending: amount(q.pending),
		Containers: q.containers, PendingContainers: q.asked, RunningApps: q.running, WaitingApps: q.waiting,
	}
}

func (s *Scheduler) appendUsage(list []QueueUsage, q *queue) []QueueUsage {
	list = append(list, s.usageOf(q))
	byPath := func(a, b *queue) int { return cmp.Compare(a.path, b.path) }
	for _, sub := range slices.SortedFunc(slices.Values(q.subqueues), byPath) {
		list = s.appendUsage(list, sub)
	}
	return list
}

// NodeUsage returns what is in use on a node.
func (s *Scheduler) NodeUsage(n *Node) NodeUsage {
	held := n.promised.plus(&n.setAside, 1)
	if n.reservation != nil {
		held.add(&n.reservation.need, 1)
	}
	return NodeUsage{Used: s.names.amount(n.used), Held: s.names.amount(held), Containers: len(n.containers)}
}

// AppUsage returns what an application holds and asks for.
func (s *Scheduler) AppUsage(a *App) AppUsage {
	return AppUsage{
		Used: s.names.amount(a.used), Pending: s.names.amount(a.pending), Containers: a.containers, PendingContainers: a.asked,
	}
}

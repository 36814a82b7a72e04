package scheduler

import (
	"cmp"
	"slices"
)

// Queues lists every queue, each before those below it, starting with Root.
func (s *Scheduler) Queues() []QueueUsage {
	s.queues.resize()
	return s.queues.appendUsage(make([]QueueUsage, 0, len(s.queues.byPath)), s.queues.root)
}

// Total is the first of Queues.
func (s *Scheduler) Total() QueueUsage {
	s.queues.resize()
	return s.queues.usageOf(s.queues.root)
}

func (t *queueTree) usageOf(q *queue) QueueUsage {
	amount, most := t.nodes.names.amount, q.reach
	if q == t.root {
		most = t.nodes.total
	}
	return QueueUsage{
		Path: q.path, Leaf: q.isLeaf(), OnDemand: q.onDemand, Stopped: q.stoppedBy != nil, Order: q.order, Weight: q.weight,
		LabelPolicy: q.labels, Guaranteed: amount(q.guarantee), Max: amount(most),
		Used: amount(q.used), Masters: amount(q.masters), Held: amount(q.held), Pending: amount(q.pending),
		Containers: q.containers, PendingContainers: q.asked, RunningApps: q.running, WaitingApps: q.waiting,
	}
}

func (t *queueTree) appendUsage(list []QueueUsage, q *queue) []QueueUsage {
	list = append(list, t.usageOf(q))
	byPath := func(a, b *queue) int { return cmp.Compare(a.path, b.path) }
	for _, sub := range slices.SortedFunc(slices.Values(q.subqueues), byPath) {
		list = t.appendUsage(list, sub)
	}
	return list
}

// NodeUsage returns what is in use on a node.
func (s *Scheduler) NodeUsage(n *Node) NodeUsage {
	held := n.promised.plus(&n.setAside, 1)
	if n.reservation != nil {
		held.add(&n.reservation.need, 1)
	}
	return NodeUsage{Used: s.nodes.names.amount(n.used), Held: s.nodes.names.amount(held), Containers: len(n.containers)}
}

// AppUsage returns what an application holds and asks for.
func (s *Scheduler) AppUsage(a *App) AppUsage {
	return AppUsage{
		Used: s.nodes.names.amount(a.used), Pending: s.nodes.names.amount(a.pending), Containers: a.containers, PendingContainers: a.asked,
	}
}

package cluster

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/bobbin/bobbin/rm/scheduler"
)

// alarm is something to do at a later time. It must not be copied while it is set.
type alarm struct {
	due time.Duration
	// order settles ties, and is 0 while the alarm isn't set.
	order  uint64
	action func()
}

// alarms are those that are set, earliest first.
type alarms struct {
	queue     *btree.BTreeG[*alarm]
	lastOrder uint64
}

func newAlarms() alarms {
	return alarms{queue: newTree(func(a, b *alarm) bool { return a.due < b.due || a.due == b.due && a.order < b.order })}
}

func newTree[T any](less func(a, b T) bool) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
}

// setAlarm replaces what the alarm was set to do.
func (c *Cluster) setAlarm(a *alarm, after time.Duration, action func()) {
	c.alarms.stop(a)
	c.alarms.lastOrder++
	*a = alarm{c.now + after, c.alarms.lastOrder, action}
	c.alarms.queue.Set(a)
}

func (s *alarms) stop(a *alarm) {
	if a.order != 0 {
		s.queue.Delete(a)
		*a = alarm{}
	}
}

func (s *alarms) next() time.Duration {
	if first, ok := s.queue.Min(); ok {
		return first.due
	}
	return scheduler.Never
}

func (s *alarms) ring(now time.Duration) {
	for s.next() <= now {
		first, _ := s.queue.PopMin()
		action := first.action
		*first = alarm{}
		action()
	}
}

package scheduler

import (
	"time"

	"github.com/tidwall/btree"
)

// timers holds what must happen at a later time. A timer is known by its time and the seq of what set it.
type timers struct{ due *btree.BTreeG[timer] }

type timer struct {
	at     time.Duration
	seq    uint64
	target any // *App or *Container at its time limit, *eviction at the end of its grace, *hold at its review
}

func newTimers() timers {
	sooner := func(a, b timer) bool { return a.at < b.at || a.at == b.at && a.seq < b.seq }
	return timers{btree.NewBTreeGOptions(sooner, btree.Options{NoLocks: true, Degree: 16})}
}

func (t timers) set(at time.Duration, seq uint64, target any) {
	if at != Never {
		t.due.Set(timer{at, seq, target})
	}
}

func (t timers) cancel(at time.Duration, seq uint64) {
	if at != Never {
		t.due.Delete(timer{at: at, seq: seq})
	}
}

func (t timers) next() time.Duration {
	if first, ok := t.due.Min(); ok {
		return first.at
	}
	return Never
}

// endOf returns when a time limit ends: Never if there is none, or if it is too long to count.
func endOf(start, limit time.Duration) time.Duration {
	if limit <= 0 || start+limit < start {
		return Never
	}
	return start + limit
}

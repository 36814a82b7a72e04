package scheduler

import "time"

// One call of Schedule does about a millisecond of work at most. The unit is a look at one container or node.
const (
	workPerCall = 32_000
	stepCost    = 32 // a grant, or anything else that walks the tree
)

// round is what all parts of the scheduler share: the time, the work left, and the decisions being gathered.
type round struct {
	// now is that of the latest call of Schedule.
	now time.Duration
	// budget is the work that this call may still do. A step that has begun is finished, so it can go below zero.
	budget int
	// seq is the last number given out. The numbers order things by age, and tell timers and searches apart.
	seq    uint64
	timers timers
	// out gathers decisions, also between calls. last is what the caller was given, and lends its memory to the next.
	out, last Decisions
	// changed is set by all that could make a preemption possible, and cleared when a pass begins.
	changed bool
	// recovering is set while known nodes have yet to report.
	recovering bool
}

func (r *round) nextSeq() uint64 {
	r.seq++
	return r.seq
}

// spend takes work from this call's budget, and reports whether there was any left.
func (r *round) spend(work int) bool {
	left := r.budget > 0
	r.budget -= work
	return left
}

// finish hands over the decisions, and begins to gather the next.
func (r *round) finish(wake time.Duration) *Decisions {
	r.out.Wake = max(r.now, wake)
	r.out, r.last = r.last, r.out
	r.out.reset()
	return &r.last
}

func (d *Decisions) reset() {
	*d = Decisions{
		Admitted: emptied(d.Admitted), Granted: emptied(d.Granted), Warned: emptied(d.Warned), Spared: emptied(d.Spared),
		Preempted: emptied(d.Preempted), Expired: emptied(d.Expired), ExpiredApps: emptied(d.ExpiredApps),
	}
}

// emptied keeps a slice's memory, but nothing that it pointed to.
func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

package scheduler

import (
	"cmp"
	"slices"
)

// limit is what a queue, or one user in a queue, may hold and run.
type limit struct {
	of     *queue
	user   string // empty for the queue's own
	totals *usage

	capped, capsMasters bool
	max, maxMasters     vector
	// gates are the groups that this limit has blocked classes in, and stalled the holds that wait only for it.
	gates    []*group
	stalled  []*hold
	loosened bool

	maxRunning int
	// parked applications wait for this limit to admit them. The next one is last.
	parked []*App
	// vacated is set when a running application has left since they were last looked at.
	vacated bool
}

type userLimit struct {
	limit
	usage
	apps int
}

func (q *QueueConfig) limitsFor(user string) UserLimits {
	limits := q.Users[user]
	if limits.Max.IsZero() {
		limits.Max = q.UserMax
	}
	limits.MaxRunningApps = cmp.Or(limits.MaxRunningApps, q.UserMaxRunningApps)
	return limits
}

func (l *limit) overCap(c *class) bool {
	if !l.capped {
		return false
	}
	taken := l.totals.used.plus(&l.totals.held, 1)
	return !l.admits(c, &taken)
}

// admits reports whether the cap leaves room for one more grant, beside what is taken.
func (l *limit) admits(c *class, taken *vector) bool {
	if l.user != "" && l.of.config.SoftUserMax && c.members == 1 {
		return taken.fitsIn(&l.max)
	}
	return c.need.fitsBeside(taken, &l.max)
}

func (l *limit) overMasterShare(c *class) bool {
	return c.master && l.capsMasters && !l.totals.masters.isZero() && !c.need.fitsBeside(&l.totals.masters, &l.maxMasters) &&
		!l.of.lendsToMaster(c)
}

func (l *limit) forbids(c *class) bool { return l.overCap(c) || l.overMasterShare(c) }

// limitAgainst returns the lowest limit that forbids the ask one more grant, or nil.
func (k *ask) limitAgainst() *limit {
	for _, l := range k.app.limits {
		if l.forbids(k.class) {
			return l
		}
	}
	return nil
}

// block hides the ask's class in all that the limit covers, until the limit is loosened.
func (t *queueTree) block(k *ask, l *limit) {
	gate := &l.of.group
	if l.user != "" {
		gate = &k.app.lane.group
	}
	if !slices.Contains(l.gates, gate) {
		l.gates = append(l.gates, gate)
	}
	gate.blocked.add(k.class.id)
	t.refresh(gate)
}

// loosen has the next Schedule look at what waits for the limit.
func (t *queueTree) loosen(l *limit) {
	if !l.loosened && len(l.gates)+len(l.stalled)+len(l.parked) > 0 {
		l.loosened = true
		t.loosened = append(t.loosened, l)
	}
}

func (t *queueTree) loosenAll(a *App) {
	for _, l := range a.limits {
		t.loosen(l)
	}
	t.round.changed = true
}

func (t *queueTree) unblock(gate *group, l *limit) {
	changed := false
	for id := range gate.blocked.all() {
		if !l.forbids(t.classes.byID[id]) {
			gate.blocked.remove(id)
			changed = true
		}
	}
	if changed {
		t.refresh(gate)
	}
}

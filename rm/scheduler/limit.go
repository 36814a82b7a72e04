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
	return !c.need.fitsBeside(&taken, &l.max)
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
func (s *Scheduler) block(k *ask, l *limit) {
	gate := &l.of.group
	if l.user != "" {
		gate = &k.app.lane.group
	}
	if !slices.Contains(l.gates, gate) {
		l.gates = append(l.gates, gate)
	}
	gate.blocked.add(k.class.id)
	s.refresh(gate)
}

// loosen has the next Schedule look at what waits for the limit.
func (s *Scheduler) loosen(l *limit) {
	if !l.loosened && len(l.gates)+len(l.stalled)+len(l.parked) > 0 {
		l.loosened = true
		s.loosened = append(s.loosened, l)
	}
}

func (s *Scheduler) loosenAll(a *App) {
	for _, l := range a.limits {
		s.loosen(l)
	}
	s.changed = true
}

func (s *Scheduler) reviewLoosened() {
	for _, l := range s.loosened {
		l.loosened = false
		l.gates = slices.DeleteFunc(l.gates, func(gate *group) bool {
			s.unblock(gate, l)
			return gate.blocked.empty()
		})
		for _, h := range l.stalled {
			h.stalledBy = nil
			s.markDirty(h.parts[0].node)
			if !h.ended {
				s.openClass(h.ask.class)
			}
		}
		l.stalled = nil
		if l.vacated && len(l.parked) > 0 {
			priority := l.parked[len(l.parked)-1].spec.Priority
			s.admitParked(l, func(a *App) bool {
				return l.of.order == Fair && a.spec.Priority == priority && l.of.byUser.of(a.spec.User).running == 0
			})
			s.admitParked(l, func(*App) bool { return true })
		}
		l.vacated = false
	}
	clear(s.loosened)
	s.loosened = s.loosened[:0]
}

// admitParked lets in those whose turn it is, in order, as far as the limit allows.
func (s *Scheduler) admitParked(l *limit, theirTurn func(*App) bool) {
	for at := len(l.parked) - 1; at >= 0 && !l.full(); at-- {
		if a := l.parked[at]; theirTurn(a) && !l.keepsOut(a) {
			a.unpark()
			s.tryAdmit(a)
		}
	}
}

func (s *Scheduler) unblock(gate *group, l *limit) {
	changed := false
	for id := range gate.blocked.all() {
		if !l.forbids(s.classByID[id]) {
			gate.blocked.remove(id)
			changed = true
		}
	}
	if changed {
		s.refresh(gate)
	}
}

func (l *limit) full() bool { return l.maxRunning > 0 && l.totals.running >= l.maxRunning }

// keepsOut reports whether the limit is full, or keeps the rest for other users. Nothing is kept from a user whose
// own limit the operator has set.
func (l *limit) keepsOut(a *App) bool {
	if l.maxRunning == 0 || l.full() || l.user != "" {
		return l.full()
	}
	user := a.spec.User
	return l.of.keepsFrom(user, l.of.byUser.of(user).running, l.totals.running, l.maxRunning) && l.of.config.limitsFor(user).MaxRunningApps == 0
}

func (a *App) fullLimit() *limit {
	if at := slices.IndexFunc(a.limits, func(l *limit) bool { return l.keepsOut(a) }); at >= 0 {
		return a.limits[at]
	}
	return nil
}

// admitsLater sorts applications with the last to be admitted first.
func admitsLater(a, b *App) int {
	return cmp.Or(cmp.Compare(a.spec.Priority, b.spec.Priority), cmp.Compare(b.rank.seq, a.rank.seq))
}

func (s *Scheduler) admitArrivals() {
	slices.SortFunc(s.arrivals, admitsLater)
	for _, a := range slices.Backward(s.arrivals) {
		if a.waiting > 0 && a.parkedAt == nil {
			s.tryAdmit(a)
		}
	}
	clear(s.arrivals)
	s.arrivals = s.arrivals[:0]
}

func (s *Scheduler) tryAdmit(a *App) {
	l := a.fullLimit()
	if l == nil {
		s.admit(a)
		return
	}
	at, _ := slices.BinarySearchFunc(l.parked, a, admitsLater)
	l.parked, a.parkedAt = slices.Insert(l.parked, at, a), l
}

func (s *Scheduler) admit(a *App) {
	a.unpark()
	a.countApps(1, -1)
	for _, u := range a.totals {
		u.waiting--
		u.running++
	}
	for _, k := range a.asks {
		k.updateWants()
	}
	s.refresh(&a.group)
	s.changed = true
	s.out.Admitted = append(s.out.Admitted, a)
}

func (a *App) unpark() {
	if l := a.parkedAt; l != nil {
		at, _ := slices.BinarySearchFunc(l.parked, a, admitsLater)
		l.parked, a.parkedAt = slices.Delete(l.parked, at, at+1), nil
	}
}

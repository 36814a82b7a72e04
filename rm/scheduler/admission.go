package scheduler

import (
	"cmp"
	"slices"
)

// admission decides when an application may run, under the limits on running applications. One that waits is either
// among the arrivals or parked at one limit, the lowest that kept it out.
type admission struct {
	round  *round
	queues *queueTree

	// arrivals entered a queue since the last Schedule. Some may have been admitted or removed since.
	arrivals []*App
}

func (ad *admission) admitArrivals() {
	slices.SortFunc(ad.arrivals, admitsLater)
	for _, a := range slices.Backward(ad.arrivals) {
		if a.waiting > 0 && a.parkedAt == nil {
			ad.tryAdmit(a)
		}
	}
	clear(ad.arrivals)
	ad.arrivals = ad.arrivals[:0]
}

func (ad *admission) tryAdmit(a *App) {
	l := a.fullLimit()
	if l == nil {
		ad.admit(a)
		return
	}
	at, _ := slices.BinarySearchFunc(l.parked, a, admitsLater)
	l.parked, a.parkedAt = slices.Insert(l.parked, at, a), l
}

func (ad *admission) admit(a *App) {
	a.unpark()
	a.countApps(1, -1)
	for _, u := range a.totals {
		u.waiting--
		u.running++
	}
	for _, k := range a.asks {
		k.updateWants()
	}
	ad.queues.refresh(&a.group)
	ad.round.changed = true
	ad.round.out.Admitted = append(ad.round.out.Admitted, a)
}

// fillVacancies admits those parked at the limit, if a running application has left. Users who run nothing go first.
func (ad *admission) fillVacancies(l *limit) {
	if l.vacated && len(l.parked) > 0 {
		priority := l.parked[len(l.parked)-1].spec.Priority
		ad.admitParked(l, func(a *App) bool {
			return l.of.order == Fair && a.spec.Priority == priority && l.of.byUser.of(a.spec.User).running == 0
		})
		ad.admitParked(l, func(*App) bool { return true })
	}
	l.vacated = false
}

// admitParked lets in those whose turn it is, in order, as far as the limit allows.
func (ad *admission) admitParked(l *limit, theirTurn func(*App) bool) {
	for at := len(l.parked) - 1; at >= 0 && !l.full(); at-- {
		if a := l.parked[at]; theirTurn(a) && !l.keepsOut(a) {
			a.unpark()
			ad.tryAdmit(a)
		}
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

func (a *App) unpark() {
	if l := a.parkedAt; l != nil {
		at, _ := slices.BinarySearchFunc(l.parked, a, admitsLater)
		l.parked, a.parkedAt = slices.Delete(l.parked, at, at+1), nil
	}
}

package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// App is a handle on an application.
type App struct {
	// Owner is for the caller's own record.
	Owner any

	group
	leaf *queue
	lane *lane
	// path leads from the root down to the application. totals is all that counts it; limits has the lowest first.
	path   []*group
	totals []*usage
	limits []*limit

	asks    map[int64]*ask
	avoided []string
	// labels are those of its latest ask, or at first its queue's default.
	labels map[string]string
	// youngest ends the list of containers that are not victims. Recovery leaves it unsorted.
	youngest       *Container
	unsorted       bool
	recoveredGangs map[int64]*gang
	// forewarned are others' containers that were warned for its first ask.
	// setAside are those of them that ended while it was yetToAsk.
	forewarned, setAside []*Container
	yetToAsk             bool
	// rescued is set once another's master was evicted to let this one run. No master may then undo that.
	rescued bool
	// hasLost is set once a container was preempted, until the application moves or the queues change.
	hasLost bool
	// madeWay is set once its master was evicted for being in the way of another's containers. Its next is packed tightly.
	madeWay bool

	parkedAt *limit
	// deadline is Never until the application has started.
	deadline time.Duration
	spec     AppSpec
}

// Queue returns the path of the application's queue.
func (a *App) Queue() string { return a.leaf.path }

// TimeLimit returns the shorter of the application's limit and its queue's, or zero.
func (a *App) TimeLimit() time.Duration {
	own, queue := a.spec.TimeLimit, a.leaf.maxRunTime
	return min(cmp.Or(own, queue), cmp.Or(queue, own))
}

func (a *App) removed() bool { return a.running+a.waiting == 0 }

// appTable holds the applications, and keeps their asks and containers counted in all the totals above them.
type appTable struct {
	round     *round
	nodes     *nodeTable
	classes   *classTable
	queues    *queueTree
	admission *admission
	holds     *holdTable

	// all is the applications that are attached to a queue: the live ones, and removed ones that still hold containers.
	all map[*App]struct{}
}

// AddApp places an application and adds it. It never fails for a recovered one.
func (s *Scheduler) AddApp(spec AppSpec) (*App, error) {
	path := cmp.Or(spec.Queue, DefaultQueue)
	if !spec.Recovered {
		var err error
		if path, err = s.Place(spec); err != nil {
			return nil, err
		}
	}
	a := &App{spec: spec, asks: map[int64]*ask{}, deadline: Never}
	a.app, a.rank.seq = a, s.round.nextSeq()
	if spec.Running {
		a.running = 1
	} else {
		a.waiting = 1
	}
	s.apps.all[a] = struct{}{}
	s.apps.attach(a, path)
	a.labels = s.queues.resolve(a.leaf, &spec, Ask{}).Labels
	return a, nil
}

// RemoveApp ends an application and drops its asks. Its containers hold their room until they are released.
func (s *Scheduler) RemoveApp(a *App) {
	if a.removed() {
		return
	}
	s.ClearAsks(a)
	s.evictor.freeSetAside(a)
	a.unpark()
	running, waiting := a.running, a.waiting
	a.countApps(-running, -waiting)
	for _, u := range a.totals {
		u.running -= running
		u.waiting -= waiting
	}
	s.apps.setDeadline(a)
	s.queues.loosenAll(a)
	s.apps.forgetIfDone(a)
}

func (t *appTable) forgetIfDone(a *App) {
	if a.removed() && a.containers == 0 {
		t.detach(a)
		delete(t.all, a)
	}
}

// MoveApp moves an application, with its containers, to a queue that CheckMove returned.
func (s *Scheduler) MoveApp(a *App, path string) { s.reattach(a, path, a.spec.Priority) }

// SetPriority gives an application a new place in its queue's order, or returns a *Refusal.
func (s *Scheduler) SetPriority(a *App, priority int32) error {
	if refusal := a.leaf.checkPriority(priority); refusal != nil {
		return refusal
	}
	s.reattach(a, a.leaf.path, priority)
	return nil
}

// SetTimeLeft gives an application the limit of its own that ends so long after now, or after its start if that is
// yet to come, and returns that limit. Its queue's still holds.
func (s *Scheduler) SetTimeLeft(a *App, now, left time.Duration) time.Duration {
	if a.spec.TimeLimit = left; a.spec.Running {
		a.spec.TimeLimit += now - a.spec.Started
	}
	s.apps.setDeadline(a)
	return a.spec.TimeLimit
}

func (s *Scheduler) reattach(a *App, path string, priority int32) {
	if !a.removed() {
		s.apps.detach(a)
		a.spec.Priority = priority
		s.apps.attach(a, path)
		s.apps.reclassify(a)
		s.feasibility.recheck = true
	}
}

func (t *appTable) inOrder() []*App {
	return slices.SortedFunc(maps.Keys(t.all), func(a, b *App) int { return cmp.Compare(a.rank.seq, b.rank.seq) })
}

// attach puts an application in a queue, and adds all that it holds to the totals there.
func (t *appTable) attach(a *App, path string) {
	leaf := t.queues.queueAt(path)
	t.queues.ensureInserted(leaf)
	a.leaf, a.lane, a.byAge = leaf, t.queues.laneFor(a, leaf), leaf.order == FIFO
	a.rank.share, a.hasLost = 0, false
	a.lane.adopt(&a.group)

	a.path, a.totals, a.limits = a.path[:0], a.totals[:0], a.limits[:0]
	for g := &a.group; g != nil; g = g.parent {
		a.path, a.totals = append(a.path, g), append(a.totals, &g.usage)
		if g.queue == nil {
			continue
		}
		if u := t.queues.userLimitFor(g.queue, a.spec.User); u != nil {
			u.apps++
			a.totals, a.limits = append(a.totals, &u.usage), append(a.limits, &u.limit)
		}
		a.limits = append(a.limits, &g.queue.limit)
	}
	slices.Reverse(a.path)
	for _, u := range a.totals[1:] {
		u.add(&a.usage, 1)
	}
	a.countForUser(1)
	t.queues.refresh(&a.group)
	t.setDeadline(a)
	if a.waiting > 0 {
		t.admission.arrivals = append(t.admission.arrivals, a)
	}
	t.round.changed = true
}

func (t *queueTree) laneFor(a *App, leaf *queue) *lane {
	key := laneKey{a.spec.User, a.spec.Priority}
	if leaf.order == FIFO && !leaf.limitsUsers {
		key.user = ""
	}
	l := leaf.lanes[key]
	if l == nil {
		l = &lane{key: key}
		l.byAge, l.rank = leaf.order == FIFO, rank{priority: key.priority, seq: a.rank.seq}
		if leaf.lanes == nil {
			leaf.lanes = map[laneKey]*lane{}
		}
		leaf.lanes[key] = l
		leaf.adopt(&l.group)
	}
	return l
}

func (t *queueTree) userLimitFor(q *queue, user string) *userLimit {
	limits := q.config.limitsFor(user)
	if u := q.users[user]; u != nil || limits.Max.IsZero() && limits.MaxRunningApps == 0 {
		return u
	}
	u := &userLimit{}
	u.limit = limit{of: q, user: user, totals: &u.usage, maxRunning: limits.MaxRunningApps}
	t.setMax(&u.limit, limits.Max)
	if q.users == nil {
		q.users = map[string]*userLimit{}
	}
	q.users[user] = u
	return u
}

// detach undoes attach. The application loses its holds, which rested on its place in the tree.
func (t *appTable) detach(a *App) {
	for e := a.children.head(); e != nil; e = e.next() {
		t.holds.trim(e.ask, 0)
	}
	a.unpark()
	for _, u := range a.totals[1:] {
		u.add(&a.usage, -1)
	}
	a.countForUser(-1)
	t.queues.loosenAll(a)
	for q := a.leaf; q != nil; q = q.above {
		if u := q.users[a.spec.User]; u != nil {
			if u.apps--; u.apps == 0 {
				delete(q.users, a.spec.User)
			}
		}
	}
	lowest := &a.lane.group
	if lowest.children.remove(&a.entry); lowest.children.top == nil {
		lowest.blocked.clear()
		a.leaf.children.remove(&lowest.entry)
		delete(a.leaf.lanes, a.lane.key)
		lowest = &a.leaf.group
	}
	t.queues.refresh(lowest)
	t.queues.prune(a.leaf)
}

// start begins the application's time limit, unless it has begun.
func (t *appTable) start(a *App, at time.Duration) {
	if !a.spec.Running {
		a.spec.Running, a.spec.Started = true, at
		t.setDeadline(a)
	}
}

func (t *appTable) setDeadline(a *App) {
	deadline := Never
	if a.spec.Running && !a.removed() {
		deadline = endOf(a.spec.Started, a.TimeLimit())
	}
	if deadline != a.deadline {
		t.round.timers.cancel(a.deadline, a.rank.seq)
		t.round.timers.set(deadline, a.rank.seq, a)
		a.deadline = deadline
	}
}

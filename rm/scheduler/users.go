package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Preemption gives a newcomer its share of containers, but it takes no app master and ends no application. So no user
// may get all of those in the first place:
//
//   - A limit on applications keeps a part free, in proportion to what the user who asks already has.
//   - masterShare has room beyond it, held by containers that can be preempted. Lighter users may use some of that.
//   - One user's masters leave a part of each node, so that there is still such room when other nodes are lost.

const (
	// A user may have this many applications for each place that they leave free.
	appsPerKeptPlace = 9
	// A smaller limit on applications keeps nothing: a lone user would lose half of it.
	leastSharedLimit = 3
	// Whatever the masterShare, one user's masters stop at this much of a node, and first masters at this much of a queue.
	mostForMasters Percent = 90
)

// userUsage is one user's part of a queue, and of those below it.
type userUsage struct {
	user             string
	masters          vector
	running, waiting int
	// apps also counts those that were removed and still hold containers.
	apps int
}

// userUsages is a queue's users. Grants of other containers than app masters never touch it.
type userUsages struct {
	all map[string]*userUsage
	// heaviest holds most in app masters. It is nil when that is to be worked out again.
	heaviest *userUsage
}

// countForUser adds the application to its user's part of each queue on its path, or takes it out.
func (a *App) countForUser(sign int) {
	for q := a.leaf; q != nil; q = q.above {
		if q.byUser.all == nil {
			q.byUser.all = map[string]*userUsage{}
		}
		h := q.byUser.all[a.spec.User]
		if h == nil {
			h = &userUsage{user: a.spec.User}
			q.byUser.all[h.user] = h
		}
		h.apps += sign
	}
	a.countApps(sign*a.running, sign*a.waiting)
	a.countMasters(&a.masters, sign)
	for q := a.leaf; q != nil; q = q.above {
		if q.byUser.all[a.spec.User].apps == 0 {
			delete(q.byUser.all, a.spec.User)
		}
	}
}

func (a *App) countApps(running, waiting int) {
	for q := a.leaf; q != nil; q = q.above {
		h := q.byUser.all[a.spec.User]
		h.running, h.waiting = h.running+running, h.waiting+waiting
	}
	for _, l := range a.limits {
		l.vacated = l.vacated || running < 0
	}
}

func (a *App) countMasters(shape *vector, sign int) {
	for q := a.leaf; q != nil; q = q.above {
		q.byUser.all[a.spec.User].masters.add(shape, sign)
		q.byUser.heaviest = nil
	}
}

// of returns an empty usage for a user who has nothing here.
func (hs *userUsages) of(user string) *userUsage { return cmp.Or(hs.all[user], &noUsage) }

var noUsage userUsage

// most returns the user with the highest measure, the first by name among equals.
func (hs *userUsages) most(measure func(*userUsage) float64) *userUsage {
	top, highest := &noUsage, 0.0
	for _, h := range hs.all {
		if m := measure(h); m > highest || m == highest && h.user < top.user {
			top, highest = h, m
		}
	}
	return top
}

func (q *queue) mostMasters() *userUsage {
	if q.byUser.heaviest == nil {
		q.byUser.heaviest = q.byUser.most(func(h *userUsage) float64 { return h.masters.ratioTo(&q.reach) })
	}
	return q.byUser.heaviest
}

func (q *queue) mostRunning() *userUsage {
	return q.byUser.most(func(h *userUsage) float64 { return float64(h.running) })
}

// lendsToMaster reports whether a master may start beyond the queue's masterShare, because a heavier user has filled
// that. The heaviest then counts only for as much as the master's own user would hold.
func (q *queue) lendsToMaster(c *class) bool {
	top, mine := q.mostMasters(), q.byUser.of(c.user)
	if top == mine {
		return false
	}
	first, others := mine.masters.isZero(), q.masters.plus(&top.masters, -1)
	counted := mine.masters.plus(&c.need, 1)
	counted.lowerTo(&top.masters)
	if !c.need.fitsBeside(new(others.plus(&counted, 1)), &q.maxMasters) && (!first || !others.isZero()) {
		return false
	}
	// Masters must leave room for their own containers. What a user has beyond their part of each node is on nodes
	// that are out of service.
	counted = q.reach.percent(cmp.Or(c.nodePart, 100))
	counted.lowerTo(&top.masters)
	ceiling := (q.masterShare() + 100) / 2
	if first {
		ceiling = max(ceiling, mostForMasters)
	}
	return c.need.fitsBeside(new(others.plus(&counted, 1)), new(q.reach.percent(ceiling)))
}

// keepsFrom reports whether what is left of a limit on applications is kept from a user who has some of them.
func (q *queue) keepsFrom(user string, theirs, all, most int) bool {
	return most >= leastSharedLimit && theirs > 0 && theirs+1 > appsPerKeptPlace*(most-all-1) && !q.isOnlyFor(user)
}

// isOnlyFor reports whether the queue was made for the user, or its submit lists name nobody else.
func (q *queue) isOnlyFor(user string) bool {
	if q.onDemand && strings.HasSuffix("."+q.path, expand(".{user}", user, "", "")) {
		return true
	}
	listed := false
	for at := q; at != nil; at = at.above {
		if slices.ContainsFunc(at.config.Submit, func(entry string) bool { return entry != user && entry != Nobody }) {
			return false
		}
		listed = listed || len(at.config.Submit) > 0
	}
	return listed && q.isLeaf()
}

// masterPlace is the part of a master's class that says on which nodes its user may have another.
type masterPlace struct {
	user string
	// nodePart is how much of a node the user's masters may fill, or 0 for all of it.
	nodePart Percent
	// beside is the shape of the application's first container, if that is known.
	beside vector
}

func (t *classTable) masterPlaceOf(a *App) masterPlace {
	place := masterPlace{user: a.spec.User}
	if !a.madeWay {
		place.nodePart = min(max(a.leaf.masterShare(), defaultLeafMasterShare), mostForMasters)
	}
	if a.spec.Expected != nil {
		place.beside, _ = t.nodes.names.vector(a.spec.Expected.Shape)
	}
	return place
}

// mayUse reports whether the class may go on the node, if there is room.
func (c *class) mayUse(n *Node) bool {
	return c.selector.allows(n) && (c.nodePart == 0 || !n.keptFrom(c))
}

// keptFrom reports whether the rest of the node is kept from the masters of the class's user. It is not if their
// containers need more than that rest: then masters are better packed, to leave other nodes whole.
func (n *Node) keptFrom(c *class) bool {
	held, some := n.mastersOf[c.user]
	return some && 100*held.ratioTo(&n.capacity) >= float64(c.nodePart) && c.beside.fitsIn(new(n.capacity.percent(100-c.nodePart)))
}

// Crowding has a line for each queue's limit on app masters or running applications that keeps some waiting, with the
// user who holds most of it.
func (s *Scheduler) Crowding() (lines []string) {
	s.queues.resize()
	for _, path := range slices.Sorted(maps.Keys(s.queues.byPath)) {
		q := s.queues.byPath[path]
		if len(q.parked) > 0 {
			top := q.mostRunning()
			lines = append(lines, fmt.Sprintf("applications wait for the maxRunningApps of %s, which is %d; user %q runs %d",
				q.subject(), q.maxRunning, top.user, top.running))
		}
		for id := range q.blocked.all() {
			if q.overMasterShare(s.classes.byID[id]) {
				top := q.mostMasters()
				lines = append(lines, fmt.Sprintf("applications wait for the masterShare of %s, which is %v; the app masters of user %q hold %v",
					q.subject(), s.nodes.names.amount(q.maxMasters), top.user, s.nodes.names.amount(top.masters)))
				break
			}
		}
	}
	return lines
}

package scheduler

// usage is the totals of an application, or of all those under a queue or user.
type usage struct {
	used vector
	// held is room kept by holds.
	held vector
	// load is what used will be once the preemptions under way are done. Shares are measured by it.
	load vector
	// masters is the app masters' part of used and held.
	masters vector
	pending vector

	containers, asked int
	running, waiting  int // applications
}

func (u *usage) add(o *usage, sign int) {
	u.used.add(&o.used, sign)
	u.held.add(&o.held, sign)
	u.load.add(&o.load, sign)
	u.masters.add(&o.masters, sign)
	u.pending.add(&o.pending, sign)
	u.containers += sign * o.containers
	u.asked += sign * o.asked
	u.running += sign * o.running
	u.waiting += sign * o.waiting
}

// group is a level of the tree that decides who is next: a queue, a lane or an application.
// A queue's children are queues or lanes, a lane's are applications, and an application's are asks.
type group struct {
	entry
	children ranking
	parent   *group
	// blocked is the classes that a limit keeps from this group. They are left out of what it wants.
	blocked classSet
	// byAge ranks the group by its age, not by its share.
	byAge bool
	queue *queue
	app   *App
	usage
}

// lane holds the applications of one user and priority in a queue, so that users share fairly however many
// applications each has.
type lane struct {
	group
	key laneKey
}

type laneKey struct {
	user     string
	priority int32
}

func (g *group) adopt(child *group) {
	child.group, child.parent = child, g
	g.children.insert(&child.entry)
}

// refresh brings the ranks and wants of g and those above it up to date.
func (t *queueTree) refresh(g *group) {
	for ; g != nil; g = g.parent {
		t.rerank(g)
	}
}

func (t *queueTree) rerank(g *group) {
	g.wants.assign(g.children.wants())
	if !g.blocked.empty() {
		g.blocked.intersect(&g.wants)
		g.wants.subtract(&g.blocked)
	}
	if g.parent == nil {
		return
	}
	to := g.rank
	switch {
	case !g.byAge:
		to.share = t.standing(g)
	case g.app == nil:
		to.seq = g.children.head().rank.seq
	}
	g.parent.children.update(&g.entry, to)
}

// standing is negative for a queue below its guarantee, which puts it ahead of all that are not.
func (t *queueTree) standing(g *group) float64 {
	if q := g.queue; q != nil && q.guaranteed {
		if met := g.load.ratioTo(&q.guarantee); met < 1 {
			return met - 1
		}
	}
	return t.share(g, &g.load)
}

// share returns the dominant share of the cluster that load would be for g, over g's weight.
func (t *queueTree) share(g *group, load *vector) (share float64) {
	for d := range firstNamed + len(t.nodes.names) {
		if part := float64(load[d]) * t.perUnit[d]; part > share {
			share = part
		}
	}
	if g.queue != nil {
		share /= g.queue.weight
	}
	return share
}

// firstAsk returns the ask that is next in line among those of the given classes, or nil.
func (t *queueTree) firstAsk(classes *classSet) *ask {
	g := &t.root.group
	if !g.wants.meets(classes) {
		return nil
	}
	allowed := &t.scratch
	for allowed.assign(classes); ; {
		allowed.subtract(&g.blocked)
		e := g.children.first(allowed)
		if e.ask != nil {
			return e.ask
		}
		g = e.group
	}
}

// fork returns the depth at which the paths of two different applications part.
func fork(a, b *App) (depth int) {
	for a.path[depth] == b.path[depth] {
		depth++
	}
	return depth
}

func (k *ask) aheadOf(o *ask) bool {
	if k.app == o.app {
		return k.rank.before(&o.rank)
	}
	depth := fork(k.app, o.app)
	return k.app.path[depth].rank.before(&o.app.path[depth].rank)
}

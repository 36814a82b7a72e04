package scheduler

import (
	"slices"
	"time"
)

// The stated limits on one application's asks.
const (
	maxAskCount      = 1 << 22
	maxAsksPerApp    = 100_000
	maxClassesPerApp = 1_000
	maxPlaces        = 20_000 // preferred nodes and racks of one ask
	maxLabels        = 64
)

type ask struct {
	entry
	app   *App
	id    int64
	class *class
	// spec.Count is what is outstanding, held or not.
	spec  Ask
	holds []*hold
	// promises counts the holds that preempt.
	promises int
	// since is when the ask began to wait for its next container; Never until Schedule has seen it.
	since time.Duration
	// nextPlace rotates through the preferred nodes.
	nextPlace int
	sweep     sweepState
	// The next runLeft containers go on runOn if they fit. largest is the most that have been outstanding.
	runOn            *Node
	runLeft, largest int
}

// grants is how many more times the ask is to be served. A gang is served once.
func (k *ask) grants() int { return k.spec.Count / k.class.members }

// updateWants shows the ask in the tree while it has a grant left that no hold stands for.
func (k *ask) updateWants() {
	wanted := k.app.running > 0 && k.grants() > len(k.holds)
	if wanted == !k.wants.empty() {
		return
	}
	if k.wants.clear(); wanted {
		k.wants.add(k.class.id)
	}
	k.propagate()
}

// AddAsk changes the outstanding count of ask id by ask.Count, to no less than zero. The other fields replace the
// ask's, unless ask.Count is zero or less.
func (s *Scheduler) AddAsk(a *App, id int64, ask Ask) error {
	if k := a.asks[id]; k != nil {
		count := k.spec.Count + min(ask.Count, maxAskCount+1)
		if ask.Count <= 0 {
			ask = k.spec
		}
		ask.Count = count
	}
	return s.SetAsk(a, id, ask)
}

// SetAsk replaces ask id, count included. A *Refusal leaves it as it was.
func (s *Scheduler) SetAsk(a *App, id int64, spec Ask) error {
	k := a.asks[id]
	if spec.Count <= 0 || a.removed() {
		s.apps.removeAsk(k)
		return nil
	}
	spec = s.queues.resolve(a.leaf, &a.spec, spec)
	if refusal := spec.check(); refusal != nil {
		return refusal
	}
	c := s.classes.classFor(&spec, a)
	if k == nil || k.class != c {
		if k == nil && len(a.asks) >= maxAsksPerApp || c.asks == 0 && a.classCount() >= maxClassesPerApp {
			return refuse(Invalid, "an application may have %d asks outstanding, of %d different kinds; ask for fewer at a time",
				maxAsksPerApp, maxClassesPerApp)
		}
		if refusal := s.feasibility.neverFits(a.leaf, &a.spec, &spec, c); refusal != nil {
			return refusal
		}
	}
	s.apps.putAsk(a, id, spec, c)
	if a.yetToAsk && !spec.Master {
		s.evictor.freeSetAside(a)
	}
	return nil
}

func (a *App) classCount() int {
	if a.running > 0 {
		return a.children.wants().size()
	}
	return len(a.asks) // they want nothing until it is admitted
}

func (spec *Ask) check() *Refusal {
	if err := spec.Shape.Check(); err != nil {
		return refuse(Invalid, "%v", err)
	}
	switch {
	case spec.Shape.Cores == 0 && spec.Shape.MemoryMiB == 0:
		return refuse(Invalid, "a container needs some memory or a core")
	case spec.Count > maxAskCount:
		return refuse(Invalid, "an ask may be for at most %d containers; ask for more as they are granted", maxAskCount)
	case len(spec.Nodes)+len(spec.Racks) > maxPlaces || len(spec.Labels) > maxLabels:
		return refuse(Invalid, "an ask may name at most %d nodes and racks, and %d labels", maxPlaces, maxLabels)
	case spec.TimeLimit < 0:
		return refuse(Invalid, "the time limit %v is negative", spec.TimeLimit)
	}
	return nil
}

func (t *appTable) putAsk(a *App, id int64, spec Ask, c *class) {
	k := a.asks[id]
	if k != nil && k.class != c {
		t.removeAsk(k)
		k = nil
	}
	if k == nil {
		k = &ask{app: a, id: id, class: c, since: Never}
		k.ask, k.rank = k, rank{priority: spec.Priority, seq: t.round.nextSeq()}
		a.asks[id] = k
		a.children.insert(&k.entry)
		t.classes.join(c)
	}
	t.holds.trim(k, spec.Count/c.members)
	t.changeCount(k, spec.Count-k.spec.Count)
	k.spec, k.largest, a.labels = spec, max(k.largest, spec.Count), spec.Labels
	a.children.update(&k.entry, rank{priority: spec.Priority, seq: k.rank.seq})
	t.queues.refresh(&a.group)
	t.round.changed = true
}

// changeCount leaves it to the caller to refresh the application. An ask that reaches zero is gone.
func (t *appTable) changeCount(k *ask, by int) {
	k.spec.Count += by
	for _, u := range k.app.totals {
		u.asked += by
		u.pending.add(&k.class.shape, by)
	}
	k.updateWants()
	if k.spec.Count == 0 {
		k.app.children.remove(&k.entry)
		delete(k.app.asks, k.id)
		t.classes.leave(k.class)
	}
}

func (t *appTable) removeAsk(k *ask) {
	if k != nil {
		t.holds.trim(k, 0)
		t.changeCount(k, -k.spec.Count)
		t.queues.refresh(&k.app.group)
	}
}

// ClearAsks drops all that the application has asked for and not been granted.
func (s *Scheduler) ClearAsks(a *App) {
	for a.children.top != nil {
		s.apps.removeAsk(a.children.top.ask)
	}
}

// Avoid replaces the list of nodes on which the application gets no new containers.
func (s *Scheduler) Avoid(a *App, nodes []string) {
	if nodes = slices.Compact(slices.Sorted(slices.Values(nodes))); !slices.Equal(nodes, a.avoided) {
		a.avoided = nodes
		s.apps.reclassify(a)
	}
}

func (a *App) asksInOrder() (asks []*ask) {
	for e := a.children.head(); e != nil; e = e.next() {
		asks = append(asks, e.ask)
	}
	return asks
}

func (t *appTable) reclassify(a *App) {
	for _, k := range a.asksInOrder() {
		spec := t.queues.resolve(a.leaf, &a.spec, k.spec)
		t.putAsk(a, k.id, spec, t.classes.classFor(&spec, a))
	}
}

package scheduler

import (
	"slices"
	"time"
)

// One call of Schedule does about a millisecond of work at most. The unit is a look at one container or node.
const (
	workPerCall = 32_000
	stepCost    = 32 // a grant, or anything else that walks the tree
)

// Scheduler holds the cluster's queues, nodes and applications.
type Scheduler struct {
	config Config
	root   *queue
	queues map[string]*queue
	apps   map[*App]struct{}

	names      resourceNames
	nodes      []*Node // by slot; nil where one was removed
	freeSlots  []int
	nodeByName map[string]*Node
	racks      map[string]*nodeSet
	// ordinary nodes have no named resources, and steady ones are not spot nodes.
	ordinary, notSpot nodeSet
	// free is the room that any ask may have now; freeing is what victims will leave over.
	free, freeing roomIndex
	// cursor is the slot at which the next search starts, which spreads containers over the nodes.
	cursor int
	// total is the capacity of the schedulable nodes, and perUnit about one over that.
	total   vector
	perUnit [dimensions]float64
	// rosterVersion changes with the nodes and the declared node shapes.
	rosterVersion uint64

	selectors map[string]*selector
	classes   map[classKey]*class
	classByID []*class
	// A class with asks is closed while it is known that no node has room for it, and open otherwise.
	open, closed classSet
	// held is the classes that have holds.
	held         classSet
	reservations []*hold

	// What events have left for Schedule.
	dirty                 []*Node
	loosened              []*limit
	arrivals              []*App
	resized, nodesChanged bool
	// recheck asks for a look at whether every ask can still be met, which is due at recheckAt.
	recheck   bool
	recheckAt time.Duration
	// changed is set by all that could make a preemption possible.
	changed bool

	recovering bool
	now        time.Duration
	seq        uint64
	budget     int
	timers     timers
	pass       pass
	plan       plan
	out, last  Decisions
	scratch    struct {
		allowed, classes classSet
		assignments      []assignment
		sets             []*nodeSet
		candidates       []*Container
	}
}

// New returns a scheduler with no nodes and no applications.
func New(config Config) (*Scheduler, error) {
	s := &Scheduler{
		apps: map[*App]struct{}{}, nodeByName: map[string]*Node{}, racks: map[string]*nodeSet{},
		selectors: map[string]*selector{}, classes: map[classKey]*class{}, timers: newTimers(), recheckAt: Never,
	}
	if err := s.Configure(config); err != nil {
		return nil, err
	}
	return s, nil
}

// SetRecovering says whether known nodes have yet to report. While they have, nothing is preempted, and no ask is
// refused for want of a node.
func (s *Scheduler) SetRecovering(on bool) {
	s.recovering, s.recheck, s.changed = on, true, true
}

func (s *Scheduler) nextSeq() uint64 {
	s.seq++
	return s.seq
}

// spend takes work from this call's budget, and reports whether there was any left.
func (s *Scheduler) spend(work int) bool {
	left := s.budget > 0
	s.budget -= work
	return left
}

// Schedule decides what follows from the events since the last call. now never goes back.
func (s *Scheduler) Schedule(now time.Duration) *Decisions {
	s.now, s.budget = now, workPerCall
	s.resize()
	s.refuseInfeasible()
	s.reviewLoosened()
	s.admitArrivals()
	for again := true; again; again = len(s.dirty) > 0 && s.budget > 0 {
		s.reviewDirtyNodes()
		s.serveHoldsElsewhere()
	}
	s.fireTimers()
	s.grantInOrder()
	// Preemption is for what is left waiting when all the room has been handed out.
	if !s.eventsLeft() {
		s.preempt()
	}
	s.settleSpared()

	s.out.Wake = max(now, min(s.timers.next(), s.recheckAt, s.nextPass()))
	if s.eventsLeft() {
		s.out.Wake = now
	}
	s.out, s.last = s.last, s.out
	s.out.reset()
	return &s.last
}

func (s *Scheduler) eventsLeft() bool { return s.budget <= 0 || len(s.dirty)+len(s.loosened) > 0 }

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

// Past this many dirty nodes it is cheaper to search for each closed class than to try each on each node.
const manyDirtyNodes = 32

// reviewDirtyNodes gives freed room to the holds on it, spares victims that are no longer needed, and opens the
// classes that fit in the rest.
func (s *Scheduler) reviewDirtyNodes() {
	if len(s.dirty) > manyDirtyNodes {
		s.open.unite(&s.closed)
		s.closed.clear()
	}
	done := 0
	for ; done < len(s.dirty) && s.spend(1); done++ {
		n := s.dirty[done]
		if n.slot >= 0 {
			s.serveHoldsOn(n)
		}
		n.dirty = false
		if n.slot < 0 {
			continue
		}
		s.spareNeedless(n)
		for id := range s.closed.all() {
			if c := s.classByID[id]; s.roomFor(c, n, 1) > 0 {
				s.openClass(c)
			}
		}
	}
	s.dirty = slices.Delete(s.dirty, 0, done)
}

// grantInOrder serves whoever is next in line, for as long as anything fits.
func (s *Scheduler) grantInOrder() {
	for s.budget > 0 {
		k := s.firstAsk(&s.open)
		if k == nil {
			return
		}
		if l := k.limitAgainst(); l != nil {
			s.spend(stepCost)
			s.block(k, l)
		} else if assignments := s.findRoom(k); assignments == nil {
			s.spend(stepCost)
			s.closeClass(k.class)
		} else if !s.reserveInstead(k, assignments[0].node) {
			s.grant(k, assignments)
		}
	}
}

func (s *Scheduler) grant(k *ask, assignments []assignment) []*Container {
	first := len(s.out.Granted)
	for _, at := range assignments {
		for range at.count {
			s.out.Granted = append(s.out.Granted, s.book(k.app, at.node, k.class, k.id, s.now))
		}
	}
	if k.class.gang {
		g := &gang{slices.Clone(s.out.Granted[first:])}
		for _, c := range g.members {
			c.gang = g
		}
	}
	s.continueRun(k, assignments[0].node)
	k.since, k.sweep.nodes, s.changed = s.now, 0, true
	s.spend(stepCost * k.class.members)
	s.changeCount(k, -k.class.members)
	s.refresh(&k.app.group)
	return s.out.Granted[first:]
}

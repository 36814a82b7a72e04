package scheduler

import (
	"slices"
	"time"
)

// Scheduler holds the cluster's queues, nodes and applications. It hands each event and query to its parts, of which
// each uses only those listed before it.
type Scheduler struct {
	round       *round
	nodes       *nodeTable
	classes     *classTable
	queues      *queueTree
	router      *router
	admission   *admission
	holds       *holdTable
	apps        *appTable
	finder      *nodeFinder
	reserver    *reserver
	allocator   *allocator
	evictor     *evictor
	preemptor   *preemptor
	feasibility *feasibility
	explainer   *explainer
}

// New returns a scheduler with no nodes and no applications.
func New(config Config) (*Scheduler, error) {
	s := &Scheduler{round: &round{timers: newTimers()}, nodes: newNodeTable()}
	s.classes = &classTable{nodes: s.nodes, selectors: map[string]*selector{}, byKey: map[classKey]*class{}}
	s.queues = &queueTree{round: s.round, nodes: s.nodes, classes: s.classes}
	s.router = &router{queues: s.queues}
	s.admission = &admission{round: s.round, queues: s.queues}
	s.holds = &holdTable{round: s.round, nodes: s.nodes, queues: s.queues}
	s.apps = &appTable{round: s.round, nodes: s.nodes, classes: s.classes, queues: s.queues, admission: s.admission, holds: s.holds,
		all: map[*App]struct{}{}}
	s.finder = &nodeFinder{round: s.round, nodes: s.nodes, holds: s.holds}
	s.reserver = &reserver{round: s.round, nodes: s.nodes, classes: s.classes, queues: s.queues, holds: s.holds}
	s.allocator = &allocator{round: s.round, classes: s.classes, queues: s.queues, holds: s.holds, apps: s.apps,
		finder: s.finder, reserver: s.reserver}
	s.evictor = &evictor{round: s.round, nodes: s.nodes, queues: s.queues}
	s.preemptor = &preemptor{round: s.round, nodes: s.nodes, classes: s.classes, queues: s.queues, holds: s.holds,
		reserver: s.reserver, evictor: s.evictor}
	s.preemptor.planner = &planner{round: s.round, nodes: s.nodes, queues: s.queues, pass: &s.preemptor.pass}
	s.feasibility = &feasibility{round: s.round, nodes: s.nodes, queues: s.queues, apps: s.apps, recheckAt: Never}
	s.explainer = &explainer{round: s.round, nodes: s.nodes, queues: s.queues, holds: s.holds, finder: s.finder}
	if err := s.Configure(config); err != nil {
		return nil, err
	}
	return s, nil
}

// SetRecovering says whether known nodes have yet to report. While they have, nothing is preempted, and no ask is
// refused for want of a node.
func (s *Scheduler) SetRecovering(on bool) {
	s.round.recovering, s.feasibility.recheck, s.round.changed = on, true, true
}

// Schedule decides what follows from the events since the last call. now never goes back.
func (s *Scheduler) Schedule(now time.Duration) *Decisions {
	s.round.now, s.round.budget = now, workPerCall
	s.queues.resize()
	s.feasibility.refuseInfeasible()
	s.reviewLoosened()
	s.admission.admitArrivals()
	for again := true; again; again = len(s.nodes.dirty) > 0 && s.round.budget > 0 {
		s.reviewDirtyNodes()
		s.allocator.serveHoldsElsewhere()
	}
	s.fireTimers()
	s.allocator.grantInOrder()
	// Preemption is for what is left waiting when all the room has been handed out.
	if !s.eventsLeft() {
		s.preemptor.preempt()
	}
	s.evictor.settleSpared()
	s.nodes.kinds.boundBacklog()

	if s.eventsLeft() {
		return s.round.finish(now)
	}
	return s.round.finish(min(s.round.timers.next(), s.feasibility.recheckAt, s.preemptor.nextPass()))
}

func (s *Scheduler) eventsLeft() bool {
	return s.round.budget <= 0 || len(s.nodes.dirty)+len(s.queues.loosened) > 0
}

// Past this many dirty nodes it is cheaper to search for each closed class than to try each on each node.
const manyDirtyNodes = 32

// reviewDirtyNodes gives freed room to the holds on it, spares victims that are no longer needed, and opens the
// classes that fit in the rest.
func (s *Scheduler) reviewDirtyNodes() {
	if len(s.nodes.dirty) > manyDirtyNodes {
		s.classes.open.unite(&s.classes.closed)
		s.classes.closed.clear()
	}
	done := 0
	for ; done < len(s.nodes.dirty) && s.round.spend(1); done++ {
		n := s.nodes.dirty[done]
		if n.slot >= 0 {
			s.allocator.serveHoldsOn(n)
		}
		n.dirty = false
		if n.slot < 0 {
			continue
		}
		s.evictor.spareNeedless(n)
		for id := range s.classes.closed.all() {
			if c := s.classes.byID[id]; s.finder.roomFor(c, n, 1) > 0 {
				s.classes.markOpen(c)
			}
		}
	}
	s.nodes.dirty = slices.Delete(s.nodes.dirty, 0, done)
}

func (s *Scheduler) fireTimers() {
	for s.round.timers.next() <= s.round.now && s.round.spend(stepCost) {
		first, _ := s.round.timers.due.PopMin()
		switch target := first.target.(type) {
		case *App:
			s.round.out.ExpiredApps = append(s.round.out.ExpiredApps, target)
		case *Container:
			s.round.out.Expired = append(s.round.out.Expired, target)
		case *eviction:
			s.evictor.endGrace(target.victim)
		case *hold:
			s.reserver.review(target)
		}
	}
}

func (s *Scheduler) reviewLoosened() {
	for _, l := range s.queues.loosened {
		l.loosened = false
		l.gates = slices.DeleteFunc(l.gates, func(gate *group) bool {
			s.queues.unblock(gate, l)
			return gate.blocked.empty()
		})
		for _, h := range l.stalled {
			h.stalledBy = nil
			s.nodes.markDirty(h.parts[0].node)
			if !h.ended {
				s.classes.markOpen(h.ask.class)
			}
		}
		l.stalled = nil
		s.admission.fillVacancies(l)
	}
	clear(s.queues.loosened)
	s.queues.loosened = s.queues.loosened[:0]
}

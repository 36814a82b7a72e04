package scheduler

import (
	"cmp"
	"slices"
)

// How far one search for victims looks. A cluster of up to sweepNodes nodes is searched whole each time.
const (
	maxLooks   = 64  // containers and applications, in the order in which they should go
	maxOptions = 4   // nodes on which the ask can be made to fit
	sweepNodes = 512 // nodes tried in turn, when those looks found none
)

// plan is a preemption being worked out. Its victims are already out of the loads, and its spots in the nodes'
// promised room, so that each step sees the ones before; nothing is ranked anew unless it is committed.
type plan struct {
	spots   []spot
	victims []victim
	purpose purpose
}

type purpose uint8

const (
	restoringShares purpose = iota
	breakingDeadlock
	forewarning
)

type victim struct {
	container *Container
	cause     cause
}

// planFor looks for victims that make the ask's next grant fit, under its caps and on nodes.
func (s *Scheduler) planFor(k *ask, why purpose) bool {
	p := &s.plan
	p.spots, p.victims, p.purpose = p.spots[:0], emptied(p.victims), why
	ok := s.planUnderCaps(k)
	for placed := 0; ok && placed < k.class.members; placed++ {
		n := s.planNode(k)
		if ok = n != nil; ok {
			s.holdInPlan(k, n)
		}
	}
	if !ok {
		s.undoVictims(0)
		s.releasePlanned(k)
		return false
	}
	for _, u := range k.app.totals {
		u.load.add(&k.class.need, 1)
		u.held.add(&k.class.need, 1)
	}
	return true
}

func (s *Scheduler) holdInPlan(k *ask, n *Node) {
	p := &s.plan
	at := slices.IndexFunc(p.spots, func(at spot) bool { return at.node == n })
	if at < 0 {
		at, p.spots = len(p.spots), append(p.spots, spot{node: n})
	}
	p.spots[at].count++
	n.promised.add(&k.class.shape, 1)
	s.roomChanged(n)
}

func (s *Scheduler) releasePlanned(k *ask) {
	for _, at := range s.plan.spots {
		at.node.promised.add(&k.class.shape, -at.count)
		s.roomChanged(at.node)
	}
}

// unholdPlan takes a finished plan's own need out of the totals again, for its claim to put back.
func (s *Scheduler) unholdPlan(k *ask) {
	s.releasePlanned(k)
	for _, u := range k.app.totals {
		u.load.add(&k.class.need, -1)
		u.held.add(&k.class.need, -1)
	}
}

func (s *Scheduler) addVictim(c *Container, why cause) {
	for member := range c.withGang(running) {
		member.state = warned
		member.setDoomed(true)
		s.plan.victims = append(s.plan.victims, victim{member, why})
	}
}

func (s *Scheduler) undoVictims(keep int) {
	for _, v := range s.plan.victims[keep:] {
		v.container.state = running
		v.container.setDoomed(false)
	}
	s.plan.victims = s.plan.victims[:keep]
}

// dropNeedlessVictims takes out of the plan those that later choices made needless, app masters first.
func (s *Scheduler) dropNeedlessVictims() {
	p := &s.plan
	if len(p.victims) < 2 {
		return
	}
	var tried *gang
	for _, v := range slices.Backward(p.victims) {
		if c := v.container; c.state == warned && (c.gang == nil || c.gang != tried) {
			tried = c.gang
			if c.undoomIfNeedless() {
				for member := range c.withGang(warned) {
					member.state = running
				}
			}
		}
	}
	p.victims = slices.DeleteFunc(p.victims, func(v victim) bool { return v.container.state == running })
}

// eachVictim calls visit, until it returns false, with containers that k may evict, in the order in which they should
// go. It reports whether it stopped short for want of looks.
func (s *Scheduler) eachVictim(k *ask, from, looks int, visit func(*Container, cause) bool) (cutShort bool) {
	s.eachBorrower(k, from, func(a *App) bool {
		if a.unsorted {
			a.sortContainers()
		}
		for c := a.youngest; c != nil; c = c.older {
			if c.state != running {
				continue
			}
			if looks--; looks < 0 {
				return false
			}
			s.spend(2)
			if why := s.mayEvict(k, c); why != noCause && !visit(c, why) {
				return false
			}
		}
		return true
	})
	return looks < 0
}

// planUnderCaps makes room under each cap that is in the way, from the others under that cap.
func (s *Scheduler) planUnderCaps(k *ask) bool {
	need := &k.class.need
	for _, l := range k.app.limits {
		fits := func() bool { return !l.capped || need.fitsBeside(&l.totals.load, &l.max) }
		if fits() {
			continue
		}
		from := len(k.app.path) - 1 // a user's cap is shared only with their own applications
		if l.user == "" {
			from = slices.Index(k.app.path, &l.of.group) + 1
		}
		for _, masters := range []bool{false, true} {
			s.eachVictim(k, from, maxLooks*maxLooks*k.class.members, func(c *Container, why cause) bool {
				short := shortfall(need, new(l.max.plus(&l.totals.load, -1)))
				if c.class.master == masters && covers(&c.class.shape, &short) > 0 {
					s.addVictim(c, why)
				}
				return !fits()
			})
			if fits() {
				break
			}
		}
		if !fits() {
			return false
		}
	}
	return true
}

func shortfall(need, room *vector) (short vector) {
	for d := range need {
		if need[d] > 0 {
			short[d] = max(need[d]-room[d], 0)
		}
	}
	return short
}

// covers measures how much of a shortfall a shape makes up: one for each resource that it makes up in full.
func covers(shape, short *vector) (sum float64) {
	for d := range short {
		if short[d] > 0 {
			sum += float64(min(shape[d], short[d])) / float64(short[d])
		}
	}
	return sum
}

// option is a node on which victims would make the ask fit.
type option struct {
	node             *Node
	masters, victims int
}

// nodeSearch compares options for one container of an ask.
type nodeSearch struct {
	best    option
	options int
	seq     uint64
}

func (ns *nodeSearch) done() bool {
	return ns.options >= maxOptions || ns.options > 0 && ns.best.victims <= 1 && ns.best.masters == 0
}

// planNode finds a node for one container of the ask, and adds the victims that it takes.
func (s *Scheduler) planNode(k *ask) *Node {
	c := k.class
	// Without a right to evict somebody, an ask may not lean on evictions that are under way for others.
	entitled := len(s.plan.victims) > 0 || s.plan.purpose == breakingDeadlock
	if entitled {
		if n := s.roomInProspect(c); n != nil {
			return n
		}
	}
	var found *Node
	search := nodeSearch{seq: s.nextSeq()}
	cutShort := s.plan.purpose == breakingDeadlock || s.eachVictim(k, 1, maxLooks, func(v *Container, why cause) bool {
		if !entitled {
			if entitled, found = true, s.roomInProspect(c); found != nil {
				return false
			}
		}
		if n := v.Node; v.gang == nil && !v.class.master && n.usable && c.selector.nodes.has(n.slot) {
			if room := n.prospect(); !c.shape.fitsIn(&room) && c.shape.fitsIn(new(room.plus(&v.class.shape, 1))) {
				s.addVictim(v, why)
				found = n
				return false
			}
		}
		s.consider(k, v.Node, &search)
		return !search.done()
	})
	if found != nil {
		return found
	}
	if search.options == 0 && cutShort {
		s.sweep(k, &search)
	}
	if search.options == 0 {
		return nil
	}
	s.evictOn(k, search.best.node)
	return search.best.node
}

// roomInProspect returns a node on which the class fits with no further victim.
func (s *Scheduler) roomInProspect(c *class) *Node {
	fits := func(n *Node) bool {
		return n.usable && c.selector.nodes.has(n.slot) && c.shape.fitsIn(new(n.prospect()))
	}
	for _, v := range slices.Backward(s.plan.victims) {
		if fits(v.container.Node) {
			return v.container.Node
		}
	}
	for _, sets := range [][]*nodeSet{c.free, c.freeing} {
		for slot := range common(sets[0], sets[1:], 0) {
			if s.spend(1); fits(s.nodes[slot]) {
				return s.nodes[slot]
			}
		}
	}
	return nil
}

// sweep tries nodes in turn, going on where the last sweep for the class left off.
func (s *Scheduler) sweep(k *ask, search *nodeSearch) {
	memo, tried := &k.class.search, 0
	if memo.failedPass == s.pass.number && memo.failedIn == k.app.lane && s.plan.purpose == restoringShares {
		return
	}
	for slot := range common(&k.class.selector.nodes, nil, memo.cursor) {
		if tried++; tried > sweepNodes || search.done() {
			memo.cursor = slot
			break
		}
		s.consider(k, s.nodes[slot], search)
	}
	if search.options == 0 {
		memo.failedPass, memo.failedIn = s.pass.number, k.app.lane
		if k.swept += sweepNodes; k.swept < len(s.nodes) {
			s.stirred = true
		}
	}
}

func (s *Scheduler) consider(k *ask, n *Node, search *nodeSearch) {
	if n.searched == search.seq || !n.usable || !k.class.selector.nodes.has(n.slot) || !k.class.shape.fitsIn(&n.capacity) {
		return
	}
	n.searched = search.seq
	before := len(s.plan.victims)
	if s.evictOn(k, n) {
		here := option{node: n, victims: len(s.plan.victims) - before}
		for _, v := range s.plan.victims[before:] {
			if v.container.class.master {
				here.masters++
			}
		}
		best := search.best
		if search.options++; search.options == 1 || cmp.Or(here.masters-best.masters, here.victims-best.victims) < 0 {
			search.best = here
		}
	}
	s.undoVictims(before)
}

// evictOn adds victims on n until one container of the ask fits there, and reports whether it does.
func (s *Scheduler) evictOn(k *ask, n *Node) bool {
	candidates := append(s.scratch.candidates[:0], n.containers...)
	s.scratch.candidates = candidates
	for {
		short := shortfall(&k.class.shape, new(n.prospect()))
		if short.isZero() {
			return true
		}
		s.spend(len(candidates))
		at := bestVictim(candidates, &short)
		if at < 0 {
			return false
		}
		c := candidates[at]
		if why := s.mayEvict(k, c); why != noCause {
			s.addVictim(c, why)
		}
		if c.state == running { // its like in the same application would fare no better
			candidates = slices.DeleteFunc(candidates, func(o *Container) bool {
				return o.App == c.App && o.class == c.class && o.gang == c.gang
			})
		}
	}
}

// bestVictim returns the index of the container that does most for the shortfall, the youngest among equals, and an
// app master only if nothing else helps. It returns -1 if nothing does.
func bestVictim(candidates []*Container, short *vector) int {
	best, bestScore := -1, 0.0
	for at, c := range candidates {
		score := covers(&c.class.shape, short)
		if c.state != running || score == 0 {
			continue
		}
		if c.gang != nil {
			score /= float64(len(c.gang.members))
		}
		if c.class.master {
			score -= 2 * dimensions
		}
		if best < 0 || score > bestScore || score == bestScore && compareAge(c, candidates[best]) > 0 {
			best, bestScore = at, score
		}
	}
	return best
}

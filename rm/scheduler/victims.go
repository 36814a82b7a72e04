package scheduler

import (
	"cmp"
	"slices"
	"time"
)

// How far one search for victims looks. A cluster of up to sweepNodes nodes is searched whole each time.
const (
	maxLooks   = 64  // containers and applications, in the order in which they should go
	maxOptions = 4   // nodes on which the ask can be made to fit
	sweepNodes = 512 // nodes tried in turn, when those looks found none

	sweepWorkPerPass    = 100_000
	sweepBackoffPerWork = 20 * time.Microsecond
)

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
func (pl *planner) planNode(k *ask) *Node {
	c := k.class
	// Without a right to evict somebody, an ask may not lean on evictions that are under way for others.
	entitled := len(pl.plan.victims) > 0 || pl.plan.purpose == breakingDeadlock
	if entitled {
		pl.indexVictims()
		if n := pl.roomInProspect(c); n != nil {
			return n
		}
	}
	var found *Node
	search := nodeSearch{seq: pl.round.nextSeq()}
	cutShort := pl.eachVictim(k, 1, maxLooks, func(v *Container, why cause) bool {
		if !entitled {
			if entitled, found = true, pl.roomInProspect(c); found != nil {
				return false
			}
		}
		if n := v.Node; v.gang == nil && !v.class.master && n.usable && c.mayUse(n) {
			if room := n.prospect(); !c.shape.fitsIn(&room) && c.shape.fitsIn(new(room.plus(&v.class.shape, 1))) {
				pl.addVictim(v, why)
				found = n
				return false
			}
		}
		pl.consider(k, v.Node, &search)
		return !search.done()
	})
	if found != nil {
		return found
	}
	if pl.plan.purpose == breakingDeadlock {
		pl.sweep(k, &search)
	} else if search.options == 0 && cutShort {
		pl.pacedSweep(k, &search)
	}
	if search.options == 0 {
		return nil
	}
	pl.evictOn(k, search.best.node)
	return search.best.node
}

// roomInProspect returns a node on which the class fits with no further victim.
func (pl *planner) roomInProspect(c *class) *Node {
	fits := func(n *Node) bool {
		return n.usable && c.mayUse(n) && c.shape.fitsIn(new(n.prospect()))
	}
	for _, query := range []*nodeQuery{&c.free, &c.freeing} {
		for slot := range query.slots(0) {
			if pl.round.spend(1); fits(pl.nodes.bySlot[slot]) {
				return pl.nodes.bySlot[slot]
			}
		}
	}
	return nil
}

// sweep tries nodes in turn, going on where the last sweep for the class left off.
func (pl *planner) sweep(k *ask, search *nodeSearch) {
	memo, tried, suitable := &k.class.search, 0, nodeQuery{sets: k.class.selector.sets}
	for slot := range suitable.slots(memo.cursor) {
		if tried++; tried > sweepNodes || search.done() {
			memo.cursor = slot
			break
		}
		pl.consider(k, pl.nodes.bySlot[slot], search)
	}
}

// pacedSweep keeps sweeps that find nothing from taking over a large cluster's scheduler. What it puts off is tried in
// a later pass, until the ask has had every node searched since the last change.
func (pl *planner) pacedSweep(k *ask, search *nodeSearch) {
	p, state := pl.pass, &k.sweep
	if state.nodes >= len(pl.nodes.bySlot) {
		if state.version == p.version {
			return
		}
		state.nodes = 0
	}
	if p.sweptInVain < sweepWorkPerPass && pl.round.now >= state.notBefore {
		budget := pl.round.budget
		if pl.sweep(k, search); search.options > 0 {
			return
		}
		work := budget - pl.round.budget
		p.sweptInVain += work
		*state = sweepState{state.nodes + sweepNodes, p.version, pl.round.now + time.Duration(work)*sweepBackoffPerWork}
	}
	p.unfinished = p.unfinished || state.nodes < len(pl.nodes.bySlot)
}

// sweepState is how an ask's sweeps have fared since its last grant.
type sweepState struct {
	nodes     int    // searched in vain
	version   uint64 // the pass's, at the last of them
	notBefore time.Duration
}

func (pl *planner) consider(k *ask, n *Node, search *nodeSearch) {
	if n.searched == search.seq || !n.usable || !k.class.mayUse(n) || !k.class.shape.fitsIn(&n.capacity) {
		return
	}
	n.searched = search.seq
	before := len(pl.plan.victims)
	if pl.evictOn(k, n) {
		here := option{node: n, victims: len(pl.plan.victims) - before}
		for _, v := range pl.plan.victims[before:] {
			if v.container.class.master {
				here.masters++
			}
		}
		best := search.best
		if search.options++; search.options == 1 || cmp.Or(here.masters-best.masters, here.victims-best.victims) < 0 {
			search.best = here
		}
	}
	pl.undoVictims(before)
}

// evictOn adds victims on n until one container of the ask fits there, and reports whether it does.
func (pl *planner) evictOn(k *ask, n *Node) bool {
	candidates := append(pl.scratch[:0], n.containers...)
	pl.scratch = candidates
	for {
		short := shortfall(&k.class.shape, new(n.prospect()))
		if short.isZero() {
			return true
		}
		pl.round.spend(len(candidates))
		at := bestVictim(candidates, &short)
		if at < 0 {
			return false
		}
		c := candidates[at]
		if why := pl.mayEvict(k, c); why != noCause {
			pl.addVictim(c, why)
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

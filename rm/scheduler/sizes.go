package scheduler

import (
	"cmp"
	"math"
)

// Shares only compare siblings, so they can go on being measured against a total that is this far out of date.
// That spares a pass over all applications for each node that joins.
const scaleDrift = 1.0 / 32

// resize works out again all that follows from the cluster's size, if that has changed.
func (s *Scheduler) resize() {
	if !s.resized {
		return
	}
	s.resized, s.changed = false, true
	drifted := false
	for d, total := range s.total {
		drifted = drifted || total > 0 && math.Abs(float64(total)*s.perUnit[d]-1) > scaleDrift
	}
	if drifted {
		for d, total := range s.total {
			s.perUnit[d] = 1 / float64(max(total, 1))
		}
	}
	s.sizeQueue(s.root)
	s.root.guarantee = s.total
	s.fitGuarantees(s.root)
	if drifted {
		s.rerankAll(&s.root.group)
	}
}

func (s *Scheduler) rerankAll(g *group) {
	var children []*group
	for e := g.children.head(); e != nil && g.app == nil; e = e.next() {
		children = append(children, e.group)
	}
	for _, child := range children {
		s.rerankAll(child)
	}
	s.rerank(g)
}

// sizeQueue resolves the limits of q and those below it, and the guarantees as they are set.
func (s *Scheduler) sizeQueue(q *queue) {
	s.sizeLimits(q)
	var below vector
	for _, sub := range q.subqueues {
		s.sizeQueue(sub)
		below.add(&sub.guarantee, 1)
	}
	if q.guarantee = below; !q.config.Guaranteed.IsZero() {
		q.guarantee = s.guaranteeOf(q.config.Guaranteed)
	}
	q.guarantee.lowerTo(&q.reach)
}

func (s *Scheduler) sizeLimits(q *queue) {
	s.setMax(&q.limit, q.config.Max)
	if q.reach = s.total; q.above != nil {
		q.reach = q.above.reach
	}
	q.reach.lowerTo(&q.max)
	q.byUser.heaviest = nil
	if share := q.masterShare(); share > 0 {
		q.capsMasters, q.maxMasters = true, q.reach.percent(share)
	}
	for user, u := range q.users {
		s.setMax(&u.limit, q.config.limitsFor(user).Max)
	}
}

func (q *queue) masterShare() Percent {
	switch {
	case q.above == nil:
		return cmp.Or(q.config.MasterShare, defaultRootMasterShare)
	case q.isLeaf():
		return cmp.Or(q.config.MasterShare, q.above.nearestMasterShare(), defaultLeafMasterShare)
	}
	return q.config.MasterShare
}

// nearestMasterShare lets a share that is raised above a leaf take effect, where the leaf's default would hide it.
func (q *queue) nearestMasterShare() Percent {
	for ; q != nil; q = q.above {
		if q.config.MasterShare > 0 {
			return max(q.config.MasterShare, defaultLeafMasterShare)
		}
	}
	return 0
}

// setMax resolves a cap. A fixed one leaves alone the resources that it doesn't name.
func (s *Scheduler) setMax(l *limit, share Share) {
	l.capped = !share.IsZero()
	if l.max = s.total.percent(share.Percent); share.Percent == 0 {
		l.max, _ = s.names.vector(share.Amount)
		for d, n := range l.max {
			named := false
			if at := d - firstNamed; at >= 0 && at < len(s.names) {
				_, named = share.Amount.Named[s.names[at]]
			}
			if n == 0 && !named {
				l.max[d] = unlimited
			}
		}
	}
	s.loosen(l)
}

// guaranteeOf resolves a guarantee. A fixed one that leaves out cores or memory gets the same part of the cluster's,
// since nothing can run without them.
func (s *Scheduler) guaranteeOf(share Share) vector {
	if share.Percent > 0 {
		return s.total.percent(share.Percent)
	}
	fixed, _ := s.names.vector(share.Amount)
	like := s.total.percent(Percent(100 * min(fixed.ratioTo(&s.total), 1)))
	for d := range firstNamed {
		fixed[d] = cmp.Or(fixed[d], like[d])
	}
	return fixed
}

// fitGuarantees scales guarantees down alike where the cluster is too small to keep them all.
func (s *Scheduler) fitGuarantees(q *queue) {
	var below vector
	for _, sub := range q.subqueues {
		below.add(&sub.guarantee, 1)
	}
	for _, sub := range q.subqueues {
		for d := range below {
			if below[d] > q.guarantee[d] {
				sub.guarantee[d] = int64(float64(sub.guarantee[d]) * float64(q.guarantee[d]) / float64(below[d]))
			}
		}
		was := sub.guaranteed
		sub.guaranteed = !sub.guarantee.isZero()
		s.fitGuarantees(sub)
		if was || sub.guaranteed {
			s.rerank(&sub.group)
		}
	}
}

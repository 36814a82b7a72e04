package scheduler

import (
	"cmp"
	"math"
)

// Shares only compare siblings, so they can go on being measured against a total that is this far out of date.
// That spares a pass over all applications for each node that joins.
const scaleDrift = 1.0 / 32

// resize works out again all that follows from the cluster's size, if that has changed.
func (t *queueTree) resize() {
	if !t.resized {
		return
	}
	t.resized, t.round.changed = false, true
	drifted := false
	for d, total := range t.nodes.total {
		drifted = drifted || total > 0 && math.Abs(float64(total)*t.perUnit[d]-1) > scaleDrift
	}
	if drifted {
		for d, total := range t.nodes.total {
			t.perUnit[d] = 1 / float64(max(total, 1))
		}
	}
	t.sizeQueue(t.root)
	t.root.guarantee = t.nodes.total
	t.fitGuarantees(t.root)
	if drifted {
		t.rerankAll(&t.root.group)
	}
}

func (t *queueTree) rerankAll(g *group) {
	var children []*group
	for e := g.children.head(); e != nil && g.app == nil; e = e.next() {
		children = append(children, e.group)
	}
	for _, child := range children {
		t.rerankAll(child)
	}
	t.rerank(g)
}

// sizeQueue resolves the limits of q and those below it, and the guarantees as they are set.
func (t *queueTree) sizeQueue(q *queue) {
	t.sizeLimits(q)
	var below vector
	for _, sub := range q.subqueues {
		t.sizeQueue(sub)
		below.add(&sub.guarantee, 1)
	}
	if q.guarantee = below; !q.config.Guaranteed.IsZero() {
		q.guarantee = t.guaranteeOf(q.config.Guaranteed)
	}
	q.guarantee.lowerTo(&q.reach)
}

func (t *queueTree) sizeLimits(q *queue) {
	t.setMax(&q.limit, q.config.Max)
	if q.reach = t.nodes.total; q.above != nil {
		q.reach = q.above.reach
	}
	q.reach.lowerTo(&q.max)
	q.byUser.heaviest = nil
	if share := q.masterShare(); share > 0 {
		q.capsMasters, q.maxMasters = true, q.reach.percent(share)
	}
	for user, u := range q.users {
		t.setMax(&u.limit, q.config.limitsFor(user).Max)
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
func (t *queueTree) setMax(l *limit, share Share) {
	l.capped = !share.IsZero()
	if l.max = t.nodes.total.percent(share.Percent); share.Percent == 0 {
		l.max, _ = t.nodes.names.vector(share.Amount)
		names := [dimensions]string{coresName, memoryName}
		copy(names[firstNamed:], t.nodes.names)
		for d, n := range l.max {
			if percent := share.Percents[names[d]]; percent > 0 {
				l.max[d] = t.nodes.total.percent(percent)[d]
			} else if _, named := share.Amount.Named[names[d]]; n == 0 && !named {
				l.max[d] = unlimited
			}
		}
	}
	t.loosen(l)
}

// guaranteeOf resolves a guarantee. A fixed one that leaves out cores or memory gets the same part of the cluster's,
// since nothing can run without them.
func (t *queueTree) guaranteeOf(share Share) vector {
	if share.Percent > 0 {
		return t.nodes.total.percent(share.Percent)
	}
	fixed, _ := t.nodes.names.vector(share.Amount)
	like := t.nodes.total.percent(Percent(100 * min(fixed.ratioTo(&t.nodes.total), 1)))
	for d := range firstNamed {
		fixed[d] = cmp.Or(fixed[d], like[d])
	}
	return fixed
}

// fitGuarantees scales guarantees down alike where the cluster is too small to keep them all.
func (t *queueTree) fitGuarantees(q *queue) {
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
		t.fitGuarantees(sub)
		if was || sub.guaranteed {
			t.rerank(&sub.group)
		}
	}
}

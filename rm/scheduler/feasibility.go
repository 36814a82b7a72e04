package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/resource"
)

// Asks that already wait are refused only when the nodes have stayed the same for this long, since the first node to
// join is rarely the last.
const rosterSettles = 10 * time.Second

// feasibility refuses asks that could never be met: when they are made, and when the nodes or queues have changed.
type feasibility struct {
	round  *round
	nodes  *nodeTable
	queues *queueTree
	apps   *appTable

	// nodesChanged is set until Schedule has put recheckAt off for it.
	nodesChanged bool
	// recheck asks for a look at every ask in the next Schedule. Nodes are left out of that until recheckAt.
	recheck bool
	// recheckAt is when the nodes will have settled, or Never if they have.
	recheckAt time.Duration
}

// neverFits refuses an ask that its queue refuses, or that fits no known node and no declared shape.
func (f *feasibility) neverFits(q *queue, app *AppSpec, spec *Ask, c *class) *Refusal {
	if refusal := q.refuseAsk(app, spec); refusal != nil {
		return refusal
	}
	if f.round.recovering || len(f.nodes.byName) == 0 || c.fitsRoster == f.nodes.version {
		return nil
	}
	if !slices.ContainsFunc(f.queues.config.NodeShapes, c.fitsShape) {
		if refusal := f.fitsNoNode(spec, c); refusal != nil {
			return refusal
		}
	}
	c.fitsRoster = f.nodes.version
	return nil
}

func (c *class) fitsShape(shape NodeShape) bool {
	return c.amount.FitsIn(shape.Capacity.Amount) && labelsSuit(c.selector.labels, shape.Labels, shape.Exclusive)
}

// refuseAsk refuses a resolved ask by the queue's settings alone.
func (q *queue) refuseAsk(app *AppSpec, spec *Ask) *Refusal {
	return cmp.Or(q.refuseLabels(spec.unit(), spec.Labels), q.refuseSize(app, spec), overFixedCap(q, app.User, spec))
}

func overFixedCap(q *queue, user string, spec *Ask) *Refusal {
	for at := q; at != nil; at = at.above {
		for i, most := range []Share{at.config.Max, at.config.limitsFor(user).Max} {
			if soft := i == 1 && at.config.SoftUserMax && !spec.Gang; most.Percent > 0 || most.IsZero() || soft {
				continue
			}
			need := spec.Shape
			if spec.Gang {
				need = need.Times(int64(spec.Count))
			}
			if (Share{Amount: need}).exceeds(most) {
				return refuse(NeverFits, "queue %q: %s needs %v, and the queue's %s is %v; ask for less or use another queue",
					at.path, spec.unit(), need, []string{"max", "userMax"}[i], most)
			}
		}
	}
	return nil
}

func (spec *Ask) unit() string {
	switch {
	case spec.Gang:
		return fmt.Sprintf("the gang of %d", spec.Count)
	case spec.Master:
		return "the app master"
	}
	return "a container"
}

func (f *feasibility) fitsNoNode(spec *Ask, c *class) *Refusal {
	var largest *kind
	room := 0
	for k := range f.nodes.kindsFor(c.selector) {
		if room += k.nodes * c.shape.timesIn(&k.capacity, c.members); room >= c.members {
			return nil
		}
		if largest == nil || cmp.Or(cmp.Compare(c.shape.ratioTo(&k.capacity), c.shape.ratioTo(&largest.capacity)), cmp.Compare(k.age, largest.age)) < 0 {
			largest = k
		}
	}
	const wayOut = "declare such nodes under nodeShapes in the queue configuration if they are yet to join"
	switch {
	case len(c.selector.missing) > 0:
		return refuse(NeverFits, "%s needs %v, and no node has any %s; ask for none, or %s",
			spec.unit(), spec.Shape, someOf(c.selector.missing), wayOut)
	case room == 0 && len(spec.Labels) == 0 && f.fitsAnExclusiveNode(c):
		return refuse(NeverFits, "%s needs %v, and only exclusive nodes have that; ask for one of their labels with --label",
			spec.unit(), spec.Shape)
	case largest == nil && len(spec.Labels) > 0:
		return refuse(NeverFits, "no node is%s; see `bobbin admin node list`, or %s", spec.where(), wayOut)
	case room > 0:
		return refuse(NeverFits, "%s needs %v for each member, and all the nodes%s together hold only %d; ask for fewer, or %s",
			spec.unit(), spec.Shape, spec.where(), room, wayOut)
	}
	var most resource.Amount
	if largest != nil {
		most = largest.spec.Capacity
	}
	return refuse(NeverFits, "%s needs %v, and the largest node%s has %v; ask for less, or %s",
		spec.unit(), spec.Shape, spec.where(), most, wayOut)
}

func (f *feasibility) fitsAnExclusiveNode(c *class) bool {
	for _, k := range f.nodes.kinds.byKey {
		if k.exclusive && c.shape.fitsIn(&k.capacity) {
			return true
		}
	}
	return false
}

// refuseInfeasible drops the waiting asks that a change of nodes, queues or caps has left with no way to be met.
func (f *feasibility) refuseInfeasible() {
	if f.nodesChanged {
		f.nodesChanged, f.recheckAt = false, f.round.now+rosterSettles
	}
	settled := f.recheckAt == Never || f.recheckAt <= f.round.now
	if !f.recheck && f.recheckAt > f.round.now {
		return
	}
	if f.recheck = false; settled {
		f.recheckAt = Never
	}
	if f.queues.root.asked == 0 {
		return
	}
	for _, a := range f.apps.inOrder() {
		if a.spec.YARN {
			f.apps.reclassify(a) // Rounding stops at the largest node.
		}
		for _, k := range a.asksInOrder() {
			refusal := a.leaf.refuseAsk(&a.spec, &k.spec)
			if settled {
				refusal = f.neverFits(a.leaf, &a.spec, &k.spec, k.class)
			}
			if refusal != nil {
				f.apps.removeAsk(k)
				f.round.out.Refused = append(f.round.out.Refused, RefusedAsk{a, k.id, refusal})
			}
		}
	}
}

package physical

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// packing is how much smaller rows are taken to be as written than in memory.
const packing = 2

// side is one input of a join that is being lowered.
type side struct {
	node        *plan.Node
	keyExprs    []*expr.Expr
	need        []*expr.Expr // besides the keys
	keep        operator.Keep
	rows, bytes float64 // estimated, and then measured
	hint        *plan.Hint

	p       pipeline
	keys    []*expr.Expr // columns of p
	written *shuffled    // if p just reads an exchange
}

func (s *side) width() float64 { return s.node.Width(needs(s.node.Columns, s.need, s.keyExprs...)) }

func (s *side) estimate() {
	s.rows = s.node.Rows()
	s.bytes = s.rows * s.width() / packing
}

func (s *side) tableCost() float64 { return operator.TableCost(s.rows, s.rows*s.width()) }

// joining is a join that is being lowered.
type joining struct {
	*run
	op     plan.Join
	need   []*expr.Expr
	hinted bool // a hint that can be followed decides what is broadcast, not the threshold
}

// join runs first the side that it expects to be smaller. That side's keys then filter the other's scans, and if it is
// small enough it is broadcast. Otherwise both are shuffled, unless they are partitioned by the keys already.
func (r *run) join(n *plan.Node, op plan.Join, need []*expr.Expr) (pipeline, error) {
	j := &joining{run: r, op: op, need: need}
	var sides [2]*side
	for i, input := range n.Inputs {
		sides[i] = &side{node: input, keyExprs: op.Keys[i], need: needs(input.Columns, need, op.Conditions...), keep: op.Type.Keeps(i)}
		sides[i].estimate()
		if hint := hintOf(input); hint != nil && (!hint.Broadcast || sides[i].keep == operator.KeepNone) {
			sides[i].hint, j.hinted = hint, true
		}
	}
	first, second := sides[1], sides[0]
	if j.goesBefore(second, first) {
		first, second = second, first
	}
	var err error
	if !first.wantsBroadcast() && first.rows > mostFilterKeys && len(op.Keys[0]) > 0 && !mayShrink(first.node) { // the other side has no cause to wait
		err = r.each(2, func(i int) error { return j.lowerAndWrite(sides[i]) })
	} else if err = j.lowerAndWrite(first); err == nil {
		j.filterBy(first, second)
		err = j.lowerSide(second)
	}
	if err != nil {
		return pipeline{}, err
	}
	if len(op.Keys[0]) == 0 && op.Type != plan.Full || first.written != nil && j.canBroadcast(first, second.p.broadcastCost) {
		return j.broadcast(second, first), nil
	}
	return j.joinLarge(first, second)
}

func hintOf(n *plan.Node) *plan.Hint {
	switch op := n.Op.(type) {
	case plan.Hint:
		return &op
	case plan.Cached:
		return hintOf(op.Body.Root())
	case plan.Shared:
		return hintOf(op.Body.Root())
	case plan.Join, plan.Union:
		return nil
	}
	if len(n.Inputs) == 0 {
		return nil
	}
	return hintOf(n.Inputs[0])
}

func (s *side) wantsBroadcast() bool { return s.hint != nil && s.hint.Broadcast }

// mayShrink reports whether a plan may give far fewer rows than estimated.
func mayShrink(n *plan.Node) bool {
	switch n.Op.(type) {
	case plan.Filter, plan.Join, plan.Aggregate, plan.Apply, plan.Cached, plan.Shared:
		return true
	}
	return slices.ContainsFunc(n.Inputs, mayShrink)
}

// goesBefore picks the side to run first: the smaller, unless only the other has keys with which to filter.
func (j *joining) goesBefore(a, b *side) bool {
	const negligible = 1 << 20
	if a.wantsBroadcast() != b.wantsBroadcast() {
		return a.wantsBroadcast()
	}
	if len(a.keyExprs) == 0 {
		return a.keep == operator.KeepNone && a.bytes < b.bytes
	}
	aFilters, bFilters := j.wouldFilter(a, b), j.wouldFilter(b, a)
	if aFilters != bFilters && min(a.bytes, b.bytes) > negligible && aFilters == (a.rows < b.rows) {
		return aFilters
	}
	return a.bytes < b.bytes
}

// isSmaller reports whether s is the better side to build a table of.
func (s *side) isSmaller(other *side) bool { return s.tableCost() < other.tableCost() }

func (j *joining) canBroadcast(s *side, alreadyShared float64) bool {
	wanted := s.wantsBroadcast() || !j.hinted && s.bytes <= float64(settings.BroadcastThreshold.Get(j.values))
	return wanted && s.keep == operator.KeepNone && alreadyShared+s.tableCost() <= float64(operator.BroadcastRoom(j.values))
}

// lowerSide makes a side's pipeline, with a column for each key.
func (j *joining) lowerSide(s *side) (err error) {
	if s.p, err = j.lowerOnly(s.node, s.need, s.keyExprs...); err != nil {
		return err
	}
	columns := needs(s.p.columns, s.need, slices.DeleteFunc(slices.Clone(s.keyExprs), func(e *expr.Expr) bool { return !e.IsColumn() })...)
	exprs := slices.Clone(columns)
	for _, key := range s.keyExprs {
		if !key.IsColumn() {
			exprs, key = append(exprs, key), plan.ColumnsFor(key)[0]
			columns = append(columns, key)
		}
		s.keys = append(s.keys, key)
	}
	s.p = s.p.project(columns, exprs)
	return nil
}

// lowerAndWrite also runs the side, unless it is large and can stay where it is.
func (j *joining) lowerAndWrite(s *side) error {
	if err := j.lowerSide(s); err != nil {
		return err
	}
	switch {
	case len(s.keys) == 0 || j.canBroadcast(s, 0):
		return s.wrote(j.gather(s.p))
	case s.p.keyOrder(s.keys) != nil && (s.rows > mostFilterKeys || !s.p.open):
		return nil
	}
	return s.wrote(j.hash(s.p, s.keys, settings.ShufflePartitions.Get(j.values)))
}

func (s *side) wrote(written shuffled, err error) error {
	if err != nil {
		return err
	}
	s.written, s.p = &written, written.readInParallel()
	if written.sizes != nil {
		s.rows, s.bytes = float64(sum(written.sizes.Rows)), float64(sum(written.sizes.Partitions))
	}
	return nil
}

func (j *joining) broadcast(probe, build *side) pipeline {
	build.p = build.written.whole()
	p := j.hashJoin(probe, build, true)
	p.broadcastCost += build.tableCost()
	return p
}

// joinLarge joins when the first side couldn't be broadcast.
func (j *joining) joinLarge(first, second *side) (_ pipeline, err error) {
	switch {
	case len(first.keys) == 0: // a full join, whose unmatched rows only one task can know
		first.p = first.written.whole()
		if second.p, err = j.grouped(second.p, nil); err != nil {
			return second.p, err
		}
		return j.hashJoin(second, first, false), nil
	case second.written == nil && second.isSmaller(first) && j.canBroadcast(second, first.p.broadcastCost):
		err = second.wrote(j.gather(second.p))
	default:
		err = j.partitionAlike(first, second)
	}
	if err != nil {
		return pipeline{}, err
	}
	if second.written != nil && second.isSmaller(first) && j.canBroadcast(second, first.p.broadcastCost) {
		return j.broadcast(first, second), nil
	}
	if err := j.partitionAlike(first, second); err != nil {
		return pipeline{}, err
	}
	if second.isSmaller(first) {
		first, second = second, first
	}
	return j.partitioned(second, first), nil
}

// partitionAlike shuffles what it must, so that equal keys of both sides are in the same partition.
func (j *joining) partitionAlike(a, b *side) error {
	// Follow a side that is in place, and of two the one that would cost more to move.
	if aFits, bFits := a.p.keyOrder(a.keys) != nil, b.p.keyOrder(b.keys) != nil; bFits && (!aFits || b.bytes > a.bytes) {
		a, b = b, a
	}
	if a.p.keyOrder(a.keys) == nil {
		if err := a.wrote(j.hash(a.p, a.keys, settings.ShufflePartitions.Get(j.values))); err != nil {
			return err
		}
	}
	order := a.p.keyOrder(a.keys)
	if slices.Equal(order, b.p.keyOrder(b.keys)) && a.p.partitions == b.p.partitions &&
		(a.p.open || b.p.open || slices.Equal(a.p.layout, b.p.layout)) {
		return nil
	}
	keys := make([]*expr.Expr, len(order))
	for i, k := range order {
		keys[i] = b.keys[k]
	}
	return b.wrote(j.hash(b.p, keys, a.p.partitions))
}

func (j *joining) partitioned(probe, build *side) pipeline {
	if probe.p.open && !build.p.open {
		probe.p = j.settle(probe.p, build.p.layout, nil)
	} else if build.p.open && !probe.p.open {
		build.p = j.settle(build.p, probe.p.layout, nil)
	}
	p := j.hashJoin(probe, build, false)
	p.sliced, p.blocks = true, slices.Clone(p.blocks)
	for i, blocks := range build.p.blocks {
		p.blocks = vector.Extended(p.blocks, p.tasks)
		p.blocks[i] = slices.Concat(p.blocks[i], blocks)
	}
	if j.adaptive && settings.SkewJoin.Get(j.values) && p.open && probe.written != nil && build.written != nil {
		return j.splitSkewed(p, [2]bool{build.keep == operator.KeepNone, probe.keep == operator.KeepNone})
	}
	return p
}

func (j *joining) hashJoin(probe, build *side, broadcast bool) pipeline {
	p, pair := probe.p, pipeline{columns: slices.Concat(probe.p.columns, build.p.columns)}
	op := &operator.Join{
		Probe:    operator.JoinSide{Child: p.op, Keys: p.positions(probe.keys), Keep: probe.keep},
		Build:    operator.JoinSide{Child: p.absorb(build.p), Keys: build.p.positions(build.keys), Keep: build.keep},
		NullSafe: j.op.NullSafe, Pairs: j.op.Type.HasPairs(), Broadcast: broadcast,
	}
	title, detail := "Shuffled join", fmt.Sprintf("%s on [%s] = [%s]", j.op.Type, expr.List(probe.keys), expr.List(build.keys))
	if broadcast {
		title = "Broadcast join"
	}
	if len(j.op.Conditions) > 0 {
		op.Condition = expr.Bind(pair.columns, expr.Connect(expr.OpAnd, j.op.Conditions))[0]
		detail += " and " + op.Condition.String()
		p.unkeyed = p.unkeyed || op.Condition.Volatile()
	}
	p.columns, p.costly, p.hashedBy = among(pair.columns, j.need), true, j.hashedBy(probe, build)
	op.Output = pair.positions(p.columns)
	return p.then(op, title, detail)
}

// hashedBy returns the columns by which the join's result is partitioned: a side's, unless some rows have nulls for it.
func (j *joining) hashedBy(probe, build *side) [][]expr.ID {
	hashedBy := make([][]expr.ID, len(probe.p.hashedBy))
	for i, equals := range probe.p.hashedBy {
		if build.keep != operator.KeepUnmatched {
			hashedBy[i] = slices.Clone(equals)
		}
		for k, key := range probe.keys {
			if slices.Contains(equals, key.ID) && probe.keep != operator.KeepUnmatched {
				hashedBy[i] = append(hashedBy[i], build.keys[k].ID)
			}
		}
	}
	return hashedBy
}

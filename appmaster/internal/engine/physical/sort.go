package physical

import (
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/settings"
)

func orderColumns(order []plan.Order) []*expr.Expr {
	columns := make([]*expr.Expr, len(order))
	for i, key := range order {
		columns[i] = key.Column
	}
	return columns
}

func (p pipeline) sortKeys(order []plan.Order) []operator.SortKey {
	keys := make([]operator.SortKey, len(order))
	for i, key := range order {
		keys[i] = operator.SortKey{Column: expr.Position(p.columns, key.Column.ID), Descending: key.Descending, NullsLast: key.NullsLast}
	}
	return keys
}

func (p pipeline) sortEach(order []plan.Order, limit int64) pipeline {
	op, title := &operator.Sort{Child: p.op, Order: p.sortKeys(order), Limit: limit}, "Sort"
	if limit > 0 {
		title, p.unkeyed = fmt.Sprint("Top ", limit), true
	}
	return p.then(op, title, "by", expr.List(order))
}

func (r *run) sort(n *plan.Node, op plan.Sort, need []*expr.Expr) (pipeline, error) {
	keys := orderColumns(op.Order)
	p, err := r.lowerOnly(n, need, keys...)
	if err != nil {
		return p, err
	}
	if p = r.close(p); op.WithinPartitions {
		return p.sortEach(op.Order, 0), nil
	} else if op.Limit == 0 {
		return r.sortAll(n, p, op.Order)
	}
	if p.tasks != 1 {
		p = p.sortEach(op.Order, op.Limit)
	}
	if p, err = r.grouped(p, nil); err != nil {
		return p, err
	}
	return p.sortEach(op.Order, op.Limit), nil
}

// sortAll sorts in one task if the rows prove few. Otherwise it divides them by ranges, which it takes from a sample.
func (r *run) sortAll(n *plan.Node, p pipeline, order []plan.Order) (pipeline, error) {
	if p.single {
		return p.sortEach(order, 0), nil
	}
	few := 4 * int64(settings.MinPartitionSize.Get(r.values))
	keys, sampled := orderColumns(order), p
	if r.adaptive && (p.costly || n.Rows()*n.Width(p.columns) <= float64(few)) {
		s, err := r.gather(p)
		if err != nil || s.weight(0) <= few {
			return s.whole().sortEach(order, 0), err
		}
		p = s.readInParallel()
		sampled = p
	} else if len(p.inputs) == 0 {
		var err error
		if sampled, err = r.lowerTo(n, keys); err != nil { // a scan of the keys alone
			return p, err
		}
	}
	s, err := r.byRange(p, sampled, order, settings.ShufflePartitions.Get(r.values))
	if err != nil {
		return p, err
	}
	p = s.read().sortEach(order, 0)
	p.sliced = true
	return p, nil
}

// byRange shuffles p's rows into at most that many ranges, which it takes from sampled, a pipeline with the same keys.
func (r *run) byRange(p, sampled pipeline, order []plan.Order, partitions int) (shuffled, error) {
	op := operator.Shuffle{Partitions: partitions, Order: p.sortKeys(order)}
	if !r.dry {
		bounds, err := r.rangeBounds(sampled.keep(orderColumns(order)), order, partitions)
		if err != nil {
			return shuffled{}, err
		}
		op.Bounds, op.Partitions = bounds.Columns, bounds.Len+1
	}
	return r.shuffle(p, op, "Shuffle", fmt.Sprintf("by range of %s into %s", expr.List(order), plural(op.Partitions, "partition")))
}

// rangeBounds returns the rows of keys that divide p's into at most that many equal parts.
func (r *run) rangeBounds(p pipeline, order []plan.Order, partitions int) (*vector.Batch, error) {
	const samplesPerPartition, mostSamples = 50, 1 << 20
	sampler := &operator.RangeSample{Child: p.op, Rows: min(samplesPerPartition*partitions, mostSamples)/max(1, p.tasks) + 1}
	p.op = sampler
	sample, err := r.fetch(p, "Sample for ranges", append(expr.Types(p.columns), vector.Int64)...)
	bounds := vector.NewBatch(expr.Types(p.columns))
	weights := sample.Columns[len(order)].Ints
	share, before := float64(sum(weights))/float64(partitions), 0.0
	for _, row := range new(operator.Orderer).Sort(sample, p.sortKeys(order)) {
		if before += float64(weights[row]); before >= share*float64(bounds.Len+1) && bounds.Len < partitions-1 {
			bounds.Append(sample, []int32{row})
		}
	}
	return bounds, err
}

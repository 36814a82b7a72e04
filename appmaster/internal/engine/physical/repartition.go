package physical

import (
	"cmp"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// repartition gives exactly the partitions asked for, unless that is left to the settings: only then are they merged.
func (r *run) repartition(n *plan.Node, op plan.Repartition, need []*expr.Expr) (pipeline, error) {
	p, err := r.lowerOnly(n, need, slices.Concat(op.Keys, orderColumns(op.Order))...)
	if err != nil {
		return p, err
	}
	var s shuffled
	switch partitions := cmp.Or(op.Partitions, settings.ShufflePartitions.Get(r.values)); {
	case len(op.Keys) > 0:
		s, err = r.hash(p, op.Keys, partitions)
	case len(op.Order) > 0:
		p = r.close(p)
		s, err = r.byRange(p, p, op.Order, partitions)
	default:
		p.unkeyed = true
		s, err = r.shuffle(p, operator.Shuffle{Partitions: partitions}, "Shuffle", "evenly into "+plural(partitions, "partition"))
	}
	if err != nil || op.Partitions == 0 {
		return s.read(), err
	}
	return r.closeAt(s.read(), evenStarts(s.stage.Partitions, s.stage.Partitions)), nil
}

package physical

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/task"
)

func (r *run) coalesce(p pipeline, partitions int) (pipeline, error) {
	closed := r.close(p)
	switch {
	case closed.tasks <= partitions:
		return closed, nil
	case p.open:
		return r.closeAt(p, evenStarts(p.partitions, partitions)), nil
	case slices.ContainsFunc(p.inputs, func(in input) bool { return !in.broadcast }):
		// A task has one range of each input, so it can't stand in for several tasks whose ranges are settled.
		s, err := r.gather(p)
		if err != nil {
			return p, err
		}
		return s.byMaps(partitions), nil
	}
	starts := evenStarts(p.tasks, partitions)
	merged := p.then(&operator.Coalesce{Child: p.op, Starts: starts, Types: expr.Types(p.columns)}, "Coalesce")
	merged.tasks, merged.placement, merged.blocks, merged.inputBytes = 0, placement{}, nil, nil
	for i := range partitions {
		merged.addTask(p, starts[i], starts[i+1])
	}
	return merged, nil
}

// addTask gives p one more task, which reads the blocks and storage of other's tasks from from up to to.
func (p *pipeline) addTask(other pipeline, from, to int) {
	if p.tasks++; other.blocks != nil || p.blocks != nil {
		p.blocks = vector.Extended(p.blocks, p.tasks)
	}
	if other.inputBytes != nil || p.inputBytes != nil {
		p.inputBytes = vector.Extended(p.inputBytes, p.tasks)
	}
	if other.blocks != nil {
		p.blocks[p.tasks-1] = slices.Concat(other.blocks[from:to]...)
	}
	if other.inputBytes != nil {
		p.inputBytes[p.tasks-1] = sum(other.inputBytes[from:to])
	}
}

func (r *run) union(n *plan.Node, op plan.Union, need []*expr.Expr) (pipeline, error) {
	parts := make([]pipeline, len(n.Inputs))
	err := r.each(len(parts), func(i int) (err error) {
		_, columns := needed(n, op.Columns[i], need)
		parts[i], err = r.lowerTo(n.Inputs[i], columns)
		return err
	})
	if err != nil {
		return pipeline{}, err
	}
	p, union, total := pipeline{columns: among(n.Made, need)}, &operator.Union{}, 0
	for _, part := range parts {
		total += part.tasks
	}
	for _, part := range parts {
		part.inputs = slices.Clone(part.inputs)
		for i, in := range part.inputs {
			if !in.broadcast {
				part.inputs[i].ranges = make([]task.Range, total)
				copy(part.inputs[i].ranges[p.tasks:], in.ranges)
			}
		}
		union.Children, union.Partitions = append(union.Children, p.absorb(part)), append(union.Partitions, part.tasks)
		for i := range part.tasks {
			p.addTask(part, i, i+1)
		}
	}
	return p.then(union, "Union"), nil
}

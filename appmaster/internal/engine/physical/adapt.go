package physical

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/operator"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// sliceWeight is about how much a task works on at a time: little enough for the processor's cache.
const sliceWeight = 512 << 10

// close settles an open pipeline's tasks, merging small neighbouring partitions if their sizes are known.
func (r *run) close(p pipeline) pipeline {
	if !p.open {
		return p
	}
	if !r.adaptive || !settings.CoalescePartitions.Get(r.values) {
		return r.closeAt(p, evenStarts(p.partitions, p.partitions))
	}
	weights := p.weights()
	return r.closeAt(p, cut(weights, r.taskCount(sum(weights))))
}

// taskCount is Spark's target size for merged partitions, as a number of tasks that fills whole waves.
func (r *run) taskCount(total int64) int {
	slots := int64(1)
	if settings.ParallelismFirst.Get(r.values) {
		slots = int64(r.Parallelism())
	}
	least, advised := max(1, int64(settings.MinPartitionSize.Get(r.values))), max(1, int64(settings.AdvisoryPartitionSize.Get(r.values)))
	waves := (total + advised*slots - 1) / (advised * slots)
	return int(max(1, min(waves*slots, total/least)))
}

// weights adds up each partition of the inputs that are still open.
func (p pipeline) weights() []int64 {
	weights := make([]int64, p.partitions)
	for _, in := range p.inputs {
		if in.ranges == nil {
			for partition := range weights {
				weights[partition] += in.from.weight(partition)
			}
		}
	}
	return weights
}

// cut divides weights into at most that many runs of about equal sum. It returns their starts, and then the end.
func cut(weights []int64, runs int) []int {
	share := float64(max(1, sum(weights))) / float64(runs)
	starts, current, before := []int{0}, 0, 0.0
	for i, weight := range weights {
		if run := min(runs-1, int((before+float64(weight)/2)/share)); run > current && weight > 0 {
			if current = run; before > 0 {
				starts = append(starts, i)
			}
		}
		before += float64(weight)
	}
	return append(starts, len(weights))
}

// closeAt gives each task the partitions from one start up to the next.
func (r *run) closeAt(p pipeline, starts []int) pipeline {
	layout := make([]task.Range, len(starts)-1)
	for i := range layout {
		layout[i] = task.Range{From: starts[i], To: starts[i+1]}
	}
	return r.settle(p, layout, nil)
}

// settle closes p. Its open inputs are read by layout, unless they have ranges of their own.
func (r *run) settle(p pipeline, layout []task.Range, own map[int][]task.Range) pipeline {
	var open []int
	inputs := slices.Clone(p.inputs)
	for i, in := range inputs {
		if in.ranges == nil {
			if open, inputs[i].ranges = append(open, i), layout; own[i] != nil {
				inputs[i].ranges = own[i]
			}
		}
	}
	if p.sliced && r.adaptive {
		p.op = p.slice(open, layout)
	}
	p.inputs, p.open, p.sliced, p.tasks, p.layout = inputs, false, false, len(layout), layout
	return p
}

// slice returns p's operator such that it sees only a few of a task's partitions at a time.
func (p pipeline) slice(open []int, layout []task.Range) operator.Operator {
	weights := p.weights()
	op, worthwhile := &operator.Sliced{Child: p.op, Inputs: open}, false
	for _, taken := range layout {
		own := weights[taken.From:taken.To]
		starts := cut(own, int(sum(own)/sliceWeight)+1)
		for i := range starts {
			starts[i] += taken.From
		}
		var bytes int64
		for _, i := range open {
			bytes += sum(p.inputs[i].from.sizes.Partitions[taken.From:taken.To])
		}
		op.Starts, op.Bytes = append(op.Starts, starts[:len(starts)-1]), append(op.Bytes, bytes)
		worthwhile = worthwhile || len(starts) > 2
	}
	if !worthwhile {
		return p.op
	}
	return op
}

// splitSkewed closes a join of two shuffles if some partition of a side that may be split is skewed. Such a partition
// is divided by map tasks, and each piece meets all of the other side's.
func (r *run) splitSkewed(p pipeline, splittable [2]bool) pipeline {
	var pieces [2]map[int][]int
	for side, in := range p.inputs {
		if splittable[side] {
			pieces[side] = r.skewedPieces(in.from)
		}
	}
	if len(pieces[0])+len(pieces[1]) == 0 {
		return p
	}
	weights := p.weights()
	share := max(1, sum(weights)/int64(r.taskCount(sum(weights))))
	var ranges [2][]task.Range
	for from, to := 0, 1; from < p.partitions; from, to = to, to+1 {
		isSkewed := func(partition int) bool { return pieces[0][partition] != nil || pieces[1][partition] != nil }
		for weight := weights[from]; to < p.partitions && !isSkewed(from) && !isSkewed(to) && weight+weights[to] <= share; to++ {
			weight += weights[to]
		}
		for _, first := range mapRanges(from, to, pieces[0][from]) {
			for _, second := range mapRanges(from, to, pieces[1][from]) {
				ranges[0], ranges[1] = append(ranges[0], first), append(ranges[1], second)
			}
		}
	}
	p = r.settle(p, ranges[0], map[int][]task.Range{1: ranges[1]})
	p.placement, p.steps = placement{}, slices.Clone(p.steps)
	p.steps[len(p.steps)-1].detail += fmt.Sprintf(", %s split", plural(len(pieces[0])+len(pieces[1]), "skewed partition"))
	return p
}

func mapRanges(from, to int, mapStarts []int) (ranges []task.Range) {
	if mapStarts == nil {
		return []task.Range{{From: from, To: to}}
	}
	for i, start := range mapStarts[:len(mapStarts)-1] {
		ranges = append(ranges, task.Range{From: from, To: to, FromMap: start, ToMap: mapStarts[i+1]})
	}
	return ranges
}

// skewedPieces returns, for each skewed partition, where its pieces start among the map tasks.
func (r *run) skewedPieces(x *exchange) map[int][]int {
	weights := make([]int64, x.stage.Partitions)
	for partition := range weights {
		weights[partition] = x.weight(partition)
	}
	median := slices.Sorted(slices.Values(weights))[len(weights)/2]
	limit := max(int64(settings.SkewFactor.Get(r.values)*float64(median)), int64(settings.SkewThreshold.Get(r.values)))
	target := max(1, int64(settings.AdvisoryPartitionSize.Get(r.values)), median)
	pieces := map[int][]int{}
	for partition, weight := range weights {
		if weight <= limit {
			continue
		}
		if starts := cut(x.sizes.ByMap(partition), int((weight+target-1)/target)); len(starts) > 2 {
			pieces[partition] = starts
		}
	}
	return pieces
}

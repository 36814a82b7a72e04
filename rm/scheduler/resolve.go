package scheduler

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/bobbin/bobbin/internal/resource"
)

// containerSizes are a queue's settings for the size of one container, with what it inherits of each resource.
type containerSizes struct {
	maxContainer, yarnMinimum, yarnIncrement, yarnMaximum Share
}

func (s containerSizes) below(config QueueConfig) containerSizes {
	return containerSizes{
		config.MaxContainer.over(s.maxContainer), config.YARNMinimum.over(s.yarnMinimum),
		config.YARNIncrement.over(s.yarnIncrement), config.YARNMaximum.over(s.yarnMaximum),
	}
}

// over returns a fixed amount, with another's quantities for the resources that it doesn't name.
func (s Share) over(other Share) Share {
	named := maps.Collect(maps.All(other.Amount.Named))
	maps.Copy(named, s.Amount.Named)
	return Share{Amount: resource.Amount{
		Cores: cmp.Or(s.Amount.Cores, other.Amount.Cores), MemoryMiB: cmp.Or(s.Amount.MemoryMiB, other.Amount.MemoryMiB), Named: named,
	}}
}

// round rounds cores and memory up, and stops at the limits on a container. It never lowers them.
func (s containerSizes) round(shape resource.Amount) resource.Amount {
	round := func(asked, least, step int64, limits ...int64) int64 {
		n := max(asked, least)
		if step > 0 {
			n = (n + step - 1) / step * step
		}
		for _, most := range limits {
			n = min(n, cmp.Or(most, n))
		}
		return max(n, asked)
	}
	least, step, most, queue := s.yarnMinimum.Amount, s.yarnIncrement.Amount, s.yarnMaximum.Amount, s.maxContainer.Amount
	shape.Cores = round(shape.Cores, least.Cores, step.Cores, most.Cores, queue.Cores)
	shape.MemoryMiB = round(shape.MemoryMiB, least.MemoryMiB, step.MemoryMiB, most.MemoryMiB, queue.MemoryMiB)
	return shape
}

// resolve returns an ask as a queue takes it: with the queue's default label, and rounded if it came by YARN's protocol.
// An ask that was resolved before, perhaps for another queue, starts again from what was given.
func (t *queueTree) resolve(q *queue, app *AppSpec, spec Ask) Ask {
	if spec.given != nil {
		spec.Shape, spec.Labels, spec.given = spec.given.shape, spec.given.labels, nil
	}
	given := givenAsk{spec.Shape, spec.Labels}
	if name, named := spec.Labels[Partition]; app.YARN && named && name == "" {
		spec.Labels = nil // YARN's name for the nodes that are in no partition
	} else if len(spec.Labels) == 0 && q.labels.DefaultLabel != "" {
		spec.Labels = ParseLabel(q.labels.DefaultLabel)
	} else if len(spec.Labels) == 0 && q.labels.RequireLabel {
		spec.Labels = spec.TaskLabels
	}
	if app.YARN && spec.Shape.Check() == nil {
		spec.Shape = t.withinNodes(&spec, q.sizes.round(spec.Shape))
	}
	if len(spec.Labels) != len(given.labels) || !spec.Shape.Equal(given.shape) {
		spec.given = new(given)
	}
	return spec
}

// withinNodes cuts a rounded shape down to the largest node that holds the ask, so that rounding refuses nothing.
func (t *queueTree) withinNodes(spec *Ask, rounded resource.Amount) resource.Amount {
	var best resource.Amount
	fitsWhole := func(capacity resource.Amount, labels map[string]string, exclusive bool) bool {
		if !spec.Shape.FitsIn(capacity) || !labelsSuit(spec.Labels, labels, exclusive) {
			return false
		}
		cut := resource.Amount{Cores: min(rounded.Cores, capacity.Cores), MemoryMiB: min(rounded.MemoryMiB, capacity.MemoryMiB), Named: rounded.Named}
		if cmp.Or(cmp.Compare(cut.MemoryMiB, best.MemoryMiB), cmp.Compare(cut.Cores, best.Cores)) > 0 {
			best = cut
		}
		return cut.Equal(rounded)
	}
	if rounded.Equal(spec.Shape) {
		return rounded
	}
	for _, k := range t.nodes.kinds.byKey {
		if fitsWhole(k.spec.Capacity, k.spec.Labels, k.exclusive) {
			return rounded
		}
	}
	for _, shape := range t.config.NodeShapes {
		fitsWhole(shape.Capacity.Amount, shape.Labels, shape.Exclusive)
	}
	if best.Cores+best.MemoryMiB == 0 {
		return rounded
	}
	return best
}

// givenAsk is the part of an ask that its queue has changed, as the application gave it.
type givenAsk struct {
	shape  resource.Amount
	labels map[string]string
}

// size describes the ask's shape.
func (spec *Ask) size() string {
	if spec.given != nil && !spec.given.shape.Equal(spec.Shape) {
		return fmt.Sprintf("%v, rounded up from %v", spec.Shape, spec.given.shape)
	}
	return spec.Shape.String()
}

// refuseSize refuses a container that is larger than the queue allows.
func (q *queue) refuseSize(app *AppSpec, spec *Ask) *Refusal {
	over := func(most Share, setting, flag string) *Refusal {
		if most.IsZero() || !(Share{Amount: spec.Shape}).exceeds(most) {
			return nil
		}
		return refuse(NeverFits, "queue %q: %s needs %v, and the queue's %s is %v; ask for less, or for %s",
			q.path, spec.unit(), spec.size(), setting, most, q.raise(flag, "SIZE"))
	}
	if refusal := over(q.sizes.maxContainer, "maxContainer", "max-container"); refusal != nil || !app.YARN {
		return refusal
	}
	return over(q.sizes.yarnMaximum, "yarnMaximum", "yarn-maximum")
}

// YARNMaximum returns the most cores and memory that any queue lets one of YARN's asks have. Zero is no limit.
func (s *Scheduler) YARNMaximum() (cores, memoryMiB int64) {
	root := s.queues.root.sizes.yarnMaximum.Amount
	if root.Cores == 0 && root.MemoryMiB == 0 {
		return 0, 0
	}
	for _, top := range s.queues.config.Queues {
		for q := &top; q != nil; q = q.Template {
			cores, memoryMiB = max(cores, q.YARNMaximum.Amount.Cores), max(memoryMiB, q.YARNMaximum.Amount.MemoryMiB)
		}
	}
	return cores * min(root.Cores, 1), memoryMiB * min(root.MemoryMiB, 1)
}

package scheduler

import (
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/resource"
)

// Demand is what the admitted applications of one queue wait for, on nodes with the same labels.
// More nodes would not help an application that a limit keeps from being admitted.
type Demand struct {
	Queue string
	// Labels reads "disk=ssd,zone=a", and is empty if any node will do.
	Labels     string
	Containers int
	Amount     resource.Amount
}

// Demand lists what is asked for and not yet granted, in no order.
func (s *Scheduler) Demand() []Demand {
	type source struct {
		queue *queue
		class *class
	}
	counts := map[source]int{}
	for a := range s.apps.all {
		if a.asked > 0 && a.running > 0 {
			for _, k := range a.asks {
				counts[source{a.leaf, k.class}] += k.spec.Count
			}
		}
	}
	sums := map[[2]string]Demand{}
	for from, count := range counts {
		var labels []string
		for key, value := range from.class.selector.labels {
			labels = append(labels, key+"="+value)
		}
		slices.Sort(labels)
		key := [2]string{from.queue.path, strings.Join(labels, ",")}
		sum := sums[key]
		sums[key] = Demand{key[0], key[1], sum.Containers + count, sum.Amount.Add(from.class.amount.Times(int64(count)))}
	}
	return slices.Collect(maps.Values(sums))
}

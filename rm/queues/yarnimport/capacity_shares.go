package yarnimport

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/rm/scheduler"
)

const (
	// Percentages may pass 100 by this much, as three of 33.34 do.
	roundingSlack = 0.05
	leastWeight   = 0.001
	labelsKey     = "accessible-node-labels"
)

// parseCapacity reads a capacity or a maximum one, where a bare number is a percentage. -1 is as if it weren't set.
func (f *capacityFile) parseCapacity(text string) (vector, error) {
	if n, err := parseNumber(text); err == nil && n == -1 {
		return vector{}, nil
	} else if err == nil && n >= 0 {
		return vector{everyKey: {n, percent}}, nil
	}
	v, err := parseVector(text)
	if !f.dominant { // YARN pays no heed to the rest, so a zero there closes nothing.
		maps.DeleteFunc(v, func(key string, q quantity) bool {
			return key != memoryKey && key != everyKey && (q.n == 0 || q.unit != "")
		})
	}
	return v, err
}

// weightOf follows YARN, which lends idle room in proportion to capacity.
func weightOf(capacity vector) float64 {
	if memory := capacity.of(memoryKey); memory.unit != "" {
		return max(memory.n, leastWeight)
	}
	return 0
}

// takeCapacities gives siblings their guarantees. For each resource, weights share what the percentages leave.
func (f *capacityFile) takeCapacities(parent *capacityQueue, children []*capacityQueue) error {
	type sum struct{ resource, unit string }
	capacities, sums := make([]vector, len(children)), map[sum]float64{}
	for i, q := range children {
		f.setting(q, "capacity", func(text string) (err error) {
			capacities[i], err = f.parseCapacity(text)
			return err
		})
		for _, key := range []string{memoryKey, coresKey} {
			sums[sum{key, capacities[i].of(key).unit}] += capacities[i].of(key).n
		}
	}
	if most := max(sums[sum{memoryKey, percent}], sums[sum{coresKey, percent}]); most > 100+roundingSlack {
		return fmt.Errorf("the capacities of the queues under %s add up to %.6g%%; lower them to 100%%, or write them as weights, such as 60w",
			strings.TrimSuffix(strings.TrimPrefix(keyOf(parent.name), capacityPrefix), "."), most)
	}
	part := func(capacity vector, key string) float64 {
		own, percents := capacity.of(key), sums[sum{key, percent}]
		if own.unit == weight && own.n > 0 {
			return own.n / sums[sum{key, weight}] * max(100-percents, 0) / 100
		}
		return own.n / max(percents, 100)
	}
	for i, q := range children {
		capacity, inexact := capacities[i], false
		if memory := capacity.of(memoryKey); memory.unit == "" && memory.n > 0 {
			q.Guaranteed, inexact = capacity.amounts(), capacity.of(coresKey).unit != ""
		} else if n := part(capacity, memoryKey); n > 0 {
			cores := n
			if capacity.of(coresKey).unit != "" {
				cores = part(capacity, coresKey)
			}
			q.Guaranteed, inexact = times(parent.guarantee, min(n, cores)), cores != n || sums[sum{memoryKey, ""}] > 0 || !capacity.amounts().IsZero()
		}
		if q.guarantee, q.Weight = q.Guaranteed, weightOf(capacity); inexact {
			f.report("the capacity of queue "+q.name, "", approximated("a guarantee is one percentage or a fixed amount, so it is %v", q.Guaranteed))
		}
	}
	return nil
}

func (f *capacityFile) takeMaximumCapacity(q *capacityQueue) {
	f.setting(q, "maximum-capacity", func(text string) error {
		most, err := f.parseCapacity(text)
		if err != nil {
			return err
		}
		if f.dominant && most.amounts().Amount.MemoryMiB > 0 {
			most.orNone(f.types)
		}
		q.shut = q.shut || most.closed()
		if q.Max, err = most.share(q.most); !q.Max.IsZero() {
			q.most = withinParent(q.Max, q.most)
		}
		return err
	})
}

// withinParent fills in a cap with its parent's for the cores or memory that it leaves out.
func withinParent(own, parent scheduler.Share) scheduler.Share {
	if own.Percent > 0 {
		return own
	}
	own.Percents = maps.Collect(maps.All(own.Percents))
	for key, amounts := range map[string][2]*int64{coresKey: {&own.Amount.Cores, &parent.Amount.Cores}, memoryKey: {&own.Amount.MemoryMiB, &parent.Amount.MemoryMiB}} {
		if *amounts[0] == 0 && own.Percents[key] == 0 {
			if *amounts[0] = *amounts[1]; *amounts[0] == 0 {
				own.Percents[key] = cmp.Or(parent.Percents[key], parent.Percent, 100)
			}
		}
	}
	return own
}

var partitionKey = regexp.MustCompile(`\.` + labelsKey + `\.([^.]+)\.`)

// findPartitions returns root's part of each one that the file names.
func (f *capacityFile) findPartitions() (map[string]float64, error) {
	partitions := map[string]float64{}
	for _, key := range f.keys {
		if match := partitionKey.FindStringSubmatch(key); match != nil {
			partitions[match[1]] = 1
		}
		value := strings.TrimSpace(f.values[key])
		f.labelled = f.labelled || strings.Contains(key, "node-label") && value != "*" && value != ""
	}
	if len(partitions) > maxPartitions {
		return nil, fmt.Errorf("there are more than %d labels, the limit", maxPartitions)
	}
	if len(partitions) > 0 {
		f.report("labelled partitions", strings.Join(slices.Sorted(maps.Keys(partitions)), ", "), approximated(
			"mark their nodes with `bobbin admin node label NODE partition=NAME --exclusive`, or any queue may run there; "+
				"guarantees and limits are parts of the whole cluster and not of one partition, so check those of the queues that share it"))
	}
	return partitions, nil
}

// takeLabels works out which partitions a queue can run in: those that it may access and has capacity in.
func (f *capacityFile) takeLabels(q *capacityQueue) {
	above := q.accessible
	f.setting(q, labelsKey, func(text string) error {
		if labels := conf.CommaList(text); q.name != scheduler.Root && !slices.Contains(labels, "*") { // Root has them all.
			q.accessible = append([]string{}, labels...)
		}
		return nil
	})
	mayAccess := func(label string) bool { return q.accessible == nil || slices.Contains(q.accessible, label) }
	if above == nil && q.accessible != nil || slices.ContainsFunc(above, func(label string) bool { return !mayAccess(label) }) {
		q.defaultLabel = ""
	}
	f.setting(q, "default-node-label-expression", func(text string) error {
		q.defaultLabel = strings.TrimSpace(text)
		return nil
	})
	inherited := q.partitions
	q.partitions = map[string]float64{}
	for _, label := range slices.Sorted(maps.Keys(inherited)) {
		if part := f.takePartition(q, label); part > 0 && mayAccess(label) {
			q.partitions[label] = part * inherited[label]
		}
	}
}

// takePartition returns the queue's part of its parent's, or 1 if that is not known, or 0 if it is kept out.
func (f *capacityFile) takePartition(q *capacityQueue, label string) (part float64) {
	key := labelsKey + "." + label + "."
	if q.flexible || q.name == scheduler.Root {
		part = 1
	}
	f.setting(q, key+"capacity", func(text string) error {
		capacity, err := f.parseCapacity(text)
		if own := capacity.of(memoryKey); own.unit == percent {
			part = own.n / 100
		} else {
			part = min(own.n, 1)
		}
		return err
	})
	f.setting(q, key+"maximum-capacity", func(text string) error {
		most, err := f.parseCapacity(text)
		if share, _ := most.share(wholeCluster); most.closed() {
			part = 0
		} else if part > 0 && !share.IsZero() {
			part = 0
			return approximated("there are no caps within a partition, so the label is withheld; " +
				"to allow it, add it to the labels of the queue, or of those below it, and consider a fixed max")
		}
		return err
	})
	f.setting(q, key+"maximum-am-resource-percent", func(text string) error {
		n, err := parseNumber(text)
		q.MasterShare = least(q.MasterShare, masterShareOf(n))
		return cmp.Or(err, approximated("a queue has one masterShare, so the lowest is taken"))
	})
	return part
}

// confine keeps a leaf to the nodes where YARN would run it. idle says that it could run nothing on unlabelled ones.
func (f *capacityFile) confine(q *capacityQueue, idle bool) {
	for _, label := range slices.Sorted(maps.Keys(q.partitions)) {
		q.Labels = append(q.Labels, scheduler.Partition+"="+label)
	}
	if f.labelled && len(q.Labels) == 0 {
		q.Labels = []string{scheduler.Nothing}
	}
	for _, label := range q.accessible {
		if q.partitions[label] == 0 {
			f.report("queue "+q.name, "", approximated("it has no capacity in partition %.100s that can be carried over, so it may not use that label", label))
		}
	}
	reason := "it has no capacity on unlabelled nodes"
	if q.partitions[q.defaultLabel] > 0 {
		q.DefaultLabel = scheduler.Partition + "=" + q.defaultLabel
	} else if q.defaultLabel != "" {
		idle, reason = true, "it can't use its default label, "+q.defaultLabel
	}
	if idle && len(q.partitions) > 0 {
		q.RequireLabel, q.Weight = true, 0
		f.report("queue "+q.name, "", approximated("%s, so asks that have no label are refused", reason))
	} else if idle {
		f.report("queue "+q.name+", as "+reason, "", stop(&q.QueueConfig))
	}
}

package scheduler

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/bobbin/bobbin/internal/resource"
)

const (
	coresName  = "cores"
	memoryName = "memory"

	firstNamed = 2
	dimensions = 8 // span names them one by one
	unlimited  = math.MaxInt64 / 2
)

// vector is an amount by position: cores, MiB of memory, then named resources in the order that nodes brought them.
type vector [dimensions]int64

// span is how many leading positions a loop over v must visit. Most amounts have no named resource, and the loops below
// are much of the cost of a grant.
func (v *vector) span() int {
	if v[2]|v[3]|v[4]|v[5]|v[6]|v[7] == 0 {
		return firstNamed
	}
	return dimensions
}

func (v *vector) add(o *vector, times int) {
	for d := range o.span() {
		v[d] += o[d] * int64(times)
	}
}

func (v *vector) plus(o *vector, times int) vector {
	sum := *v
	sum.add(o, times)
	return sum
}

// fitsIn looks only at the resources that v uses, so room may be negative in others.
func (v *vector) fitsIn(room *vector) bool {
	for d := range v.span() {
		if v[d] > room[d] && v[d] > 0 {
			return false
		}
	}
	return true
}

// fitsBeside is fitsIn for the room that taken leaves below limit.
func (v *vector) fitsBeside(taken, limit *vector) bool {
	for d := range v.span() {
		if v[d] > 0 && v[d]+taken[d] > limit[d] {
			return false
		}
	}
	return true
}

// timesIn returns how many of v fit in room, up to most.
func (v *vector) timesIn(room *vector, most int) int {
	for d := range v.span() {
		if v[d] > 0 {
			most = int(min(int64(most), max(room[d], 0)/v[d]))
		}
	}
	return most
}

func (v *vector) isZero() bool { return v[0]|v[1] == 0 && v.span() == firstNamed }

func (v *vector) lowerTo(o *vector) {
	for d := range v {
		v[d] = min(v[d], o[d])
	}
}

func (v *vector) clampAtZero() {
	for d := range v {
		v[d] = max(v[d], 0)
	}
}

func (v *vector) percent(p Percent) (part vector) {
	const rounding = 1e-6
	for d := range v {
		part[d] = int64(float64(v[d])*float64(p)/100 + rounding)
	}
	return part
}

// ratioTo returns the highest ratio of v to whole, among the resources that whole has.
func (v *vector) ratioTo(whole *vector) (ratio float64) {
	for d := range v.span() {
		if whole[d] > 0 {
			if r := float64(v[d]) / float64(whole[d]); r > ratio {
				ratio = r
			}
		}
	}
	return ratio
}

// resourceNames gives named resources their positions. Only nodes add to it, so that asks can't use the positions up.
type resourceNames []string

// vector converts an amount. It leaves out the resources that no node has brought, and returns their names.
func (names resourceNames) vector(a resource.Amount) (v vector, missing []string) {
	v[0], v[1] = a.Cores, a.MemoryMiB
	for name, n := range a.Named {
		if at := slices.Index(names, name); at >= 0 {
			v[firstNamed+at] = n
		} else if n > 0 {
			missing = append(missing, name)
		}
	}
	return v, missing
}

func (names resourceNames) amount(v vector) resource.Amount {
	a := resource.Amount{Cores: v[0], MemoryMiB: v[1]}
	for at, name := range names {
		if n := v[firstNamed+at]; n != 0 {
			if a.Named == nil {
				a.Named = map[string]int64{}
			}
			a.Named[name] = n
		}
	}
	return a
}

// including returns the names with those of a added.
func (names resourceNames) including(a resource.Amount) (resourceNames, error) {
	for _, name := range slices.Sorted(maps.Keys(a.Named)) {
		if a.Named[name] == 0 || slices.Contains(names, name) {
			continue
		}
		if firstNamed+len(names) == dimensions {
			return nil, fmt.Errorf("no room for the resource %q: a cluster has at most %d named resources, and this one has %v",
				name, len(names), []string(names))
		}
		names = append(names, name)
	}
	return names, nil
}

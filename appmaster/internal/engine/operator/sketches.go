package operator

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/sketch"
)

// The functions that have a parameter, which follows their name.
const distinct, quantiles = "distinct_sketch", "quantile_sketch"

// DistinctSketch takes hashes, and gives the binary of a sketch.Distinct with that many bits.
func DistinctSketch(bits int) Func { return Func(fmt.Sprint(distinct, ":", bits)) }

// QuantileSketch takes doubles, and gives the list of a sketch.Quantiles with that error.
func QuantileSketch(relativeError float64) Func {
	return Func(fmt.Sprint(quantiles, ":", relativeError))
}

func (f Func) sketch() string {
	name, _, _ := strings.Cut(string(f), ":")
	return name
}

func (f Func) parameter() float64 {
	x, _ := strconv.ParseFloat(string(f[len(f.sketch())+1:]), 64) // It was printed above.
	return x
}

// DependsOnOrder reports whether an aggregate's result changes with the order of its rows.
func (f Func) DependsOnOrder() bool {
	return slices.Contains([]Func{First, Last, FirstValue, LastValue, CollectList, MinBy, MaxBy}, f) || f.sketch() == quantiles
}

type distinctSketches struct {
	column
	registers int
}

func (d *distinctSketches) grow(groups int) {
	for at := len(d.v.Bytes); d.v.Len() < groups; at += d.registers {
		d.v.Bytes = vector.Extended(d.v.Bytes, at+d.registers)
		d.v.EndValue(at)
	}
}

func (d *distinctSketches) of(id int32) sketch.Distinct { return d.v.BytesAt(int(id)) }

func (d *distinctSketches) add(ids []int32, groups int, hashes *vector.Vector) {
	d.grow(groups)
	for i, id := range ids {
		if !hashes.IsNull(i) {
			d.of(id).Add(uint64(hashes.Ints[i]))
		}
	}
}

func (d *distinctSketches) merge(ids []int32, groups int, results *vector.Vector) {
	d.grow(groups)
	for i, id := range ids {
		if !results.IsNull(i) {
			d.of(id).Merge(results.BytesAt(i))
		}
	}
}

func (d *distinctSketches) result(carried []int32) (*vector.Vector, error) {
	for _, id := range carried {
		d.of(id).Merge(d.of(id - 1))
	}
	return d.v, nil
}

type quantileSketches struct {
	column
	error  float64
	groups []sketch.Quantiles
	bytes  int64
}

func (q *quantileSketches) reset()           { q.v.Reset(); q.groups, q.bytes = nil, 0 }
func (q *quantileSketches) footprint() int64 { return 2 * q.bytes }

// change applies do to the group of each row that isn't null.
func (q *quantileSketches) change(ids []int32, groups int, values *vector.Vector, do func(*sketch.Quantiles, int)) {
	for len(q.groups) < groups {
		q.groups = append(q.groups, sketch.Quantiles{Error: q.error})
		q.bytes += q.groups[len(q.groups)-1].Footprint()
	}
	for i, id := range ids {
		if group := &q.groups[id]; !values.IsNull(i) {
			before := group.Footprint()
			do(group, i)
			q.bytes += group.Footprint() - before
		}
	}
}

func (q *quantileSketches) add(ids []int32, groups int, values *vector.Vector) {
	q.change(ids, groups, values, func(group *sketch.Quantiles, i int) { group.Add(values.Floats[i]) })
}

func (q *quantileSketches) merge(ids []int32, groups int, results *vector.Vector) {
	other := sketch.Quantiles{Error: q.error}
	q.change(ids, groups, results, func(group *sketch.Quantiles, i int) {
		other.Load(results.Elems.Floats[results.Spans[i].Start:results.Spans[i].End])
		group.Merge(&other)
	})
}

func (q *quantileSketches) result(carried []int32) (*vector.Vector, error) {
	for _, id := range carried {
		q.groups[id].Merge(&q.groups[id-1])
	}
	for i := range q.groups {
		start := len(q.v.Elems.Floats)
		q.v.Elems.Floats = q.groups[i].Append(q.v.Elems.Floats)
		q.v.EndValue(start)
	}
	return q.v, nil
}

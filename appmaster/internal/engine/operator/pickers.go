package operator

import (
	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// picker keeps one of each group's values: the least, greatest, first or last.
type picker struct {
	f     Func
	store *vector.Vector // row 0 is a null that stands for no value yet
	at    []int32        // each group's row in store
	out   *vector.Vector
}

func newPicker(f Func, t vector.Type) *picker {
	p := &picker{f: f, store: vector.New(t), out: vector.New(t)}
	p.reset()
	return p
}

func (p *picker) reset() {
	p.store.Reset()
	p.store.AppendNull()
	p.at = p.at[:0]
}

func (p *picker) footprint() int64 { return p.store.Footprint() + 12*int64(cap(p.at)) }

// prefers reports whether row i of values, which came later, displaces the stored row.
func (p *picker) prefers(values *vector.Vector, i int, stored int32) bool {
	switch {
	case p.f == First:
		return stored == 0
	case p.f == Last:
		return true
	case values.IsNull(i) || stored == 0:
		return !values.IsNull(i)
	case p.f == FirstValue || p.f == LastValue:
		return p.f == LastValue
	case p.f == MinBy || p.f == MaxBy:
		order := vector.Compare(values.Fields[0], int(values.Spans[i].Start), p.store.Fields[0], int(p.store.Spans[stored].Start))
		return order == 0 || order < 0 == (p.f == MinBy)
	case p.f == Min:
		return vector.Compare(values, i, p.store, int(stored)) < 0
	}
	return vector.Compare(values, i, p.store, int(stored)) > 0
}

func (p *picker) add(ids []int32, groups int, values *vector.Vector) {
	p.at = vector.Extended(p.at, groups)
	narrow := (p.f == Min || p.f == Max) && values.Type.Layout() == vector.LayoutInts && !values.IsWide() && !p.store.IsWide()
	if narrow && groups == 1 && len(ids) > 0 && !values.HasNulls() {
		low, high := vector.Bounds(values.Ints)
		ids, values = []int32{0, 0}, &vector.Vector{Type: values.Type, Ints: []int64{low, high}}
	}
	for i, id := range ids {
		switch at := p.at[id]; {
		case narrow && at != 0 && !values.IsNull(i):
			if p.f == Min {
				p.store.Ints[at] = min(p.store.Ints[at], values.Ints[i])
			} else {
				p.store.Ints[at] = max(p.store.Ints[at], values.Ints[i])
			}
		case p.prefers(values, i, at):
			p.at[id] = int32(p.store.Len())
			p.store.AppendRow(values, i)
		}
	}
	if p.store.Len() > 2*groups+vector.BatchRows {
		p.dropDisplaced()
	}
}

func (p *picker) dropDisplaced() {
	old := p.store
	p.store = vector.New(old.Type)
	p.store.AppendNull()
	p.store.Append(old, p.at)
	for id, at := range p.at {
		if at != 0 {
			p.at[id] = int32(id + 1)
		}
	}
}

func (p *picker) merge(ids []int32, groups int, results *vector.Vector) { p.add(ids, groups, results) }

func (p *picker) result(carried []int32) (*vector.Vector, error) {
	for _, id := range carried {
		if !p.prefers(p.store, int(p.at[id]), p.at[id-1]) {
			p.at[id] = p.at[id-1]
		}
	}
	p.out.Take(p.store, p.at)
	p.out.ForgetNullsIfNone()
	return p.out, nil
}

// collector notes each value's group as it comes, and sorts the values into lists at the end.
type collector struct {
	column
	elems  *vector.Vector
	owners []int32
	groups int
}

func (c *collector) reset() {
	c.v.Reset()
	c.elems.Reset()
	c.owners, c.groups = c.owners[:0], 0
}

func (c *collector) footprint() int64 { return c.elems.Footprint() + 16*int64(cap(c.owners)+c.groups) }

func (c *collector) add(ids []int32, groups int, values *vector.Vector) {
	c.groups = groups
	c.elems.Append(values, nil)
	c.owners = vector.Grown(c.owners, len(ids))
	for i, id := range ids {
		c.owners = append(c.owners, id|-int32(vector.Bit(values.IsNull(i))))
	}
}

func (c *collector) merge(ids []int32, groups int, results *vector.Vector) {
	c.groups = groups
	var lists []vector.Span
	for i, id := range ids {
		if span := results.Spans[i]; !results.IsNull(i) {
			lists, c.owners = append(lists, span), vector.Grown(c.owners, span.Len())
			for range span.Len() {
				c.owners = append(c.owners, id)
			}
		}
	}
	c.elems.Append(results.Elems, vector.Elements(lists))
}

func (c *collector) result(carried []int32) (*vector.Vector, error) {
	starts := make([]int32, c.groups+1)
	c.v.Resize(c.groups)
	c.v.Elems.Take(c.elems, groupRows(nil, starts, c.owners))
	for id := range c.v.Spans {
		c.v.Spans[id] = vector.Span{Start: uint32(starts[id]), End: uint32(starts[id+1])}
	}
	for _, id := range carried {
		c.v.Spans[id].Start = c.v.Spans[id-1].Start
	}
	return c.v, nil
}

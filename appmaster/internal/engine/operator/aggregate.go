package operator

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Call is an aggregate function of one of the child's columns.
type Call struct {
	Func   Func
	Column int // -1 to count rows
}

// Aggregate groups by the child's first Keys columns, and gives those and a result for each call. A function's result
// is also its state: with Merge, the calls' columns are results to be combined.
type Aggregate struct {
	Child Operator
	Keys  int
	Calls []Call
	Merge bool
	// Partial lets a group come out more than once, and a global aggregate of nothing not at all. So it never spills.
	Partial bool
}

func (op *Aggregate) open(s scope) Stream {
	child := op.Child.open(s)
	a := &aggregation{op: op, scope: s, types: slices.Clone(child.Types[:op.Keys]), memory: reservation{scope: s}, spillRows: max(2, s.spillRows())}
	for _, call := range op.Calls {
		t := vector.Null
		if call.Column >= 0 {
			t = child.Types[call.Column]
		}
		if !op.Merge {
			t = call.Func.Result(t)
		}
		a.types = append(a.types, t)
	}
	a.free()
	return Stream{a.types, func(emit Emit) error {
		defer a.done()
		if op.Partial {
			return a.partial(child.Run, emit)
		}
		return a.complete(child.Run, 0, emit)
	}}
}

type aggregation struct {
	op           *Aggregate
	scope        scope
	types        []vector.Type
	memory       reservation
	spillRows    int
	grouper      *grouper
	accumulators []accumulator
}

// free starts afresh with no buffers.
func (a *aggregation) free() {
	a.grouper, a.accumulators = newGrouper(a.types[:a.op.Keys]), nil
	for i, call := range a.op.Calls {
		a.accumulators = append(a.accumulators, newAccumulator(call.Func, a.types[a.op.Keys+i]))
	}
	a.memory.release()
}

func (a *aggregation) done() {
	if !a.memory.worthKeeping() {
		a.free()
	}
}

func (a *aggregation) groups() int { return a.grouper.table.keys.Len }

func (a *aggregation) footprint() int64 {
	bytes := a.grouper.footprint()
	for _, acc := range a.accumulators {
		bytes += acc.footprint()
	}
	return bytes
}

// hasRoom reserves for the next time that the buffers double.
func (a *aggregation) hasRoom() bool {
	return a.groups() < a.spillRows && a.memory.cover(2*a.footprint())
}

func (a *aggregation) keysOf(b *vector.Batch) *vector.Batch {
	return &vector.Batch{Columns: b.Columns[:a.op.Keys], Len: b.Len}
}

// accumulate adds the child's rows or, if spilled, this operator's own results.
func (a *aggregation) accumulate(b *vector.Batch, ids []int32, groups int, spilled bool) {
	for i, call := range a.op.Calls {
		switch acc := a.accumulators[i]; {
		case spilled:
			acc.merge(ids, groups, b.Columns[a.op.Keys+i])
		case a.op.Merge:
			acc.merge(ids, groups, b.Columns[call.Column])
		case call.Column < 0:
			acc.add(ids, groups, &vector.Vector{})
		default:
			acc.add(ids, groups, b.Columns[call.Column])
		}
	}
}

// flush hands on the results for keys, and empties the table.
func (a *aggregation) flush(keys *vector.Batch, emit Emit) error {
	out := vector.Batch{Columns: slices.Clone(keys.Columns), Len: keys.Len}
	for _, acc := range a.accumulators {
		result, err := acc.result(nil)
		if err != nil {
			return err
		}
		out.Columns = append(out.Columns, result)
	}
	err := out.Each(emit)
	a.grouper.reset()
	for _, acc := range a.accumulators {
		acc.reset()
	}
	return err
}

// partial keeps groups only while later rows come back to them. When keys are clustered, a small table does as well
// as a large one; when they hardly repeat, it skips the table for a while.
func (a *aggregation) partial(run func(Emit) error, emit Emit) error {
	const trialGroups, skipRows = 32 << 10, 1 << 20
	skip := 0
	err := run(func(b *vector.Batch) error {
		if skip > 0 {
			skip -= b.Len
			a.accumulate(b, vector.AllRows(b.Len), b.Len, false)
			return a.flush(a.keysOf(b), emit)
		}
		known := a.groups()
		ids := a.grouper.group(a.keysOf(b))
		a.accumulate(b, ids, a.groups(), false)
		if !a.hasRoom() {
			defer a.free()
		} else if known < trialGroups || revisits(ids, known) {
			return nil
		} else if a.grouper.rows < a.groups()*5/4 {
			skip = skipRows
		}
		return a.flush(a.grouper.table.keys, emit)
	})
	if err != nil {
		return err
	}
	return a.flush(a.grouper.table.keys, emit)
}

// revisits reports whether a fair part of a batch belongs to the groups that were known before it.
func revisits(ids []int32, known int) bool {
	const onePartIn = 64
	old := 0
	for _, id := range ids {
		old += vector.Bit(int(id) < known)
	}
	return old >= len(ids)/onePartIn
}

// complete gives each group once. Groups that don't fit go to spill files by hash, each to be merged at the next level.
func (a *aggregation) complete(run func(Emit) error, level int, emit Emit) error {
	var spill *hashSpill
	defer func() {
		if spill != nil {
			spill.close()
		}
	}()
	spillGroups := func() error {
		if spill == nil {
			spill = newHashSpill(a.scope, a.types, Positions(0, a.op.Keys), level)
		}
		a.scope.env.Metrics.SpillMemoryBytes += 2 * a.footprint()
		defer a.free()
		return a.flush(a.grouper.table.keys, spill.add)
	}
	err := run(func(b *vector.Batch) error {
		ids := a.grouper.group(a.keysOf(b))
		if a.accumulate(b, ids, a.groups(), level > 0); a.hasRoom() {
			return nil
		}
		if level > 0 && a.groups() == 1 || level == maxSpillLevel {
			return a.scope.tooLarge("aggregate", "one group (its key, or a collect_list)", 2*a.footprint())
		}
		return spillGroups()
	})
	switch {
	case err != nil:
		return err
	case spill == nil && a.op.Keys == 0 && a.groups() == 0:
		return emit(a.ofNothing())
	case spill == nil:
		clearZerosSigns(a.grouper.table.keys.Columns)
		return a.flush(a.grouper.table.keys, emit)
	}
	if err := spillGroups(); err != nil {
		return err
	}
	return a.mergeSpilled(spill, level+1, emit)
}

// clearZerosSigns gives the group of 0.0 and -0.0 the same key whichever came first.
func clearZerosSigns(keys []*vector.Vector) {
	for _, v := range keys {
		for i := range v.Floats {
			v.Floats[i] += 0
		}
		clearZerosSigns(v.Children())
	}
}

func (a *aggregation) mergeSpilled(spill *hashSpill, level int, emit Emit) error {
	err := spill.finish()
	for i := 0; i < spillFanOut && err == nil; i++ {
		if file := &spill.files[i]; file.rows > 0 {
			err = a.complete(file.run, level, emit)
			file.close()
		}
	}
	return err
}

// ofNothing is the one row of a global aggregate that had no input.
func (a *aggregation) ofNothing() *vector.Batch {
	b := &vector.Batch{Len: 1}
	for i, call := range a.op.Calls {
		b.Columns = append(b.Columns, call.Func.OfNoRows(a.types[i]))
	}
	return b
}

package operator

import (
	"errors"
	"slices"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// Keep says which rows of one side a join gives on their own, with nulls for the other side.
type Keep uint8

// An outer or anti join keeps a side's unmatched rows, and a semi join its matched ones.
const (
	KeepNone Keep = iota
	KeepUnmatched
	KeepMatched
)

// JoinSide is one input of a Join.
type JoinSide struct {
	Child Operator
	Keys  []int
	Keep  Keep
}

// Join is a hash join; with no keys, every row meets every other. Columns are numbered probe side first.
type Join struct {
	Probe, Build JoinSide
	NullSafe     bool       // null keys match each other
	Condition    *expr.Expr // what a pair must satisfy besides equal keys; may be nil
	Pairs        bool       // whether matching pairs come out
	Output       []int
	// Broadcast says that every task reads the same build side, so that those of an executor can share one table.
	Broadcast bool

	mu       sync.Mutex
	shared   *joinTable
	tooLarge bool // to share, outside any task's memory
}

func (op *Join) open(s scope) Stream {
	probe, build := op.Probe.Child.open(s), op.Build.Child.open(s)
	j := &joining{
		op: op, scope: s, probeTypes: probe.Types, buildTypes: build.Types,
		buffer: newRowBuffer(s, "join", build.Types, joinRowCost), matcher: newMatcher(s, op, probe.Types, build.Types),
	}
	return Stream{pick(slices.Concat(probe.Types, build.Types), op.Output), func(emit Emit) error {
		table, err := j.sharedTable(build.Run)
		switch {
		case err != nil:
			return err
		case table != nil:
			return j.probe(table, probe.Run, emit)
		}
		return j.join(probe.Run, build.Run, 0, emit)
	}}
}

type joining struct {
	op                     *Join
	scope                  scope
	probeTypes, buildTypes []vector.Type
	buffer                 *rowBuffer
	*matcher
}

// sharedTable returns nil if each task must build its own, which it can spill.
func (j *joining) sharedTable(build func(Emit) error) (*joinTable, error) {
	const bitmapSlack = 1 << 23
	op := j.op
	op.mu.Lock()
	defer op.mu.Unlock()
	if !op.Broadcast || op.tooLarge || op.shared != nil {
		return op.shared, nil
	}
	rows, room, full := vector.NewBatch(j.buildTypes), BroadcastRoom(j.scope.env.Settings), errors.New("no room")
	err := build(func(b *vector.Batch) error {
		if room -= j.buffer.cost(b); room < 0 {
			return full
		}
		rows.Append(b, nil)
		return nil
	})
	if op.tooLarge = errors.Is(err, full); op.tooLarge {
		return nil, nil
	}
	if err == nil {
		op.shared = newJoinTable(rows, op.Build.Keys, op.NullSafe, bitmapSlack)
	}
	return op.shared, err
}

// BroadcastRoom is the memory that a stage's shared tables may take, in the part of the heap beyond the pool.
func BroadcastRoom(values settings.Values) int64 {
	return min(int64(settings.ExecutorMemory.Get(values))/4, mostReserved)
}

// TableCost is about the memory that a join needs for rows whose values take that many bytes.
func TableCost(rows, bytes float64) float64 { return 2*bytes + joinRowCost*rows }

func (j *joining) bufferedTable() *joinTable {
	return newJoinTable(j.buffer.Batch, j.op.Build.Keys, j.op.NullSafe, 0)
}

func (j *joining) probe(table *joinTable, probe func(Emit) error, emit Emit) error {
	if table.rows.Len == 0 && j.op.Probe.Keep != KeepUnmatched {
		return nil
	}
	j.start(table)
	err := probe(func(b *vector.Batch) error {
		matched, err := j.match(b, emit)
		if err != nil {
			return err
		}
		return j.emitProbeRows(b, matched, emit)
	})
	if err != nil {
		return err
	}
	return j.finish(emit)
}

// join builds in memory if it can. Otherwise it divides both sides by hash, and joins each pair of parts.
func (j *joining) join(probe, build func(Emit) error, level int, emit Emit) error {
	defer j.buffer.done()
	var builds *hashSpill
	defer func() {
		if builds != nil {
			builds.close()
		}
	}()
	err := build(func(b *vector.Batch) error {
		if builds != nil {
			return builds.add(b)
		}
		return j.buffer.add(b, func() error {
			if builds == nil {
				builds = newHashSpill(j.scope, j.buildTypes, j.op.Build.Keys, level)
			}
			return j.buffer.Each(builds.add)
		})
	})
	if err != nil {
		return err
	}
	if builds == nil {
		return j.probe(j.bufferedTable(), probe, emit)
	}
	if err := errors.Join(j.buffer.Each(builds.add), builds.finish()); err != nil {
		return err
	}
	j.buffer.free()
	return j.joinSpilled(probe, builds, level, emit)
}

func (j *joining) joinSpilled(probe func(Emit) error, builds *hashSpill, level int, emit Emit) error {
	probes := newHashSpill(j.scope, j.probeTypes, j.op.Probe.Keys, level)
	defer probes.close()
	if err := probe(probes.add); err != nil {
		return err
	}
	total := 0
	for i := range builds.files {
		total += builds.files[i].rows
	}
	err := probes.finish()
	for i := 0; i < spillFanOut && err == nil; i++ {
		probePart, buildPart := &probes.files[i], &builds.files[i]
		if buildPart.rows > total*3/4 || level == maxSpillLevel { // one key, which no hash divides
			err = j.joinInBlocks(probePart, buildPart, emit)
		} else {
			err = j.join(probePart.run, buildPart.run, level+1, emit)
		}
		probePart.close()
		buildPart.close()
	}
	return err
}

// joinInBlocks reads the probe side once for each memory-full of the build side.
func (j *joining) joinInBlocks(probe, build *spillFile, emit Emit) error {
	defer j.buffer.done()
	everMatched := make([]uint64, probe.rows/64+1)
	pass := func(last bool) error {
		j.start(j.bufferedTable())
		row := 0
		err := probe.run(func(b *vector.Batch) error {
			matched, err := j.match(b, emit)
			for i := range matched {
				everMatched[row/64] |= uint64(vector.Bit(matched[i])) << (row % 64)
				matched[i] = everMatched[row/64]>>(row%64)&1 == 1
				row++
			}
			if err != nil || !last {
				return err
			}
			return j.emitProbeRows(b, matched, emit)
		})
		if err != nil {
			return err
		}
		return j.finish(emit)
	}
	if err := build.run(func(b *vector.Batch) error { return j.buffer.add(b, func() error { return pass(false) }) }); err != nil {
		return err
	}
	return pass(true)
}

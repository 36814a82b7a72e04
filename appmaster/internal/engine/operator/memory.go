package operator

import (
	"fmt"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/conf"
)

const (
	// allowance is what an operator may use without asking, out of the heap beyond the pool. It lets one make
	// progress when another in its task holds the whole share.
	allowance = 8 << 20
	// mostReserved keeps a vector's text, which takes at most half of what is reserved for it, within 32-bit spans.
	mostReserved = 7 << 30
)

// reservation is one operator's part of its task's memory.
type reservation struct {
	scope scope
	held  int64
}

// cover reports whether the operator may use that many bytes in all.
func (r *reservation) cover(bytes int64) bool {
	const step = 1 << 20
	missing := bytes - allowance - r.held
	if missing <= 0 {
		return true
	}
	if bytes > mostReserved || !r.scope.env.Memory.Acquire(r.scope.ctx, missing+step) {
		return false
	}
	r.held += missing + step
	return true
}

func (r *reservation) release() {
	r.scope.env.Memory.Release(r.held)
	r.held = 0
}

// worthKeeping reports whether an operator that is done should keep its buffers for the next slice.
func (r *reservation) worthKeeping() bool {
	const modest = 128 << 20
	return r.held == 0 || len(r.scope.slice) > 0 && r.held < modest
}

// spillRows is how many rows an operator holds before it spills, whatever the memory.
func (s scope) spillRows() int { return settings.ForceSpillRows.Get(s.env.Settings) }

// tooLarge is the error for what can't be spilled.
func (s scope) tooLarge(operator, what string, bytes int64) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	return task.Fatal(fmt.Errorf("%s: %s needs %v or more, which can't be spilled and is beyond the task's share of memory; "+
		"raise %s (now %v) or lower %s", operator, what, conf.Size(bytes),
		settings.ExecutorMemory.Name, settings.ExecutorMemory.Get(s.env.Settings), settings.ExecutorCores.Name))
}

// rowBuffer holds copies of rows within a reservation.
type rowBuffer struct {
	*vector.Batch
	operator  string
	memory    reservation
	perRow    int64 // what the operator will need for each row besides its values
	bytes     int64
	spillRows int
}

func newRowBuffer(s scope, operator string, types []vector.Type, perRow int64) *rowBuffer {
	return &rowBuffer{Batch: vector.NewBatch(types), operator: operator, memory: reservation{scope: s}, perRow: perRow, spillRows: s.spillRows()}
}

// cost counts values twice, since a buffer that doubles may be half empty.
func (r *rowBuffer) cost(b *vector.Batch) int64 { return 2*b.DataSize() + r.perRow*int64(b.Len) }

// add copies b. If there is no room, it first calls spill, which must deal with the rows held, and drops those.
func (r *rowBuffer) add(b *vector.Batch, spill func() error) error {
	cost := r.cost(b)
	if r.Len > 0 && (r.Len >= r.spillRows || !r.memory.cover(r.bytes+cost)) {
		r.memory.scope.env.Metrics.SpillMemoryBytes += r.bytes
		if err := spill(); err != nil {
			return err
		}
		r.free()
	}
	if !r.memory.cover(r.bytes + cost) {
		if b.Len == 1 {
			return r.memory.scope.tooLarge(r.operator, "one row", cost)
		}
		return inHalves(b, func(half *vector.Batch) error { return r.add(half, spill) })
	}
	r.Append(b, nil)
	r.bytes += cost
	return nil
}

func (r *rowBuffer) free() {
	r.Batch, r.bytes = vector.NewBatch(r.Types()), 0
	r.memory.release()
}

// done empties the buffer at the end of a run.
func (r *rowBuffer) done() {
	if r.Reset(); !r.memory.worthKeeping() {
		r.free()
	}
	r.bytes = 0
}

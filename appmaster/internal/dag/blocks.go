package dag

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/task"
)

// blockTable knows where cached blocks are.
type blockTable struct {
	round      *round
	executors  *executorTable
	evacuation *evacuation

	// holders has one connected executor for each block, whose own set has the block too.
	holders map[task.Block]*executor
	// uncached datasets have no blocks, and never will again.
	uncached map[task.Dataset]bool
}

// allCached reports whether the blocks of every unfinished task are cached.
func (t *blockTable) allCached(st *Stage) bool {
	missing := func(block task.Block) bool { return t.holders[block] == nil }
	for position, t := range st.tasks {
		if !t.done && slices.ContainsFunc(st.blocksOf(position), missing) {
			return false
		}
	}
	return true
}

func (t *blockTable) cacheHolder(st *Stage, position int) *executor {
	for _, block := range st.blocksOf(position) {
		if e := t.holders[block]; e != nil && e.state == usable {
			return e
		}
	}
	return nil
}

func (t *blockTable) changed(id ExecutorID, block task.Block, cached bool) {
	e := t.executors.byID[id]
	if e == nil || !e.connected() || t.uncached[block.Dataset] {
		return
	}
	if cached || t.holders[block] == e {
		t.forget(block)
	}
	if cached {
		t.holders[block] = e
		e.blocks[block] = true
		if e.state == leaving && e.keepBlocks {
			t.evacuation.moves = append(t.evacuation.moves, &move{block: block, holder: e})
		}
	}
}

func (t *blockTable) uncache(dataset task.Dataset) {
	t.uncached[dataset] = true
	t.round.emit(DropDataset{dataset})
	for block := range t.holders {
		if block.Dataset == dataset {
			t.forget(block)
		}
	}
}

func (t *blockTable) forget(block task.Block) {
	if e := t.holders[block]; e != nil {
		delete(t.holders, block)
		if delete(e.blocks, block); len(e.blocks) == 0 {
			t.executors.idleAt = t.round.now
		}
	}
}

// BlockChanged records that an executor has cached a block, or dropped it.
func (s *Scheduler) BlockChanged(id ExecutorID, block task.Block, cached bool) {
	s.blocks.changed(id, block, cached)
}

// Uncache forgets a dataset's blocks for good.
func (s *Scheduler) Uncache(dataset task.Dataset) { s.blocks.uncache(dataset) }

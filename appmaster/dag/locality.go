package dag

import (
	"slices"
	"time"

	"github.com/bobbin/bobbin/appmaster/task"
)

// locality lists the tasks that would rather run somewhere. Entries are dropped once they aren't pending.
type locality struct {
	onExecutor map[ExecutorID][]int // it caches their block; they wait for it
	onNode     map[string][]int     // it has most of their shuffle input; they don't wait
	// unpinAt is when pinned tasks may run anywhere. Each launch on a preferred executor puts it off.
	unpinAt time.Duration
}

// maxLocalityCells bounds the maps times partitions that are looked at; in a larger shuffle no node has much of any.
const maxLocalityCells = 1 << 20

func (s *Scheduler) locate(st *Stage) {
	st.locality = locality{unpinAt: after(s.now, s.config.localityWait)}
	cells := 0
	for _, parent := range st.Parents {
		cells += parent.Spec.Tasks * max(parent.Spec.Partitions, len(st.tasks))
	}
	byNode := cells > 0 && cells <= maxLocalityCells && len(s.nodes) > 1
	if !byNode && st.Spec.Blocks == nil {
		return
	}
	st.pinned = newTaskSet(len(st.tasks))
	st.onExecutor, st.onNode = map[ExecutorID][]int{}, map[string][]int{}
	held := map[string]int64{}
	for position := range st.tasks {
		if !st.pending.has(position) {
			continue
		}
		if e := s.cacheHolder(st, position); e != nil {
			st.onExecutor[e.id] = append(st.onExecutor[e.id], position)
			st.pending.remove(position)
			st.pinned.add(position)
		} else if byNode {
			if node := st.nodeWithMostInput(position, held); node != "" {
				st.onNode[node] = append(st.onNode[node], position)
			}
		}
	}
}

func (st *Stage) blocksOf(position int) []task.Block {
	if st.Spec.Blocks == nil {
		return nil
	}
	return st.Spec.Blocks[st.index(position)]
}

// allCached reports whether the blocks of every unfinished task are cached.
func (s *Scheduler) allCached(st *Stage) bool {
	missing := func(block task.Block) bool { return s.blocks[block] == nil }
	for position, t := range st.tasks {
		if !t.done && slices.ContainsFunc(st.blocksOf(position), missing) {
			return false
		}
	}
	return true
}

func (s *Scheduler) cacheHolder(st *Stage, position int) *executor {
	for _, block := range st.blocksOf(position) {
		if e := s.blocks[block]; e != nil && e.state == usable {
			return e
		}
	}
	return nil
}

// nodeWithMostInput returns the node that holds the most of a task's shuffle input, if that is a fifth or more.
func (st *Stage) nodeWithMostInput(position int, held map[string]int64) (best string) {
	clear(held)
	var total int64
	for parent, r := range st.ownInputs(position) {
		parent.eachMap(r, func(m int, bytes int64) {
			node := parent.outputs[m].Node
			total += bytes
			if held[node] += bytes; held[node] > held[best] {
				best = node
			}
		})
	}
	if held[best]*5 < total {
		return ""
	}
	return best
}

// preferredTask returns a pending task that would rather run on e.
func (s *Scheduler) preferredTask(st *Stage, e *executor) (int, bool) {
	if position, ok := firstIn(st.onExecutor, e.id, &st.pinned, st.limit); ok {
		st.unpinAt = after(s.now, s.config.localityWait)
		return position, true
	}
	position, ok := firstIn(st.onNode, e.node.name, &st.pending, st.limit)
	return position, ok && !s.avoids(st.failures[position], e)
}

func firstIn[K comparable](lists map[K][]int, key K, set *taskSet, limit int) (int, bool) {
	list, listed := lists[key]
	if !listed {
		return 0, false
	}
	for len(list) > 0 && !set.has(list[0]) {
		list = list[1:]
	}
	if len(list) == 0 {
		delete(lists, key)
		return 0, false
	}
	lists[key] = list
	return list[0], list[0] < limit
}

// unpin lets the tasks that wait for e run anywhere.
func (s *Scheduler) unpin(e *executor) {
	for _, st := range s.active {
		for _, position := range st.onExecutor[e.id] {
			if st.pinned.has(position) {
				st.pinned.remove(position)
				st.pending.add(position)
			}
		}
		delete(st.onExecutor, e.id)
	}
}

// BlockChanged records that an executor has cached a block, or dropped it.
func (s *Scheduler) BlockChanged(id ExecutorID, block task.Block, cached bool) {
	e := s.executors[id]
	if e == nil || !e.connected() || s.uncached[block.Dataset] {
		return
	}
	if cached || s.blocks[block] == e {
		s.forgetBlock(block)
	}
	if cached {
		s.blocks[block] = e
		e.blocks[block] = true
		if e.state == leaving && e.keepBlocks {
			s.moves = append(s.moves, &move{block: block, holder: e})
		}
	}
}

// Uncache forgets a dataset's blocks for good.
func (s *Scheduler) Uncache(dataset task.Dataset) {
	s.uncached[dataset] = true
	s.emit(DropDataset{dataset})
	for block := range s.blocks {
		if block.Dataset == dataset {
			s.forgetBlock(block)
		}
	}
}

func (s *Scheduler) forgetBlock(block task.Block) {
	if e := s.blocks[block]; e != nil {
		delete(s.blocks, block)
		if delete(e.blocks, block); len(e.blocks) == 0 {
			s.idleAt = s.now
		}
	}
}

package dag

import (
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

func (d *dispatcher) locate(st *Stage) {
	st.locality = locality{unpinAt: after(d.round.now, d.round.config.localityWait)}
	cells := 0
	for _, parent := range st.Parents {
		cells += parent.Spec.Tasks * max(parent.Spec.Partitions, len(st.tasks))
	}
	byNode := cells > 0 && cells <= maxLocalityCells && len(d.executors.nodes) > 1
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
		if e := d.blocks.cacheHolder(st, position); e != nil {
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
func (d *dispatcher) preferredTask(st *Stage, e *executor) (int, bool) {
	if position, ok := firstIn(st.onExecutor, e.id, &st.pinned, st.limit); ok {
		st.unpinAt = after(d.round.now, d.round.config.localityWait)
		return position, true
	}
	position, ok := firstIn(st.onNode, e.node.name, &st.pending, st.limit)
	return position, ok && !d.exclusion.avoids(st.failures[position], e)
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

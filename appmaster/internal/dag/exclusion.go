package dag

import (
	"fmt"
	"slices"
	"time"
)

// taskFailures is a task's failures in one run of its stage.
type taskFailures struct {
	failedOn []*executor // those that count
	badDisks int
}

func (st *Stage) failuresOf(position int) *taskFailures {
	if st.failures[position] == nil {
		st.failures[position] = new(taskFailures)
	}
	return st.failures[position]
}

const (
	// A task that meets a bad disk this often is taken to need more room than any node has.
	maxBadDisks = 4
	// diskExclusionTimeout is short, since a full disk empties when applications end.
	diskExclusionTimeout = 5 * time.Minute
)

// failuresPerNode is how often a task may fail on a node before it looks for another.
const failuresPerNode = 2

// penalty is 0 for an executor that the task has no reason to avoid.
func (t *taskFailures) penalty(e *executor) (score int) {
	onNode := 0
	for _, other := range t.failedOn {
		if other == e {
			score = 1
		}
		if other.node == e.node {
			onNode++
		}
	}
	if onNode >= failuresPerNode {
		score += 2
	}
	return score
}

// exclusion counts failures against executors and nodes, and keeps work away from those that have too many.
type exclusion struct {
	round      *round
	executors  *executorTable
	evacuation *evacuation

	// avoid is the nodes on which no executor is asked for. avoidChanged is set until an Ask has said so.
	avoid        []string
	avoidChanged bool
	// expireAt is no later than the first time at which a node leaves avoid.
	expireAt time.Duration
	// lastResortAt is when all of them do, because the application has no executor. It is Never while it has one.
	lastResortAt time.Duration
	clusterSize  int
	// failures counts the executors that the program has brought down.
	failures int
	// Both count from when an executor last joined.
	startFailures, lastResorts int
}

// avoids holds only while a better executor exists, so exclusion never leaves a task with nowhere to run.
func (x *exclusion) avoids(t *taskFailures, e *executor) bool {
	if t == nil || !x.round.config.exclude {
		return false
	}
	score := t.penalty(e)
	if score == 0 {
		return false
	}
	for _, other := range x.executors.byID {
		if other.state == usable && t.penalty(other) < score {
			return true
		}
	}
	return false
}

// blameExecutors is for a task that has succeeded on e, which proves that the executors it failed on were at fault. Any
// success clears an executor in turn, so that tasks which fail now and then don't exclude one after another.
func (x *exclusion) blameExecutors(st *Stage, position int, e *executor) {
	e.failedTasks = 0
	t := st.failures[position]
	if t == nil {
		return
	}
	delete(st.failures, position)
	for i, other := range t.failedOn {
		if other == e || slices.Index(t.failedOn, other) < i {
			continue
		}
		if other.failedTasks++; other.failedTasks >= x.round.config.tasksPerExecutor {
			x.excludeExecutor(other, fmt.Sprintf("%d tasks failed there and then succeeded elsewhere", other.failedTasks))
		}
	}
}

// excludeExecutor has an executor replaced, unless it is the only one.
func (x *exclusion) excludeExecutor(e *executor, why string) {
	if !x.round.config.exclude || e.state != usable || x.executors.usable == 1 {
		return
	}
	x.round.emit(Notice{fmt.Sprintf("executor %d on %s is excluded: %s", e.id, e.node.name, why)})
	x.evacuation.retire(e, "excluded: "+why, x.round.config.migrateShuffle, x.round.config.migrateCached)
	x.countNodeFailure(e.node)
}

// countNodeFailure keeps new executors off a node whose executors keep failing.
func (x *exclusion) countNodeFailure(n *node) {
	if n.failedExecutors++; n.failedExecutors >= x.round.config.executorsPerNode {
		x.excludeNode(n, x.round.config.excludeTimeout, fmt.Sprintf("%d have failed there", n.failedExecutors))
	}
}

func (x *exclusion) excludeNode(n *node, period time.Duration, why string) {
	if slices.Contains(x.avoid, n.name) {
		return
	}
	x.round.emit(Notice{fmt.Sprintf("no more executors are asked for on %s: %s", n.name, why)})
	n.avoidUntil = after(x.round.now, period)
	x.expireAt = min(x.expireAt, n.avoidUntil)
	x.avoid = append(x.avoid, n.name)
	x.avoidChanged = true
}

// ClusterHas says how many nodes the cluster has, as far as is known.
func (s *Scheduler) ClusterHas(nodes int) { s.exclusion.clusterSize = nodes }

// lastResortWait is how long an application with no executor waits for a node that it doesn't avoid. If there are
// such nodes they may only be busy.
func (x *exclusion) lastResortWait() time.Duration {
	if len(x.avoid) < x.clusterSize {
		return 30 * time.Second
	}
	return time.Second
}

// expire stops avoiding the nodes whose time is up, and all of them if they may be all there is. starved means that
// the application wants an executor and has none.
func (x *exclusion) expire(starved bool) {
	if len(x.avoid) == 0 {
		return
	}
	if !starved {
		x.lastResortAt = Never
	} else if x.lastResortAt == Never {
		x.lastResortAt = x.round.now + x.lastResortWait()
	}
	if x.expireAt = x.lastResortAt; x.round.now >= x.lastResortAt {
		x.lastResorts++
	}
	x.avoid = slices.DeleteFunc(x.avoid, func(name string) bool {
		n := x.executors.nodes[name]
		if min(n.avoidUntil, x.lastResortAt) > x.round.now {
			x.expireAt = min(x.expireAt, n.avoidUntil)
			return false
		}
		n.avoidUntil, n.failedExecutors, x.avoidChanged = 0, 0, true
		return true
	})
	if len(x.avoid) == 0 {
		x.expireAt, x.lastResortAt = Never, Never
	}
}

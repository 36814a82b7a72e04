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

// diskFailed leaves a node even if all executors are there, since a retry would fail within milliseconds.
func (s *Scheduler) diskFailed(a *attempt, cause string) {
	st, n := a.stage, a.executor.node
	t := st.failuresOf(a.position)
	if t.badDisks++; t.badDisks >= maxBadDisks {
		s.abort(st, fmt.Sprintf(stageFailure+"Task %d in stage %d met a full or failing local disk %d times, most recently on %s: %s; "+
			"free room in the nodes' work folders, or spread the job over more nodes", a.Index, st.id, t.badDisks, n.name, cause))
		return
	}
	s.excludeNode(n, diskExclusionTimeout, "its local disk failed a task: "+cause)
	for _, e := range inOrder(s.executors) {
		if e.node == n && e.state == usable {
			s.retire(e, "its node's local disk is full or failing", s.config.migrateShuffle, s.config.migrateCached)
		}
	}
}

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

// avoids holds only while a better executor exists, so exclusion never leaves a task with nowhere to run.
func (s *Scheduler) avoids(t *taskFailures, e *executor) bool {
	if t == nil || !s.config.exclude {
		return false
	}
	score := t.penalty(e)
	if score == 0 {
		return false
	}
	for _, other := range s.executors {
		if other.state == usable && t.penalty(other) < score {
			return true
		}
	}
	return false
}

// blameExecutors is for a task that has succeeded on e, which proves that the executors it failed on were at fault. Any
// success clears an executor in turn, so that tasks which fail now and then don't exclude one after another.
func (s *Scheduler) blameExecutors(st *Stage, position int, e *executor) {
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
		if other.failedTasks++; other.failedTasks >= s.config.tasksPerExecutor {
			s.exclude(other, fmt.Sprintf("%d tasks failed there and then succeeded elsewhere", other.failedTasks))
		}
	}
}

// exclude has an executor replaced, unless it is the only one.
func (s *Scheduler) exclude(e *executor, why string) {
	if !s.config.exclude || e.state != usable || s.usable == 1 {
		return
	}
	s.emit(Notice{fmt.Sprintf("executor %d on %s is excluded: %s", e.id, e.node.name, why)})
	s.retire(e, "excluded: "+why, s.config.migrateShuffle, s.config.migrateCached)
	s.countNodeFailure(e.node)
}

// countNodeFailure keeps new executors off a node whose executors keep failing.
func (s *Scheduler) countNodeFailure(n *node) {
	if n.failedExecutors++; n.failedExecutors >= s.config.executorsPerNode {
		s.excludeNode(n, s.config.excludeTimeout, fmt.Sprintf("%d have failed there", n.failedExecutors))
	}
}

func (s *Scheduler) excludeNode(n *node, period time.Duration, why string) {
	if slices.Contains(s.avoid, n.name) {
		return
	}
	s.emit(Notice{fmt.Sprintf("no more executors are asked for on %s: %s", n.name, why)})
	n.avoidUntil = after(s.now, period)
	s.expireAt = min(s.expireAt, n.avoidUntil)
	s.avoid = append(s.avoid, n.name)
	s.avoidChanged = true
}

// ClusterHas says how many nodes the cluster has, as far as is known.
func (s *Scheduler) ClusterHas(nodes int) { s.clusterSize = nodes }

// lastResortWait is how long an application with no executor waits for a node that it doesn't avoid. If there are
// such nodes they may only be busy.
func (s *Scheduler) lastResortWait() time.Duration {
	if len(s.avoid) < s.clusterSize {
		return 30 * time.Second
	}
	return time.Second
}

// expire stops avoiding the nodes whose time is up, and all of them if they may be all there is.
func (s *Scheduler) expire() {
	if len(s.avoid) == 0 {
		return
	}
	if s.members > 0 || s.shortfall() == 0 {
		s.lastResortAt = Never
	} else if s.lastResortAt == Never {
		s.lastResortAt = s.now + s.lastResortWait()
	}
	if s.expireAt = s.lastResortAt; s.now >= s.lastResortAt {
		s.lastResorts++
	}
	s.avoid = slices.DeleteFunc(s.avoid, func(name string) bool {
		n := s.nodes[name]
		if min(n.avoidUntil, s.lastResortAt) > s.now {
			s.expireAt = min(s.expireAt, n.avoidUntil)
			return false
		}
		n.avoidUntil, n.failedExecutors, s.avoidChanged = 0, 0, true
		return true
	})
	if len(s.avoid) == 0 {
		s.expireAt, s.lastResortAt = Never, Never
	}
}

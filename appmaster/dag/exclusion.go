package dag

import (
	"fmt"
	"slices"
	"time"
)

// trouble is a task's failures in one run of its stage.
type trouble struct {
	failedOn []*executor // those that count
	badDisks int
}

func (st *Stage) troubleOf(position int) *trouble {
	if st.troubles[position] == nil {
		st.troubles[position] = new(trouble)
	}
	return st.troubles[position]
}

const (
	// A task that meets a bad disk this often is taken to need more room than any node has.
	maxBadDisks = 4
	// diskRest is short, since a full disk empties when applications end.
	diskRest = 5 * time.Minute
)

// diskFailed leaves a node even if all executors are there, since a retry would fail within milliseconds.
func (s *Scheduler) diskFailed(a *attempt, cause string) {
	st, n := a.stage, a.executor.node
	t := st.troubleOf(a.position)
	if t.badDisks++; t.badDisks >= maxBadDisks {
		s.abort(st, fmt.Sprintf(stageFailure+"Task %d in stage %d met a full or failing local disk %d times, most recently on %s: %s; "+
			"free room in the nodes' work folders, or spread the job over more nodes", a.Index, st.id, t.badDisks, n.name, cause))
		return
	}
	s.shun(n, diskRest, "its local disk failed a task: "+cause)
	for _, e := range inOrder(s.executors) {
		if e.node == n && e.state == usable {
			s.retire(e, "its node's local disk is full or failing", s.config.migrateShuffle, s.config.migrateCached)
		}
	}
}

// failuresPerNode is how often a task may fail on a node before it looks for another.
const failuresPerNode = 2

// distaste is 0 for an executor that the task has no reason to avoid.
func (t *trouble) distaste(e *executor) (score int) {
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
func (s *Scheduler) avoids(t *trouble, e *executor) bool {
	if t == nil || !s.config.exclude {
		return false
	}
	score := t.distaste(e)
	if score == 0 {
		return false
	}
	for _, other := range s.executors {
		if other.state == usable && t.distaste(other) < score {
			return true
		}
	}
	return false
}

// acquit clears a task that has succeeded on e, which proves that the executors it failed on were at fault. Any
// success clears an executor in turn, so that tasks which fail now and then don't exclude one after another.
func (s *Scheduler) acquit(st *Stage, position int, e *executor) {
	e.strikes = 0
	t := st.troubles[position]
	if t == nil {
		return
	}
	delete(st.troubles, position)
	for i, other := range t.failedOn {
		if other == e || slices.Index(t.failedOn, other) < i {
			continue
		}
		if other.strikes++; other.strikes >= s.config.tasksPerExecutor {
			s.exclude(other, fmt.Sprintf("%d tasks failed there and then succeeded elsewhere", other.strikes))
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
	s.offend(e.node)
}

// offend keeps new executors off a node whose executors keep failing.
func (s *Scheduler) offend(n *node) {
	if n.offences++; n.offences >= s.config.executorsPerNode {
		s.shun(n, s.config.excludeTimeout, fmt.Sprintf("%d have failed there", n.offences))
	}
}

func (s *Scheduler) shun(n *node, period time.Duration, why string) {
	if slices.Contains(s.avoid, n.name) {
		return
	}
	s.emit(Notice{fmt.Sprintf("no more executors are asked for on %s: %s", n.name, why)})
	n.avoidUntil = after(s.now, period)
	s.pardonAt = min(s.pardonAt, n.avoidUntil)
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

// pardon stops avoiding the nodes whose time is up, and all of them if they may be all there is.
func (s *Scheduler) pardon() {
	if len(s.avoid) == 0 {
		return
	}
	if s.members > 0 || s.shortfall() == 0 {
		s.lastResortAt = Never
	} else if s.lastResortAt == Never {
		s.lastResortAt = s.now + s.lastResortWait()
	}
	if s.pardonAt = s.lastResortAt; s.now >= s.lastResortAt {
		s.lastResorts++
	}
	s.avoid = slices.DeleteFunc(s.avoid, func(name string) bool {
		n := s.nodes[name]
		if min(n.avoidUntil, s.lastResortAt) > s.now {
			s.pardonAt = min(s.pardonAt, n.avoidUntil)
			return false
		}
		n.avoidUntil, n.offences, s.avoidChanged = 0, 0, true
		return true
	})
	if len(s.avoid) == 0 {
		s.pardonAt, s.lastResortAt = Never, Never
	}
}

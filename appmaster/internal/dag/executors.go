package dag

import (
	"fmt"
	"time"

	"github.com/bobbin/bobbin/appmaster/task"
)

type executorState int

const (
	starting executorState = iota
	usable
	leaving      // takes no tasks, and goes once its tasks have ended and its data has moved
	disconnected // kept only until its exit says who is to blame
)

type executor struct {
	id          ExecutorID
	node        *node
	state       executorState
	isAvailable bool // in executorTable.available
	joined      bool
	attempts    map[AttemptID]*attempt
	suspects    []*attempt // were running when it disconnected
	idleSince   time.Duration
	failedTasks int

	outputs  int // map outputs that it serves
	blocks   map[task.Block]bool
	incoming int // moves

	// While it is leaving: why, and what is to be moved first.
	reason                  string
	keepOutputs, keepBlocks bool
	revocable               bool // only a warning or a drain makes it leave
	warned                  bool
}

func (e *executor) connected() bool { return e.state == usable || e.state == leaving }

type node struct {
	name            string
	draining        bool
	outputs         int // map outputs that its shuffle service holds
	serviceBackAt   time.Duration
	executors       int // that are starting or connected
	usable          int
	failedExecutors int // executors excluded or dead at their start, since it was last let back in
	avoidUntil      time.Duration
	stragglers      int
}

// executorTable holds the executors, and the nodes that have had one.
type executorTable struct {
	round *round
	graph *stageGraph

	// byID has an executor from its grant until it exits or is dismissed.
	byID   map[ExecutorID]*executor
	lastID ExecutorID
	// nodes only grows.
	nodes map[string]*node
	// members counts the executors that are usable or starting.
	members, usable int
	// available has every usable executor with a free slot, once, and may have others.
	available []*executor
	// idleAt is no later than the first time at which an idle executor may be released.
	idleAt time.Duration
}

func (t *executorTable) node(name string) *node {
	if t.nodes[name] == nil {
		t.nodes[name] = &node{name: name}
	}
	return t.nodes[name]
}

func (t *executorTable) add(nodeName string) *executor {
	t.lastID++
	e := &executor{id: t.lastID, node: t.node(nodeName), attempts: map[AttemptID]*attempt{}, blocks: map[task.Block]bool{}}
	t.byID[e.id] = e
	t.members++
	e.node.executors++
	// Nothing is granted on a draining node, so its drain has been called off, or will be announced again.
	e.node.draining = false
	return e
}

// setState is the only writer of an executor's state, and keeps the counts.
func (t *executorTable) setState(e *executor, state executorState) {
	tally := func(change int) {
		if e.state == usable {
			t.usable += change
			e.node.usable += change
		}
		if e.state != disconnected {
			e.node.executors += change
		}
		if e.state == usable || e.state == starting {
			t.members += change
		}
	}
	tally(-1)
	e.state = state
	tally(1)
	if state != usable {
		t.graph.unpin(e)
	}
}

// Granted takes a container on a node, and returns the executor to start in it, or false if none is wanted now.
func (s *Scheduler) Granted(nodeName string) (ExecutorID, bool) {
	// The cluster has counted this grant against the last Ask.
	s.allocator.asked--
	if s.allocator.shortfall() == 0 {
		return 0, false
	}
	return s.executors.add(nodeName).id, true
}

// Joined records that an executor has connected. It returns false if none with that ID is expected.
func (s *Scheduler) Joined(id ExecutorID) bool {
	e := s.executors.byID[id]
	if e == nil || e.state != starting {
		return false
	}
	s.executors.setState(e, usable)
	e.joined = true
	s.exclusion.startFailures, s.exclusion.lastResorts = 0, 0
	s.executors.slotFreed(e)
	return true
}

// Blame says what an executor's exit counts against.
type Blame int

// The kinds of blame.
const (
	Blameless    Blame = iota // preempted, or lost with its node
	BlameNode                 // it could not start on that node
	BlameTasks                // over its memory limit
	BlameProgram              // it crashed or could not start, which counts against the application too
)

// Exited records the end of an executor's container.
func (s *Scheduler) Exited(id ExecutorID, blame Blame, cause string) {
	e := s.executors.byID[id]
	if e == nil {
		return
	}
	s.decommissioner.disconnect(id, cause)
	delete(s.executors.byID, id)
	if blame == BlameNode {
		s.exclusion.countNodeFailure(e.node)
		if s.exclusion.lastResorts >= maxLastResorts && s.executors.usable == 0 {
			s.Fail(fmt.Sprintf("no node that the cluster offers can start an executor; the last was %s: %s", e.node.name, cause))
		}
	}
	if blame <= BlameNode {
		return
	}
	for _, a := range e.suspects {
		s.outcomes.fail(a, "its executor was lost: "+cause)
	}
	if blame == BlameProgram {
		s.exclusion.failures++
	}
	if !e.joined {
		s.exclusion.startFailures++
		s.exclusion.countNodeFailure(e.node)
	}
	switch {
	case s.exclusion.startFailures >= max(minStartFailures, 2*s.allocator.target, 2*s.round.config.Initial) && s.executors.usable == 0:
		s.Fail(fmt.Sprintf("%d executors in a row failed to start; the last, on %s: %s", s.exclusion.startFailures, e.node.name, cause))
	case s.exclusion.failures >= s.round.config.executorFailures:
		s.Fail(fmt.Sprintf("Max number of executor failures (%d) reached; the last, on %s: %s", s.exclusion.failures, e.node.name, cause))
	}
}

const (
	// minStartFailures leaves room to try another node after avoiding a broken one.
	minStartFailures = 4
	// maxLastResorts is how often nodes that can't launch are tried again for want of others.
	maxLastResorts = 2
)

// NodeLost forgets the output that a node's shuffle service held. Its executors' exits are reported apart.
func (s *Scheduler) NodeLost(name string) {
	if n := s.executors.nodes[name]; n != nil && n.outputs > 0 {
		s.graph.eachOutputAt(Server{Node: name}.is, s.outputs.undo)
	}
}

// Executors returns how many executors are running or starting, or are about to be asked for.
func (s *Scheduler) Executors() int { return max(s.executors.members, s.allocator.target) }

func (e *executor) idle() bool { return len(e.attempts) == 0 && e.incoming == 0 }

func (t *executorTable) noteIdle(e *executor) {
	if e.idle() {
		e.idleSince = t.round.now
		if t.round.config.Dynamic {
			t.idleAt = min(t.idleAt, after(t.round.now, t.round.config.idleTimeout))
		}
	}
}

// slotFreed notes that e may be able to take a task.
func (t *executorTable) slotFreed(e *executor) {
	if !e.isAvailable {
		e.isAvailable = true
		t.available = append(t.available, e)
	}
	t.noteIdle(e)
}

// Disconnected runs an executor's tasks elsewhere. Whether they are to blame is left to Exited.
func (s *Scheduler) Disconnected(id ExecutorID, cause string) { s.decommissioner.disconnect(id, cause) }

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
	isAvailable bool // in Scheduler.hungry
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

func (s *Scheduler) node(name string) *node {
	if s.nodes[name] == nil {
		s.nodes[name] = &node{name: name}
	}
	return s.nodes[name]
}

// setState is the only writer of an executor's state, and keeps the counts.
func (s *Scheduler) setState(e *executor, state executorState) {
	tally := func(change int) {
		if e.state == usable {
			s.usable += change
			e.node.usable += change
		}
		if e.state != disconnected {
			e.node.executors += change
		}
		if e.state == usable || e.state == starting {
			s.members += change
		}
	}
	tally(-1)
	e.state = state
	tally(1)
	if state != usable {
		s.unpin(e)
	}
}

// Granted takes a container on a node, and returns the executor to start in it, or false if none is wanted now.
func (s *Scheduler) Granted(nodeName string) (ExecutorID, bool) {
	// The cluster has counted this grant against the last Ask.
	s.asked--
	if s.shortfall() == 0 {
		return 0, false
	}
	s.lastExecutor++
	e := &executor{id: s.lastExecutor, node: s.node(nodeName), attempts: map[AttemptID]*attempt{}, blocks: map[task.Block]bool{}}
	s.executors[e.id] = e
	s.members++
	e.node.executors++
	// Nothing is granted on a draining node, so its drain has been called off, or will be announced again.
	e.node.draining = false
	return e.id, true
}

// Joined records that an executor has connected. It returns false if none with that ID is expected.
func (s *Scheduler) Joined(id ExecutorID) bool {
	e := s.executors[id]
	if e == nil || e.state != starting {
		return false
	}
	s.setState(e, usable)
	e.joined = true
	s.startFailures, s.lastResorts = 0, 0
	s.slotFreed(e)
	return true
}

// Disconnected runs an executor's tasks elsewhere. Whether they are to blame is left to Exited.
func (s *Scheduler) Disconnected(id ExecutorID, cause string) {
	e := s.executors[id]
	if e == nil || e.state == disconnected {
		return
	}
	s.setState(e, disconnected)
	for i, a := range inOrder(e.attempts) {
		if !a.killed && i < s.config.slots {
			e.suspects = append(e.suspects, a)
		}
		s.end(a, Lost, cause)
		s.requeue(a.stage, a.position)
	}
	if e.outputs > 0 {
		s.eachOutputAt(Server{e.node.name, e.id}.is, s.undo)
	}
	for block := range e.blocks {
		s.forgetBlock(block)
	}
	for _, m := range inOrder(s.moving) {
		if m.to == e {
			s.Moved(m.id, false)
		}
	}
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
	e := s.executors[id]
	if e == nil {
		return
	}
	s.Disconnected(id, cause)
	delete(s.executors, id)
	if blame == BlameNode {
		s.countNodeFailure(e.node)
		if s.lastResorts >= maxLastResorts && s.usable == 0 {
			s.Fail(fmt.Sprintf("no node that the cluster offers can start an executor; the last was %s: %s", e.node.name, cause))
		}
	}
	if blame <= BlameNode {
		return
	}
	for _, a := range e.suspects {
		s.fail(a, "its executor was lost: "+cause)
	}
	if blame == BlameProgram {
		s.failures++
	}
	if !e.joined {
		s.startFailures++
		s.countNodeFailure(e.node)
	}
	switch {
	case s.startFailures >= max(minStartFailures, 2*s.target, 2*s.config.Initial) && s.usable == 0:
		s.Fail(fmt.Sprintf("%d executors in a row failed to start; the last, on %s: %s", s.startFailures, e.node.name, cause))
	case s.failures >= s.config.executorFailures:
		s.Fail(fmt.Sprintf("Max number of executor failures (%d) reached; the last, on %s: %s", s.failures, e.node.name, cause))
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
	if n := s.nodes[name]; n != nil && n.outputs > 0 {
		s.eachOutputAt(Server{Node: name}.is, s.undo)
	}
}

func (s *Scheduler) dismiss(e *executor, reason string) {
	s.Disconnected(e.id, reason)
	delete(s.executors, e.id)
	s.emit(Dismiss{Executor: e.id, Reason: reason})
}

// Executors returns how many executors are running or starting, or are about to be asked for.
func (s *Scheduler) Executors() int { return max(s.members, s.target) }

package dag

import (
	"cmp"
	"slices"
)

const (
	movesPerExecutor = 4
	maxMoveTries     = 3
)

// decommissioner sees executors off: it moves the data of those that leave in good order, and writes off that of the rest.
type decommissioner struct {
	round      *round
	graph      *stageGraph
	executors  *executorTable
	evacuation *evacuation
	blocks     *blockTable
	outputs    *outputTracker
	attempts   *attemptTable

	// vacating nodes are owed a Vacated, if they are still draining when they are empty.
	vacating []*node
	// moving are under way. Each counts in its destination's incoming, and keeps its stage busy.
	moving map[AttemptID]*move
}

// Warn decommissions an executor that is about to be preempted.
func (s *Scheduler) Warn(id ExecutorID, reason string) {
	if e := s.executors.byID[id]; e != nil {
		e.warned = true
		s.decommissioner.decommission(e, reason)
	}
}

// WithdrawWarning calls off a Warn.
func (s *Scheduler) WithdrawWarning(id ExecutorID) {
	if e := s.executors.byID[id]; e != nil {
		e.warned = false
		s.decommissioner.recommission(e, s.allocator.target)
	}
}

// decommission gives an executor no more tasks, and gives it back once those it runs have ended and its data has moved.
func (d *decommissioner) decommission(e *executor, reason string) {
	switch {
	case e.state == starting:
		d.dismiss(e, reason)
	case e.state == usable && d.round.config.decommission:
		d.evacuation.retire(e, reason, d.round.config.migrateShuffle, d.round.config.migrateCached)
		e.revocable = true
	}
}

// recommission puts an executor back to work if it no longer has to leave. A fixed number of executors must not grow,
// so there it goes all the same if its replacement has been granted.
func (d *decommissioner) recommission(e *executor, target int) {
	replaced := d.executors.members >= d.round.config.Max || !d.round.config.Dynamic && d.executors.members >= target
	if e.state == leaving && e.revocable && !e.warned && !e.node.draining && !replaced {
		d.executors.setState(e, usable)
		e.revocable = false
		d.executors.slotFreed(e)
	}
}

// Drain decommissions a node's executors, and moves the output that its shuffle service holds.
func (s *Scheduler) Drain(name string) {
	n := s.executors.node(name)
	// A new leader announces a drain again, and must be told again when the node is empty.
	s.decommissioner.vacating = append(without(s.decommissioner.vacating, n), n)
	if n.draining {
		return
	}
	n.draining = true
	for _, e := range inOrder(s.executors.byID) {
		if e.node == n {
			s.decommissioner.decommission(e, name+" is being drained")
		}
	}
	s.evacuation.evacuate(Server{Node: name})
}

// Resume calls off a node's drain.
func (s *Scheduler) Resume(name string) {
	n := s.executors.node(name)
	n.draining = false
	for _, e := range inOrder(s.executors.byID) {
		if e.node == n {
			s.decommissioner.recommission(e, s.allocator.target)
		}
	}
}

func (d *decommissioner) stillWanted(m *move) bool {
	if m.stage != nil {
		return d.evacuation.isEvacuated(m.stage.outputs[m.position].Server)
	}
	return d.blocks.holders[m.block] == m.holder && m.holder.state == leaving
}

// migrate starts the moves that have somewhere to go, and dismisses the executors that have nothing left.
func (d *decommissioner) migrate() {
	for ; len(d.evacuation.moves) > 0; d.evacuation.moves = d.evacuation.moves[1:] {
		if m := d.evacuation.moves[0]; d.stillWanted(m) {
			to := d.destination()
			if to == nil {
				break
			}
			d.startMove(m, to)
		}
	}
	d.evacuation.leavers = slices.DeleteFunc(d.evacuation.leavers, func(e *executor) bool {
		if e.state == leaving && e.idle() && (!e.keepOutputs || e.outputs == 0) && (!e.keepBlocks || len(e.blocks) == 0) {
			d.dismiss(e, e.reason)
		}
		return e.state != leaving
	})
	d.vacating = slices.DeleteFunc(d.vacating, func(n *node) bool {
		vacated := n.draining && n.outputs == 0 && n.executors == 0
		if vacated {
			d.round.emit(Vacated{n.name})
		}
		return vacated || !n.draining
	})
}

func (d *decommissioner) destination() (best *executor) {
	for _, e := range d.executors.byID {
		if e.state != usable || e.incoming >= movesPerExecutor {
			continue
		}
		if best == nil || cmp.Or(e.incoming-best.incoming, int(e.id-best.id)) < 0 {
			best = e
		}
	}
	return best
}

func (d *decommissioner) startMove(m *move, to *executor) {
	d.round.lastAttempt++
	m.id, m.to = d.round.lastAttempt, to
	d.moving[m.id] = m
	to.incoming++
	if m.stage == nil {
		d.round.emit(MoveBlock{ID: m.id, To: to.id, From: m.holder.id, Block: m.block})
		return
	}
	m.from = m.stage.outputs[m.position]
	m.stage.busy++
	m.stage.written[to.node.name] = true
	d.round.emit(MoveOutput{ID: m.id, To: to.id, Stage: m.stage.id, Map: m.position, Output: m.from})
}

func (d *decommissioner) moved(id AttemptID, ok bool) {
	m := d.moving[id]
	if m == nil {
		return
	}
	delete(d.moving, id)
	m.to.incoming--
	d.executors.noteIdle(m.to)
	if m.stage != nil {
		m.stage.busy--
	}
	m.tries++
	switch {
	case m.stage != nil && m.stage.outputs[m.position] != m.from:
	case !ok && m.tries < maxMoveTries:
		d.evacuation.moves = append(d.evacuation.moves, m)
	case m.stage == nil:
		// If the new holder had room, it has said so by now.
		if d.stillWanted(m) {
			d.blocks.changed(m.holder.id, m.block, false)
		}
	case ok:
		d.outputs.place(m.stage, m.position, Output{Server: d.outputs.serverOf(m.to), Attempt: m.from.Attempt, writer: m.to.id})
	case d.stillWanted(m):
		d.outputs.undo(m.stage, m.position)
	}
}

func (d *decommissioner) disconnect(id ExecutorID, cause string) {
	e := d.executors.byID[id]
	if e == nil || e.state == disconnected {
		return
	}
	d.executors.setState(e, disconnected)
	for i, a := range inOrder(e.attempts) {
		if !a.killed && i < d.round.config.slots {
			e.suspects = append(e.suspects, a)
		}
		d.attempts.end(a, Lost, cause)
		d.graph.requeue(a.stage, a.position)
	}
	if e.outputs > 0 {
		d.graph.eachOutputAt(Server{e.node.name, e.id}.is, d.outputs.undo)
	}
	for block := range e.blocks {
		d.blocks.forget(block)
	}
	for _, m := range inOrder(d.moving) {
		if m.to == e {
			d.moved(m.id, false)
		}
	}
}

func (d *decommissioner) dismiss(e *executor, reason string) {
	d.disconnect(e.id, reason)
	delete(d.executors.byID, e.id)
	d.round.emit(Dismiss{Executor: e.id, Reason: reason})
}

// Moved records the end of a MoveOutput or MoveBlock. What can't be moved is left to be computed again.
func (s *Scheduler) Moved(id AttemptID, ok bool) { s.decommissioner.moved(id, ok) }

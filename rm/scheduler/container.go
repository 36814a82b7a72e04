package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/resource"
)

// Container is a handle on room that an application holds on a node.
type Container struct {
	// Owner is for the caller's own record. The other fields are read-only.
	Owner any
	App   *App
	Node  *Node
	AskID int64

	class          *class
	gang           *gang
	older, younger *Container
	eviction       *eviction
	seq            uint64
	started        time.Duration
	at             int32 // its index in Node.containers
	state          containerState
	// takeovers is how many times in a row its room was won by preemption.
	takeovers uint8
}

type containerState uint8

const (
	running containerState = iota
	warned
	killed
	released
)

type gang struct{ members []*Container }

// Shape returns what the container holds.
func (c *Container) Shape() resource.Amount { return c.class.amount }

// Master reports whether it was granted for an app master.
func (c *Container) Master() bool { return c.class.master }

// Gang reports whether it was granted as a member of a gang.
func (c *Container) Gang() bool { return c.class.gang }

// Started returns when it was granted.
func (c *Container) Started() time.Duration { return c.started }

// TimeLimit returns its ask's time limit, or zero.
func (c *Container) TimeLimit() time.Duration { return c.class.timeLimit }

func (c *Container) deadline() time.Duration { return endOf(c.started, c.class.timeLimit) }

// compareAge sorts the oldest first.
func compareAge(a, b *Container) int {
	return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.seq, b.seq))
}

// Recover books a container that an agent reports, even if that overbooks the node.
func (s *Scheduler) Recover(a *App, n *Node, spec ContainerSpec) *Container {
	class := s.classes.classFor(&Ask{Shape: spec.Shape, Master: spec.Master, Gang: spec.Gang, TimeLimit: spec.TimeLimit}, nil)
	if _, known := s.apps.all[a]; !known {
		s.apps.all[a] = struct{}{}
		s.apps.attach(a, a.leaf.path)
	}
	if a.waiting > 0 {
		s.admission.admit(a)
	}
	s.holds.dropOn(n)
	c := s.apps.book(a, n, class, spec.AskID, spec.Started)
	if spec.Gang {
		if a.recoveredGangs == nil {
			a.recoveredGangs = map[int64]*gang{}
		}
		c.gang = cmp.Or(a.recoveredGangs[spec.AskID], &gang{})
		c.gang.members = append(c.gang.members, c)
		a.recoveredGangs[spec.AskID] = c.gang
	}
	a.unsorted, s.round.changed = true, true
	s.queues.refresh(&a.group)
	return c
}

// book leaves it to the caller to refresh the application.
func (t *appTable) book(a *App, n *Node, class *class, askID int64, started time.Duration) *Container {
	c := &Container{App: a, Node: n, AskID: askID, class: class, seq: t.round.nextSeq(), started: started, at: int32(len(n.containers))}
	n.containers = append(n.containers, c)
	a.link(c)
	t.charge(c, 1)
	t.start(a, started)
	t.round.timers.set(c.deadline(), c.seq, c)
	return c
}

func (t *appTable) charge(c *Container, sign int) {
	shape := &c.class.shape
	for _, u := range c.App.totals {
		u.used.add(shape, sign)
		u.load.add(shape, sign)
		u.containers += sign
		if c.class.master {
			u.masters.add(shape, sign)
		}
	}
	c.Node.used.add(shape, sign)
	if c.class.master {
		c.Node.masters.add(shape, sign)
		t.nodes.countMasters(c.Node, c.App.spec.User, shape, sign)
		c.App.countMasters(shape, sign)
	}
	t.nodes.roomChanged(c.Node)
}

// Release frees a container's room. A second call does nothing.
func (s *Scheduler) Release(c *Container) {
	if c.state == released {
		return
	}
	a, n := c.App, c.Node
	if c.state == running {
		a.unlink(c)
	} else {
		c.setEvicting(false)
	}
	if c.eviction != nil && !s.evictor.setAside(c) {
		s.evictor.setTimer(c.eviction, Never)
	}
	c.state = released
	last := len(n.containers) - 1
	moved := n.containers[last]
	n.containers[c.at], moved.at = moved, c.at
	n.containers[last], n.containers = nil, n.containers[:last]
	if n.reservation != nil {
		n.reservation.hold.progressed = true
	}
	s.round.timers.cancel(c.deadline(), c.seq)
	s.apps.charge(c, -1)
	s.nodes.markDirty(n)
	s.queues.loosenAll(a)
	s.queues.refresh(&a.group)
	s.apps.forgetIfDone(a)
}

func (a *App) link(c *Container) {
	if c.older = a.youngest; c.older != nil {
		c.older.younger = c
	}
	a.youngest = c
}

func (a *App) unlink(c *Container) {
	if c.younger != nil {
		c.younger.older = c.older
	} else {
		a.youngest = c.older
	}
	if c.older != nil {
		c.older.younger = c.younger
	}
	c.older, c.younger = nil, nil
}

func (a *App) sortContainers() {
	var all []*Container
	for a.youngest != nil {
		all = append(all, a.youngest)
		a.unlink(a.youngest)
	}
	slices.SortFunc(all, compareAge)
	for _, c := range all {
		a.link(c)
	}
	a.unsorted = false
}

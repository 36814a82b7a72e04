package scheduler

import (
	"container/list"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/resource"
)

// selector is the nodes that an ask may use, whatever their size and load.
type selector struct {
	key     string
	labels  map[string]string
	avoided []string // sorted
	// missing is resources that no node has.
	missing []string
	nodes   nodeSet
}

// suits is allows, leaving aside what the application avoids for now.
func (sel *selector) suits(n *NodeSpec) bool {
	return len(sel.missing) == 0 && labelsSuit(sel.labels, n.Labels, n.Exclusive)
}

func (sel *selector) allows(n *NodeSpec) bool {
	_, avoided := slices.BinarySearch(sel.avoided, n.Name)
	return !avoided && sel.suits(n)
}

func labelsSuit(wanted, labels map[string]string, exclusive bool) bool {
	for key, value := range wanted {
		if has, ok := labels[key]; !ok || has != value {
			return false
		}
	}
	return !exclusive || len(wanted) > 0
}

func (s *Scheduler) selectorFor(spec *Ask, avoided, missing []string) *selector {
	want := selector{labels: spec.Labels, avoided: avoided, missing: missing}
	if len(want.labels)+len(avoided)+len(missing) > 0 {
		slices.Sort(missing)
		want.key = fmt.Sprintf("%q%q%q", want.labels, avoided, missing)
	}
	if sel := s.selectors[want.key]; sel != nil {
		return sel
	}
	sel := new(want)
	for slot, n := range s.nodes {
		sel.nodes.put(slot, n != nil && sel.allows(&n.spec))
	}
	s.selectors[sel.key] = sel
	return sel
}

// class is all asks for which the same room will do, so one search that fails answers for them all.
type class struct {
	classKey
	// id is its number in every classSet, while it has asks.
	id, asks int
	// need is what one grant takes: the shape, times the members of a gang.
	need   vector
	amount resource.Amount
	// The index's sets for the shape: room now, and room once victims are gone.
	free, freeing []*nodeSet
	holds         list.List // of *hold, oldest first

	reservations int
	// A reservation that gets nowhere for reservationTimeout is given up, and the class makes none until backoffUntil.
	reservationTimeout, backoffUntil time.Duration

	fitsRoster  uint64 // the rosterVersion at which it last proved to fit
	search      classSearch
	nodeReasons nodeReasons
}

type classKey struct {
	shape     vector
	selector  *selector
	members   int
	gang      bool
	master    bool
	timeLimit time.Duration
	masterPlace
}

// Classes and selectors outlive their asks, since a selector costs a pass over the nodes. This many idle ones are kept.
const idleClasses = 256

// classFor takes a nil application for a class that will not be granted.
func (s *Scheduler) classFor(spec *Ask, a *App) *class {
	var avoided []string
	if a != nil {
		avoided = a.avoided
	}
	if max(len(s.classes), len(s.selectors)) > 2*len(s.classByID)+idleClasses {
		s.forgetIdleClasses()
	}
	shape, missing := s.names.vector(spec.Shape)
	key := classKey{shape: shape, selector: s.selectorFor(spec, avoided, missing), members: 1,
		gang: spec.Gang, master: spec.Master, timeLimit: spec.TimeLimit}
	if spec.Gang {
		key.members = max(spec.Count, 1)
	}
	if spec.Master && a != nil {
		key.masterPlace = s.masterPlaceOf(a)
	}
	c := s.classes[key]
	if c == nil {
		c = &class{classKey: key, amount: spec.Shape, free: s.free.setsFor(&shape), freeing: s.freeing.setsFor(&shape)}
		c.need.add(&shape, key.members)
		if len(missing) == 0 { // otherwise the key doesn't tell how much of them it needs
			s.classes[key] = c
		}
	}
	return c
}

func (s *Scheduler) forgetIdleClasses() {
	maps.DeleteFunc(s.classes, func(_ classKey, c *class) bool { return c.asks == 0 })
	clear(s.selectors)
	for _, c := range s.classByID {
		if c != nil {
			s.selectors[c.selector.key] = c.selector
		}
	}
}

// joinClass counts an ask. Ids are reused lowest first, which keeps the sets short.
func (s *Scheduler) joinClass(c *class) {
	if c.asks++; c.asks > 1 {
		return
	}
	if c.id = slices.Index(s.classByID, nil); c.id < 0 {
		c.id, s.classByID = len(s.classByID), append(s.classByID, nil)
	}
	s.classByID[c.id] = c
	s.open.add(c.id)
}

func (s *Scheduler) leaveClass(c *class) {
	if c.asks--; c.asks > 0 {
		return
	}
	s.classByID[c.id] = nil
	s.open.remove(c.id)
	s.closed.remove(c.id)
	for len(s.classByID) > 0 && s.classByID[len(s.classByID)-1] == nil {
		s.classByID = s.classByID[:len(s.classByID)-1]
	}
}

// closeClass records that there is no room for c.
func (s *Scheduler) closeClass(c *class) {
	s.open.remove(c.id)
	s.closed.add(c.id)
}

func (s *Scheduler) openClass(c *class) {
	s.closed.remove(c.id)
	s.open.add(c.id)
}

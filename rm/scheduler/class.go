package scheduler

import (
	"container/list"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bobbin/bobbin/internal/resource"
)

// classTable holds the classes, and knows for which of them a search for room would be in vain.
type classTable struct {
	nodes *nodeTable

	// selectors and byKey also have some that no ask uses at present.
	selectors map[string]*selector
	byKey     map[classKey]*class
	// byID has just the classes with asks, and no nil at its end.
	byID []*class
	// Each of those is in one of these sets: closed while it is known that no clean node has room for it, else open.
	open, closed classSet
}

func (t *classTable) selectorFor(spec *Ask, avoided, missing []string) *selector {
	want := selector{labels: spec.Labels, avoided: avoided, missing: missing}
	if len(want.labels)+len(avoided)+len(missing) > 0 {
		slices.Sort(missing)
		want.key = fmt.Sprintf("%q%q%q", want.labels, avoided, missing)
	}
	if sel := t.selectors[want.key]; sel != nil {
		return sel
	}
	sel := new(want)
	if len(missing) > 0 {
		sel.sets = append(sel.sets, &nodeSet{})
	} else if len(sel.labels) == 0 {
		sel.sets = append(sel.sets, &t.nodes.shared)
	}
	for key, value := range sel.labels {
		sel.sets = append(sel.sets, &t.nodes.labels.acquire(label{key, value}).nodes)
	}
	t.selectors[sel.key] = sel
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
	// The nodes that suit it and have room for the shape: now, and once victims are gone. Some may be avoided.
	free, freeing nodeQuery
	holds         list.List // of *hold, oldest first

	reservations int
	// A reservation that gets nowhere for reservationTimeout is given up, and the class makes none until backoffUntil.
	reservationTimeout, backoffUntil time.Duration

	fitsRoster  uint64 // the nodes' version at which it last proved to fit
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

// Classes and selectors outlive their asks, since the same ask is often made again. This many idle ones are kept.
const idleClasses = 256

// classFor takes a nil application for a class that will not be granted.
func (t *classTable) classFor(spec *Ask, a *App) *class {
	var avoided []string
	if a != nil {
		avoided = a.avoided
	}
	if max(len(t.byKey), len(t.selectors)) > 2*len(t.byID)+idleClasses {
		t.forgetIdle()
	}
	shape, missing := t.nodes.names.vector(spec.Shape)
	key := classKey{shape: shape, selector: t.selectorFor(spec, avoided, missing), members: 1,
		gang: spec.Gang, master: spec.Master, timeLimit: spec.TimeLimit}
	if spec.Gang {
		key.members = max(spec.Count, 1)
	}
	if spec.Master && a != nil {
		key.masterPlace = t.masterPlaceOf(a)
	}
	c := t.byKey[key]
	if c == nil {
		c = &class{classKey: key, amount: spec.Shape,
			free: t.nodes.free.query(&shape, key.selector.sets), freeing: t.nodes.freeing.query(&shape, key.selector.sets)}
		c.need.add(&shape, key.members)
		if len(missing) == 0 { // otherwise the key doesn't tell how much of them it needs
			t.byKey[key] = c
		}
	}
	return c
}

func (t *classTable) forgetIdle() {
	maps.DeleteFunc(t.byKey, func(_ classKey, c *class) bool { return c.asks == 0 })
	idle := t.selectors
	t.selectors = map[string]*selector{}
	for _, c := range t.byID {
		if c != nil {
			t.selectors[c.selector.key] = c.selector
			delete(idle, c.selector.key)
		}
	}
	for _, sel := range idle {
		for key, value := range sel.labels {
			t.nodes.labels.release(label{key, value})
		}
	}
}

// join counts an ask. Ids are reused lowest first, which keeps the sets short.
func (t *classTable) join(c *class) {
	if c.asks++; c.asks > 1 {
		return
	}
	if c.id = slices.Index(t.byID, nil); c.id < 0 {
		c.id, t.byID = len(t.byID), append(t.byID, nil)
	}
	t.byID[c.id] = c
	t.open.add(c.id)
}

func (t *classTable) leave(c *class) {
	if c.asks--; c.asks > 0 {
		return
	}
	t.byID[c.id] = nil
	t.open.remove(c.id)
	t.closed.remove(c.id)
	for len(t.byID) > 0 && t.byID[len(t.byID)-1] == nil {
		t.byID = t.byID[:len(t.byID)-1]
	}
}

// markClosed records that there is no room for c.
func (t *classTable) markClosed(c *class) {
	t.open.remove(c.id)
	t.closed.add(c.id)
}

func (t *classTable) markOpen(c *class) {
	t.closed.remove(c.id)
	t.open.add(c.id)
}

package cluster

import "github.com/bobbin/bobbin/internal/ids"

const pageSize = 8

// page has an application's containers with consecutive ids. They mostly come and go together, so they share
// one entry in a map and one copy of what their ids have in common. That halves what a container costs.
type page struct {
	application *application
	// first is the id for slot 0.
	first ids.Container
	slots [pageSize]*container
}

// pageKey is a page's first id, within its application.
type pageKey struct {
	epoch, sequence int64
	attempt         int32
}

func pageOf(id ids.Container) (key pageKey, slot uint8) {
	slot = uint8(uint64(id.Sequence) % pageSize)
	return pageKey{id.Epoch, id.Sequence - int64(slot), id.Attempt}, slot
}

// container returns nil for one that the application doesn't have. a may be nil.
func (a *application) container(id ids.Container) *container {
	if a == nil || id.Application != a.number {
		return nil
	}
	key, slot := pageOf(id)
	if p := a.pages[key]; p != nil {
		return p.slots[slot]
	}
	return nil
}

func (a *application) track(id ids.Container, n *node, master bool) *container {
	key, slot := pageOf(id)
	p := a.pages[key]
	if p == nil {
		id.Sequence = key.sequence
		p = &page{application: a, first: id}
		a.pages[key] = p
	}
	c := &container{page: p, slot: slot, node: n, master: master}
	p.slots[slot] = c
	a.containers.add(c)
	n.containers.add(c)
	n.host(a)
	return c
}

func (c *container) tracked() bool { return c.slots[c.slot] == c }

func (c *container) untrack() {
	a := c.application
	if c.slots[c.slot] = nil; c.slots == [pageSize]*container{} {
		key, _ := pageOf(c.first)
		delete(a.pages, key)
	}
	delete(a.notices, c)
	a.containers.remove(c)
	c.node.containers.remove(c)
}

// side says whose list it is.
type side int8

const (
	ofNode side = iota
	ofApplication
)

// containerList is a node's or an application's. A backward walk may remove the one that it is at.
type containerList struct {
	all  []*container
	side side
}

func (l *containerList) add(c *container) {
	c.index[l.side], l.all = int32(len(l.all)), append(l.all, c)
}

func (l *containerList) remove(c *container) {
	at, last := c.index[l.side], len(l.all)-1
	moved := l.all[last]
	l.all[at], moved.index[l.side] = moved, at
	l.all[last], l.all = nil, l.all[:last]
}

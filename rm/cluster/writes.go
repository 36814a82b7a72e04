package cluster

import "github.com/bobbin/bobbin/rm/records"

// Write is changes to store in one transaction. With none it only waits for the writes before it.
type Write struct {
	Changes []records.Change
	// Refusable writes fail while etcd is full, and the others wait.
	Refusable bool
	// ID, unless 0, asks for a Stored event.
	ID int64
}

// Stored says that a write is in etcd or, with Err, that it never will be. A write whose fate is unknown ends the term.
type Stored struct {
	ID  int64
	Err error
}

// pendingWrites has what is to follow each write that is on its way.
type pendingWrites struct {
	then   map[int64]func(error)
	lastID int64
}

func (w *pendingWrites) await(then func(error)) int64 {
	w.lastID++
	w.then[w.lastID] = then
	return w.lastID
}

func (e Stored) apply(c *Cluster) error {
	then := c.writes.then[e.ID]
	delete(c.writes.then, e.ID)
	then(e.Err)
	return nil
}

// write stores changes, however long that takes, and then calls stored, unless that is nil.
func (c *Cluster) write(stored func(), changes ...records.Change) {
	w := Write{Changes: changes}
	if stored != nil {
		w.ID = c.writes.await(func(error) { stored() })
	}
	c.out.Writes = append(c.out.Writes, w)
}

// try is write for changes that may be refused.
func (c *Cluster) try(done func(error), changes ...records.Change) {
	c.out.Writes = append(c.out.Writes, Write{Changes: changes, Refusable: true, ID: c.writes.await(done)})
}

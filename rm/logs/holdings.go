package logs

import (
	"math/rand/v2"
	"sync"
	"time"
)

// holdings lists the copies that are growing on this manager. It does no I/O.
type holdings struct {
	mu sync.Mutex
	// holder is LogAllowance.Holder.
	holder uint64
	// nodes is the cluster's size as the leader last gave it, or 0.
	nodes int64
	// copies is by application and then by node, and has no empty map.
	copies map[string]map[string]*heldCopy
}

// heldCopy is what one node has copied here of one application's logs.
type heldCopy struct {
	application, node string
	// holdings.mu guards these. heard is when the node last named it, or zero for one that an earlier process left.
	// checked is when the leader last said that the node hosts the application, among so many in all.
	heard, checked time.Time
	among          int64
	// sentNs is as in HeldCopies. It orders two managers' copies, which heard can't: a call may wait long for a frozen manager.
	sentNs int64

	// mu is held while its file is written, and guards the rest. intact says that the file ends with a whole piece.
	mu     sync.Mutex
	intact bool
	room   int64
}

// add needs mu.
func (h *holdings) add(application, node string) *heldCopy {
	if h.copies == nil {
		h.copies = map[string]map[string]*heldCopy{}
	}
	if h.copies[application] == nil {
		h.copies[application] = map[string]*heldCopy{}
	}
	if h.copies[application][node] == nil {
		h.copies[application][node] = &heldCopy{application: application, node: node}
	}
	return h.copies[application][node]
}

// inherit lists a copy that is on disk.
func (h *holdings) inherit(application, node string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.add(application, node)
}

// hear notes that a node has named a copy. It returns nil for one that isn't held, and otherwise what the leader last said of it.
func (h *holdings) hear(application, node string) (_ *heldCopy, checked time.Time, among int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.copies[application][node]
	if c == nil {
		return nil, checked, 0
	}
	c.heard = time.Now()
	return c, c.checked, c.among
}

// check takes in the leader's word on one application.
func (h *holdings) check(application, node string, hosted bool, among int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if hosted {
		c := h.add(application, node)
		c.heard, c.checked, c.among = time.Now(), time.Now(), among
	} else if c := h.copies[application][node]; c != nil {
		c.checked = time.Time{}
	}
}

// stamp notes when a node sent output.
func (h *holdings) stamp(c *heldCopy, sentNs int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c.sentNs = max(c.sentNs, sentNs)
}

// state returns a copy's stamp, and whether it has gone unnamed since then.
func (h *holdings) state(c *heldCopy, since time.Time) (sentNs int64, silent bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return c.sentNs, c.heard.Before(since)
}

// size returns the holder and the cluster's size. It first takes up nodes, unless that is 0.
func (h *holdings) size(nodes int64) (uint64, int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holder == 0 {
		h.holder = rand.Uint64() | 1
	}
	if nodes > 0 {
		h.nodes = nodes
	}
	return h.holder, h.nodes
}

// silentSince returns the copies that no node has named since then.
func (h *holdings) silentSince(since time.Time) (silent []*heldCopy) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, byNode := range h.copies {
		for _, c := range byNode {
			if c.heard.Before(since) {
				silent = append(silent, c)
			}
		}
	}
	return silent
}

// list returns the stamps of an application's copies, or only of one node's, with 0 for those unnamed since then.
func (h *holdings) list(application, node string, since time.Time) map[string]int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	copies, stamps := h.copies[application], map[string]int64{}
	if node != "" {
		copies = map[string]*heldCopy{node: copies[node]}
	}
	for node, c := range copies {
		if c == nil {
			continue
		}
		if stamps[node] = c.sentNs; c.heard.Before(since) {
			stamps[node] = 0
		}
	}
	return stamps
}

// forget takes a copy off the list, unless it has been named since then.
func (h *holdings) forget(c *heldCopy, since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if byNode := h.copies[c.application]; byNode[c.node] == c && c.heard.Before(since) {
		if delete(byNode, c.node); len(byNode) == 0 {
			delete(h.copies, c.application)
		}
	}
}

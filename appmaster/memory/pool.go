// Package memory is Spark's unified memory model: one pool for each executor, shared by running tasks and cached blocks.
//
// The pool only keeps accounts. An operator asks its Task before it grows and spills if refused; the cache asks the
// Pool before it keeps a block. Tasks evict cached blocks down to the protected size; the cache never takes from tasks.
package memory

import (
	"context"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
)

// Pool is an executor's memory. It is safe for concurrent use.
type Pool struct {
	layout Layout
	evict  func(bytes int64) int64

	mu                 sync.Mutex
	execution, storage int64
	active             int           // tasks that hold or await memory
	changed            chan struct{} // closed when a waiting task should look again; nil if none waits
}

// NewPool returns an empty pool. Tasks call evict, with no lock held, to have at least that many bytes of cached
// blocks dropped or moved to disk. It calls ReleaseStorage for them and returns how many it freed. It may be nil.
func NewPool(layout Layout, evict func(bytes int64) (freed int64)) *Pool {
	return &Pool{layout: layout, evict: evict}
}

// AcquireStorage takes free memory for a cached block, or reports that there is too little. The cache may then evict
// blocks of its own and try again.
func (p *Pool) AcquireStorage(bytes int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if bytes > p.free() {
		return false
	}
	p.storage += bytes
	return true
}

// ReleaseStorage gives back what AcquireStorage took.
func (p *Pool) ReleaseStorage(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.storage -= bytes
	p.wake()
}

// Used returns the bytes that tasks and cached blocks hold.
func (p *Pool) Used() (execution, storage int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.execution, p.storage
}

func (p *Pool) free() int64 { return int64(p.layout.Pool) - p.execution - p.storage }

func (p *Pool) wake() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// Task is one running task's account, for use by one goroutine at a time.
type Task struct {
	pool       *Pool
	held, peak int64
	active     bool
	waited     bool // in vain, so it waits no more
}

// NewTask opens an account, which must be closed. It counts towards the shares only once it asks for memory.
func (p *Pool) NewTask() *Task { return &Task{pool: p} }

// Acquire takes bytes more, or reports that the task must spill. With N active tasks, each may hold 1/N of what the
// cache doesn't protect. A task that has less than half that share waits a while for others to spill or end.
func (t *Task) Acquire(ctx context.Context, bytes int64) bool {
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if !t.active {
		t.active = true
		p.active++
		p.wake()
	}
	for ctx.Err() == nil {
		share := int64(p.layout.TaskShare(p.active, conf.Size(p.storage)))
		if t.held+bytes > share {
			break
		}
		if bytes <= p.free() {
			t.held += bytes
			t.peak = max(t.peak, t.held)
			p.execution += bytes
			return true
		}
		if p.reclaim(bytes-p.free()) || bytes <= p.free() {
			continue
		}
		if t.held >= share/2 || t.held == p.execution || t.waited {
			break
		}
		t.waited = !p.wait(ctx)
	}
	t.leaveIfIdle()
	return false
}

// reclaim evicts unprotected cached blocks and reports whether that freed anything. It unlocks the pool meanwhile.
func (p *Pool) reclaim(bytes int64) bool {
	bytes = min(bytes, p.storage-int64(p.layout.Protected))
	if bytes <= 0 || p.evict == nil {
		return false
	}
	p.mu.Unlock()
	defer p.mu.Lock()
	return p.evict(bytes) > 0
}

// wait reports whether anything changed. It gives up, since the task that holds the memory may in turn be waiting for
// this one: for it to deliver its rows first, say.
func (p *Pool) wait(ctx context.Context) bool {
	const timeout = 5 * time.Second
	if p.changed == nil {
		p.changed = make(chan struct{})
	}
	changed := p.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-changed:
		return true
	case <-ctx.Done():
	case <-time.After(timeout):
	}
	return false
}

func (t *Task) leaveIfIdle() {
	if t.active && t.held == 0 {
		t.active = false
		t.pool.active--
	}
}

// Release gives back bytes that Acquire took.
func (t *Task) Release(bytes int64) {
	if bytes == 0 {
		return
	}
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	t.held -= bytes
	p.execution -= bytes
	t.leaveIfIdle()
	p.wake()
}

// Close gives back all that the task still holds.
func (t *Task) Close() { t.Release(t.held) }

// Peak is the most that the task has held.
func (t *Task) Peak() int64 { return t.peak }

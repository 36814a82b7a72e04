package memory

import "github.com/bobbin/bobbin/internal/conf"

// Reserved is the part of the heap that is never in the pool.
const Reserved = 300 * conf.MiB

// Layout divides an executor's heap.
type Layout struct {
	// Pool is what running tasks and cached blocks share.
	Pool conf.Size
	// Protected is the part of the pool from which tasks can't evict cached blocks.
	Protected conf.Size
}

// NewLayout applies spark.memory.fraction and spark.memory.storageFraction to a heap.
func NewLayout(heap conf.Size, fraction, storageFraction float64) Layout {
	pool := float64(heap-Reserved) * fraction
	return Layout{Pool: conf.Size(pool), Protected: conf.Size(pool * storageFraction)}
}

// TaskShare is the most that each of that many running tasks may hold, with cached bytes in the cache.
func (l Layout) TaskShare(tasks int, cached conf.Size) conf.Size {
	return (l.Pool - min(cached, l.Protected)) / conf.Size(tasks)
}

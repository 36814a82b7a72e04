package isolate

import (
	"os"
	"sync"
	"time"
)

const sampleEvery = 500 * time.Millisecond

// cacheless takes the page cache out of a cgroup's peak. The kernel counts it, so any container that reads or
// writes large files would seem to have reached its limit, and no kernel keeps a peak without it.
type cacheless struct {
	mu        sync.Mutex
	own, file int64 // the most seen of each
}

// sample reads memory.stat, whose names differ between v1 and v2.
func (p *cacheless) sample(dir string) {
	text, _ := os.ReadFile(dir + "/memory.stat") // a cgroup that is gone adds nothing
	field := func(prefix string) int64 { return number(string(text), prefix) }
	shared := field("shmem ")
	p.mu.Lock()
	defer p.mu.Unlock()
	p.own = max(p.own, field("rss ")+field("anon ")+shared)
	p.file = max(p.file, field("cache ")+field("file ")-shared)
}

func (p *cacheless) watch(dir string) (stop func()) {
	return poll(sampleEvery, func() bool { p.sample(dir); return false }, nil)
}

// sampled stands in for the peak where the kernel keeps none.
func (p *cacheless) sampled(dir string) int64 {
	p.sample(dir)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.own
}

// of corrects the kernel's peak. A small one is not worth the reading.
func (p *cacheless) of(dir string, peak int64) int64 {
	if peak < sparePeak {
		return peak
	}
	p.sample(dir)
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.own, peak-p.file)
}

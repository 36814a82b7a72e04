//go:build linux

package load

import (
	"slices"
	"sync"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
)

// Delays are every measurement, in order of length, so that their percentiles are exact.
type Delays []time.Duration

// At returns the delay that this part of them don't exceed: 0.5 for the median, 1 for the longest.
func (d Delays) At(part float64) time.Duration { return d[int(part*float64(len(d)-1))] }

// Recorder collects delays. It is safe for concurrent use.
type Recorder struct {
	mu  sync.Mutex
	all Delays
}

// Add records one.
func (r *Recorder) Add(delay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.all = append(r.all, delay)
}

// Count returns how many there are.
func (r *Recorder) Count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.all)
}

// Take returns them, and forgets them.
func (r *Recorder) Take() Delays {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := r.all
	r.all = nil
	slices.Sort(all)
	return all
}

// Offer calls work rate times a second for length, with the time at which each call was due, and returns how many
// calls it made. Work that waits for an answer needs a goroutine of its own.
func Offer(rate float64, length time.Duration, work func(n int, due time.Time)) int {
	total, start := int(rate*length.Seconds()), time.Now()
	for n := range total {
		due := start.Add(time.Duration(float64(n) / rate * float64(time.Second)))
		time.Sleep(time.Until(due))
		work(n, due)
	}
	return total
}

// Outcome is how the leader coped with work that was offered.
type Outcome struct {
	Delays Delays
	// Rate is how many were done a second, and Cores how many the leader used meanwhile.
	Rate, Cores float64
	// PeakMiB is the most memory that the leader has had resident since it started.
	PeakMiB float64
}

// measure runs offer, and waits until done holds as many delays as that says are due, and as many grants have reached nodes.
func (c *Cluster) measure(done *Recorder, offer func() int) Outcome {
	c.T.Helper()
	leader := c.PID(c.Status().Leader)
	c.collectGarbage()
	granted := c.agents.grants.Load()
	start, used := time.Now(), cluster.CPUTime(leader)
	total := offer()
	c.await("all that was offered is done", func() bool { return done.Count() == total && int(c.agents.grants.Load()-granted) >= total })
	took := time.Since(start).Seconds()
	return Outcome{
		Rate: float64(total) / took, Cores: (cluster.CPUTime(leader) - used).Seconds() / took,
		PeakMiB: cluster.MemoryMiB(leader, "VmHWM"), Delays: done.Take(),
	}
}

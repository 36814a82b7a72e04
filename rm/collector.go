package rm

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/bobbin/bobbin/internal/pause"
)

const (
	// Up to this, heap and stacks may double between collections. It leaves room within 1 GiB for all else.
	freeMemory = 900 << 20
	// Past that, there is room for this long's garbage, and at least leastPercent. A collection then costs most of a second.
	garbageTime  = 3 * time.Second
	leastPercent = 10
)

// paceCollector keeps a large manager's garbage in step with how fast it is made, until ctx is done. Go would let the heap
// double, though nearly all of it lives long. Under a fixed limit, a burst would spend its time in the collector.
func paceCollector(ctx context.Context) {
	samples := []metrics.Sample{
		{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: "/gc/scan/stack:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
	}
	read := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	metrics.Read(samples)
	percent := int64(100)
	for last, interval := time.Now(), time.Second; pause.For(ctx, interval); last = time.Now() {
		cycles, allocated := read(0), read(1)
		metrics.Read(samples)
		collected, live, scannedStacks, stacks := read(0) > cycles, read(2), read(3), read(4)
		garbage := int64(float64(read(1)-allocated) * garbageTime.Seconds() / time.Since(last).Seconds())
		wanted := 100 * max(garbage, freeMemory-live-stacks) / max(live+scannedStacks, 1)
		// A change stops the world, so it goes in steps. Lowered in mid-cycle, it would stall all who allocate.
		if wanted = min(max(wanted/leastPercent, 1)*leastPercent, 100); wanted > percent || wanted < percent && collected {
			percent = wanted
			debug.SetGCPercent(int(percent))
		}
		if interval = time.Second; live+stacks > freeMemory/2 {
			interval /= 10
		}
	}
}

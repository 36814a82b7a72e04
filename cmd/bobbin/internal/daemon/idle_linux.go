package daemon

import (
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	idleCheck = time.Second
	// A daemon is idle when it allocates less than this between checks.
	idleBytes = 64 << 10
	// Shrinking costs a collection, so a large heap is left to the runtime.
	largeHeap = 256 << 20
)

// shrinkWhenIdle gives back what a start or a burst of work has left resident: freed heap, which the runtime would
// keep for minutes, and the parts of the binary that belong to other daemons but were paged in by their packages' init.
func shrinkWhenIdle() {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	allocated := func() uint64 {
		metrics.Read(samples)
		return samples[0].Value.Uint64()
	}
	before, worked := allocated(), true
	for range time.Tick(idleCheck) {
		now := allocated()
		if now-before >= idleBytes {
			worked = true
		} else if worked && samples[1].Value.Uint64() < largeHeap {
			debug.FreeOSMemory()
			unmapCleanPages()
			now, worked = allocated(), false
		}
		before = now
	}
}

// unmapCleanPages leaves the pages in the page cache, so one that is needed again costs a minor fault.
func unmapCleanPages() {
	text, _ := os.ReadFile("/proc/self/smaps") // Without it the daemon is only larger.
	var start, end uintptr
	var readOnlyFile bool
	for line := range strings.Lines(string(text)) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			readOnlyFile = err == nil && (fields[1] == "r--p" || fields[1] == "r-xp") && fields[4] != "0"
		// Anonymous pages in a file's mapping have been written to, as by relocation, and exist nowhere else.
		case readOnlyFile && len(fields) > 1 && fields[0] == "Anonymous:" && fields[1] == "0":
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}

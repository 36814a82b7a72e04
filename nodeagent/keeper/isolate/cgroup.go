package isolate

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"syscall"
)

// cgroup is what v1 and v2 have in common.
type cgroup struct {
	at     Home
	limits Limits
	peak   *cacheless
}

func (h Home) cgroup(name string, limits Limits) cgroup {
	return cgroup{h.child(name), limits, new(cacheless)}
}

// setting is a value for a cgroup's file. An optional one is skipped where the kernel lacks the file.
type setting struct {
	dir, file string
	value     int64
	optional  bool
}

func (c cgroup) create(settings ...setting) error {
	for _, dir := range c.at.dirs() {
		if err := mkdir(dir); err != nil {
			return err
		}
	}
	for _, s := range append(settings, setting{c.at.PIDs, "pids.max", c.limits.Processes, true}) {
		if s.dir == "" {
			continue
		}
		err := write(s.dir, s.file, strconv.FormatInt(s.value, 10))
		if err != nil && (!s.optional || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	return nil
}

// weight gives a container with no core a quarter of one, so that it still makes progress.
func (c cgroup) weight(perCore, highest int64) int64 {
	return min(max(c.limits.Cores*perCore, perCore/4), highest)
}

func (c cgroup) Signal(sig syscall.Signal) {
	if sig == syscall.SIGKILL && c.at.PIDs != "" {
		_ = write(c.at.PIDs, "pids.max", "0") // so that forking can't outrun the killing
	}
	for _, pid := range c.Members() {
		_ = syscall.Kill(pid, sig) // it may have just gone
	}
}

func (c cgroup) Members() (pids []int) {
	for _, dir := range tree(c.at.Memory) {
		pids = append(pids, members(dir)...)
	}
	return pids
}

// usage is given the kernel's peak, whether an OOM killer struck, and whether the cgroup's own limit was reached.
func (c cgroup) usage(peak int64, killed, atLimit bool) Usage {
	used := Usage{
		PeakBytes: peak, charged: peak, OverMemory: killed, NodeOutOfMemory: killed && !atLimit,
		OverProcesses: c.at.PIDs != "" && counter(c.at.PIDs, "pids.events", "max ") > 0,
	}
	if !killed || !atLimit {
		used.PeakBytes = c.peak.of(c.at.Memory, peak)
	}
	return used
}

func (c cgroup) Remove() error {
	if err := c.at.Remove(); !errors.Is(err, ErrBusy) {
		return err
	}
	for _, top := range c.at.dirs() {
		for _, dir := range slices.Backward(tree(top)[1:]) {
			_ = syscall.Rmdir(dir) // one that stays keeps the top busy
		}
	}
	return c.at.Remove()
}

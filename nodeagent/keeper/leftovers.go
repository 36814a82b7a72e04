package keeper

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"go.uber.org/zap"

	"github.com/bobbin/bobbin/nodeagent/keeper/isolate"
)

// A filter is a process that reads a pipe, as tee does after `exec > >(tee log)`. It may hold the last of the first
// process's output, so it has filterTimeout to finish, unless it neither prints nor computes for filterIdle.
const (
	filterTimeout = 30 * time.Second
	filterIdle    = 2 * time.Second
	filterPoll    = 50 * time.Millisecond
)

// empty kills whatever outlives both the first process and the deadline, and removes the group.
func (c *container) empty(deadline time.Time) isolate.Usage {
	var overProcesses bool
	for pause, first := time.Millisecond, true; ; pause, first = min(2*pause, time.Second), false {
		orphan := c.keeper.children.nextOrphan()
		usage := c.group.Usage()
		// A fork refused later can't be why the first process failed, and killing may itself forbid forks.
		if first {
			overProcesses = usage.OverProcesses
		}
		usage.OverProcesses = overProcesses
		if err := c.group.Remove(); !errors.Is(err, isolate.ErrBusy) {
			if err != nil {
				c.keeper.log.Warn("a cgroup is left behind", zap.Error(err))
			}
			return usage
		}
		switch left := time.Until(deadline); {
		case left > 0:
			pause = min(pause, left)
		case first && deadline.IsZero():
			c.awaitFilters()
			fallthrough
		default:
			c.group.Signal(syscall.SIGKILL)
		}
		select {
		case <-orphan:
		case <-time.After(pause):
		}
	}
}

// awaitFilters kills the other leftovers, so that the filters' input ends, and gives the filters time to print it.
func (c *container) awaitFilters() {
	k := c.keeper
	for waited, idle := time.Duration(0), time.Duration(0); idle < filterIdle; {
		orphan, began := k.children.nextOrphan(), time.Now()
		left, computing := killAllButFilters(c.group.Members())
		if !left {
			return
		}
		select {
		case <-orphan:
		case <-time.After(filterPoll):
		}
		k.mu.Lock()
		held, stopped, printedAt := c.held > 0, c.Stop != nil || k.closing, c.printedAt
		k.mu.Unlock()
		if !held {
			waited += time.Since(began)
		}
		if idle += time.Since(began); held || computing || slices.ContainsFunc(printedAt[:], began.Before) {
			idle = 0
		}
		if stopped || c.overLimit.Load() || waited > filterTimeout {
			for stream, at := range printedAt {
				c.cutOff[stream] = held || time.Since(at) < filterIdle
			}
			return
		}
	}
}

// killAllButFilters spares a filter's own children too. It reports whether any is left, and whether one is at work.
func killAllButFilters(pids []int) (left, computing bool) {
	stats := map[int]procfs.ProcStat{}
	for _, pid := range pids {
		if proc, err := procfs.NewProc(pid); err == nil {
			stats[pid], _ = proc.Stat() // it may have just gone
		}
	}
	var spared func(pid int) bool
	spared = func(pid int) bool {
		stat, member := stats[pid]
		return member && (readsPipe(pid) || spared(stat.PPID))
	}
	for pid, stat := range stats {
		if spared(pid) {
			left, computing = true, computing || stat.State == "R" || stat.State == "D"
		} else {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just gone
		}
	}
	return left, computing
}

// readsPipe looks beyond standard input, since a shell may have forked a filter that has not yet moved its pipe there.
func readsPipe(pid int) bool {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	// Standard input comes last, so a pipe that is moved there meanwhile is still seen.
	for _, link := range slices.Backward(links) {
		target, _ := os.Readlink(link)
		if info, err := os.Lstat(link); err == nil && strings.HasPrefix(target, "pipe:") && info.Mode()&0o400 != 0 {
			return true
		}
	}
	return false
}

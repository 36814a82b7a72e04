package isolate

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// v2 allows no process in a cgroup that hands controllers down. So the keeper lives in one leaf of its service's
// cgroup, and systemd runs the service's other commands in another.
const keeperLeaf, systemdLeaf = "keeper", ".control"

func makeV2Home(own, home string) error {
	available, err := read(own, "cgroup.controllers")
	if err != nil {
		return err
	}
	// A user's session is often handed no cpu controller; memory is the one that can't be done without.
	enable := "+memory"
	for _, controller := range strings.Fields(available) {
		if controller == "cpu" || controller == "pids" {
			enable += " +" + controller
		}
	}
	if aloneIn(own) {
		leaf := filepath.Join(own, keeperLeaf)
		if err := errors.Join(mkdir(leaf), write(leaf, "cgroup.procs", "0")); err != nil {
			return err
		}
	}
	if err := write(own, "cgroup.subtree_control", enable); err != nil {
		return err
	}
	return errors.Join(mkdir(home), write(home, "cgroup.subtree_control", enable))
}

func aloneIn(dir string) bool { return slices.Equal(members(dir), []int{os.Getpid()}) }

// ReleaseControllers lets the keeper's service start again in a cgroup that outlives it, as one does that holds a
// process that can't be killed. systemd puts the next keeper there, which v2 refuses while controllers are handed down.
// It lifts every container's limits, so it acts only for a caller that is alone in one of the service's two leaves.
func ReleaseControllers() error {
	own, err := OwnCgroups()
	if err != nil || own.Kind != CgroupV2 || !aloneIn(own.Memory+"/"+keeperLeaf) && !aloneIn(own.Memory+"/"+systemdLeaf) {
		return nil // With no cgroups there is nothing to release.
	}
	// A controller can't be disabled while a child hands it down.
	for _, dir := range slices.Backward(tree(own.Memory)) {
		enabled, _ := read(dir, "cgroup.subtree_control") // a cgroup that is gone has none
		for controller := range strings.FieldsSeq(enabled) {
			err = errors.Join(err, write(dir, "cgroup.subtree_control", "-"+controller))
		}
	}
	return err
}

type v2Group struct{ cgroup }

func (g v2Group) Create() error {
	dir := g.at.Memory
	return g.create(
		setting{dir, "memory.max", g.limits.MemoryBytes, false},
		setting{dir, "memory.swap.max", 0, true},
		setting{dir, "memory.oom.group", 1, true},
		setting{dir, "cpu.weight", g.weight(100, 10000), true},
	)
}

func (g v2Group) Start(attr *syscall.SysProcAttr, fork func() error) error {
	fd, err := open(g.at.Memory, ".", unix.O_PATH)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	attr.UseCgroupFD, attr.CgroupFD = true, fd
	return fork()
}

// Watch kills what the kernel leaves: before Linux 4.19, which brought memory.oom.group, all but one process.
func (g v2Group) Watch(kill func()) func() {
	every := sampleEvery
	if _, kept := g.kernelsPeak(); !kept {
		every = measureEvery
	}
	return poll(every, func() bool {
		g.peak.sample(g.at.Memory)
		return counter(g.at.Memory, "memory.events", "oom_kill ") > 0
	}, kill)
}

// Signal prefers cgroup.kill, from Linux 5.14, which no fork can outrun and no reused pid can mislead.
func (g v2Group) Signal(sig syscall.Signal) {
	if sig != syscall.SIGKILL || write(g.at.Memory, "cgroup.kill", "1") != nil {
		g.cgroup.Signal(sig)
	}
}

// kernelsPeak is kept from Linux 5.19.
func (g v2Group) kernelsPeak() (bytes int64, kept bool) {
	text, err := read(g.at.Memory, "memory.peak")
	return number(text, ""), err == nil
}

func (g v2Group) Usage() Usage {
	// oom_kill counts kills by any OOM killer, and oom only the times that this cgroup's own limit called one.
	events, _ := read(g.at.Memory, "memory.events") // a cgroup that is gone has none
	killed, atLimit := number(events, "oom_kill ") > 0, number(events, "oom ") > 0
	peak, kept := g.kernelsPeak()
	used := g.usage(peak, killed, atLimit)
	switch {
	case kept:
	case killed && atLimit:
		used.PeakBytes = g.limits.MemoryBytes
	default:
		used.PeakBytes = g.peak.sampled(g.at.Memory)
	}
	return used
}

package isolate

import (
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const measureEvery = 100 * time.Millisecond

// measuredGroup knows its processes by a mark: their soft limit on file locks, which Linux stopped enforcing in 2.4.25.
// Unlike a parent, a session or an environment, it survives daemonising, and the keeper's death too.
type measuredGroup struct {
	mark   uint64
	limits Limits

	mu   sync.Mutex
	used Usage
}

func newMeasuredGroup(name string, limits Limits) *measuredGroup {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name))
	return &measuredGroup{mark: hash.Sum64()>>2 | 1<<61, limits: limits}
}

func (*measuredGroup) Create() error { return nil }

// marking is held while the keeper itself carries a mark for its child to inherit.
var marking sync.Mutex

// Outside calls fork so that its child is in no group.
func Outside(fork func()) {
	marking.Lock()
	defer marking.Unlock()
	fork()
}

func (g *measuredGroup) Start(_ *syscall.SysProcAttr, fork func() error) (err error) {
	marking.Lock()
	defer marking.Unlock()
	var own unix.Rlimit
	if err := unix.Prlimit(0, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: g.mark, Max: unix.RLIM_INFINITY}, &own); err != nil {
		return fmt.Errorf("with no writable cgroup, the keeper needs `ulimit -x unlimited`: %w", err)
	}
	defer func() { err = errors.Join(err, unix.Prlimit(0, unix.RLIMIT_LOCKS, &own, nil)) }()
	return fork()
}

func (g *measuredGroup) Watch(kill func()) func() { return poll(measureEvery, g.measure, kill) }

func (g *measuredGroup) measure() (over bool) {
	resident, threads := footprint(recentMarks()[g.mark], g.limits.MemoryBytes)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.used = Usage{PeakBytes: max(g.used.PeakBytes, resident), OverMemory: resident > g.limits.MemoryBytes, OverProcesses: threads > g.limits.Processes}
	return g.used.OverMemory || g.used.OverProcesses
}

func (g *measuredGroup) Members() []int { return marks()[g.mark] }

func (g *measuredGroup) Signal(sig syscall.Signal) {
	for _, pid := range g.Members() {
		_ = syscall.Kill(pid, sig) // it may have just gone
	}
}

func (g *measuredGroup) Usage() Usage {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.used
}

func (g *measuredGroup) Remove() error {
	for _, pid := range g.Members() {
		// A zombie has no executable. One whose keeper was killed may wait for ever on a careless init.
		if _, err := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe"); !errors.Is(err, syscall.ENOENT) {
			return ErrBusy
		}
	}
	return nil
}

// marks lists the machine's processes by mark.
func marks() map[uint64][]int {
	found := map[uint64][]int{}
	procs, _ := procfs.AllProcs() // MakeHome has shown that /proc is there
	root := os.Geteuid() == 0
	for _, proc := range procs {
		var limit unix.Rlimit
		if err := unix.Prlimit(proc.PID, unix.RLIMIT_LOCKS, nil, &limit); errors.Is(err, unix.EPERM) && root {
			limit.Cur = markFromProc(proc.PID)
		}
		if limit.Cur>>61 == 1 && proc.PID != firstThread {
			found[limit.Cur] = append(found[limit.Cur], proc.PID)
		}
	}
	return found
}

// markFromProc serves a root without CAP_SYS_RESOURCE, as in Docker, to whom prlimit refuses other users' processes.
func markFromProc(pid int) uint64 {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/limits") // it may have just gone
	_, rest, _ := strings.Cut(string(text), "Max file locks")
	soft, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	mark, _ := strconv.ParseUint(soft, 10, 64)
	return mark
}

var recent struct {
	sync.Mutex
	at    time.Time
	marks map[uint64][]int
}

// recentMarks lets all the groups that are measured in one period share one pass over /proc.
func recentMarks() map[uint64][]int {
	recent.Lock()
	defer recent.Unlock()
	if time.Since(recent.at) > measureEvery/2 {
		recent.marks, recent.at = marks(), time.Now()
	}
	return recent.marks
}

// poll calls kill once over reports true.
func poll(every time.Duration, over func() bool, kill func()) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for !over() {
			select {
			case <-stopped:
				return
			case <-time.After(every):
			}
		}
		kill()
	}()
	return func() { close(stopped) }
}

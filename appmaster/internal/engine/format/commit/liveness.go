package commit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/pause"
)

// These are variables for tests.
var (
	heartbeatInterval = time.Second
	// silenceLimit is how long a writer may go without a heartbeat before it is taken for dead.
	silenceLimit = 30 * time.Second
	longestPoll  = 500 * time.Millisecond
	hasExited    = hasExitedHere
)

// firstReleaseLimit is for that release's journals on S3, where no veto stops a writer that has moved all its files.
const firstReleaseLimit = 10 * time.Minute

// machine names the processes among which this one's id is unique. It is empty where there is no /proc.
var machine = sync.OnceValue(func() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	if len(boot) == 0 || namespace == "" {
		return ""
	}
	return strings.TrimSpace(string(boot)) + "/" + namespace
})

func processName(pid int) string { return fmt.Sprint(machine(), "/", pid) }

// hasExitedHere reports whether a process is known to have ended, which can be known only on its own machine.
func hasExitedHere(process string) bool {
	id, here := strings.CutPrefix(process, machine()+"/")
	pid, err := strconv.Atoi(id)
	return here && machine() != "" && err == nil && pid > 0 && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
}

// startHeartbeat shows life until stop returns. Most commits are over before the first beat.
func (t table) startHeartbeat(ctx context.Context, id string) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for n := 0; pause.For(running, heartbeatInterval); n++ {
			_ = t.store.WriteFile(ctx, t.staging(id, heartbeatName), []byte(strconv.Itoa(n)))
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}

// watch is what has been seen of one writer's heartbeat.
type watch struct {
	last  string
	since time.Time // by this machine's clock
}

type liveness uint8

const (
	alive liveness = iota
	// suspect has been silent for too long if the storage's clock agrees with ours, which a few heartbeats' time will show.
	suspect
	dead
)

// liveness judges a journal's writer.
func (t table) liveness(ctx context.Context, j journal, w *watch) (liveness, error) {
	if hasExited(j.Writer) {
		return dead, nil
	}
	if able, err := t.canStillCommit(ctx, j); !able {
		return dead, err
	}
	latest := j.entry
	if beat, err := t.store.Stat(ctx, t.staging(j.id, heartbeatName)); err == nil {
		latest = beat
	}
	if sign := fmt.Sprint(latest.Location, latest.Version); sign != w.last {
		*w = watch{sign, time.Now()}
	}
	limit := silenceLimit
	if j.fromFirstRelease() && !t.renames() {
		limit = firstReleaseLimit
	}
	switch watched, age := time.Since(w.since), time.Since(latest.Modified); {
	case watched > limit, age > time.Hour, age > limit && watched > 3*heartbeatInterval:
		return dead, nil
	case age > limit:
		return suspect, nil
	}
	return alive, nil
}

// canStillCommit is false if the writer's drafts are gone.
func (t table) canStillCommit(ctx context.Context, j journal) (bool, error) {
	if j.fromFirstRelease() {
		if exists, err := t.exists(ctx, t.staging(j.id)); exists || err != nil || !t.renames() {
			return exists, err
		}
		return t.exists(ctx, t.firstReleaseStaging(j.id))
	}
	if !t.renames() {
		return true, nil
	}
	return t.exists(ctx, t.staging(j.id, draftsName))
}

// poll calls done, ever less often, until it says so or fails.
func poll(ctx context.Context, done func() (bool, error)) error {
	for wait := time.Millisecond; ; wait = min(wait*3/2, longestPoll) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !pause.For(ctx, wait) {
			return context.Cause(ctx)
		}
	}
}

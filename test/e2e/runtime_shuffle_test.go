package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
)

const quickAllocation = " dyn.executorIdleTimeout=200ms dyn.schedulerBacklogTimeout=20ms dyn.maxExecutors=2 "

// oneExecutorEach starts a cluster whose nodes each fit one executor, so reducers have to fetch from other nodes.
func oneExecutorEach(t *testing.T, nodes string) *cluster.Cluster {
	t.Helper()
	return cluster.Start(t, "--nodes", nodes, "--cores", "1", "--memory", "2g")
}

// writeOnEach returns once that many executors have each written one map task's output. The job then waits at the
// gate `written`.
func writeOnEach(c *cluster.Cluster, executors int, flags string, then ...string) (tasksRun, []waiter) {
	c.T.Helper()
	r := startTasks(c, flags, append([]string{fmt.Sprintf("ids tasks=%d partitions=6 hold=map", executors), "write", "gate name=written"}, then...)...)
	writers := r.at("map", executors)
	r.open("map")
	r.at("written", 1)
	return r, writers
}

func shuffleFiles(c *cluster.Cluster) (files []string) {
	// Files come and go meanwhile.
	_ = filepath.WalkDir(c.State, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(path, "application_") && filepath.Base(filepath.Dir(path)) == "shuffle" {
			files = append(files, path)
		}
		return nil
	})
	return files
}

// holderOfLatest returns the number of a node, out of two, that has output of the latest stage.
func holderOfLatest(c *cluster.Cluster) int {
	latest := slices.MaxFunc(shuffleFiles(c), func(a, b string) int { return strings.Compare(filepath.Base(a), filepath.Base(b)) })
	if strings.Contains(latest, "node-1") {
		return 1
	}
	return 2
}

func TestARestartedShuffleServiceServesWhatDepartedExecutorsWrote(t *testing.T) {
	t.Parallel()
	c := oneExecutorEach(t, "2")
	r, _ := writeOnEach(c, 2, quickAllocation, "count")
	r.untilContainers(0)
	c.Signal("shuffle-1", syscall.SIGKILL)
	c.Signal("shuffle-2", syscall.SIGKILL)
	r.open("written")
	r.printed(allIDs)
	r.wantMapRuns(2)
}

func TestTrackingKeepsExecutorsUntilTheirOutputIsReleased(t *testing.T) {
	t.Parallel()
	c := oneExecutorEach(t, "2")
	c.Signal("shuffle-1", syscall.SIGSTOP)
	defer c.Signal("shuffle-1", syscall.SIGCONT)
	r, _ := writeOnEach(c, 2, quickAllocation+"shuffle.service.enabled=false", "count", "release", "gate name=released")
	r.untilKept(2, "serves the shuffle output of 1 map tasks")
	r.open("written")
	r.at("released", 1)
	r.untilContainers(0)
	r.open("released")
	r.printed(allIDs)
	r.wantMapRuns(2)
}

func TestAnIdleExecutorHandsItsOutputOver(t *testing.T) {
	t.Parallel()
	r, _ := writeOnEach(oneExecutorEach(t, "2"), 2, quickAllocation+"shuffle.service.enabled=false dyn.shuffleTracking.enabled=false", "count")
	r.untilKept(1, "no other executor to take its shuffle output")
	r.open("written")
	r.printed(allIDs)
	r.wantMapRuns(2)
}

func TestADrainMovesOutputAndCachedBlocks(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"service": "", "tracking": "shuffle.service.enabled=false"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := oneExecutorEach(t, "3")
			r, writers := writeOnEach(c, 2, quickAllocation+flags, "cache tasks=2", "gate name=drained", "cache tasks=2", "count")
			r.open("written")
			r.at("drained", 1)
			for _, w := range writers {
				c.Must("admin", "node", "drain", w.node, "--wait")
			}
			for _, w := range writers {
				if cluster.Alive(w.pid) {
					t.Errorf("the executor on %s outlived its drain", w.node)
				}
				service := strings.Replace(w.node, "node", "shuffle", 1)
				c.Signal(service, syscall.SIGSTOP)
				defer c.Signal(service, syscall.SIGCONT)
			}
			r.open("drained")
			if out := r.printed(allIDs).Stdout; !strings.Contains(out, "cached 0\ncached 1\n") {
				t.Error(out)
			}
			r.wantMapRuns(2)
		})
	}
}

func TestAShuffleServiceThatStaysDownIsDoneWithout(t *testing.T) {
	t.Parallel()
	c := oneExecutorEach(t, "3")
	r, _ := writeOnEach(c, 3, "--num-executors 3 network.timeout=3s", "count")
	c.Signal("shuffle-2", syscall.SIGSTOP)
	defer c.Signal("shuffle-2", syscall.SIGCONT)
	r.open("written")
	r.printed(allIDs).Expect(0, "the shuffle service on node-2 doesn't answer")
	r.wantMapRuns(3)
}

func TestOnlyDamagedOutputIsRebuilt(t *testing.T) {
	t.Parallel()
	c := oneExecutorEach(t, "3")
	r, _ := writeOnEach(c, 3, "--num-executors 3 task.maxFailures=1", "count")
	files := shuffleFiles(c)
	if len(files) != 3 {
		t.Fatal(files)
	}
	whole, err := os.ReadFile(files[0])
	if err == nil {
		whole[len(whole)/2] ^= 1
		err = os.WriteFile(files[0], whole, 0o600)
	}
	if err != nil || os.Truncate(files[1], 1000) != nil {
		t.Fatal("cannot damage", files, err)
	}
	r.open("written")
	r.printed(allIDs)
	r.wantMapRuns(5)
}

func TestShuffleFilesDoNotPileUp(t *testing.T) {
	t.Parallel()
	c := oneExecutorEach(t, "2")
	var steps []string
	for i := 1; i <= 50; i++ {
		if steps = append(steps, "ids tasks=4 partitions=2", "write"); i%25 == 0 {
			steps = append(steps, fmt.Sprint("gate name=after", i))
		}
	}
	r := startTasks(c, quickAllocation, steps...)
	for _, gate := range []string{"after25", "after50"} {
		r.at(gate, 1)
		r.untilContainers(0)
		cluster.Eventually(t, "only the last shuffle is on disk", func() bool { return len(shuffleFiles(c)) == 4 })
		r.open("after25")
	}
	holder := fmt.Sprint("agent-", holderOfLatest(c))
	c.Signal(holder, syscall.SIGSTOP)
	c.Must("app", "kill", r.ApplicationID())
	r.Wait().Expect(1)
	c.Crash(holder)
	cluster.Eventually(t, "nothing is left", func() bool { return len(shuffleFiles(c)) == 0 })
}

// The middle stage deals its rows out differently each time it runs.
func TestLosingOutputOfARepartitionLosesNoRow(t *testing.T) {
	t.Parallel()
	c := oneExecutorEach(t, "2")
	r := startTasks(c, "--num-executors 2", "meet tasks=2", "ids tasks=4 partitions=4", "deal partitions=7", "hash partitions=3 hold=half from=4", "count")
	r.at("half", 2)
	dealt := slices.DeleteFunc(shuffleFiles(c), func(path string) bool { return !strings.HasPrefix(filepath.Base(path), "1-2-") })
	for _, file := range shuffleFiles(c) {
		if filepath.Dir(file) == filepath.Dir(dealt[0]) {
			if err := os.Remove(file); err != nil {
				t.Fatal(err)
			}
		}
	}
	// A service or an executor that has a file open could still read it.
	for _, w := range r.at("half", 2) {
		w.signal(syscall.SIGKILL)
	}
	c.Crash("shuffle-1")
	c.Crash("shuffle-2")
	r.open("half")
	r.printed(allIDs)
	if deals := r.stage("deal"); deals.Succeeded <= 4 {
		t.Errorf("nothing was dealt again: %+v", deals)
	}
}

func TestPreemptionCountsAsNoFailure(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--cores", "2", "--memory", "4g")
	c.Must("admin", "queue", "add", "owner", "--guaranteed", "100%")
	c.Must("admin", "queue", "set", "default", "--preemption-grace", "50ms")
	r := startTasks(c, "--deploy-mode cluster --num-executors 1 task.maxFailures=1 yarn.maxAppAttempts=1", "ids tasks=1 partitions=2 hold=map", "count")
	for round, cores := range []string{"1", "1", "1", "1", "1", "2"} {
		r.at("map", round+1)
		c.Must("run", "--queue", "owner", "--cores", cores, "--memory", "64m", "--", "true")
	}
	r.at("map", 7)
	r.open("map")
	r.printed(allIDs)
	app, preempted := r.untilContainers(0), map[string]int{}
	for _, container := range app.Ended {
		if container.Exit.Status == -102 {
			preempted[strings.Fields(container.Label)[0]]++
		}
	}
	if app.Attempt != 2 || preempted["driver"] != 1 || preempted["executor"] < 5 {
		t.Errorf("%+v", app)
	}
}

var (
	faultRounds = flag.Int("fault-rounds", 6, "how many jobs TestRandomKillsNeverChangeAResult runs")
	faultSeed   = flag.Uint64("fault-seed", 1, "what TestRandomKillsNeverChangeAResult kills, and when")
)

func TestRandomKillsNeverChangeAResult(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"service": "", "tracking": "shuffle.service.enabled=false"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, random := oneExecutorEach(t, "3"), rand.New(rand.NewPCG(*faultSeed, uint64(len(name))))
			r := startTasks(c, flags+" --num-executors 3 task.maxFailures=1000 executor.maxNumFailures=100000 stage.maxConsecutiveAttempts=1000 excludeOnFailure.timeout=1s",
				slices.Repeat([]string{"ids tasks=6 partitions=6 hold=go ms=10", "deal partitions=7 ms=10", "hash partitions=5 ms=10", "count ms=10"}, *faultRounds)...)
			r.at("go", 3)
			r.open("go")
			// Faults stop at last, or a slow machine might never get a job through between two.
			for faults := 0; !r.Ended() && faults < 3**faultRounds; faults++ {
				time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
				strike(c, r, 1+random.IntN(3), random.IntN(4))
			}
			r.printed(strings.Repeat(allIDs, *faultRounds))
			if lost := r.stage("ids").Failed + r.stage("deal").Failed + r.stage("hash").Failed + r.stage("count").Failed; lost == 0 {
				t.Error("no task was hit")
			}
		})
	}
}

// strike kills a node's executor (kinds 0 and 1), its shuffle service (2), or all of it and its files (3).
func strike(c *cluster.Cluster, r tasksRun, number, kind int) {
	node := fmt.Sprint("node-", number)
	if kind != 2 {
		for pid := range cluster.ProcessesMentioning(c.State) {
			if env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); strings.Contains(string(env), "BOBBIN_NODE="+node+"\x00") &&
				strings.Contains(string(env), r.ApplicationID()) {
				waiter{node, pid}.signal(syscall.SIGKILL)
			}
		}
	}
	if kind == 3 {
		for _, file := range shuffleFiles(c) {
			if strings.Contains(file, node) {
				_ = os.Remove(file) // It may have been freed meanwhile.
			}
		}
		c.Signal(fmt.Sprint("keeper-", number), syscall.SIGKILL)
		c.Signal(fmt.Sprint("agent-", number), syscall.SIGKILL)
	}
	if kind >= 2 {
		c.Signal(fmt.Sprint("shuffle-", number), syscall.SIGKILL)
	}
}

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

// allIDs is what the tasks job's `count` prints if no row was lost or doubled.
const allIDs = "100000 rows, 100000 distinct, sum 4999950000\n"

// tasksRun is a run of one of test/jobs, in a folder of its own.
type tasksRun struct {
	*cluster.Process
	shell cluster.Shell
}

func startTasks(c *cluster.Cluster, flags string, steps ...string) tasksRun {
	c.T.Helper()
	return startJob(c, "test/jobs/tasks", flags, steps...)
}

// startJob takes submit's flags in one string, where KEY=VALUE stands for --conf spark.KEY=VALUE.
func startJob(c *cluster.Cluster, job, flags string, steps ...string) tasksRun {
	c.T.Helper()
	shell, args := c.Shell, []string{"submit"}
	shell.Dir = c.T.TempDir()
	for flag := range strings.FieldsSeq(flags) {
		if !strings.HasPrefix(flag, "-") && strings.Contains(flag, "=") {
			args, flag = append(args, "--conf"), "spark."+strings.Replace(flag, "dyn.", "dynamicAllocation.", 1)
		}
		args = append(args, flag)
	}
	return tasksRun{shell.Go(slices.Concat(args, []string{cluster.Job(c.T, job)}, steps)...), shell}
}

// waiter is a process that has come to a gate.
type waiter struct {
	node string
	pid  int
}

func (r tasksRun) at(gate string, least int) (waiters []waiter) {
	r.shell.T.Helper()
	cluster.Eventually(r.shell.T, "the job comes to the gate "+gate, func() bool {
		ended := r.Ended()
		files, _ := filepath.Glob(filepath.Join(r.shell.Dir, gate+".*"))
		waiters = nil
		for _, file := range files {
			parts := strings.Split(filepath.Base(file), ".")
			pid, _ := strconv.Atoi(parts[3])
			waiters = append(waiters, waiter{parts[2], pid})
		}
		if ended && len(waiters) < least {
			r.shell.T.Fatalf("it ended before the gate %s\n%v", gate, r.SoFar())
		}
		return len(waiters) >= least
	})
	return waiters
}

func (r tasksRun) open(gate string) {
	r.shell.T.Helper()
	if err := os.WriteFile(filepath.Join(r.shell.Dir, gate), nil, 0o600); err != nil {
		r.shell.T.Fatal(err)
	}
}

func (w waiter) signal(signal syscall.Signal) { _ = syscall.Kill(w.pid, signal) } // It may have gone.

func (r tasksRun) until(what string, condition func(cluster.Application) bool) cluster.Application {
	r.shell.T.Helper()
	return r.shell.AwaitApp(r.ApplicationID(), what, condition)
}

func (r tasksRun) untilContainers(n int) cluster.Application {
	r.shell.T.Helper()
	return r.until("has "+strconv.Itoa(n)+" containers", func(app cluster.Application) bool { return app.Containers == n })
}

func (r tasksRun) untilKept(executors int, reason string) cluster.Application {
	r.shell.T.Helper()
	return r.until("keeps executors because "+reason, func(app cluster.Application) bool {
		return app.Containers == executors && len(app.Notes) == executors && strings.Count(strings.Join(app.Notes, "\n"), reason) == executors
	})
}

// printed waits for the job to succeed with this at the end of its output.
func (r tasksRun) printed(want string) cluster.Result {
	r.shell.T.Helper()
	result := r.Wait().Expect(0)
	if !strings.HasSuffix(result.Stdout, want) {
		r.shell.T.Fatalf("want %q\n%v", want, result)
	}
	return result
}

type stageRow struct {
	Name, State                string
	Succeeded, Failed, Copies  int
	Attempt, ShuffleWriteBytes int
	Stragglers                 []string
}

// stage adds up the attempts of the stages with this name.
func (r tasksRun) stage(name string) (sum stageRow) {
	r.shell.T.Helper()
	for _, row := range r.stages() {
		if row.Name == name {
			row.Succeeded, row.Failed, row.Copies = row.Succeeded+sum.Succeeded, row.Failed+sum.Failed, row.Copies+sum.Copies
			sum = row
		}
	}
	return sum
}

func (r tasksRun) wantMapRuns(want int) {
	r.shell.T.Helper()
	if got := r.stage("ids").Succeeded; got != want {
		r.shell.T.Fatalf("%d map tasks ran, want %d\n%v", got, want, r.SoFar())
	}
}

func TestStagesAreListedAfterTheApplicationHasEnded(t *testing.T) {
	t.Parallel()
	r := startTasks(cluster.Shared(t), "--deploy-mode cluster", "ids tasks=3 partitions=3", "count", "no-such-step tasks=1")
	r.Wait().Expect(1, `"no-such-step" is no step`)
	if maps := r.stage("ids"); maps.State != "SUCCEEDED" || maps.Succeeded != 3 || maps.ShuffleWriteBytes < 800_000 {
		t.Errorf("%+v", maps)
	}
	table := r.shell.Must("app", "stages", r.ApplicationID()).Stdout
	if strings.Count(table, "SUCCEEDED  3/3") != 2 || !strings.Contains(table, `Stage 2.0: "no-such-step" is no step`) {
		t.Error(table)
	}
}

func TestExecutorsThatDieAtTheirStartFailTheJob(t *testing.T) {
	t.Parallel()
	r := startTasks(cluster.Shared(t), "executorEnv.DIE_AT_START=1", "empty tasks=2")
	r.Wait().Expect(1, "failed to start", "status 7", "cannot open the licence file")
	r.untilContainers(0)
}

func TestAJobRunByItselfSaysHowToSubmitIt(t *testing.T) {
	t.Parallel()
	cmd := cluster.NewShell(t).Command()
	cmd.Path = cluster.Job(t, "test/jobs/tasks")
	cluster.Launch(t, cmd).Wait().Expect(2, "run it with: bobbin submit")
}

func TestATaskThatKillsItsExecutorFailsTheJob(t *testing.T) {
	t.Parallel()
	crashed := startTasks(cluster.Shared(t), "dyn.maxExecutors=3", "crash tasks=1").Wait().Expect(1, "Task 0 in stage 0.0 failed 4 times", "lost executor", "status 9")
	if strings.Contains(crashed.Stderr, "(exit status 9): exited with status 9") {
		t.Errorf("the status is given twice:\n%s", crashed.Stderr)
	}
	startTasks(cluster.Shared(t), "--num-executors 1 --executor-memory 450m executor.memoryOverhead=0 task.maxFailures=1", "hog tasks=1 mib=600").
		Wait().Expect(1, "failed 1 times", "spark.executor.memory")
}

func TestAKillIsReportedOnce(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	r := startTasks(c, "--num-executors 1", "gate name=idle")
	r.at("idle", 1)
	c.Must("app", "kill", r.ApplicationID(), "--reason", "wrong input")
	if said := r.Wait().Expect(1, "was killed").Stderr; strings.Count(said, "wrong input") != 1 {
		t.Error(said)
	}
}

func TestAFullDiskFailsAJobOnlyIfEveryNodeHasOne(t *testing.T) {
	t.Parallel()
	c := oneExecutorEach(t, "2")
	// The one executor starts on either node, so at least one of these has to leave its node.
	r := startTasks(c, "--num-executors 1 task.maxFailures=1", "empty tasks=2 full=node-1", "ids tasks=2 partitions=2 full=node-2", "count")
	r.printed(allIDs).Expect(0, "its local disk failed a task", "no space left")
	startTasks(c, "--num-executors 1", "empty tasks=1 full=all").Wait().Expect(1, "met a full or failing local disk 4 times", "no space left")
}

func TestExecutorsComeBack(t *testing.T) {
	t.Parallel()
	r := startTasks(cluster.Shared(t), "dyn.initialExecutors=1 dyn.maxExecutors=1 dyn.executorIdleTimeout=200ms dyn.schedulerBacklogTimeout=50ms",
		"empty tasks=3 hold=last from=2", "gate name=idle", "ids tasks=2 partitions=2", "count")
	r.at("last", 1)[0].signal(syscall.SIGKILL)
	r.at("last", 2)
	r.open("last")
	r.at("idle", 1)
	r.untilContainers(0)
	r.open("idle")
	r.printed(allIDs)
}

func TestIdleExecutorsGoUnlessTheyCacheData(t *testing.T) {
	t.Parallel()
	r := startTasks(cluster.Shared(t), "dyn.initialExecutors=4 dyn.minExecutors=1 dyn.executorIdleTimeout=300ms dyn.schedulerBacklogTimeout=20ms",
		"meet tasks=4", "ids tasks=8 partitions=4", "count", "gate name=shuffled", "cache tasks=3 hold=cache", "gate name=cached", "cache tasks=3")
	r.at("shuffled", 1)
	r.untilKept(1, "minExecutors is 1")
	r.open("shuffled")
	r.at("cache", 3)
	r.open("cache")
	r.at("cached", 1)
	r.untilKept(3, "holds 1 cached blocks")
	r.open("cached")
	if out := r.Wait().Expect(0).Stdout; !strings.Contains(out, "cached 0\ncached 1\ncached 2\n") {
		t.Error(out)
	}
}

func TestASickNodeIsCopiedAroundAndReported(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "4", "--cores", "1", "--memory", "2g")
	sleep := "empty tasks=4 ms=300 slow=node-2"
	r := startTasks(c, "--num-executors 4 speculation=true speculation.minTaskRuntime=700ms", "meet tasks=4", sleep, "meet tasks=4", sleep, "gate name=end")
	r.at("end", 1)
	cluster.Eventually(t, "the operator is told", func() bool {
		return strings.Contains(c.Must("admin", "node", "show", "node-2").Stdout, "ran far slower here")
	})
	r.open("end")
	r.Wait().Expect(0, "slow node: ", "the cause is node-2")
	if sleeps := r.stage("empty"); sleeps.Succeeded != 8 || sleeps.Copies < 2 {
		t.Errorf("%+v", sleeps)
	}
}

func TestASkewedTaskIsNotCopied(t *testing.T) {
	t.Parallel()
	// With a quantile of 0.9, the skewed task is the only one left that could be copied.
	r := startTasks(cluster.Shared(t), "--num-executors 2 speculation=true speculation.quantile=0.9",
		"meet tasks=2", "ids tasks=2 partitions=10 skewed", "count us=15")
	r.printed(allIDs).Expect(0, "skew: in stage 2 (count), task 0 took", "(91000 rows) against a median of")
	if count := r.stage("count"); count.Copies != 0 || !slices.ContainsFunc(count.Stragglers, func(s string) bool { return strings.HasPrefix(s, "skew") }) {
		t.Errorf("%+v", count)
	}
}

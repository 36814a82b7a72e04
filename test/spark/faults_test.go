package spark_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/cluster"
)

func TestDynamicAllocationReadsThroughTheShuffleService(t *testing.T) {
	needSpark(t)
	c := cluster.Start(t, "--nodes", "2", "--cores", "1", "--memory", "4g")
	job := startSteps(t, c, "spark.dynamicAllocation.executorIdleTimeout=2s", "spark.dynamicAllocation.maxExecutors=1")
	job.begin("plain")
	maps := job.finish()
	c.AwaitApp(job.id, "has no executors", func(app cluster.Application) bool { return app.Containers == 0 })
	c.Crash("shuffle-1")
	c.Crash("shuffle-2")
	job.begin("again")
	if after := job.finish(); after != maps {
		t.Errorf("map tasks ran again: %s, then %s", maps, after)
	}
	job.stop(c)
}

func endedWith(status int) func(cluster.Application) bool {
	return func(app cluster.Application) bool {
		return slices.ContainsFunc(app.Ended, func(c cluster.Container) bool { return c.Exit.Status == status })
	}
}

// One application goes through every fault, each in the middle of a task.
func TestAJobOutlivesFaults(t *testing.T) {
	needSpark(t)
	c := cluster.Start(t, "--managers", "3", "--nodes", "3", "--cores", "1", "--memory", "4g", "--set", "rm.nodeTimeout=15s")
	job := startSteps(t, c, "spark.executor.instances=1", "spark.executor.maxNumFailures=10")
	during := func(what string, restarts bool, fault func(executor cluster.Container, machine string)) {
		t.Log(what)
		gate := filepath.Join(t.TempDir(), "gate")
		job.begin("gated " + gate)
		cluster.Eventually(t, "a task runs", func() bool { _, err := os.Stat(gate + ".reached"); return err == nil })
		executor := c.App(job.id).Running[0]
		fault(executor, strings.TrimPrefix(executor.Node, "node"))
		writeFile(t, filepath.Dir(gate), "gate", "")
		job.finish()
		app := c.AwaitApp(job.id, "has an executor", func(app cluster.Application) bool { return len(app.Running) > 0 })
		if restarted := app.Running[0].ID != executor.ID; restarted != restarts {
			t.Fatalf("%s: the executor was %s, and is %s", what, executor.ID, app.Running[0].ID)
		}
	}
	during("failover, with agents 5 s late", false, func(cluster.Container, string) {
		for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
			for _, agent := range []string{"agent-1", "agent-2", "agent-3"} {
				c.Signal(agent, signal)
			}
			if signal == syscall.SIGSTOP {
				c.Crash(c.Leader())
				time.Sleep(5 * time.Second) // The delay is the scenario.
			}
		}
		c.AwaitApp(job.id, "is reported", func(app cluster.Application) bool { return len(app.Running) > 0 })
	})
	during("agent restart", false, func(_ cluster.Container, machine string) { c.Crash("agent" + machine) })
	during("shuffle service restart", false, func(_ cluster.Container, machine string) { c.Crash("shuffle" + machine) })
	during("preemption", true, func(cluster.Container, string) {
		c.Must("admin", "queue", "add", "urgent", "--guaranteed", "100%")
		c.Must("admin", "queue", "set", "default", "--preemption-grace", "1s")
		c.Must("run", "--queue", "urgent", "--tasks", "3", "--gang", "--", "true")
		c.AwaitApp(job.id, "is preempted", endedWith(-102))
	})

	job.begin("greedy")
	job.finish()
	wantText(t, job.SoFar().Stderr, "Container killed by YARN for exceeding physical memory limits")

	during("drain", true, func(executor cluster.Container, _ string) {
		c.Must("admin", "node", "drain", executor.Node, "--timeout", "2s", "--wait")
	})
	during("node loss", true, func(executor cluster.Container, machine string) {
		c.Signal("agent"+machine, syscall.SIGSTOP)
		t.Cleanup(func() { c.Signal("agent"+machine, syscall.SIGCONT) })
		for pid := range cluster.ProcessesMentioning("CONTAINER_ID=" + executor.ID) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have gone with its parent.
		}
	})
	job.stop(c)
}

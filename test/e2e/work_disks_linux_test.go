package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

// startOnSmallDisks gives each node a work disk of 16 MiB.
func startOnSmallDisks(t *testing.T, nodes int) *cluster.Cluster {
	t.Helper()
	c := cluster.Start(t, "--nodes", strconv.Itoa(nodes), "--cores", "2", "--set", "agent.health.maxDiskUse=90", "--set", "agent.health.diskInterval=100ms")
	c.Dir = t.TempDir()
	for n := 1; n <= nodes; n++ {
		agent, disk := fmt.Sprint("agent-", n), fmt.Sprintf("%s/node-%d/work", c.State, n)
		if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=16m,mode=711"); err != nil {
			t.Skipf("can't mount a small disk: %v", err)
		}
		t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
		c.Crash(agent)
		cluster.Eventually(t, agent+" is back", func() bool { return strings.Count(c.Log(agent), "\tattached") >= 2 })
	}
	return c
}

// awaitBlameless waits for a command, and fails as soon as an agent has called its node unhealthy.
func awaitBlameless(c *cluster.Cluster, nodes int, p *cluster.Process) cluster.Result {
	c.T.Helper()
	cluster.Eventually(c.T, "the job ends", func() bool {
		ended := p.Ended()
		for n := 1; n <= nodes; n++ {
			for line := range strings.Lines(c.Log(fmt.Sprint("agent-", n))) {
				if strings.Contains(line, `"unhealthy": "`) && !strings.Contains(line, `"unhealthy": ""`) {
					c.T.Fatalf("node-%d became unhealthy: %s", n, line)
				}
			}
		}
		return ended
	})
	return p.Wait()
}

func TestBadScriptFailsItsJobAndNoNode(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "2", "--cores", "4")
	c.Dir = t.TempDir()
	if err := os.Chmod(putFile(t, c.Dir, "job.sh", "#!/bin/bash/\necho hello\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	job := c.Go("run", "--tasks", "100", "--memory", "32m", "--", "./job.sh")
	awaitBlameless(c, 2, job).Expect(1, "100 of 100 tasks failed", "job.sh: its interpreter was not found")
	c.Must("run", "--tasks", "8", "--memory", "32m", "--", "true")
}

func TestFileLargerThanTheDiskFailsItsJobAndNoNode(t *testing.T) {
	t.Parallel()
	c := startOnSmallDisks(t, 2)
	big := putFile(t, c.Dir, "big", strings.Repeat("x", 20<<20))
	job := c.Go("run", "--tasks", "20", "--memory", "32m", "--files", big, "--", "true")
	awaitBlameless(c, 2, job).Expect(1, "its file big is 20 MiB", "holds at most 14.4 MiB")
}

func TestBrokenNodeIsFoundByItsOwnLaunchAndCostsNoRetry(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "2", "--cores", "2")
	if err := os.Remove(c.State + "/node-2/work/apps"); err != nil {
		t.Fatal(err)
	}
	putFile(t, c.State, "node-2/work/apps", "")
	wantLines(t, c.Must("run", "--tasks", "4", "--memory", "32m", "--", "printenv", "BOBBIN_NODE").Stdout, "node-1", "node-1", "node-1", "node-1")
	awaitShownNode(c, "node-2", "shows the cause", func(n shownNode) bool {
		return n.State == "UNHEALTHY" && strings.Contains(n.Reason, "a trial launch fails")
	})
}

func TestJobThatFillsADiskIsStoppedAndNamed(t *testing.T) {
	t.Parallel()
	c := startOnSmallDisks(t, 1)
	careless := c.AddUser("careless")
	// The neighbour's first run fails, as a write to the full disk would make it.
	neighbour := c.Go("run", "--memory", "32m", "--", "sh", "-c", "[ $BOBBIN_ATTEMPT -gt 1 ] && exit; echo running; "+untilGo+"; exit 1")
	neighbour.Await("running\n")
	filler := careless.Go("run", "--retries", "100", "--memory", "64m", "--", "sh", "-c", "cat /dev/zero >$BOBBIN_LOCAL_DIRS/f; sleep 600")
	id := awaitBlameless(c, 1, filler).Expect(1, "stopped for filling the work disk", "node-1").ApplicationID()
	if app := c.App(id); app.State != "FAILED" || len(app.Ended) > 2 {
		t.Errorf("the filler went on: %+v", app)
	}
	putFile(t, c.Dir, "go", "")
	awaitBlameless(c, 1, neighbour).Expect(0)
	for _, command := range [][]string{{"admin", "status"}, {"admin", "node", "show", "node-1"}} {
		shown := c.Run(command...)
		wantText(t, shown.Stdout+shown.Stderr, id+" of careless filled the work disk")
	}
}

func TestLocalDiskIsScheduledCappedAndShown(t *testing.T) {
	t.Parallel()
	c := startOnSmallDisks(t, 1)
	c.Run("run", "--memory", "32m", "--disk", "20m", "--", "true").Expect(2, "20 MiB of disk")
	holder := c.Go("run", "--memory", "64m", "--disk", "10m", "--", "sh", "-c", "head -c 3M /dev/zero >$BOBBIN_SCRATCH/f; "+untilGo)
	cluster.Eventually(t, "its use is shown", func() bool {
		return strings.Contains(c.Must("app", "status", holder.ApplicationID()).Stdout, "3 MiB on disk")
	})
	over := c.Go("run", "--memory", "64m", "--disk", "5m", "--", "sh", "-c", "head -c 6M /dev/zero >$BOBBIN_SCRATCH/f; sleep 600")
	c.AwaitApp(over.ApplicationID(), "waits for disk", func(app cluster.Application) bool { return strings.Contains(app.Waiting, "of disk") })
	putFile(t, c.Dir, "go", "")
	holder.Wait().Expect(0)
	over.Wait().Expect(1, "killed for using too much disk", "its limit is 5 MiB; raise --disk")
}

func TestExecutorsAskForLocalDisk(t *testing.T) {
	t.Parallel()
	c := startOnSmallDisks(t, 1)
	c.Run("submit", "--conf", "spark.bobbin.executor.disk=1g", cluster.Job(t, "test/jobs/tasks")).Expect(2, "1 GiB of disk")
}

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

type shownNode struct {
	State, Reason string
	Containers    int
	Warnings      []string
	Capacity      struct{ MemoryMiB int64 }
}

func awaitShownNode(c *cluster.Cluster, name, what string, condition func(shownNode) bool) {
	c.T.Helper()
	cluster.Eventually(c.T, name+" "+what, func() bool {
		var node shownNode
		c.JSON(&node, "admin", "node", "show", name)
		return condition(node)
	})
}

func awaitTaskPID(t *testing.T, path string) (pid int) {
	t.Helper()
	cluster.Eventually(t, path+" is written", func() bool {
		text, _ := os.ReadFile(path)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

func TestExitsAndKillsSurviveAnAgentCrashAndAKeeperUpgrade(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--cores", "2")
	c.Dir = t.TempDir()
	exiting := c.Go("run", "--memory", "32m", "--", "sh", "-c", "echo before; echo $$ >exiting; "+untilGo+"; echo after; exit 7")
	staying := c.Go("run", "--memory", "32m", "--", "sh", "-c", "echo $$ >staying; exec sleep 600")
	first, second := awaitTaskPID(t, c.Dir+"/exiting"), awaitTaskPID(t, c.Dir+"/staying")

	c.Signal("agent-1", syscall.SIGSTOP)
	c.Signal("keeper-1", syscall.SIGHUP)
	cluster.Eventually(t, "the keeper is upgraded", func() bool { return strings.Count(c.Log("keeper-1"), "keeper ready") == 2 })
	putFile(t, c.Dir, "go", "")
	cluster.Eventually(t, "the first task ends", func() bool { return !cluster.Alive(first) })
	c.Crash("agent-1")
	wantLines(t, exiting.Wait().Expect(1, "status 7").Stdout, "before", "after")

	c.Must("app", "kill", staying.ApplicationID())
	awaitShownNode(c, "node-1", "is empty", func(n shownNode) bool { return n.Containers == 0 })
	if cluster.Alive(second) {
		t.Error("the killed task still runs")
	}
	c.Must("run", "--cores", "2", "--memory", "32m", "--", "true")
}

func TestNodeRejoinsWithLessMemory(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--cores", "4", "--memory", "1000m")
	c.Dir = t.TempDir()
	holder := c.Go("run", "--memory", "800m", "--", "sh", "-c", "echo $$ >pid; "+untilGo)
	awaitTaskPID(t, c.Dir+"/pid")
	for _, mib := range []int64{990, 500} {
		text, _ := os.ReadFile(c.State + "/conf/node-1.yaml")
		putFile(t, c.State, "conf/node-1.yaml", regexp.MustCompile(`memory: \d+m`).ReplaceAllString(string(text), fmt.Sprintf("memory: %dm", mib)))
		c.Crash("agent-1")
		awaitShownNode(c, "node-1", "has its new size", func(n shownNode) bool {
			return n.State == "RUNNING" && n.Capacity.MemoryMiB == mib && n.Containers == 1
		})
	}
	next := c.Go("run", "--memory", "32m", "--", "test", "-e", "go")
	c.AwaitApp(next.ApplicationID(), "waits", func(app cluster.Application) bool { return app.Waiting != "" })
	putFile(t, c.Dir, "go", "")
	holder.Wait().Expect(0)
	next.Wait().Expect(0)
}

func TestNodeWhereNothingLaunchesIsAvoided(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "3", "--cores", "2")
	if err := os.Rename(c.State+"/node-2/work", c.State+"/node-2/moved"); err != nil {
		t.Fatal(err)
	}
	putFile(t, c.State, "node-2/work", "")
	ran := strings.Fields(c.Must("run", "--tasks", "30", "--memory", "32m", "--", "printenv", "BOBBIN_NODE").Stdout)
	if len(ran) != 30 || strings.Contains(fmt.Sprint(ran), "node-2") {
		t.Errorf("tasks ran on %v", ran)
	}
	awaitShownNode(c, "node-2", "shows the cause", func(n shownNode) bool {
		return n.State == "UNHEALTHY" && strings.Contains(n.Reason, "not a folder")
	})
}

func TestFullDisksAreNamedAndRecoveredFrom(t *testing.T) {
	t.Parallel()
	cluster.NewShell(t).Run("agent", "--check", "--set", "agent.health.maxDiskUsage=95").Expect(2, "maxDiskUsage")
	disks := []string{t.TempDir(), t.TempDir()}
	for _, disk := range disks {
		if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=1m"); err != nil {
			t.Skipf("can't mount a small disk: %v", err)
		}
		t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	}
	c := cluster.Start(t, "--nodes", "1", "--set", "agent.workDirs=["+strings.Join(disks, ",")+"]",
		"--set", "agent.health.maxDiskUse=90", "--set", "agent.health.diskInterval=20ms")
	showDisks := []string{"run", "--memory", "32m", "--", "sh", "-c", "dirname $(dirname $BOBBIN_LOCAL_DIRS)"}
	putFile(t, disks[0], "filler", strings.Repeat("x", 950<<10))
	awaitShownNode(c, "node-1", "warns", func(n shownNode) bool { return n.State == "RUNNING" && len(n.Warnings) == 1 })
	wantLines(t, c.Must(showDisks...).Stdout, disks[1])

	putFile(t, disks[1], "filler", strings.Repeat("x", 950<<10))
	awaitShownNode(c, "node-1", "is unhealthy", func(n shownNode) bool { return n.State == "UNHEALTHY" })
	waiting := c.Go(showDisks...)
	c.AwaitApp(waiting.ApplicationID(), "names the cause", func(app cluster.Application) bool { return strings.Contains(app.Waiting, "90% full") })
	if err := os.Remove(disks[0] + "/filler"); err != nil {
		t.Fatal(err)
	}
	wantLines(t, waiting.Wait().Expect(0).Stdout, disks[0])
}

func TestLongOutputIsCappedAndItsLossMarked(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--set", "agent.containers.logCap=2m")
	c.Dir = t.TempDir()
	const flood = "yes 0123456789abcde | head -c 41943040; echo newest"
	id := c.Detach("run", "--memory", "32m", "--", "sh", "-c", flood+"; echo $$ >pid; "+untilGo)
	awaitTaskPID(t, c.Dir+"/pid")
	checkLogs := func() {
		var logs cluster.Result
		cluster.Eventually(t, "the newest line is readable", func() bool {
			logs = c.Run("app", "logs", id)
			return strings.Contains(logs.Stdout, "newest\n")
		})
		logs.Expect(1, "MiB", "logCap")
	}
	checkLogs()
	files, _ := filepath.Glob(c.State + "/node-1/work/logs/*/*")
	var size int64
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	if size == 0 || size > 2<<20 {
		t.Errorf("the logs take %d bytes", size)
	}
	putFile(t, c.Dir, "go", "")
	c.Must("app", "wait", id)
	cluster.Eventually(t, "the logs are handed in", func() bool { _, err := os.Stat(c.State + "/node-1/work/logs/" + id); return err != nil })
	checkLogs()

	// A task whose output is being followed waits for its reader instead.
	c.Dir = t.TempDir()
	followed := c.Go("run", "--memory", "32m", "--", "sh", "-c", "echo attached >&2; "+untilGo+"; "+flood)
	followed.Await("attached")
	putFile(t, c.Dir, "go", "")
	if got := len(followed.Wait().Expect(0).Stdout); got != 41943047 {
		t.Errorf("the follower got %d bytes", got)
	}
}

func TestLocalClusterClearsAwayAfterAKeeperKilledAsItStops(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	c.Dir = t.TempDir()
	c.Detach("run", "--memory", "32m", "--", "sh", "-c", "echo $$ >pid; exec sleep 600")
	task, home := awaitTaskPID(t, c.Dir+"/pid"), cluster.Cgroups(c.State+"/node-1/keeper")
	c.Signal("keeper-1", syscall.SIGKILL)
	c.Stop()
	if _, err := os.Stat(home.Memory); err == nil || cluster.Alive(task) {
		t.Errorf("the task, or the cgroup %s, is left", home.Memory)
	}
}

func TestNodeRemovedWhileAwayStopsItsContainers(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--set", "rm.nodeTimeout=2s")
	c.Dir = t.TempDir()
	c.Detach("run", "--memory", "32m", "--", "sh", "-c", "echo $$ >pid; exec sleep 600")
	task := awaitTaskPID(t, c.Dir+"/pid")
	c.Signal("agent-1", syscall.SIGSTOP)
	awaitShownNode(c, "node-1", "is lost", func(n shownNode) bool { return n.State == "LOST" })
	c.Must("admin", "node", "remove", "node-1")
	c.Signal("agent-1", syscall.SIGCONT)
	cluster.Eventually(t, "the task ends", func() bool { return !cluster.Alive(task) })
}

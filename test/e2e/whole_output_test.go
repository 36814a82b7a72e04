package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// piped is a command whose standard output is read only when the test chooses.
type piped struct {
	*cluster.Process
	t    *testing.T
	pipe *os.File
	read bytes.Buffer
}

// redirected starts a command with its standard output on path.
func redirected(t *testing.T, user cluster.Shell, path string, args ...string) *cluster.Process {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `exec "$@" >"$0"`, path, cluster.Binary(t)}, args...)...)
	cmd.Env, cmd.Dir = user.Environ(), user.Dir
	return cluster.Launch(t, cmd)
}

func startPiped(t *testing.T, user cluster.Shell, args ...string) *piped {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pipe")
	must.Succeed(t, syscall.Mkfifo(path, 0o600))
	process := redirected(t, user, path, args...)
	pipe, err := os.Open(path)
	must.Succeed(t, err)
	t.Cleanup(func() { _ = pipe.Close() })
	return &piped{Process: process, t: t, pipe: pipe}
}

func (p *piped) take(bytes int64) {
	p.t.Helper()
	if _, err := io.CopyN(&p.read, p.pipe, bytes); err != nil {
		p.t.Fatalf("its output ends after %d bytes\n%v", p.read.Len(), p.Wait())
	}
}

func (p *piped) finish() (stdout string, result cluster.Result) {
	p.t.Helper()
	_, err := io.Copy(&p.read, p.pipe)
	must.Succeed(p.t, err)
	return p.read.String(), p.Wait()
}

func wantNumbers(t *testing.T, got string, last int) {
	t.Helper()
	n := 0
	for line := range strings.Lines(got) {
		if n++; line != strconv.Itoa(n)+"\n" {
			t.Fatalf("line %d of %d is %.200q", n, strings.Count(got, "\n"), line)
		}
	}
	if n != last {
		t.Fatalf("got %d lines of %d", n, last)
	}
}

const manyLines = 3_000_000

func leaderOf(c *cluster.Cluster) string {
	var status struct{ Leader string }
	c.JSON(&status, "admin", "status")
	return status.Leader
}

func TestAllOutputArrivesThroughRestarts(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--managers", "3", "--nodes", "1", "--set", "agent.containers.logCap=2m")
	for name, args := range map[string][]string{
		"run in client mode":     {"run", "--", "seq"},
		"run in cluster mode":    {"run", "--deploy-mode", "cluster", "--", "seq"},
		"submit in cluster mode": {"submit", "--deploy-mode", "cluster", cluster.Job(t, "test/jobs/lines")},
	} {
		t.Run(name, func(t *testing.T) {
			c := c.In(t)
			running := startPiped(t, c.Shell, append(args, strconv.Itoa(manyLines))...)
			for _, fault := range []func(){
				func() { c.Crash("agent-1") },
				func() { c.Crash(leaderOf(c)) },
				func() { c.Signal("keeper-1", syscall.SIGHUP) },
			} {
				running.take(2 << 20)
				fault()
			}
			stdout, result := running.finish()
			result.Expect(0)
			wantNumbers(t, stdout, manyLines)
		})
	}
}

// connected reports whether a process has a TCP connection that is established.
func connected(pid int) bool {
	sockets, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", pid))
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, file := range files {
		target, _ := os.Readlink(file)
		for line := range strings.Lines(string(sockets)) {
			if fields := strings.Fields(line); fields[3] == "01" && target == "socket:["+fields[9]+"]" {
				return true
			}
		}
	}
	return false
}

func TestAJobWaitsForASuspendedSubmitterButNotForADeadOne(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, "--nodes", "1", "--cores", "8", "--set", "agent.containers.logCap=2m"), t.TempDir()
	start := func() *piped {
		running := startPiped(t, c.Shell, "run", "--deploy-mode", "cluster", "--", "sh", "-c",
			`echo 1; until [ -e "$0/go" ]; do sleep 0.05; done; seq 2 $1`, dir, strconv.Itoa(manyLines))
		running.take(2)
		return running
	}
	suspended, dead := start(), start()
	suspended.Signal(syscall.SIGSTOP)
	defer suspended.Signal(syscall.SIGCONT)
	dead.Signal(syscall.SIGKILL)
	putFile(t, dir, "go", "")
	c.Must("app", "wait", dead.ApplicationID())
	wantNumbers(t, c.Must("run", "--", "seq", "1000000").Stdout, 1_000_000)
	cluster.Eventually(t, "the manager drops the suspended one", func() bool { return !connected(suspended.PID()) })
	// A job that was let go would end in the time that this one takes to be.
	other := start()
	other.Signal(syscall.SIGKILL)
	c.Must("app", "wait", other.ApplicationID())
	suspended.Signal(syscall.SIGCONT)
	stdout, result := suspended.finish()
	result.Expect(0)
	wantNumbers(t, stdout, manyLines)
}

func TestNoLaterLeaderOrAgentWaitsForASubmitterThatHasLeft(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, "--nodes", "1", "--set", "agent.containers.logCap=2m"), t.TempDir()
	running := c.Go("run", "--deploy-mode", "cluster", "--", "sh", "-c",
		`gate() { until [ -e "$0/$1" ]; do sleep 0.05; done; seq 1000000; touch "$0/$1-printed"; }; echo begun; gate one; gate two`, dir)
	running.Await("begun")
	running.Signal(syscall.SIGKILL)
	putFile(t, dir, "one", "")
	awaitFiles(t, 1, filepath.Join(dir, "one-printed"))
	c.Must("admin", "queue", "add", "stored") // What the leader wrote before this is stored too.
	c.Crash("rm-1")
	c.Crash("agent-1")
	cluster.Eventually(t, "the new agent serves", func() bool { return c.Run("app", "logs", running.ApplicationID(), "--tail", "1").Status == 0 })
	putFile(t, dir, "two", "")
	c.Must("app", "wait", running.ApplicationID())
}

func TestAStalledSubmitterHoldsBackItsTasksRatherThanFillTheDisk(t *testing.T) {
	t.Parallel()
	const tasks, size = 60, 400_000
	c := cluster.Start(t, "--nodes", "1", "--cores", "2", "--set", "agent.containers.applicationLogCap=1m")
	running := startPiped(t, c.Shell, "run", "--tasks", strconv.Itoa(tasks), "--", "sh", "-c", fmt.Sprintf("yes | head -c %d", size))
	var most int64
	for range tasks {
		running.take(size)
		c.Must("app", "list") // Slower than the tasks.
		most = max(most, diskUse(filepath.Join(c.State, "node-1", "work", "logs")))
	}
	stdout, result := running.finish()
	if result.Expect(0); stdout != strings.Repeat("y\n", tasks*size/2) || most > 4<<20 {
		t.Fatalf("got %d bytes, and the node held %d", len(stdout), most)
	}
}

func TestOutputThatIsLostFailsTheCommand(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--set", "agent.containers.logCap=1m")
	t.Run("to the log cap", func(t *testing.T) {
		c := c.In(t)
		id := c.Detach("run", "--", "seq", "1000000")
		c.Must("app", "wait", id)
		for _, flags := range [][]string{nil, {"-f"}} {
			kept := c.Run(append([]string{"app", "logs", id}, flags...)...).Expect(1, "of the stdout of task 0 on node-1", "are missing").Stdout
			if strings.Trim(kept, "0123456789\n") != "" || !strings.HasSuffix(kept, "\n1000000\n") {
				t.Fatalf("got %.200q", kept)
			}
		}
		wantLines(t, c.Must("app", "logs", id, "--tail", "1").Stdout, "1000000")
	})
	t.Run("to someone who deletes its file", func(t *testing.T) {
		for _, last := range []string{"echo two", "true"} {
			c, dir := c.In(t), t.TempDir()
			id := c.Detach("run", "--", "sh", "-c", fmt.Sprintf("echo one; until [ -e %s/go ]; do sleep .05; done; %s", dir, last))
			cluster.Eventually(t, "it has printed", func() bool { return c.Run("app", "logs", id).Stdout != "" })
			must.Do(os.Remove(must.Get(filepath.Glob(filepath.Join(c.State, "node-1", "work", "logs", id, "*.stdout")))[0]))
			putFile(t, dir, "go", "")
			c.Must("app", "wait", id)
			if result := c.Run("app", "logs", id); !strings.Contains(result.Stdout, "one") {
				result.Expect(1, "missing")
			}
		}
	})
	t.Run("to a filter that never ends", func(t *testing.T) {
		c.In(t).Run("run", "--", "bash", "-c", "exec > >(while sleep .2; do echo more; done)").Expect(1, "missing")
	})
	t.Run("to a failed write", func(t *testing.T) {
		job := cluster.Job(t, "test/jobs/lines")
		for _, mode := range deployModes {
			for _, args := range [][]string{{"run", "--deploy-mode", mode, "--", "seq", "10"}, {"submit", "--deploy-mode", mode, job, "10"}} {
				redirected(t, c.Shell, "/dev/full", args...).Wait().Expect(1, "came through", "no space left on device")
			}
		}
		path := filepath.Join(t.TempDir(), "out")
		redirected(t, c.Shell, path, "submit", job, "100000").Wait().Expect(0)
		written, err := os.ReadFile(path)
		must.Succeed(t, err)
		wantNumbers(t, string(written), 100_000)
	})
}

func TestOutputThroughAFilterArrivesWhole(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	for _, filter := range []string{"tee /dev/null", "sort -n", "sleep .5 </dev/null; cat", "cat; sleep 600"} {
		wantNumbers(t, c.Must("run", "--", "bash", "-c", "exec > >("+filter+"); sleep 600 & seq 10000").Stdout, 10_000)
	}
}

func TestALostNodeFailsARunOnlyIfAFinishedTasksOutputWentWithIt(t *testing.T) {
	t.Parallel()
	for name, status := range map[string]int{"read": 0, "unread": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cluster.Start(t, "--nodes", "2", "--cores", "2", "--set", "rm.nodeTimeout=5s")
			c.Must("admin", "node", "drain", "node-2", "--wait")
			running := startPiped(t, c.Shell, "run", "--tasks", "2", "--", "sh", "-c",
				`case $BOBBIN_TASK$BOBBIN_NODE in 0*) yes | head -c 40000000;; 1node-1) sleep 600;; esac`)
			id := running.ApplicationID()
			if name == "read" {
				running.take(40_000_000)
			}
			c.AwaitApp(id, "has finished a task", func(app cluster.Application) bool { return len(app.Ended) > 0 })
			c.Must("admin", "node", "resume", "node-2")
			loseNode(t, c)
			c.Must("app", "wait", id)
			_, result := running.finish()
			result.Expect(status, "the logs on node-1")
		})
	}
}

func TestAllOutputArrivesFromManyNodes(t *testing.T) {
	t.Parallel()
	const nodes, lines = 6, 300_000
	c := cluster.Start(t, "--nodes", strconv.Itoa(nodes), "--cores", "1", "--set", "agent.containers.logCap=2m")
	stdout := c.Must("run", "--gang", "--tasks", strconv.Itoa(nodes), "--memory", "64m", "--", "sh", "-c", fmt.Sprintf(`seq -f "$BOBBIN_TASK %%.0f" %d`, lines)).Stdout
	tasks := make([]strings.Builder, nodes)
	for line := range strings.Lines(stdout) {
		tasks[line[0]-'0'].WriteString(line[2:])
	}
	for i := range tasks {
		wantNumbers(t, tasks[i].String(), lines)
	}
}

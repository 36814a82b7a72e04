package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
)

// saver is a task whose first run needs longer than killGrace to save its work, and then claims success.
const saver = `[ $BOBBIN_ATTEMPT = 1 ] || exec echo again
	trap 'sleep 1.5; echo saved; exit 0' TERM; echo on $BOBBIN_NODE.; sleep 600 & wait`

func nodeIn(line string) string { return strings.Trim(strings.Fields(line)[1], ".") }

func TestAStoppedTaskCanSaveItsWorkAndRunsAgain(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(t *testing.T, mode string) {
		// In cluster mode the app master is on the drained node too.
		c := cluster.Start(t, "--nodes", "1")
		job := c.Go("run", "--deploy-mode", mode, "--", "sh", "-c", saver)
		node := nodeIn(job.Await(`on .*\.`))
		c.Must("admin", "node", "drain", node, "--timeout", "8s", "--wait")
		c.Must("admin", "node", "resume", node)
		wantLines(t, job.Wait().Expect(0).Stdout, "on "+node+".", "saved", "again")
	})
}

func TestAMachinesShutdownLetsATaskSaveItsWork(t *testing.T) {
	t.Parallel()
	bin, state := t.TempDir(), t.TempDir()
	putFile(t, bin, "systemctl", "#!/bin/sh\n[ -e $0.stopping ] && rm $0.stopping && echo stopping\n")
	c := &cluster.Cluster{Shell: cluster.NewShell(t), State: state}
	c.Profile, c.Env = filepath.Join(state, "profile.yaml"), []string{"INVOCATION_ID=1", "PATH=" + bin + ":" + os.Getenv("PATH")}
	c.Restart("--nodes", "1", "--set", "agent.leaving.shutdownDrain=8s")
	job := c.Go("run", "--", "sh", "-c", saver)
	job.Await("on node")
	putFile(t, bin, "systemctl.stopping", "")
	c.Signal("agent-1", syscall.SIGTERM)
	wantLines(t, job.Wait().Expect(0).Stdout, "on node-1.", "saved", "again")
}

func TestAPreemptedGangCanSaveItsWork(t *testing.T) {
	c := sharedNode(t, "2", "4g")
	queueCommand(c.Shell, "add urgent --guaranteed 100%").Expect(0)
	queueCommand(c.Shell, "set default --preemption-grace 8s").Expect(0)
	// Rank 0 ends at once, which must not cut rank 1's time short.
	job := c.Go("run", "--gang", "--tasks", "2", "--", "sh", "-c", `[ $RANK.$BOBBIN_ATTEMPT != 0.1 ] || exec sleep 600;`+saver)
	job.Await("on node")
	c.Must("run", "--queue", "urgent", "--", "true")
	wantLines(t, job.Wait().Expect(0).Stdout, "on node-1.", "saved", "again", "again")
}

func TestNoSignalComesAtADrainsStart(t *testing.T) {
	c := sharedNode(t, "2", "4g")
	c.Dir = t.TempDir()
	job := c.Go("run", "--", "sh", "-c", `echo try $BOBBIN_ATTEMPT; `+untilGo)
	job.Await("try 1")
	c.Must("admin", "node", "drain", "node-1")
	c.Must("admin", "node", "resume", "node-1")
	c.Must("run", "--", "touch", "go") // Its grant follows any notice to the node.
	wantLines(t, job.Wait().Expect(0).Stdout, "try 1")
}

func TestASupersededAttemptsTasksAreKilledWhateverTheGrace(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--set", "agent.containers.killGrace=1h")
	c.Dir = t.TempDir()
	id := c.Detach("run", "--", "sh", "-c", `trap '' TERM; touch up.$$; while :; do sleep 0.1; done`)
	task := pidIn(t, awaitFiles(t, 1, filepath.Join(c.Dir, "up.*"))[0])
	c.Must("admin", "node", "drain", "node-1", "--timeout", "1ms")
	// The app master's end supersedes its attempt, whose task may not go on beside the next one's.
	killBatchMaster(c)
	cluster.Eventually(t, "the task is killed", func() bool { return !cluster.Alive(task) })
	c.Must("app", "kill", id)
}

func pidIn(t *testing.T, file string) int {
	t.Helper()
	pid, err := strconv.Atoi(filepath.Ext(file)[1:])
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

func killBatchMaster(c *cluster.Cluster) {
	for pid, command := range cluster.ProcessesMentioning(c.State) {
		if strings.Contains(command, "batch-master") {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have just ended.
		}
	}
}

func TestAtMostOnceFailsALostTask(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	job := c.Go("run", "--at-most-once", "--retries", "3", "--", "sh", "-c", `echo try $BOBBIN_ATTEMPT; [ $BOBBIN_ATTEMPT = 2 ] || exit 1; exec sleep 600`)
	job.Await("try 2")
	c.Crash("keeper-1")
	wantLines(t, job.Wait().Expect(1, "lost", "--at-most-once it is not run again").Stdout, "try 1", "try 2")
}

func TestAtMostOnceHoldsThroughANewAttemptAndLeader(t *testing.T) {
	c := sharedNode(t, "2", "4g")
	c.Dir = t.TempDir()
	id := c.Detach("run", "--at-most-once", "--tasks", "6", "--", "sh", "-c",
		`echo $BOBBIN_TASK >>ran; case $BOBBIN_TASK in 2|3) touch at.$BOBBIN_TASK; exec sleep 600;; esac`)
	awaitFiles(t, 2, filepath.Join(c.Dir, "at.*"))
	c.Crash("rm-1")
	killBatchMaster(c)
	c.Run("app", "wait", id).Expect(1, "2 of 6 tasks failed: 2-3", "--at-most-once")
	ran, _ := os.ReadFile(filepath.Join(c.Dir, "ran"))
	wantLines(t, string(ran), "0", "1", "2", "3", "4", "5")
}

func TestAtMostOnceFailsALostDriverAndItsNodeStopsIt(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "2", "--set", "rm.nodeTimeout=4s")
	c.Dir = t.TempDir()
	id := c.Detach("submit", "--conf", "spark.yarn.appMasterEnv.BOBBIN_AT_MOST_ONCE=true", "--conf", "spark.yarn.maxAppAttempts=3",
		cluster.Job(t, "test/jobs/tasks"), "gate name=go")
	gate := awaitFiles(t, 1, filepath.Join(c.Dir, "go.driver.*"))[0]
	agent := "agent" + strings.TrimPrefix(strings.Split(filepath.Base(gate), ".")[2], "node")
	c.Signal(agent, syscall.SIGSTOP)
	t.Cleanup(func() { c.Signal(agent, syscall.SIGCONT) })
	c.Crash("rm-1")
	app := c.AwaitApp(id, "is given up", func(app cluster.Application) bool { return app.State == "FAILED" || app.Attempt > 1 })
	if app.Attempt != 1 || !strings.Contains(app.Diagnostics, "at most once") {
		t.Fatalf("got %+v", app)
	}
	c.Signal(agent, syscall.SIGCONT)
	cluster.Eventually(t, "the driver is gone", func() bool { return !cluster.Alive(pidIn(t, gate)) })
}

func TestADrainedDriverUsesNoAttempt(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "2")
	c.Dir = t.TempDir()
	id := c.Detach("submit", cluster.Job(t, "test/jobs/tasks"), "gate name=go")
	gate := awaitFiles(t, 1, filepath.Join(c.Dir, "go.driver.*"))[0]
	c.Must("admin", "node", "drain", strings.Split(filepath.Base(gate), ".")[2], "--timeout", "2s")
	awaitFiles(t, 2, filepath.Join(c.Dir, "go.driver.*"))
	putFile(t, c.Dir, "go", "")
	c.Must("app", "wait", id)
}

func TestAtMostOnceWaitsForTheUpgradeToBeFinalised(t *testing.T) {
	t.Parallel()
	s, dir := cluster.NewShell(t), t.TempDir()
	s.Profile = filepath.Join(dir, "profile.yaml")
	old := exec.Command(cluster.Released(t, "cmd/bobbin"), "local", "--dir", dir, "--nodes", "1")
	old.Env = s.Environ()
	local := cluster.Launch(t, old)
	local.Await("ready")
	s.Run("run", "--at-most-once", "--", "true").Expect(2, "upgrade finalize")
	s.Run("submit", "--at-most-once", "--detach", cluster.Job(t, "test/jobs/tasks")).Expect(2, "upgrade finalize")
	local.Stop()

	s.Go("local", "--dir", dir).Await("ready")
	if _, err := s.Client().Submit(t.Context(), &pb.Submission{AtMostOnce: true}); err == nil || !strings.Contains(err.Error(), "upgrade finalize") {
		t.Fatalf("the manager answered %v", err)
	}
	cluster.Eventually(t, "it is finalised", func() bool { return s.Run("admin", "upgrade", "finalize").Status == 0 })
	s.Must("run", "--at-most-once", "--", "true")
}

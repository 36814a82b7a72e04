package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
)

var timedGrace = flag.Bool("grace", false, "preempt with the default grace of 15 s, and check that jobs start within 2 s of it")

// sharedNode starts a cluster of one node.
func sharedNode(t *testing.T, cores, memory string) *cluster.Cluster {
	t.Helper()
	t.Parallel()
	return cluster.Start(t, "--nodes", "1", "--cores", cores, "--memory", memory)
}

// hold starts `bobbin run` in client mode with tasks that don't end, and waits until it holds some containers.
func hold(s cluster.Shell, containers int, flags string) string {
	s.T.Helper()
	id := s.Go(slices.Concat([]string{"run"}, strings.Fields(flags), []string{"--", "sleep", "600"})...).ApplicationID()
	awaitContainers(s, id, containers)
	return id
}

func awaitContainers(s cluster.Shell, id string, containers int) {
	s.T.Helper()
	s.AwaitApp(id, fmt.Sprintf("holds %d containers", containers), func(app cluster.Application) bool { return app.Containers == containers })
}

func awaitReason(s cluster.Shell, id string, parts ...string) {
	s.T.Helper()
	cluster.Eventually(s.T, fmt.Sprintf("%s waits because of %q", id, parts), func() bool {
		why := s.Must("app", "why", id).Stdout
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(why, part) })
	})
}

func preempted(s cluster.Shell, id string) (count int) {
	s.T.Helper()
	for _, ended := range s.App(id).Ended {
		if ended.Exit.Status == -102 {
			count++
		}
	}
	return count
}

func TestNewcomersGetRoomFromAJobThatHoldsTheCluster(t *testing.T) {
	t.Parallel()
	c, grace := cluster.Start(t, "--nodes", "2", "--cores", "4", "--memory", "4g"), 15*time.Second
	queueCommand(c.Shell, "add prod --guaranteed 50%").Expect(0)
	if !*timedGrace {
		grace = 300 * time.Millisecond
		queueCommand(c.Shell, "set default --preemption-grace 300ms").Expect(0)
	}
	other := c.AddUser("bo")
	hog := hold(c.Shell, 8, "--tasks 100")

	// Cluster mode needs room twice, first for the app master and then for a task that is larger.
	start := time.Now()
	jobs := map[string]*cluster.Process{
		"a job in a guaranteed queue": c.Go("run", "--queue", "prod", "--deploy-mode", "cluster", "--memory", "2g", "--", "sh", "-c", "date +%s%N; sleep 600"),
		"another user's job":          other.Go("run", "--", "sh", "-c", "date +%s%N; sleep 600"),
	}
	for name, job := range jobs {
		var nanos int64
		if _, err := fmt.Sscan(job.Await(`(?m)^\d{19}$`), &nanos); err != nil {
			t.Fatal(err)
		}
		took := time.Unix(0, nanos).Sub(start)
		t.Logf("%s started after %v, with a grace of %v", name, took.Round(10*time.Millisecond), grace)
		if took < grace-pb.NoticeWithin(grace) || *timedGrace && took > grace+2*time.Second {
			t.Errorf("%s started after %v", name, took)
		}
	}
	awaitContainers(c.Shell, hog, 4)
	if count := preempted(c.Shell, hog); count != 4 {
		t.Errorf("%d containers were preempted for four", count)
	}
}

func TestApplicationWaitsForTheFirstNode(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	submitted := c.Must("run", "--detach", "--", "true")
	id := submitted.ApplicationID()
	if app := c.App(id); !strings.Contains(app.Diagnostics, "no nodes are registered") {
		t.Errorf("its status is %+v", app)
	}
	c.Go("run", "--", "true").Await("no nodes are registered")
	c.Stop()
	c.Restart("--nodes", "1")
	c.Must("app", "wait", id)
}

func TestMasterShareHoldsBackDriversAndSaysSo(t *testing.T) {
	c := sharedNode(t, "8", "8g")
	queueCommand(c.Shell, "set default --master-share 10%").Expect(0)
	job, apps := cluster.Job(t, "test/jobs/tasks"), []string{}
	submit := func(step string) {
		apps = append(apps, c.Detach("submit", "--deploy-mode", "cluster", "--driver-memory", "2g", "--num-executors", "1", job, step))
	}
	submit("empty tasks=1 ms=600000")
	awaitContainers(c.Shell, apps[0], 2)
	submit("empty tasks=1")
	submit("empty tasks=1")
	for _, id := range apps[1:] {
		awaitReason(c.Shell, id, "masterShare, 10% of 8 cores, 8 GiB", "819 MiB", "queue set default --master-share")
	}
	c.Must("app", "kill", apps[0])
	for _, id := range apps[1:] {
		c.Must("app", "wait", id)
	}
}

func TestLargeAskIsNotStarvedBySmallOnes(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "2", "--cores", "8", "--memory", "8g")
	queueCommand(c.Shell, "set default --preemptible=false").Expect(0)
	// Tasks of different lengths, so that a node is never empty by chance.
	small := c.Go("run", "--tasks", "1000000", "--memory", "1g", "--", "sh", "-c", "sleep 0.$((3 + BOBBIN_TASK % 7))").ApplicationID()
	awaitContainers(c.Shell, small, 16)
	big := hold(c.Shell, 1, "--memory 8g")
	awaitContainers(c.Shell, small, 8)
	c.Must("app", "kill", big)
}

func TestPreemptionTakesNoNeedlessVictim(t *testing.T) {
	c := sharedNode(t, "8", "6g")
	queueCommand(c.Shell, "add owner --guaranteed 100%").Expect(0)
	queueCommand(c.Shell, "set default --preemption-grace 0s").Expect(0)
	large, small := hold(c.Shell, 1, "--memory 4g"), hold(c.Shell, 2, "--memory 1g --tasks 2")
	hold(c.Shell, 1, "--queue owner --memory 2g")
	hopeless := hold(c.Shell, 0, "--queue owner --memory 5g")
	awaitReason(c.Shell, hopeless, "no room")
	if lostLarge, lostSmall := preempted(c.Shell, large), preempted(c.Shell, small); lostLarge != 1 || lostSmall != 0 {
		t.Errorf("%d large and %d small containers were preempted", lostLarge, lostSmall)
	}
	c.Run("run", "--queue", "owner", "--memory", "7g", "--", "true").Expect(2, "the largest node has 8 cores, 6 GiB")
	awaitContainers(c.Shell, small, 2)
}

func TestCoresCount(t *testing.T) {
	c := sharedNode(t, "4", "64g")
	id := hold(c.Shell, 2, "--tasks 10 --cores 2 --memory 1g")
	awaitReason(c.Shell, id, "8 containers (2 cores, 1 GiB)", "the most free is 0 cores, 62 GiB")
}

func TestPriorityAndFairOrderDecideWhoIsNext(t *testing.T) {
	c := sharedNode(t, "2", "8g")
	queueCommand(c.Shell, "set default --preemptible=false").Expect(0)
	// Task 1 runs throughout, and task 0 until the gate opens. So one core frees, when all three applications wait.
	dir := t.TempDir()
	c.Dir = dir
	first := c.Go("run", "--tasks", "1000", "--", "sh", "-c",
		`case $BOBBIN_TASK in 0) until [ -e gate ]; do sleep 0.05; done;; 1) sleep 600;; *) echo A >> order; sleep 600;; esac`)
	awaitContainers(c.Shell, first.ApplicationID(), 2)
	later := c.Go("run", "--", "sh", "-c", "echo B >> order")
	awaitReason(c.Shell, later.ApplicationID(), "no room")
	urgent := c.Go("run", "--priority", "5", "--", "sh", "-c", "echo C >> order")
	awaitReason(c.Shell, urgent.ApplicationID(), "no room")
	if err := os.WriteFile(filepath.Join(dir, "gate"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	later.Wait().Expect(0)
	if order, _ := os.ReadFile(filepath.Join(dir, "order")); !strings.HasPrefix(string(order), "C\nB\n") {
		t.Errorf("they ran in the order %q", order)
	}
}

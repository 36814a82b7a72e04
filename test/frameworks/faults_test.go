package frameworks_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
	"github.com/bobbin/bobbin/test/must"
)

// A word count has this many maps, which fill the two nodes that its app master leaves.
const heldJobsMaps = 4

// wordCount starts its reducer only when all its maps have ended, and tries no task twice at once.
type wordCount struct {
	framework string
	tasks     int
	command   func(*testing.T, *hadoop.User, *words) []string
}

var wordCounts = []wordCount{
	{"MapReduce", heldJobsMaps + 1, func(t *testing.T, u *hadoop.User, w *words) []string {
		u.Set("mapred-site.xml", hadoop.Site{
			"yarn.app.mapreduce.am.resource.mb": hadoop.NodeMemoryMiB, "mapreduce.job.reduce.slowstart.completedmaps": "1", "mapreduce.map.speculative": "false",
		})
		return example(t, "wordcount", w.in, w.out)
	}},
	{"Tez", heldJobsMaps + 2, func(_ *testing.T, u *hadoop.User, w *words) []string {
		u.Set("tez-site.xml", hadoop.Site{
			"tez.am.resource.memory.mb": hadoop.NodeMemoryMiB, "tez.am.container.reuse.enabled": "false",
			"tez.shuffle-vertex-manager.min-src-fraction": "1", "tez.shuffle-vertex-manager.max-src-fraction": "1",
			// By default it learns that a lost node had output only when a fetch has waited for three minutes.
			"tez.am.node-unhealthy-reschedule-tasks": "true",
		})
		return orderedWordCount(u, w)
	}},
}

// heldJob is a word count with one map running, which waits. The others have ended, and none of their output has been fetched.
type heldJob struct {
	*cluster.Cluster
	*words
	client       *cluster.Process
	id           string
	master, task cluster.Container
	release      func()
}

func holdJob(t *testing.T, count wordCount) *heldJob {
	j := &heldJob{Cluster: hadoop.StartForFaults(t)}
	u := hadoop.NewUser(t, j.Shell)
	j.words = writeWords(t, u.Dir, storage.Config{}, heldJobsMaps)
	// A map reads its file's checksums first, and goes on without them if there turn out to be none.
	gate := filepath.Join(j.in, ".0.crc")
	must.Do(syscall.Mkfifo(gate, 0o600))
	pipe := must.Get(os.OpenFile(gate, os.O_RDWR, 0))
	j.release = func() { _, _ = os.Remove(gate), pipe.Close() }

	j.client = u.Start(count.command(t, u, j.words)...)
	j.client.Await("Submitted application")
	j.id = j.client.ApplicationID()
	app := j.AwaitApp(j.id, "has only one map left", func(app cluster.Application) bool {
		return len(j.mapOutputs("*")) == heldJobsMaps-1 && len(app.Running) == 2
	})
	master := slices.IndexFunc(app.Running, func(c cluster.Container) bool { return c.Label == "app master" })
	j.master, j.task = app.Running[master], app.Running[1-master]
	if len(j.mapOutputs(j.task.Node)) == 0 {
		t.Fatalf("the node of the last map has no other's output: %+v", app)
	}
	return j
}

func (j *heldJob) mapOutputs(node string) []string {
	return must.Get(filepath.Glob(filepath.Join(j.State, node, "work/apps", j.id, "output/*/file.out.index")))
}

// finish checks the job's output, and returns how many times its tasks were started.
func (j *heldJob) finish() int {
	j.release()
	j.client.Wait().Expect(0)
	j.check(j.out)
	// It fails after a node is lost, since the end of the logs there may be missing.
	headings := j.Run("app", "logs", j.id, "--stream", "stderr", "--tail", "1").Stderr
	return strings.Count(headings, "==> ") - strings.Count(headings, "==> app master")
}

func TestJobsOutliveFaults(t *testing.T) {
	// The waiting map runs again if it is killed, and so does the other map of a lost node. No other task may.
	reruns := map[string]int{hadoop.Preemption.Name: 1, hadoop.LostNode.Name: 2}
	for _, count := range wordCounts {
		for _, fault := range hadoop.Faults {
			t.Run(count.framework+"/"+fault.Name, func(t *testing.T) {
				j := holdJob(t, count)
				fault.Strike(j.Cluster, j.id, j.task)
				if started, attempt := j.finish(), j.App(j.id).Attempt; started != count.tasks+reruns[fault.Name] || attempt != 1 {
					t.Errorf("its %d tasks were started %d times, by %d app masters", count.tasks, started, attempt)
				}
			})
		}
	}
}

func TestJobsOutliveTheirMasters(t *testing.T) {
	for _, count := range wordCounts {
		for _, fault := range []hadoop.Fault{hadoop.Preemption, hadoop.LostNode} {
			t.Run(count.framework+"/"+fault.Name, func(t *testing.T) {
				j := holdJob(t, count)
				fault.Strike(j.Cluster, j.id, j.master)
				// One that has notice saves which maps have ended, and the next reads their output.
				recovers := fault.Name == hadoop.Preemption.Name
				if started, attempt := j.finish(), j.App(j.id).Attempt; attempt != 2 || recovers && started != count.tasks+1 {
					t.Errorf("its %d tasks were started %d times, by %d app masters", count.tasks, started, attempt)
				}
			})
		}
	}
}

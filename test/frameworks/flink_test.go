package frameworks_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/hadoop"
)

// flinkUser has HADOOP_CLASSPATH as a login script leaves it: before `bobbin env`, with their own folder first.
func flinkUser(t *testing.T, c *cluster.Cluster) (*hadoop.User, *hadoop.Flink) {
	u := hadoop.NewUser(t, c.Shell)
	u.Set("yarn-site.xml", hadoop.Site{"yarn.resourcemanager.address": "127.0.0.1:1"})
	return u, u.Flink()
}

// startHeldSums returns once both TaskManagers have sums in a checkpoint.
func startHeldSums(u *hadoop.User, flink *hadoop.Flink) (id string, logs *cluster.Process, release func()) {
	release = flink.Hold()
	id = u.Do(flink.Sums("yarn-application")...).ApplicationID()
	logs = u.Go("app", "logs", "-f", id)
	logs.Await(`(?s)(completed checkpoint.*){4}`)
	return id, logs, release
}

func taskManagers(c *cluster.Cluster, id string) []cluster.Container {
	return slices.DeleteFunc(c.App(id).Running, func(running cluster.Container) bool { return running.Label == "app master" })
}

func TestFlinkKeepsItsTaskManagersWhenItsJobManagerDies(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "2")
	u, flink := flinkUser(t, c)
	flink.UseZooKeeper(storagetest.FreePorts(t, 1)[0])
	id, logs, release := startHeldSums(u, flink)
	before := taskManagers(c, id)
	hadoop.Kill(c.App(id).Running[0])
	logs.Await(`(?s)restored from a checkpoint.*completed checkpoint`)
	if after, app := taskManagers(c, id), c.App(id); len(before) != 2 || !slices.Equal(before, after) || app.Attempt != 2 {
		t.Errorf("the TaskManagers were %v, and in attempt %d are %v", before, app.Attempt, after)
	}
	release()
	c.Must("app", "wait", id)
	flink.Check(flink.Written())
}

func TestFlinkSession(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "2")
	u, flink := flinkUser(t, c)
	id := u.Do(flink.Command("yarn-session.sh", "--detached")...).ApplicationID()
	flink.Settings["yarn.application.id"] = id
	u.Do(flink.Sums("yarn-session")...)
	flink.Check(flink.Written())
	if listed := u.Do(flink.Command("flink", "list --all -t yarn-session")...).Stdout; !strings.Contains(listed, "sums (FINISHED)") {
		t.Errorf("the session lists %q", listed)
	}
	u.Do(append([]string{"bash", "-c", `echo stop | "$@"`, "-"}, flink.Command("yarn-session.sh", "-id "+id)...)...)
	c.Must("app", "wait", id)
}

func TestWhyNamesTheErrorOfAJobManagerThatNeverRegisters(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "1")
	u, flink := flinkUser(t, c)
	maps.Copy(flink.Settings, map[string]string{
		"high-availability.type": "zookeeper", "high-availability.zookeeper.quorum": "127.0.0.1:1", "high-availability.storageDir": t.TempDir(),
		"high-availability.zookeeper.client.max-retry-attempts": "29",
	})
	id := u.Start(flink.Sums("yarn-application")...).ApplicationID()
	cluster.Eventually(t, "why has the master's error", func() bool {
		why := c.Run("app", "why", id).Stdout
		return strings.Contains(why, "waiting for its app master to register") && strings.Contains(why, "last error: java.net.ConnectException")
	})
}

func TestFlinkEndsRightThroughFaults(t *testing.T) {
	for _, fault := range hadoop.Faults {
		t.Run(fault.Name, func(t *testing.T) {
			c := hadoop.StartForFaults(t)
			u, flink := flinkUser(t, c)
			flink.Settings["jobmanager.memory.process.size"] = hadoop.NodeMemoryMiB + "m"
			id, logs, release := startHeldSums(u, flink)
			fault.Strike(c, id, taskManagers(c, id)[0])
			if fault.Kills {
				logs.Await("restored from a checkpoint")
			}
			release()
			c.Must("app", "wait", id)
			flink.Check(flink.Written())
			if app := c.App(id); app.Attempt != 1 {
				t.Errorf("it took %d attempts", app.Attempt)
			}
		})
	}
}

func TestWhyNamesTheAskThatEndedAJobManager(t *testing.T) {
	c := hadoop.Start(t, "--nodes", "1")
	c.Must("admin", "queue", "set", "default", "--max-container", "memory=2g")
	u, flink := flinkUser(t, c)
	flink.Settings["taskmanager.memory.process.size"] = "3g"
	id := u.Start(flink.Sums("yarn-application")...).ApplicationID()
	c.Run("app", "wait", id).Expect(1)
	cluster.WantText(t, c.Run("app", "why", id).Stdout, "an ask of its was refused", "maxContainer")
}

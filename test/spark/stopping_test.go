package spark_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/internal/auth"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func awaitFile(t *testing.T, dir, name string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	cluster.Eventually(t, name+" appears", func() bool { _, err := os.Stat(path); return err == nil })
	return path
}

func awaitSecondAttempt(c *cluster.Cluster, id string) cluster.Application {
	return c.AwaitApp(id, "has a second attempt", func(app cluster.Application) bool { return app.Attempt == 2 })
}

// The container stands for the driver's process, and the test for its shutdown hook.
func TestADrainedMastersLastWordsAreNotBelieved(t *testing.T) {
	for name, status := range map[string]yarn.FinalStatus{
		"failed": yarn.FinalStatus_FINAL_FAILED, "succeeded": yarn.FinalStatus_FINAL_SUCCEEDED, "at most once": yarn.FinalStatus_FINAL_SUCCEEDED,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, dir := cluster.Start(t, "--nodes", "2", "--set", "agent.containers.killGrace=10min"), t.TempDir()
			u := userOf(t, c.Shell)
			number := u.newID()
			id, launch := yarnwire.ApplicationText(number), u.stage(number, "cd "+dir+`; [ -e up ] && exec sleep 600; cp $BOBBIN_CREDENTIALS credentials; `+
				`trap 'touch term' TERM; touch up; until [ -e go ]; do sleep 0.05; done`)
			if name == "at most once" {
				launch.Env = map[string]string{"BOBBIN_AT_MOST_ONCE": "true"}
			}
			call(u.caller, "submitApplication", &yarn.Submit{Submission: &yarn.Submission{Id: number, Master: launch, Resource: small, MaxAttempts: 1}}, new(yarn.Empty))
			awaitFile(t, dir, "up")
			credentials := new(pb.AttemptCredentials)
			must.Do(auth.Load(filepath.Join(dir, "credentials"), credentials))
			hook := caller{t: t, address: u.address, protocol: yarnwire.MasterProtocol, token: must.Get(auth.ParseToken(credentials.Token))}

			c.Must("admin", "node", "drain", c.App(id).Running[0].Node, "--timeout", "2s")
			awaitFile(t, dir, "term")
			c.Crash("rm-1")
			cluster.Eventually(t, "the new leader answers", func() bool {
				return hook.try("finishApplicationMaster", &yarn.Finish{Status: status}, new(yarn.Done)) == nil
			})
			writeFile(t, dir, "go", "")
			if name == "at most once" {
				c.Run("app", "wait", id).Expect(1, "drained", "at most once")
			} else {
				c.Must("app", "kill", awaitSecondAttempt(c, id).ID)
			}
		})
	}
}

func TestADrainedSparkDriverRunsAgain(t *testing.T) {
	needSpark(t)
	c, dir := cluster.Start(t, "--nodes", "2", "--cores", "2", "--memory", "4g", "--set", "agent.containers.killGrace=40s"), t.TempDir()
	script := writeFile(t, dir, "job.py", `import os, sys, time
from pyspark import SparkContext
sc = SparkContext()
if not os.path.exists(sys.argv[1]):
    open(sys.argv[1], "w").close()
    time.sleep(600)
print("total", sc.range(10).sum())
sc.stop()
`)
	id := c.Detach("submit", "--conf", "spark.yarn.maxAppAttempts=1", "--num-executors", "1", script, filepath.Join(dir, "up"))
	awaitFile(t, dir, "up")
	for _, container := range c.App(id).Running {
		if strings.HasSuffix(container.ID, "_000001") {
			c.Must("admin", "node", "drain", container.Node, "--timeout", "4s")
		}
	}
	awaitSecondAttempt(c, id)
	c.Must("app", "wait", id)
	wantText(t, c.Must("app", "logs", id).Stdout, "total 45")
}

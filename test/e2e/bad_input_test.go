package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/test/cluster"
)

func TestBadInputNamesItsCause(t *testing.T) {
	t.Parallel()
	dir, revenue := t.TempDir(), cluster.Job(t, "examples/revenue")
	putFile(t, dir, "go.mod", "module broken\n")
	putFile(t, dir, "main.go", "package main\n\nfunc main() { undefinedThing() }\n")
	noStatus := putFile(t, dir, "orders.csv", "order_id,customer_id,state,amount\n1,2,paid,3\n")
	script := putFile(t, dir, "script", "#!/bin/sh\n")
	badConfig := putFile(t, dir, "bobbin.yaml", "agent:\n  health:\n    maxDiskUsed: 95\n")

	for _, test := range []struct {
		line   string
		status int
		want   []string
	}{
		{"submit " + revenue + " nowhere.csv", 1, []string{"nowhere.csv"}},
		{"submit --deploy-mode cluster " + revenue + " nowhere.csv", 1, []string{"nowhere.csv"}},
		{"submit " + revenue + " " + noStatus, 1, []string{"status", "state", "main.go:"}},
		{"submit --deploy-mode cluster " + revenue + " " + noStatus, 1, []string{"status", "state", "main.go:"}},
		{"submit ./nowhere", 2, []string{"./nowhere: no such file"}},
		{"submit " + dir, 2, []string{"doesn't compile", "main.go:3", "undefinedThing"}},
		{"submit " + script, 2, []string{"not a bobbin job", "bobbin run"}},
		{"submit " + cluster.Binary(t), 2, []string{"not a bobbin job"}},
		{"submit", 2, []string{"PROGRAM is missing"}},
		{"submit --num-executor 2 " + revenue, 2, []string{"did you mean --num-executors?"}},
		{"submit --executor-memory 4x " + revenue, 2, []string{"--executor-memory", "512m"}},
		{"submit --executor-memory 4 " + revenue, 2, []string{"4 MiB", "at least"}},
		{"submit --executor-memory 9t " + revenue, 2, []string{"TiB", "64 GiB"}},
		{"submit --conf spark.executor.cores=two " + revenue, 2, []string{"spark.executor.cores", "whole number"}},
		{"submit --deploy-mode client --detach " + revenue, 2, []string{"--detach needs cluster mode"}},
		{"submit --files nowhere.txt " + revenue, 2, []string{"--files: nowhere.txt: no such file"}},
		{"submit --queue nowhere " + revenue, 2, []string{"nowhere"}},
		{"submit --profile " + script + " " + revenue, 2, []string{"not a whole profile"}},
		{"submit --profile nowhere.yaml " + revenue, 2, []string{"nowhere.yaml"}},
		{"submit --master local --detach " + revenue, 2, []string{"outlives"}},
		{"run --tasks 1000001 -- true", 2, []string{"1 to 1000000"}},
		{"run --cores 33 -- true", 2, []string{"33 cores", "32 cores"}},
		{"run --env A -- true", 2, []string{"KEY=VALUE"}},
		{"run -- no-such-command", 1, []string{"no-such-command", "not found"}},
		{"run --tasks 1000000 -- no-such-command", 1, []string{"the rest were not tried"}},
		{"app status application_1_0001", 2, []string{"application_1_0001"}},
		{"app logs seven", 2, []string{"seven"}},
		{"local --set agent.health.maxDiskUsed=95", 2, []string{`unknown key "agent.health.maxDiskUsed"; did you mean maxDiskUse?`}},
		{"agent --config " + badConfig, 2, []string{"bobbin.yaml: line 3: unknown key"}},
		{"join bobbin1.cut", 2, []string{"not a whole join token"}},
	} {
		t.Run(strings.NewReplacer(dir, "DIR", revenue, "JOB", cluster.Binary(t), "BOBBIN").Replace(test.line), func(t *testing.T) {
			t.Parallel()
			if test.line == "submit "+dir {
				cluster.NeedGo(t)
			}
			result := cluster.Shared(t).Run(strings.Fields(test.line)...).Expect(test.status, test.want...)
			if result.Stdout != "" || strings.Count(result.Stderr, "\n") > 8 || strings.Contains(result.Stderr, "rpc error") {
				t.Errorf("want a short, plain message and no output\n%v", result)
			}
		})
	}
}

func TestClusterThatIsDownIsNoReasonToRunLocally(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	c.Stop()
	profile, err := client.ReadProfile(c.Profile)
	if err != nil {
		t.Fatal(err)
	}
	profile.Timeout = conf.Duration(50 * time.Millisecond)
	if err := profile.Save(c.Profile); err != nil {
		t.Fatal(err)
	}
	job := cluster.Job(t, "examples/revenue")
	for _, args := range [][]string{{"submit", job, ordersFile}, {"run", "true"}, {"app", "list"}, {"admin", "node", "list"}} {
		c.Run(args...).Expect(3, profile.Managers[0], "refused", c.Profile, "bobbin local")
	}
	cluster.NewShell(t).Run("submit", "--master", "yarn", job, ordersFile).Expect(2, "no profile")
}

func TestExecutorsThatCannotReachTheDriver(t *testing.T) {
	t.Parallel()
	// The driver listens on one loopback address, and tells its executors another.
	cluster.Shared(t).Run("submit", "--conf", "spark.driver.bindAddress=127.0.0.1", "--conf", "spark.driver.host=127.0.0.2",
		cluster.Job(t, "examples/revenue"), ordersFile).Expect(1, "127.0.0.2", "--deploy-mode cluster", "spark.driver.host")
}

func TestNodeWithoutTheDirectoryNamesScratch(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	c.Dir = t.TempDir()
	// The first try takes the directory away from the second.
	c.Run("run", "--retries", "1", "--", "sh", "-c", `rmdir "$PWD"; exit 1`).Expect(1, "--scratch")
	if _, err := os.Stat(c.Dir); err == nil {
		t.Error("the task did not start in the directory")
	}
}

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/docs"
)

type queueStatus struct {
	Name, State string
	Containers  int
	Max         struct{ Cores int }
	Settings    map[string]string
}

func queueCommand(s cluster.Shell, line string, more ...string) cluster.Result {
	s.T.Helper()
	return s.Run(slices.Concat([]string{"admin", "queue"}, strings.Fields(line), more)...)
}

func showQueue(s cluster.Shell, path string) (q queueStatus) {
	s.T.Helper()
	s.JSON(&q, "admin", "queue", "show", path)
	return q
}

func expectOutput(t *testing.T, r cluster.Result, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(r.Expect(0).Stdout, line) {
			t.Fatalf("want %q\n%v", line, r)
		}
	}
}

func TestQueueChangesAreCheckedLiveStoredAndAudited(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--cores", "4", "--memory", "8g")
	expectOutput(t, queueCommand(c.Shell, "add etl.nightly --guaranteed 25% --max 50% --order fifo --preemption-grace 5s"),
		"+ etl\n", "+ etl.nightly {guaranteed: 25%, max: 50%, order: fifo, preemptionGrace: 5s}")
	for line, message := range map[string]string{
		"add etl":                       "there already",
		"add a/b":                       "letters, digits",
		"set etl.nigthly --weight 2":    "did you mean etl.nightly",
		"set default --guaranteed 80%":  "add up to 105%",
		"set default --max 50":          "write it as 50%",
		"set default --weight heavy":    "expected a number",
		"set default --order lifo":      "fair or fifo",
		"set default":                   "give a setting",
		"remove etl":                    "remove those first",
		"show nope":                     "no queue",
		"apply /nonexistent/queues.yml": "no such file",
	} {
		queueCommand(c.Shell, line).Expect(2, message)
	}

	id := c.Detach("run", "--queue", "etl.nightly", "--tasks", "4", "--", "sleep", "600")
	c.AwaitApp(id, "waits at the cap", func(app cluster.Application) bool { return strings.Contains(app.Waiting, "its max is 50%") })
	expectOutput(t, queueCommand(c.Shell, "list"), "└─ etl.nightly", "[#####+++++          ]  50%")
	queueCommand(c.Shell, "remove etl.nightly").Expect(2, "still has 1 application")
	expectOutput(t, queueCommand(c.Shell, "set etl.nightly --max none"), "~ etl.nightly: max 50% -> unset")
	c.AwaitApp(id, "has the whole node", func(app cluster.Application) bool { return app.Containers == 5 })

	queueCommand(c.Shell, "stop etl").Expect(0)
	c.Run("run", "--queue", "etl.nightly", "--", "true").Expect(2, "is stopped", "queue start etl")
	before := queueCommand(c.Shell, "export").Expect(0).Stdout
	c.Crash("rm-1")
	if after := queueCommand(c.Shell, "export").Expect(0).Stdout; after != before {
		t.Errorf("before the restart:\n%s\nafter it:\n%s", before, after)
	}
	c.Must("app", "move", id, "--queue", "default")
	cluster.Eventually(t, "the containers count in their new queue", func() bool { return showQueue(c.Shell, "default").Containers == 5 })
	expectOutput(t, queueCommand(c.Shell, "remove etl.nightly"), "- etl.nightly")
	if log := c.Log("rm-1"); !strings.Contains(log, "change queues") || !strings.Contains(log, "max 50% -> unset") {
		t.Errorf("the audit log lacks the change:\n%s", log)
	}
}

func TestQueueFilesAreAppliedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	file := filepath.Join(t.TempDir(), "queues.yaml")
	apply := func(text, flags string) cluster.Result {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return queueCommand(c.Shell, "apply "+flags, file)
	}
	original := queueCommand(c.Shell, "export").Expect(0).Stdout
	expectOutput(t, apply("queues: {default: {weight: 2}, web: {max: 10%}}", "--dry-run"), "~ default: weight unset -> 2", "+ web {max: 10%}")
	apply("queues: {good: {}, bad: {guaranteed: 60%, max: 50%}}", "").Expect(2, `queue "bad"`)
	apply("queues:\n  a: {wieght: 2}", "").Expect(2, "line 2", "did you mean weight")
	apply("", "").Expect(2, "at least one queue")
	apply(original, "").Expect(0, "no change")

	imported := queueCommand(c.Shell, "import", cluster.Root("rm/queues/yarnimport/testdata/capacity-scheduler.xml"))
	imported.Expect(0, "not carried over: yarn.scheduler.capacity.node-locality-delay = 40", "no user or group matches @data, @interns, @ops")
	queueCommand(c.Shell, "remove prod.etl").Expect(2, `placement rule 2 uses queue "prod.etl"`)
	if q := showQueue(c.Shell, "root.prod.etl"); q.Settings["guaranteed"] != "45%" || showQueue(c.Shell, "prod.ml").State != "STOPPED" {
		t.Errorf("imported %+v", q)
	}
	apply(original, "").Expect(0)

	var adding sync.WaitGroup
	for i := range 8 {
		adding.Go(func() { queueCommand(c.Shell, fmt.Sprintf("add q%d", i)) })
	}
	adding.Wait()
	var queues []queueStatus
	if c.JSON(&queues, "admin", "queue", "list"); len(queues) != 9 {
		t.Errorf("changes made at once undid each other: %+v", queues)
	}
}

func TestQueueAccessAndPlacement(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	ada, bo, olga := c.AddUser("ada", "--group", "data"), c.AddUser("bo"), c.AddUser("olga")
	file := filepath.Join(t.TempDir(), "queues.yaml")
	config := `{queues: {etl: {}, users: {template: {max: 50%}}}, placement: [{queue: "users.{user}", create: true}]}`
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	queueCommand(c.Shell, "apply", file).Expect(0)
	queueCommand(c.Shell, "set etl --submit @data,cy,@nosuch --admin olga").Expect(0, "no user or group matches @nosuch, cy yet")
	queueCommand(c.Shell, "remove users").Expect(2, `placement rule 1 uses queue "users"`)

	bo.Run("run", "--queue", "etl", "--", "true").Expect(2, `"bo" may not submit to queue "etl"`)
	if app := bo.App(bo.Detach("run", "--", "true")); app.Queue != "users.bo" || showQueue(bo, "users.bo").Settings["max"] != "50%" {
		t.Errorf("placed in %s", app.Queue)
	}
	id := ada.Detach("run", "--queue", "etl", "--", "true")
	bo.Run("app", "kill", id).Expect(2)
	olga.Must("app", "kill", id)

	queueCommand(bo, "stop etl").Expect(2, "bo is not one")
	queueCommand(olga, "stop etl").Expect(0)
	for _, line := range []string{"set etl --guaranteed 100%", "stop users", "stop root", "add etl.mine", "remove etl", "export", "apply " + file} {
		queueCommand(olga, line).Expect(2, "olga is not one")
	}
}

func TestAQueuesNameMeansTheSameEverywhere(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	wantListed := func(queue string, ids ...string) {
		t.Helper()
		var apps []cluster.Application
		c.JSON(&apps, "app", "list", "--queue", queue)
		if !slices.EqualFunc(apps, ids, func(app cluster.Application, id string) bool { return app.ID == id }) {
			t.Errorf("--queue %s: got %+v, want %v", queue, apps, ids)
		}
	}
	queueCommand(c.Shell, "add prod.etl").Expect(0)
	id := c.Detach("run", "--queue", "etl", "--", "true")
	wantListed("etl", id)
	wantListed("root.prod", id)
	wantListed("default")
	if q := showQueue(c.Shell, "etl"); q.Name != "prod.etl" {
		t.Errorf("got %+v", q)
	}
	c.Run("app", "list", "--queue", "nosuch").Expect(2, `there is no queue "nosuch"`)
	queueCommand(c.Shell, "remove etl").Expect(2, "whole path; did you mean prod.etl?")

	queueCommand(c.Shell, "add dev.etl").Expect(0)
	for _, line := range []string{"run --queue etl -- true", "app list --queue etl", "admin queue show etl", "admin queue stop etl"} {
		c.Run(strings.Fields(line)...).Expect(2, "several queues", "dev.etl, prod.etl")
	}

	c.Must("app", "kill", id)
	for _, path := range []string{"dev.etl", "prod.etl", "prod"} {
		queueCommand(c.Shell, "remove", path).Expect(0)
	}
	for _, gone := range []string{"etl", "prod.etl", "prod"} {
		wantListed(gone, id)
	}
	queueCommand(c.Shell, "add dev.prod").Expect(0)
	wantListed("prod", c.Detach("run", "--queue", "prod", "--", "true"), id)
}

func TestTheExamplesOfTheQueuesPageWork(t *testing.T) {
	t.Parallel()
	const page = "docs/queues.md"
	c := cluster.Start(t, "--nodes", "0")
	c.Dir = cluster.Root("rm/queues/yarnimport/testdata")
	id, file := c.Detach("run", "--", "true"), filepath.Join(t.TempDir(), "queues.yaml")
	for _, block := range docs.Blocks(t, page, "sh") {
		script := exec.Command("sh", "-ec", strings.NewReplacer("bobbin ", cluster.Binary(t)+" ", " ID", " "+id, "queues.yaml", file).Replace(block))
		script.Env, script.Dir = c.Command().Env, c.Dir
		cluster.Launch(t, script).Wait().Expect(0)
	}
	if err := os.WriteFile(file, []byte(docs.Blocks(t, page, "yaml")[0]), 0o600); err != nil {
		t.Fatal(err)
	}
	expectOutput(t, queueCommand(c.Shell, "apply", file), "+ users {template: {max: 10%}}")
}

func TestARunsAppMasterTakesItsTasksLabelAndAMoveChecksThoseTasks(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "2", "--memory", "8g")
	c.Must("admin", "node", "label", "node-2", "pool=gpu", "--exclusive")
	for _, queue := range []string{"ml --require-label --max-running-apps 1", "small --max-container memory=1g"} {
		queueCommand(c.Shell, "add "+queue).Expect(0)
	}
	detach := func(args ...string) string {
		return c.Must(append([]string{"run", "--detach", "--queue", "ml", "--label", "pool=gpu"}, args...)...).ApplicationID()
	}
	c.AwaitApp(detach("--", "sleep", "600"), "its task runs", func(app cluster.Application) bool { return app.Containers == 2 })
	c.Run("app", "move", detach("--memory", "4g", "--", "true"), "--queue", "small").Expect(2, "maxContainer")
}

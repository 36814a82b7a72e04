package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

type listedNode struct {
	Name, State string
	Containers  int
	Labels      map[string]string
}

func TestNodesAreLabelledAndDrained(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t)
	c.Dir = t.TempDir()
	c.Must("admin", "node", "label", "node-2", "zone=b", "old=1")
	c.Must("admin", "node", "label", "node-2", "old-")
	job := c.Go("run", "--label", "zone=b", "--", "sh", "-c", "echo on $BOBBIN_NODE; "+untilGo)
	job.Await("on node-2")

	drain := c.Go("admin", "node", "drain", "node-2", "--wait")
	drain.Await("DRAINING")
	var nodes []listedNode
	c.JSON(&nodes, "admin", "node", "list")
	if len(nodes) != 2 || nodes[0].State != "RUNNING" || nodes[1].State != "DRAINING" || nodes[1].Containers != 1 || len(nodes[1].Labels) != 1 {
		t.Errorf("got %+v", nodes)
	}
	wantLines(t, c.Must("run", "--tasks", "3", "--", "sh", "-c", "echo $BOBBIN_NODE").Stdout, "node-1", "node-1", "node-1")
	c.Run("admin", "node", "remove", "node-2").Expect(2, "node-2", "can be removed")
	putFile(t, c.Dir, "go", "")
	job.Wait().Expect(0)
	drain.Wait().Expect(0, "DRAINED")

	c.Run("admin", "node", "resume", "node-2").Expect(0, "RUNNING")
	wantText(t, c.Must("admin", "node", "show", "node-2").Stdout, "zone=b", "Enforcement:")
	c.Must("admin", "node", "remove", "node-2")
	wantText(t, c.Must("admin", "status").Stdout, "rm-1", "1 running")
}

func TestUsersAreAppliedAndRevoked(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	c.Dir = t.TempDir()
	apply := func(text string) cluster.Result {
		return c.Run("admin", "user", "apply", putFile(t, c.Dir, "team.yaml", text))
	}
	const team = "users:\n  - {name: ana, groups: [etl]}\n  - name: ben\n"
	apply(team+"  - {name: cy, group: [etl]}\n").Expect(2, "line 4", "did you mean groups?")
	apply(team).Expect(0, "profiles: 2")
	apply(team).Expect(0, "profiles: 0")

	ana := c.Shell
	ana.Profile = filepath.Join(c.Dir, "profiles", "ana.yaml")
	if info, err := os.Stat(ana.Profile); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the profile: %v, %v", info, err)
	}
	ana.Must("app", "list")
	ana.Run("admin", "user", "add", "eve", "--admin").Expect(2, "administrator")
	c.Must("admin", "user", "revoke", "ana")
	ana.Run("app", "list").Expect(2)
	if listed := c.Must("admin", "user", "list").Stdout; strings.Contains(listed, "ana") || !strings.Contains(listed, "ben") {
		t.Errorf("got:\n%s", listed)
	}
	apply(team).Expect(0, "profiles: 1")
	ana.Must("app", "list")
}

func TestApplicationsAreListedMovedAndKilled(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	if got := c.Must("app", "list", "--output", "json").Stdout; got != "[]\n" {
		t.Errorf("an empty list is %q", got)
	}
	failed := c.Run("run", "--", "sh", "-c", `printf '\033[2Jwiped' >&2; exit 1`).Expect(1).ApplicationID()
	detached := c.Must("run", "--detach", "--name", "nap", "--", "sh", "-c", "echo asleep; exec sleep 600")
	id := strings.TrimSpace(detached.Stdout)
	logs := c.Go("app", "logs", id, "-f")
	logs.Await("asleep")
	if status := c.Must("app", "status", failed).Stdout; strings.Contains(status, "\x1b") || !strings.Contains(status, `\x1b[2Jwiped`) {
		t.Errorf("a job's text reached the terminal as it is:\n%q", status)
	}

	c.Must("admin", "queue", "add", "etl")
	c.Must("app", "move", id, "--queue", "etl")
	var apps []cluster.Application
	c.JSON(&apps, "app", "list", "--state", "running")
	if len(apps) != 1 || apps[0].ID != id || apps[0].Name != "nap" || apps[0].Queue != "etl" || apps[0].Containers != 2 {
		t.Errorf("got %+v", apps)
	}
	c.Must("app", "kill", id, "--reason", "time to wake")
	c.Run("app", "wait", id).Expect(1, "was killed", "time to wake")
	wantLines(t, logs.Wait().Expect(0).Stdout, "asleep")
	c.Run("app", "kill", failed).Expect(0, "it failed")
}

func TestLocalClusterOutlivesItsDaemonsAndKeepsItsState(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--managers", "3")
	c.Run("local", "--dir", c.State).Expect(2, "is running there")
	id := c.Must("run", "--", "echo", "kept").ApplicationID()
	c.Crash("agent-1")
	c.Crash("shuffle-1")
	c.Must("run", "--", "true")

	c.Go("run", "--", "sh", "-c", "echo asleep; exec sleep 600").Await("asleep")
	var pids []int
	for _, daemon := range []string{"rm-1", "rm-2", "rm-3", "agent-1", "keeper-1", "shuffle-1"} {
		pids = append(pids, c.PID(daemon))
	}
	c.Local.Signal(syscall.SIGKILL)
	c.Local.Wait()
	c.Restart()
	if slices.ContainsFunc(pids, cluster.Alive) {
		t.Error("a daemon outlived its supervisor")
	}
	var status struct {
		Leader   string
		Managers []struct{ Name string }
	}
	if c.JSON(&status, "admin", "status"); !strings.HasPrefix(status.Leader, "rm-") || len(status.Managers) != 3 {
		t.Errorf("got %+v", status)
	}
	wantLines(t, c.Must("app", "logs", id).Stdout, "kept")
}

func TestInitRunsAgainOnlyAsTheSameManager(t *testing.T) {
	t.Parallel()
	shell, root := cluster.NewShell(t), t.TempDir()
	initAs := func(name, address string) cluster.Result {
		return shell.Run("admin", "init", "--root", root, "--user", "ana", "--name", name, "--address", address)
	}
	initAs("m1", "127.0.0.1").Expect(0)
	initAs("m1", "127.0.0.1").Expect(0)
	initAs("m9", "127.0.0.1").Expect(2, "the manager m1 at 127.0.0.1")
	initAs("m1", "127.0.0.9").Expect(2, "to start over")
	old := readText(t, root, "etc/bobbin/admin-profile.yaml")
	must.Succeed(t, os.RemoveAll(root+"/var/lib/bobbin-rm"))
	initAs("m1", "127.0.0.1").Expect(2, "has lost its state", "--anew")
	if shell.Must("admin", "init", "--root", root, "--anew"); readText(t, root, "etc/bobbin/admin-profile.yaml") == old {
		t.Error("a new cluster has the old one's profile")
	}
}

func TestCompletionKnowsTheClustersNames(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "2")
	c.Must("admin", "queue", "add", "etl")
	id := c.Must("run", "--queue", "etl", "--", "true").ApplicationID()
	wantLines(t, c.Must("__complete", "run", "--queue", "e").Stdout, "etl")
	c.Must("admin", "queue", "add", "prod.ml")
	c.Must("admin", "queue", "stop", "default")
	wantLines(t, c.Must("__complete", "run", "--queue", "").Stdout, "etl", "prod.ml")
	wantLines(t, c.Must("__complete", "app", "list", "--queue", "").Stdout, "root", "default", "etl", "prod", "prod.ml")
	wantLines(t, c.Must("__complete", "admin", "node", "drain", "").Stdout, "node-1", "node-2")
	wantLines(t, cluster.NewShell(t).Must("__complete", "app", "why", "--profile", c.Profile, "").Stdout, id)
}

func TestASnapshotThatCannotBeWrittenIsNamed(t *testing.T) {
	t.Parallel()
	cluster.Shared(t).Run("admin", "snapshot", "save", "missing/state").Expect(2, "can't write missing/state: no such file or directory")
}

func TestAddingAUserAgainChangesOnlyWhatIsNamed(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	c.AddUser("ben", "--group", "etl,ml", "--admin", "--proxy-for", "ana")
	for _, step := range [][2]string{
		{"", "{ben [etl ml] true [ana]}"},
		{"--group ops", "{ben [ops] true [ana]}"},
		{"--admin=false", "{ben [ops] false [ana]}"},
		{"--group none", "{ben [] false [ana]}"},
		{"--proxy-for none --group etl", "{ben [etl] false []}"},
	} {
		c.Run(strings.Fields("admin user add ben "+step[0])...).Expect(0, "was a user already")
		var users []struct {
			Name     string
			Groups   []string
			Admin    bool
			ProxyFor []string
		}
		c.JSON(&users, "admin", "user", "list")
		wantText(t, fmt.Sprint(users), step[1])
	}
	c.Run("admin", "user", "add", "ben", "--group", "").Expect(2, "none alone")
}

func TestSnapshotsAndProfilesReplaceOnlyTheirLike(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "0")
	c.Dir = t.TempDir()
	putFile(t, c.Dir, "notes", "keep me")
	for _, command := range []string{"admin snapshot save ", "admin user add ben --out "} {
		putFile(t, c.Dir, "out", "")
		c.Must(strings.Fields(command + "out")...)
		c.Must(strings.Fields(command + "out")...)
		c.Run(strings.Fields(command+"notes")...).Expect(2, "notes exists")
		c.Run(strings.Fields(command+".")...).Expect(2, ". exists")
	}
	wantText(t, readText(t, c.Dir, "notes"), "keep me")
}

func TestCommandsTypedWithoutTheirGroupAreSuggested(t *testing.T) {
	t.Parallel()
	for typed, meant := range map[string]string{"node": "admin node", "queues": "admin queue", "logs": "app logs", "application": "app"} {
		cluster.NewShell(t).Run(typed, "list").Expect(2, "did you mean "+meant+"?")
	}
}

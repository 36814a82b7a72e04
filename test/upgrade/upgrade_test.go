// Package upgrade takes a cluster from the last release to this tree and back, as docs/operations.md says.
package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestMain(m *testing.M) { cluster.Main(m) }

const sums = "100000 rows, 100000 distinct, sum 4999950000\n"

// site is three managers and two workers. Its Shell is the administrator's, with the released binary.
type site struct {
	cluster.Shell
	t                 *testing.T
	maria             cluster.Shell
	managers, workers []*machine
}

func found(t *testing.T, release string) *site {
	s := &site{Shell: cluster.NewShell(t), t: t}
	s.Binary, s.Dir = release, t.TempDir()
	for n := 1; n <= 3; n++ {
		m := newMachine(t, fmt.Sprint("rm-", n), n, release)
		if s.managers = append(s.managers, m); n == 1 {
			m.setUp("admin init", m.asManager(), "--user", "olga")
			s.Profile = filepath.Join(m.root, "etc", "bobbin", "admin-profile.yaml")
		} else {
			m.setUp("join", m.asManager(), strings.TrimSpace(s.Must("admin", "join-token", "--manager").Stdout))
		}
		m.start(managerDaemons...)
		s.awaitHealth()
	}
	s.Must("admin", "status", "--update-profile")
	for n := 1; n <= 2; n++ {
		m := newMachine(t, fmt.Sprint("node-", n), 10+n, release)
		s.workers = append(s.workers, m)
		m.setUp("join", m.asWorker(), strings.TrimSpace(s.Must("admin", "join-token").Stdout))
		m.start(workerDaemons...)
	}
	s.awaitHealth()
	s.maria = s.Shell
	s.maria.Profile = filepath.Join(s.Dir, "maria.yaml")
	s.Must("admin", "user", "add", "maria", "--group", "etl", "--out", s.maria.Profile)
	return s
}

func (s *site) awaitHealth() {
	cluster.Eventually(s.t, "the cluster is whole", func() bool {
		status := s.Run("admin", "status").Stdout
		return strings.Count(status, fmt.Sprint(":", firstPort, ",")) == len(s.managers) && !strings.Contains(status, "is down") &&
			!strings.Contains(status, "have yet to") && strings.Count(s.Run("admin", "node", "list").Stdout, "RUNNING") == len(s.workers)
	})
}

// roll installs a binary on one machine at a time, and renews its daemons one by one, with a job after each.
func (s *site) roll(binary string, machines []*machine, kinds []string) {
	for _, m := range machines {
		m.install(binary)
		for _, kind := range kinds {
			m.renew(kind)
			s.awaitHealth()
			printed := s.Must("run", "--deploy-mode", "cluster", "--tasks", "2", "--cores", "5", "--", "echo", "ran").Stdout
			wantText(s.t, printed, "ran\nran\n")
		}
	}
}

var wantText = cluster.WantText

// fill adds a queue, a user, a label and ended applications, all named after round, and returns what they show.
func (s *site) fill(binary, round, job string) contents {
	admin, maria := s.Shell, s.maria
	admin.Binary, maria.Binary = binary, binary
	admin.Must("admin", "queue", "add", round, "--guaranteed", "20%")
	admin.Must("admin", "user", "add", round, "--group", "guests", "--out", round+".yaml")
	admin.Must("admin", "node", "label", "node-1", round+"=yes")
	shuffled := maria.Must("submit", "--deploy-mode", "cluster", "--queue", round, job, "ids tasks=4 partitions=2", "count")
	wantText(s.t, shuffled.Stdout, sums)
	failed := maria.Run("run", "--tasks", "2", "--", "sh", "-c", "seq 5000; echo "+round+" failed >&2; exit 3").Expect(1)

	views := contents{"admin user list": "", "admin queue export": ""}
	for _, id := range []string{shuffled.ApplicationID(), failed.ApplicationID()} {
		cluster.Eventually(s.t, "its logs have left the nodes", func() bool {
			return len(must.Get(filepath.Glob(filepath.Join(s.Dir, "..", "*", "var", "lib", "bobbin-work", "logs", id)))) == 0
		})
		views["app logs "+id], views["app status --output json "+id] = "", ""
	}
	views["app stages "+shuffled.ApplicationID()] = ""
	for command := range views {
		views[command] = s.Must(strings.Fields(command)...).Stdout
	}
	wantText(s.t, views["app logs "+shuffled.ApplicationID()], sums)
	wantText(s.t, views["app stages "+shuffled.ApplicationID()], "count")
	return views
}

// contents are what commands printed.
type contents map[string]string

func (s *site) wantWhole(before contents) {
	s.t.Helper()
	for command, want := range before {
		if got := s.Must(strings.Fields(command)...).Stdout; got != want {
			s.t.Fatalf("`%s` printed\n%.3000s\nand now prints\n%.3000s", command, want, got)
		}
	}
	wantText(s.t, s.Must("admin", "node", "show", "node-1").Stdout, "old=yes")
}

// wantRestorable restores a snapshot on a spare machine, which no worker knows of.
func (s *site) wantRestorable(binary, snapshot string, number int, users string) {
	m := newMachine(s.t, "spare", number, binary)
	m.setUp("admin snapshot restore", m.asManager(), filepath.Join(s.Dir, snapshot))
	m.start(managerDaemons...)
	defer m.daemons["rm"].Stop()
	profile := s.Client().Profile
	profile.Managers = []string{m.address(0)}
	there := s.Shell
	there.Profile = filepath.Join(m.root, "profile.yaml")
	must.Do(profile.Save(there.Profile))
	if got := there.Must("admin", "user", "list").Stdout; got != users {
		s.t.Fatalf("%s has the users\n%s\nwant\n%s", snapshot, got, users)
	}
}

func TestAnUpgradeKeepsEverythingAndCanBeUndone(t *testing.T) {
	release, current := cluster.Released(t, "cmd/bobbin"), cluster.Binary(t)
	releasedJob := cluster.Released(t, "test/jobs/tasks")
	s := found(t, release)
	operator := s.Shell
	operator.Binary = current
	stored := s.fill(release, "old", releasedJob)

	// These run throughout: a task whose output is followed, and a job whose map output waits to be read.
	task := s.maria.Go("run", "--deploy-mode", "cluster", "--", "sh", "-c", "echo pid $$; until [ -e go ]; do sleep 0.1; done; echo attempt $BOBBIN_ATTEMPT of $$")
	pid := must.Get(strconv.Atoi(strings.Fields(task.Await(`pid \d+\n`))[1]))
	job := s.maria.Detach("submit", "--num-executors", "1", releasedJob, "ids tasks=4 partitions=2", "write", "gate name=go", "count")
	cluster.Eventually(t, "the job is at its gate", func() bool { return len(must.Get(filepath.Glob(filepath.Join(s.Dir, "go.*")))) > 0 })
	s.Must("admin", "snapshot", "save", "old.snapshot")

	operator.Run("admin", "upgrade", "finalize").Expect(2, "the leader runs an earlier release")
	s.roll(current, s.managers, managerDaemons)
	operator.Run("admin", "upgrade", "finalize").Expect(2, "node node-1 runs an earlier release")
	s.roll(current, s.workers, workerDaemons)
	s.wantWhole(stored)
	wantText(t, operator.Must("admin", "status").Stdout, "not finalised")
	operator.Run("admin", "queue", "set", "default", "--labels", "gpu").Expect(2, "would not keep to labels", "upgrade finalize")
	s.wantRestorable(current, "old.snapshot", 21, stored["admin user list"])
	wantText(t, s.maria.Must("submit", releasedJob, "ids tasks=4 partitions=2", "count").Stdout, sums)
	for command, shown := range s.fill(current, "new", cluster.Job(t, "test/jobs/tasks")) {
		stored[command] = shown
	}
	operator.Must("admin", "snapshot", "save", "new.snapshot")

	s.roll(release, s.workers, workerDaemons)
	s.roll(release, s.managers, managerDaemons)
	must.Do(os.WriteFile(filepath.Join(s.Dir, "go"), nil, 0o600))
	if got, want := task.Wait().Expect(0).Stdout, fmt.Sprintf("pid %d\nattempt 1 of %[1]d\n", pid); got != want {
		t.Fatalf("the task printed %q, want %q", got, want)
	}
	s.Must("app", "wait", job)
	if app := s.App(job); app.Attempt != 1 || !strings.Contains(s.Must("app", "logs", job).Stdout, sums) {
		t.Fatalf("the job ended as %+v", app)
	}
	s.wantWhole(stored)
	s.wantRestorable(release, "new.snapshot", 22, stored["admin user list"])

	s.roll(current, s.managers, managerDaemons)
	s.roll(current, s.workers, []string{"agent"})
	operator.Run("admin", "upgrade", "finalize").Expect(2, "the keeper of node-1 runs an earlier release", "the shuffle service of node-1")
	s.roll(current, s.workers, []string{"keeper", "shuffle"})
	s.maria.Binary = current
	s.maria.Run("admin", "upgrade", "finalize").Expect(2, "only an administrator")
	operator.Must("admin", "upgrade", "finalize")
	s.wantWhole(stored)
	wantText(t, s.maria.Must("submit", "--deploy-mode", "cluster", releasedJob, "ids tasks=4 partitions=2", "count").Stdout, sums)
	s.wantNoWayBack(release)
}

func (s *site) wantNoWayBack(release string) {
	manager, worker := s.managers[2], s.workers[1]
	for m, kind := range map[*machine]string{manager: "rm", worker: "agent"} {
		m.install(release)
		m.daemons[kind].Stop()
	}
	manager.begin("rm").Wait().Expect(1, "has format 2")
	worker.begin("agent").Await("runs an earlier release than the cluster")
	if status := s.Must("admin", "status").Stdout; strings.Contains(status, "not finalised") {
		s.t.Fatalf("the status is:\n%s", status)
	}
}

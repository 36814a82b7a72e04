package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/bobbin/bobbin/internal/storage"
	"github.com/bobbin/bobbin/internal/storage/storagetest"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// awaitCollected waits until the manager has so many nodes' logs of an application, and returns their folder.
func awaitCollected(t *testing.T, c *cluster.Cluster, id string, nodes int) string {
	t.Helper()
	return filepath.Dir(awaitFiles(t, nodes, filepath.Join(c.State, "rm-1", "blobs", "*", "applications", id, "logs-*"))[0])
}

func loseNode(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	c.Signal("agent-1", syscall.SIGSTOP)
	t.Cleanup(func() { c.Signal("agent-1", syscall.SIGCONT) })
	cluster.Eventually(t, "the node is lost", func() bool { return strings.Contains(c.Must("admin", "node", "list").Stdout, "LOST") })
}

func TestLogsReadTheSameWhileRunningAfterTheEndAndWithoutTheNode(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, "--nodes", "1", "--cores", "2", "--set", "rm.nodeTimeout=3s"), t.TempDir()
	id := c.Detach("run", "--tasks", "2", "--", "sh", "-c",
		`for n in 1 2 3; do echo out $BOBBIN_TASK.$n; done; echo err $BOBBIN_TASK >&2; until [ -e "$0/go" ]; do sleep 0.05; done`, dir)
	following := c.Go("app", "logs", id, "-f")
	for _, last := range []string{"out 0.3", "out 1.3", "err 0", "err 1"} {
		following.Await(last)
	}
	container := regexp.MustCompile(`task 1 on .*\((\w+)\)`).FindStringSubmatch(following.SoFar().Stderr)[1]
	wantAll := func() {
		t.Helper()
		logs := func(flags ...string) string { return c.Must(append([]string{"app", "logs", id}, flags...)...).Stdout }
		wantLines(t, logs("--task", "0"), "out 0.1", "out 0.2", "out 0.3", "err 0")
		wantLines(t, logs("--container", container, "--stream", "stderr"), "err 1")
		wantLines(t, logs("--stream", "stdout", "--tail", "1"), "out 0.3", "out 1.3")
	}
	wantAll()
	putFile(t, dir, "go", "")
	following.Wait().Expect(0)
	wantAll()
	awaitCollected(t, c, id, 1)
	loseNode(t, c)
	wantAll()
	wantText(t, c.Must("app", "logs", id, "-f").Stdout, "out 1.3")
}

func TestADrainedNodesLogsOutliveItWhileTheApplicationRuns(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "2", "--set", "rm.nodeTimeout=3s")
	c.Must("admin", "node", "drain", "node-2", "--wait")
	// The task is run again elsewhere.
	running := c.Go("run", "--", "sh", "-c", "echo last words on $BOBBIN_NODE; sleep 600")
	id := running.ApplicationID()
	running.Await("last words on node-1")
	c.Must("admin", "node", "resume", "node-2")
	c.Must("admin", "node", "drain", "node-1", "--timeout", "1ms", "--wait")
	running.Await("last words on node-2")
	loseNode(t, c)
	wantLines(t, c.Must("app", "logs", id).Stdout, "last words on node-1", "last words on node-2")
}

// awaitLastWordsCopied returns the pattern of the managers' sealed copies of node-1's logs.
func awaitLastWordsCopied(t *testing.T, c *cluster.Cluster, id string) string {
	t.Helper()
	cluster.Eventually(t, "the last words are copied", func() bool { return len(holders(c, id)) > 0 })
	return filepath.Join(c.State, "rm-*", "blobs", "*", "applications", id, "copied-node-1")
}

// holders returns the managers on which a copy of node-1's logs is growing that has its last words.
func holders(c *cluster.Cluster, id string) (managers []string) {
	for _, manager := range []string{"rm-1", "rm-2", "rm-3"} {
		// A line that short isn't compressed.
		if bundle, _ := os.ReadFile(filepath.Join(c.State, manager, "blobs", "v1", "applications", id, "copied-node-1+growing")); strings.Contains(string(bundle), "last words") {
			managers = append(managers, manager)
		}
	}
	return managers
}

func TestAQuietNodesLogsOutliveTheirStandbyAndThenTheNodeWithTheLeader(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--managers", "3", "--nodes", "1", "--set", "rm.nodeTimeout=3s")
	id := c.Go("run", "--", "sh", "-c", "echo last words; sleep 600").ApplicationID()
	awaitLastWordsCopied(t, c, id)
	var before, after struct{ Leader string }
	c.JSON(&before, "admin", "status")
	first := holders(c, id)[0]
	if first == before.Leader {
		t.Fatal("the leader took the copy")
	}
	c.Signal(first, syscall.SIGSTOP)
	t.Cleanup(func() { c.Signal(first, syscall.SIGCONT) })
	must.Succeed(t, os.RemoveAll(filepath.Join(c.State, first, "blobs", "v1", "applications")))
	cluster.Eventually(t, "another manager has the copy", func() bool { return len(holders(c, id)) == 1 })
	c.Signal(first, syscall.SIGCONT)
	c.JSON(&before, "admin", "status")
	for _, daemon := range []string{before.Leader, "agent-1"} {
		c.Signal(daemon, syscall.SIGSTOP)
		t.Cleanup(func() { c.Signal(daemon, syscall.SIGCONT) })
	}
	cluster.Eventually(t, "another leads, and has lost the node", func() bool { return strings.Contains(c.Run("admin", "node", "list").Stdout, "LOST") })
	c.Signal(before.Leader, syscall.SIGCONT)
	cluster.Eventually(t, "the logs are read", func() bool { return strings.Contains(c.Run("app", "logs", id).Stdout, "last words") })
	if c.JSON(&after, "admin", "status"); after == before {
		t.Fatalf("%s still leads", after.Leader)
	}
}

func TestLogsOfAnApplicationThatWaitsAndThenOnlyNewLines(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, "--nodes", "1"), t.TempDir()
	c.Must("admin", "node", "drain", "node-1", "--wait")
	id := c.Detach("run", "--", "sh", "-c", `echo old; until [ -e "$0/go" ]; do echo new; sleep 0.05; done; echo last`, dir)
	c.Run("app", "logs", id).Expect(0, id+" hasn't started yet")
	wantText(t, c.Run("app", "logs", id, "--tail", "0").Stderr, "needs --follow")
	c.Must("admin", "node", "resume", "node-1")
	cluster.Eventually(t, "it prints", func() bool { return strings.Contains(c.Must("app", "logs", id).Stdout, "old\n") })
	following := c.Go("app", "logs", id, "--task", "0", "-f", "--tail", "0")
	following.Await("(?m)^new$")
	putFile(t, dir, "go", "")
	if got := following.Wait().Expect(0).Stdout; strings.ReplaceAll(got, "new\n", "") != "last\n" {
		t.Fatalf("got %q", got)
	}
}

func TestLogsOfASilentFailurePointToItsError(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	id := c.Run("run", "--", "false").ApplicationID()
	c.Run("app", "logs", id).Expect(0, "no output: "+id+" failed; `bobbin app why "+id+"` has the error")
}

func TestLogsOutliveANodeThatDiesAndThenTheLeader(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--managers", "3", "--nodes", "2", "--set", "rm.nodeTimeout=3s")
	c.Must("admin", "node", "drain", "node-2", "--wait")
	running := c.Go("run", "--", "sh", "-c", "seq 20000; echo last words on $BOBBIN_NODE >&2; sleep 600")
	id := running.ApplicationID()
	running.Await("last words on node-1")
	copies := awaitLastWordsCopied(t, c, id)
	c.Must("admin", "node", "resume", "node-2")
	loseNode(t, c)
	must.Succeed(t, os.RemoveAll(filepath.Join(c.State, "node-1", "work", "logs")))
	running.Await("last words on node-2")
	wantAll := func() {
		t.Helper()
		logs := c.Run("app", "logs", id).Expect(1, "bobbin: the logs on node-1 may lack their last seconds: it is lost").Stdout
		wantText(t, logs, "last words on node-1", "last words on node-2")
		if lines := strings.Count(logs, "\n"); lines != 2*20001 {
			t.Fatalf("got %d lines", lines)
		}
	}
	wantAll()
	c.Run("app", "logs", id, "--task", "7").Expect(1, "no container matches", "may be missing")
	c.Go("app", "logs", id, "-f").Await("last words on node-1")
	awaitFiles(t, 3, copies)
	var status struct{ Leader string }
	c.JSON(&status, "admin", "status")
	must.Succeed(t, os.RemoveAll(filepath.Join(c.State, status.Leader, "blobs")))
	c.Crash(status.Leader)
	cluster.Eventually(t, "another leads, and node-2 reports to it", func() bool {
		return strings.Contains(c.Run("app", "logs", id).Stdout, "last words on node-2")
	})
	wantAll()
	c.Must("app", "kill", id)
	wantAll()
}

func diskUse(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil { // Files come and go as the log rotates.
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

func TestAFloodOfOutputStaysUnderTheLogCap(t *testing.T) {
	t.Parallel()
	const logCap, lines = 10 << 20, 200 << 10
	c, dir := cluster.Start(t, "--nodes", "1", "--set", "agent.containers.logCap=10m"), t.TempDir()
	id := c.Detach("run", "--", "sh", "-c", fmt.Sprintf(
		`yes "$(printf '%%01023d' 0)" | head -n %d; echo newest; touch "$0/printed"; until [ -e "$0/go" ]; do sleep 0.05; done`, lines), dir)
	var most int64
	cluster.Eventually(t, "all is printed", func() bool {
		most = max(most, diskUse(filepath.Join(c.State, "node-1", "work", "logs")))
		_, err := os.Stat(filepath.Join(dir, "printed"))
		return err == nil && most > 0
	})
	if t.Logf("at most %.1f MiB on disk", float64(most)/(1<<20)); most > logCap*3/2 {
		t.Fatal("that is far over the cap")
	}
	newest := func() bool { return c.Must("app", "logs", id, "--task", "0", "--tail", "1").Stdout == "newest\n" }
	wantLossMarked := func() {
		t.Helper()
		kept := c.Run("app", "logs", id, "--task", "0").Expect(1, "MiB of the stdout of task 0", "agent.containers.logCap").Stdout
		if len(kept) < logCap/4 || len(kept) > logCap*11/10 || strings.Trim(kept, "0\n") != "newest" || !newest() {
			t.Fatalf("got %d bytes, from %.200q", len(kept), kept)
		}
		wantText(t, openSite(t, c.Shell).get("/applications/"+id+"/logs"), "newest", "MiB came before this")
	}
	cluster.Eventually(t, "the newest line is readable", newest)
	wantLossMarked()
	putFile(t, dir, "go", "")
	c.Must("app", "wait", id)
	awaitCollected(t, c, id, 1)
	wantLossMarked()
}

func logStorageFlags(t *testing.T, root string, config storage.Config) []string {
	t.Helper()
	settings := putFile(t, t.TempDir(), "storage.yaml", string(must.Get(yaml.Marshal(config.Hadoop))))
	return []string{"--nodes", "1", "--set", "rm.logStorage.url=" + root, "--set", "rm.logStorage.settingsFile=" + settings}
}

// It counts what the manager reads and writes while a node hands in logs that don't compress.
func TestANodeWritesItsLogsStraightToStorage(t *testing.T) {
	t.Parallel()
	root, config := storagetest.S3(t)
	c := cluster.Start(t, logStorageFlags(t, root, config)...)
	const size = 6 << 20
	dir := t.TempDir()
	id := c.Detach("run", "--", "sh", "-c", fmt.Sprintf(`head -c %d /dev/urandom | tee "$0/printed"; until [ -e "$0/go" ]; do sleep 0.05; done`, size), dir)
	kept := filepath.Join(c.State, "rm-1", "blobs", "v1", "applications", id)
	cluster.Eventually(t, "the live copy is whole", func() bool { return diskUse(kept) >= size })
	read, wrote := transferred(c, "rm-1")
	putFile(t, dir, "go", "")
	cluster.Eventually(t, "the node has handed in its logs", func() bool {
		_, err := os.Stat(filepath.Join(c.State, "node-1", "work", "logs", id))
		return errors.Is(err, fs.ErrNotExist)
	})
	nowRead, nowWrote := transferred(c, "rm-1")
	moved := nowRead - read + nowWrote - wrote
	if t.Logf("the manager read and wrote %d bytes, its etcd included, while a bundle of %d was stored", moved, size); moved > size/6 || diskUse(kept) > size/100 {
		t.Errorf("that is too many, or it keeps too many: %d", diskUse(kept))
	}
	if got := c.Must("app", "logs", id, "--task", "0").Stdout; !strings.HasPrefix(got, string(must.Get(os.ReadFile(filepath.Join(dir, "printed"))))) {
		t.Errorf("the %d bytes that are read back differ from those printed", len(got))
	}
}

// transferred is how many bytes a daemon has read and written, in files and sockets. It is zero for one that has just died.
func transferred(c *cluster.Cluster, daemon string) (read, wrote int64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", c.PID(daemon)))
	_, _ = fmt.Sscanf(string(text), "rchar: %d\nwchar: %d", &read, &wrote)
	return read, wrote
}

func TestLogsGoToObjectStorageAndExpire(t *testing.T) {
	t.Parallel()
	storagetest.Each(t, func(t *testing.T, root string, config storage.Config) {
		t.Helper()
		flags := logStorageFlags(t, root, config)
		c := cluster.Start(t, flags...)
		id := c.Must("run", "--", "echo", "kept far away").ApplicationID()
		store := storage.New(config)
		defer func() { _ = store.Close() }()
		stored := func() bool {
			clusters, _ := store.List(t.Context(), root) // On S3 there is no folder until there is a file.
			if len(clusters) == 0 {
				return false
			}
			file, err := store.Stat(t.Context(), storage.Join(clusters[0].Location, "v1", "applications", id, "logs-node-1"))
			return err == nil && file.Size > 0
		}
		cluster.Eventually(t, "the logs are stored", stored)
		copies := filepath.Join(c.State, "rm-1", "blobs", "v1", "applications", id)
		if !strings.HasPrefix(root, "s3") { // There the node writes them itself.
			awaitCollected(t, c, id, 1)
		}
		c.Stop()
		must.Succeed(t, errors.Join(os.RemoveAll(copies), os.RemoveAll(filepath.Join(c.State, "node-1", "work"))))
		c.Restart(flags...)
		wantLines(t, c.Must("app", "logs", id).Stdout, "kept far away")
		c.Stop()
		c.Restart(append(flags, "--set", "rm.keepFor=200ms")...)
		cluster.Eventually(t, "the logs expire", func() bool { return !stored() })
	})
}

package e2e

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// damage turns over a byte near the end of each file.
func damage(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		data := must.Get(os.ReadFile(path))
		data[len(data)-2] ^= 0xff
		_ = os.Chmod(path, 0o700)
		if err := os.WriteFile(path, data, 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

func uploadPattern(c *cluster.Cluster, manager, content string) string {
	return filepath.Join(c.State, manager, "blobs", "v1", "users", "*", fmt.Sprintf("%x", sha256.Sum256([]byte(content))))
}

func TestADamagedUploadIsReplacedByTheNext(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, "--nodes", "1"), t.TempDir()
	const text = "one two three\n"
	read := func(name string) {
		t.Helper()
		wantLines(t, c.Must("run", "--scratch", "--files", putFile(t, dir, name, text), "--", "cat", name).Stdout, "one two three")
	}
	read("first")
	damage(t, awaitFiles(t, 1, uploadPattern(c, "rm-1", text))...)
	read("second") // The node has nothing of this name.
	damage(t, awaitFiles(t, 1, filepath.Join(c.State, "node-1", "work", "cache", "*", "*", "second"))...)
	read("second")
}

func TestDamagedFilesAreReplacedFromAPeer(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--managers", "3")
	var status struct{ Leader string }
	c.JSON(&status, "admin", "status")
	// damageLeaders waits for every manager to have the file, and returns a check that the leader's is as it was.
	damageLeaders := func(pattern ...string) func() {
		in := func(manager string) string {
			return filepath.Join(append([]string{c.State, manager, "blobs", "v1"}, pattern...)...)
		}
		awaitFiles(t, 3, in("rm-*"))
		path := awaitFiles(t, 1, in(status.Leader))[0]
		whole := must.Get(os.ReadFile(path))
		damage(t, path)
		return func() {
			t.Helper()
			if !bytes.Equal(must.Get(os.ReadFile(path)), whole) {
				t.Errorf("%s is still damaged", path)
			}
		}
	}
	id := c.Must("submit", "--deploy-mode", "cluster", cluster.Job(t, "examples/revenue"), "examples/revenue/orders.csv").ApplicationID()
	awaitHandIn(c, func() {})
	logs, events := damageLeaders("applications", id, "logs-node-1"), damageLeaders("applications", id, "history-1")
	c.Must("app", "logs", id)
	c.Must("app", "stages", id)
	logs()
	events()

	c.Must("admin", "node", "drain", "node-1")
	const text = "one two three\n"
	id = c.Detach("run", "--scratch", "--files", putFile(t, t.TempDir(), "data", text), "--", "cat", "data")
	upload := damageLeaders("users", "*", filepath.Base(uploadPattern(c, "", text)))
	c.Must("admin", "node", "resume", "node-1")
	c.AwaitApp(id, "succeeds", func(app cluster.Application) bool { return app.State == "SUCCEEDED" })
	upload()
}

func TestLogsThatTheManagersHaveLostFailTheirReader(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1")
	printed, silent := c.Must("run", "--", "echo", "lost").ApplicationID(), c.Must("run", "--", "true").ApplicationID()
	awaitHandIn(c, func() {})
	must.Do(os.Truncate(filepath.Join(c.State, "rm-1", "blobs", "v1", "applications", printed, "logs-node-1"), 10))
	c.Run("app", "logs", printed).Expect(1, "the logs on node-1 were damaged")
	c.Stop()
	must.Do(os.RemoveAll(filepath.Join(c.State, "rm-1", "blobs", "v1", "applications")))
	c.Restart()
	c.Run("app", "logs", printed).Expect(1, "the logs on node-1 are no longer kept")
	c.Must("app", "logs", silent)
}

func TestASnapshotSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	c, dir := cluster.Start(t, "--nodes", "1"), t.TempDir()
	c.Must("admin", "node", "drain", "node-1")
	missing := c.Detach("run", "--files", putFile(t, dir, "a", "missing"), "--", "true")
	damaged := c.Detach("run", "--files", putFile(t, dir, "b", "damaged"), "--", "true")
	damage(t, awaitFiles(t, 1, uploadPattern(c, "rm-1", "damaged"))...)
	if err := os.Remove(awaitFiles(t, 1, uploadPattern(c, "rm-1", "missing"))[0]); err != nil {
		t.Fatal(err)
	}
	c.Run("admin", "snapshot", "save", filepath.Join(dir, "snapshot")).Expect(0, "the snapshot lacks", missing, damaged)
}

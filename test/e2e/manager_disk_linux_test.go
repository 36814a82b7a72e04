package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/client"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

// onSmallDisks starts a cluster of one node, and of a manager on a disk of each of these sizes in MiB.
func onSmallDisks(t *testing.T, sizes ...int) *cluster.Cluster {
	t.Helper()
	c := &cluster.Cluster{Shell: cluster.NewShell(t), State: must.Get(os.MkdirTemp("", "small-"))}
	c.Profile = filepath.Join(c.State, "profile.yaml")
	t.Cleanup(func() {
		for i := 0; t.Failed() && i < len(sizes); i++ {
			t.Logf("rm-%d's log, without its audit lines:\n%.5000s", i+1, regexp.MustCompile(".*\taudit\t.*\n").ReplaceAllString(c.Log(fmt.Sprint("rm-", i+1)), ""))
		}
		_ = os.RemoveAll(c.State)
	})
	for i, size := range sizes {
		dir := filepath.Join(c.State, fmt.Sprint("rm-", i+1))
		if err := errors.Join(os.Mkdir(dir, 0o700), syscall.Mount("disk", dir, "tmpfs", 0, fmt.Sprintf("size=%dm,mode=700", size))); err != nil {
			t.Skipf("needs to mount a tmpfs: %v", err)
		}
		t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	}
	c.Restart("--nodes", "1", "--managers", fmt.Sprint(len(sizes)))
	return c
}

// watchManagers returns a check that no manager has died or let its disk fill.
func watchManagers(c *cluster.Cluster, managers int) func() {
	pids := map[string]int{}
	for i := range managers {
		name := fmt.Sprint("rm-", i+1)
		pids[name] = c.PID(name)
	}
	return func() {
		c.T.Helper()
		for name, pid := range pids {
			var disk syscall.Statfs_t
			err := syscall.Statfs(filepath.Join(c.State, name), &disk)
			if alive := cluster.Alive(pid); err != nil || !alive || disk.Bavail < disk.Blocks/16 {
				c.T.Fatalf("%s has %d of %d blocks free (%v); alive: %v", name, disk.Bavail, disk.Blocks, err, alive)
			}
		}
	}
}

// awaitHandIn waits until the managers have all the logs of ended applications, and calls check meanwhile.
func awaitHandIn(c *cluster.Cluster, check func()) {
	c.T.Helper()
	cluster.Eventually(c.T, "the nodes have handed in their logs", func() bool {
		check()
		return len(must.Get(filepath.Glob(filepath.Join(c.State, "node-*", "work", "logs", "*")))) == 0
	})
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func wantHeavyUser(c *cluster.Cluster, heavy, light string) {
	c.T.Helper()
	status := c.Run("admin", "status")
	if text := status.Stdout + status.Stderr; !strings.Contains(text, "user "+heavy+" has") || strings.Contains(text, light) {
		c.T.Fatalf("want %s named, and not %s\n%v", heavy, light, status)
	}
}

// waiting is a submission that stays PENDING, in a cluster whose node is drained.
func waiting(files ...*pb.LocalResource) *pb.Submission {
	return &pb.Submission{Master: &pb.LaunchSpec{Command: client.Bytes("true"), Files: files}, MasterResources: &pb.Resources{Cores: 1, MemoryMib: 256}}
}

func TestAFloodOfOutputCostsOnlyItsUser(t *testing.T) {
	t.Parallel()
	c := onSmallDisks(t, 170, 170, 170)
	careless, tidy, sound := c.AddUser("careless"), c.AddUser("tidy"), watchManagers(c, 3)
	before := tidy.Must("run", "--", "echo", "before").ApplicationID()
	flood := func(size string) string {
		id := careless.Detach("run", "--", "sh", "-c", "head -c "+size+" /dev/urandom; echo; echo the end")
		careless.AwaitApp(id, "succeeds", func(app cluster.Application) bool { sound(); return app.State == "SUCCEEDED" })
		awaitHandIn(c, sound)
		return id
	}
	first := flood("30M")
	for range 3 {
		flood("30M")
	}
	huge := flood("90M")

	after := tidy.Must("run", "--files", putFile(t, t.TempDir(), "data", string(noise(10<<20))), "--", "echo", "after").ApplicationID()
	awaitHandIn(c, sound)
	wantLines(t, tidy.Must("app", "logs", before, "--task", "0").Stdout+tidy.Must("app", "logs", after, "--task", "0").Stdout, "before", "after")
	careless.Run("app", "logs", first).Expect(1, "were dropped", "careless was using most")
	wantText(t, careless.Run("app", "logs", huge, "--tail", "1").Expect(1, "were trimmed", "careless was at their quota").Stdout, "the end")
	wantHeavyUser(c, "careless", "tidy")
}

func TestAFloodOfUploadsCostsOnlyItsUser(t *testing.T) {
	t.Parallel()
	for name, sizes := range map[string][]int{"a lone manager": {170}, "smaller standbys": {400, 170, 170}} {
		t.Run(name, func(t *testing.T) {
			c := onSmallDisks(t, sizes...)
			if len(sizes) > 1 {
				leadFromFirst(c)
			}
			careless, tidy, sound := c.AddUser("careless").Client(), c.AddUser("tidy"), watchManagers(c, len(sizes))
			results := make(chan error)
			for range 24 {
				go func() {
					_, err := careless.Upload(t.Context(), "data", bytes.NewReader(noise(6<<20)), nil)
					results <- err
				}()
			}
			var refusals error
			for range 24 {
				refusals = errors.Join(refusals, <-results)
				sound()
			}
			wantText(t, fmt.Sprint(refusals), "careless is at their quota")
			file := putFile(t, t.TempDir(), "data", string(noise(15<<20)))
			wantText(t, tidy.Must("run", "--scratch", "--files", file, "--", "wc", "-c", "data").Stdout, fmt.Sprint(15<<20))
			sound()
			wantHeavyUser(c, "careless", "tidy")
		})
	}
}

func leadFromFirst(c *cluster.Cluster) {
	cluster.Eventually(c.T, "rm-1 leads", func() bool {
		var status struct{ Leader string }
		if c.JSON(&status, "admin", "status"); status.Leader != "rm-1" {
			c.Crash(status.Leader)
		}
		return status.Leader == "rm-1"
	})
}

func TestLargeSubmissionsFillNeitherEtcdNorItsDisk(t *testing.T) {
	t.Parallel()
	c := onSmallDisks(t, 170)
	c.Must("admin", "node", "drain", "node-1")
	careless, tidy, sound := c.AddUser("careless").Client(), c.AddUser("tidy").Client(), watchManagers(c, 1)
	submit := func(as *client.Client) (*pb.Submitted, error) {
		submission := waiting()
		submission.Master.Directory = strings.Repeat("x", 800<<10)
		sound()
		return as.Submit(t.Context(), submission)
	}
	// These put more through etcd's log than the disk holds.
	for range 250 {
		must.Get(careless.Applications.Kill(t.Context(), &pb.KillApplication{Application: must.Get(submit(careless)).Application}))
	}
	var err error
	for err == nil {
		_, err = submit(careless)
	}
	wantText(t, err.Error(), "careless's waiting and running applications are at the limit")
	must.Get(submit(tidy))
	wantHeavyUser(c, "careless", "tidy")
}

func TestAManagerStartsOnADiskFullOfBlobs(t *testing.T) {
	t.Parallel()
	c := onSmallDisks(t, 170)
	ended := c.Must("run", "--", "echo", "kept").ApplicationID()
	awaitHandIn(c, func() {})
	c.Must("admin", "node", "drain", "node-1")
	live := must.Get(c.Client().Upload(t.Context(), "data", bytes.NewReader(noise(2<<20)), nil))
	must.Get(c.Client().Submit(t.Context(), waiting(live)))
	c.Stop()
	needed := awaitFiles(t, 1, filepath.Join(c.State, "rm-1", "blobs", "v1", "users", "*", live.Blob))[0]
	var full error
	for full == nil {
		data := noise(1 << 20)
		full = os.WriteFile(filepath.Join(filepath.Dir(needed), fmt.Sprintf("%x", sha256.Sum256(data))), data, 0o600)
	}

	c.Restart()
	must.Get(os.Stat(needed))
	wantLines(t, c.Must("app", "logs", ended, "--task", "0").Stdout, "kept")
	c.AddUser("another")
}

func TestASubmitLoopPushesOutOnlyItsOwnApplications(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, "--nodes", "1", "--set", "rm.keepApplications=10")
	careless, tidy := c.AddUser("careless").Client(), c.AddUser("tidy")
	kept := tidy.Must("run", "--", "echo", "kept").ApplicationID()
	c.Must("admin", "node", "drain", "node-1")
	for range 30 {
		must.Get(careless.Applications.Kill(t.Context(), &pb.KillApplication{Application: must.Get(careless.Submit(t.Context(), waiting())).Application}))
	}
	wantLines(t, tidy.Must("app", "logs", kept, "--task", "0").Stdout, "kept")
	if left := must.Get(careless.List(t.Context(), &pb.ListApplications{User: "careless"})); len(left) != 9 {
		t.Errorf("%d of the loop's applications are remembered", len(left))
	}
	wantHeavyUser(c, "careless", "tidy")
}

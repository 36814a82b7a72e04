// Package commands measures the client and admin commands on a local cluster, at two sizes.
//
// Each time is from the command's start to its end: the median of 5 runs for one that reads, and of a single run for
// one that changes something. The files are random, and new to the cluster.
package commands

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/test/bench/figure"
	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// table gathers the rows of one size's cluster.
type table struct {
	b    *testing.B
	rows []figure.Row
}

func atSizes(b *testing.B, measure func(t *table, c *cluster.Cluster, n int), sizes ...int) {
	b.Helper()
	var bySize [][]figure.Row
	for _, n := range sizes {
		t, c := &table{b: b}, cluster.Start(b, "--nodes", "1")
		measure(t, c, n)
		c.Stop()
		bySize = append(bySize, t.rows)
	}
	figure.ReportByFeature(bySize)
}

func (t *table) add(row figure.Row) { t.rows = append(t.rows, row) }

// time runs a command that must print at least so many lines.
func (t *table) time(c *cluster.Cluster, runs, lines int, args ...string) figure.Amount {
	t.b.Helper()
	return figure.Time(figure.Median(runs, func() {
		if result := c.Must(args...); strings.Count(result.Stdout, "\n") < lines {
			t.b.Fatalf("want %d lines\n%v", lines, result)
		}
	}))
}

func count(n int, things string) string { return humanize.Comma(int64(n)) + " " + things }

func BenchmarkApplications(b *testing.B) {
	atSizes(b, func(t *table, c *cluster.Cluster, n int) {
		id, client, size := c.Must("run", "--", "true").ApplicationID(), c.Client(), count(n, "applications")
		var submitters errgroup.Group
		submitters.SetLimit(64)
		for i := 1; i < n; i++ {
			submitters.Go(func() error {
				submitted, err := client.Submit(b.Context(), &pb.Submission{Name: fmt.Sprint("nightly load ", i), Type: "run"})
				if err == nil {
					_, err = client.Applications.Kill(b.Context(), &pb.KillApplication{Application: submitted.Application})
				}
				return err
			})
		}
		must.Succeed(b, submitters.Wait())
		command := func(feature string, lines int, args ...string) {
			t.add(figure.Row{Feature: feature, Via: figure.CLI, Size: size, Bobbin: t.time(c, 5, lines, args...)})
		}
		command("`app list`", n, "app", "list")
		command("`app list --output json`", n, "app", "list", "--output", "json")
		command("`app list --search`", 2, "app", "list", "--search", "load 1234")
		t.add(figure.Row{
			Feature: "`app status`", Via: figure.CLI, Size: size, Bobbin: t.time(c, 5, 5, "app", "status", id),
			Peer: "limit: `bobbin version`", Theirs: t.time(c, 5, 1, "version"),
		})
		command("`run -- true`", 0, "run", "--", "true")
		command("`admin snapshot save`", 0, "admin", "snapshot", "save", filepath.Join(b.TempDir(), "snapshot"))
		t.add(figure.Row{Feature: "A manager's restart, until it answers", Via: figure.CLI, Size: size, Bobbin: figure.Time(figure.Median(1, func() {
			c.Crash("rm-1")
			c.Must("admin", "status")
		}))})
	}, 2_000, 20_000)
}

func BenchmarkQueuesAndUsers(b *testing.B) {
	atSizes(b, func(t *table, c *cluster.Cluster, n int) {
		queues, users := "queues:\n", "users:\n"
		for i := range n {
			queues += fmt.Sprintf("  team%d: {weight: 2, max: 50%%}\n", i)
			users += fmt.Sprintf("  - {name: user%d, groups: [team%d]}\n", i, i)
		}
		c.Dir = b.TempDir()
		must.Succeed(b, os.WriteFile(filepath.Join(c.Dir, "queues.yaml"), []byte(queues), 0o600))
		must.Succeed(b, os.WriteFile(filepath.Join(c.Dir, "users.yaml"), []byte(users), 0o600))
		command := func(things string, runs, lines int, args ...string) {
			feature := "`" + strings.Join(args[:3], " ") + "`"
			t.add(figure.Row{Feature: feature, Via: figure.CLI, Size: count(n, things), Bobbin: t.time(c, runs, lines, args...)})
		}
		command("queues", 1, n, "admin", "queue", "apply", "queues.yaml")
		command("queues", 1, 1, "admin", "queue", "set", "team7", "--weight", "3")
		command("queues", 5, n, "admin", "queue", "list")
		command("users", 1, 0, "admin", "user", "apply", "users.yaml")
	}, 100, 1_000)
}

func BenchmarkFiles(b *testing.B) {
	atSizes(b, func(t *table, c *cluster.Cluster, n int) {
		c.Dir = b.TempDir()
		shell := func(script string) figure.Amount {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Dir = c.Dir
			return figure.Time(figure.Median(1, func() { cluster.Launch(b, cmd).Wait().Expect(0) }))
		}
		data := make([]byte, n*50_000)
		_, _ = rand.Read(data) // It never fails.
		must.Succeed(b, os.WriteFile(filepath.Join(c.Dir, "model"), data, 0o600))
		shell(fmt.Sprintf("mkdir env out; head -c %d model | base64 | split -a 5 -n r/%d - env/; tar czf env.tgz env; sync", n*10_000, n))

		size := count(len(data)/1e6, "MB")
		t.add(figure.Row{
			Feature: "`run --files`, to a node", Via: figure.CLI, Size: size,
			Bobbin: t.time(c, 1, 1, "run", "--scratch", "--files", "model", "--", "ls", "model"),
			Peer:   "limit: two copies, synced", Theirs: shell("cp model a; sync a; cp a b; sync b"),
		})
		t.add(figure.Row{
			Feature: "`run --archives`, to a node", Via: figure.CLI, Size: count(n, "files"),
			Bobbin: t.time(c, 1, n, "run", "--scratch", "--archives", "env.tgz#env", "--", "ls", "env/env"),
			Peer:   "limit: `tar x`, synced", Theirs: shell("tar xzf env.tgz -C out; sync -f out"),
		})
	}, 1_000, 10_000)
}

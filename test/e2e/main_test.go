// Package e2e tests bobbin as its users meet it: the real binary, real daemons, real etcd.
package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

var deployModes = []string{"client", "cluster"}

// inBothModes runs a test in each deploy mode, at once.
func inBothModes(t *testing.T, test func(t *testing.T, mode string)) {
	t.Helper()
	for _, mode := range deployModes {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			test(t, mode)
		})
	}
}

// putFile writes a file that may be run, and returns its path.
func putFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// awaitFiles waits until n files match pattern, and returns them.
func awaitFiles(t *testing.T, n int, pattern string) (found []string) {
	t.Helper()
	cluster.Eventually(t, pattern+" appears", func() bool {
		found, _ = filepath.Glob(pattern)
		return len(found) >= n
	})
	return found
}

// wantLines compares lines in any order.
func wantLines(t *testing.T, got string, want ...string) {
	t.Helper()
	lines := slices.Sorted(slices.Values(strings.Split(strings.TrimSuffix(got, "\n"), "\n")))
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(lines, want) {
		t.Fatalf("got the lines %.2000q, want %.2000q", strings.Join(lines, "|"), strings.Join(want, "|"))
	}
}

var wantText = cluster.WantText

// awaitNothingLeft waits until dir, which was some commands' TMPDIR, is empty and no process mentions it.
func awaitNothingLeft(t *testing.T, dir string) {
	t.Helper()
	cluster.Eventually(t, "nothing is left of "+dir, func() bool {
		entries, err := os.ReadDir(dir)
		return err == nil && len(entries) == 0 && len(cluster.ProcessesMentioning(dir)) == 0
	})
}

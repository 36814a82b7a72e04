// Package cluster is the harness of the end-to-end tests and benchmarks. It builds the real binary and jobs,
// starts real local clusters, and runs commands as a user would.
//
//	func TestMain(m *testing.M) { cluster.Main(m) }
//
//	func TestRevenue(t *testing.T) {
//		c := cluster.Start(t, "--nodes", "2")
//		result := c.Must("submit", cluster.Job(t, "examples/revenue"), "examples/revenue/orders.csv")
//	}
//
// Commands run in the module's root, and see no profile but their cluster's.
package cluster

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/bobbin/bobbin/test/must"
)

var (
	root, scratch string
	builds        sync.Map // From a binary's path to a func() error that builds it once.
)

// builtVariable may name a folder of binaries to use in place of building them, each under its package's path: cmd/bobbin.
// Those of the last release are under released/.
const builtVariable = "BOBBIN_TEST_BUILT"

// patienceVariable may lengthen Patience for a slow machine, such as an emulated one.
const patienceVariable = "BOBBIN_TEST_PATIENCE"

// Main runs a package's tests, and then removes what they built.
func Main(m *testing.M) {
	var err error
	root = must.Module()
	scratch, err = os.MkdirTemp("", "bobbin-test-")
	if text := os.Getenv(patienceVariable); text != "" && err == nil {
		Patience, err = time.ParseDuration(text)
	}
	if err == nil {
		err = os.Chmod(scratch, 0o755) // Some tests run the binary as another account.
	}
	if err == nil {
		// These tests mostly wait on other processes. The command line, parsed later, overrides this.
		err = flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "set up the tests:", err)
		os.Exit(1)
	}
	status := m.Run()
	stopShared()
	if err := os.RemoveAll(scratch); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(status)
}

// Root returns the module's folder, with elements joined to it.
func Root(elements ...string) string { return filepath.Join(append([]string{root}, elements...)...) }

// Binary returns the path of bobbin itself.
func Binary(t testing.TB) string {
	t.Helper()
	return Job(t, "cmd/bobbin")
}

// Job returns the binary of a main package, given by its folder within the module. It is built once.
func Job(t testing.TB, pkg string) string {
	t.Helper()
	if root == "" {
		t.Fatal("call cluster.Main from TestMain")
	}
	if path, ok := prebuilt(pkg); ok {
		return path
	}
	noteSources()
	return buildOnce(t, root, pkg, filepath.Join(scratch, "bin", pkg))
}

func prebuilt(name string) (path string, ok bool) {
	built := os.Getenv(builtVariable)
	path, err := exec.LookPath(filepath.Join(built, name))
	return path, built != "" && err == nil
}

// NeedGo skips a test that compiles, on a machine that can't.
func NeedGo(t testing.TB) {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("needs Go, to compile")
	}
}

func buildOnce(t testing.TB, module, pkg, path string) string {
	t.Helper()
	NeedGo(t)
	once, _ := builds.LoadOrStore(path, sync.OnceValue(func() error { return build(module, pkg, path) }))
	if err := once.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return path
}

func build(module, pkg, path string) error {
	compile := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./"+pkg)
	compile.Dir, compile.Env = module, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return nil
}

// noteSources lists every folder, which is how `go test` learns that a cached result depends on what is in them.
var noteSources = sync.OnceFunc(func() {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
})

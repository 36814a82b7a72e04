package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/docs"
)

// lastsUntilStopped finds the README's commands that do, and that a reader would wait on before typing the next.
var lastsUntilStopped = regexp.MustCompile(`(?m)^(bobbin local [^&#\n]*|bobbin ui).*$`)

// typeIn runs blocks of the README in one shell, as a reader would, in a home of its own and with no network.
func typeIn(t *testing.T, blocks ...string) string {
	t.Helper()
	cluster.NeedGo(t)
	home := t.TempDir()
	script := strings.NewReplacer(
		"/tmp/cluster", filepath.Join(home, "cluster"), "/path/to/your/clone", cluster.Root(),
		"/path/to/orders.csv", cluster.Root("examples/revenue/orders.csv"),
	).Replace(lastsUntilStopped.ReplaceAllString(strings.Join(blocks, ""), "keep $1"))
	const keep = `trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
		keep() { "$@" >~/kept 2>&1 & until grep -q 'ready\|/signin' ~/kept; do kill -0 $!; sleep 0.05; done; rm ~/kept; }
	`
	shell := exec.Command("bash", "-ec", keep+script)
	shell.Dir, shell.Env = cluster.Root(), append(cluster.NewShell(t).Environ(),
		"HOME="+home, "GOBIN="+home, "PATH="+home+":"+os.Getenv("PATH"), "DISPLAY=", "WAYLAND_DISPLAY=", "CGO_ENABLED=0", "GOTELEMETRY=off",
		// The module cache may lack what only the dependencies' own tests import, which -e lets `go mod tidy` pass over.
		"GOPROXY=off", "GOSUMDB=off", "GOFLAGS=-e "+os.Getenv("GOFLAGS"))
	return cluster.Launch(t, shell).Wait().Expect(0).Stdout
}

func readmeBlock(t *testing.T, language, holding string) string {
	t.Helper()
	for _, block := range docs.Blocks(t, "README.md", language) {
		if strings.Contains(block, holding) {
			return block
		}
	}
	t.Fatalf("the README has no %s block with %q", language, holding)
	return ""
}

func TestREADMEsFirstCommandPrintsWhatItShows(t *testing.T) {
	t.Parallel()
	printed, shown := typeIn(t, docs.Blocks(t, "README.md", "sh")[0]), readmeBlock(t, "", "revenue|")
	wantLines(t, printed, strings.Split(strings.TrimSpace(shown), "\n")...)
}

func TestREADMEsScriptPrintsTheSameOnTheNativeEngine(t *testing.T) {
	t.Parallel()
	wantRevenue(t, typeIn(t, "export PYSPARK_PYTHON="+needPython(t)+"\n", readmeBlock(t, "sh", "--engine native")))
}

func TestREADMEInstallsAndRunsAJobOfOnesOwn(t *testing.T) {
	t.Parallel()
	printed := typeIn(t,
		readmeBlock(t, "sh", "go install"), readmeBlock(t, "sh", "go mod init"),
		"cat >main.go <<'END'\n"+readmeBlock(t, "go", "package main")+"END\n", readmeBlock(t, "sh", "go mod tidy"))
	wantText(t, printed, "task 3 on node-", "SUCCEEDED")
	if tables := strings.Count(printed, "150.75|"); tables != 2 {
		t.Errorf("want the example's table and the new job's, and got %d:\n%s", tables, printed)
	}
}

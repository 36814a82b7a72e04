package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestADriverKilledAfterItsAppendDoesNotAppendAgain(t *testing.T) {
	t.Parallel()
	r := startJob(cluster.Shared(t), "test/jobs/appends", "--deploy-mode cluster yarn.maxAppAttempts=2")
	r.at("appended", 1)[0].signal(syscall.SIGKILL)
	r.at("appended", 2)
	r.open("appended")
	r.printed("1500 rows\n")

	// The submitter has this process's umask, which is not a container's.
	own := filepath.Join(r.shell.Dir, "own")
	must.Do(os.WriteFile(own, nil, 0o666))
	for _, file := range must.Get(filepath.Glob(filepath.Join(r.shell.Dir, "out", "*"))) {
		if got, want := must.Get(os.Stat(file)).Mode(), must.Get(os.Stat(own)).Mode(); got != want {
			t.Errorf("%s is %v, want %v", file, got, want)
		}
	}
}

func TestAReleasedJobIgnoresTheSubmittersUmask(t *testing.T) {
	t.Parallel()
	result := cluster.Shared(t).Must("submit", "--deploy-mode", "cluster", cluster.Released(t, "examples/revenue"), cluster.Root(ordersFile))
	if wantRevenue(t, result.Stdout); strings.Contains(result.Stderr, "umask") {
		t.Error(result)
	}
}

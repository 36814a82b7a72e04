package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/test/cluster"
	"github.com/bobbin/bobbin/test/must"
)

func TestDaemonsGiveJournaldTheirPriorities(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	stream, err := os.Create(filepath.Join(dir, "stream"))
	must.Succeed(t, err)
	defer func() { _ = stream.Close() }()
	var file syscall.Stat_t
	must.Succeed(t, syscall.Stat(stream.Name(), &file))
	daemon := cluster.NewShell(t).Command("shuffle", "--set", "shuffle.credentials="+filepath.Join(dir, "missing"))
	daemon.Stderr, daemon.Env = stream, append(daemon.Env, fmt.Sprintf("JOURNAL_STREAM=%d:%d", file.Dev, file.Ino))
	if err, logged := daemon.Run(), readText(t, stream.Name()); err == nil || !strings.HasPrefix(logged, "<6>info\tstarting") {
		t.Fatalf("it ended with %v, and logged %q", err, logged)
	}
}

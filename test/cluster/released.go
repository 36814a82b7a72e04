package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Release is the commit of the last release.
const Release = "6cbff39"

// Released is Job, as of the last release. The test is skipped in a copy of the module that has no git history.
func Released(t testing.TB, pkg string) string {
	t.Helper()
	if path, ok := prebuilt("released/" + pkg); ok {
		return path
	}
	if err := exec.CommandContext(t.Context(), "git", "-C", root, "cat-file", "-e", Release).Run(); err != nil {
		t.Skipf("needs git, and commit %s: %v", Release, err)
	}
	module := filepath.Join(scratch, "release")
	if err := checkOutRelease(); err != nil {
		t.Fatal(err)
	}
	return buildOnce(t, module, pkg, filepath.Join(scratch, "released", pkg))
}

var checkOutRelease = sync.OnceValue(func() error {
	unpack := exec.CommandContext(context.Background(), "sh", "-c", `git archive --prefix=release/ "$0" | tar -xC "$1"`, Release, scratch)
	unpack.Dir = root
	if output, err := unpack.CombinedOutput(); err != nil {
		return fmt.Errorf("check out %s: %w\n%s", Release, err, output)
	}
	return nil
})

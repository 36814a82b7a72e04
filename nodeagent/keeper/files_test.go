package keeper

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin/bobbin/test/must"
)

func TestRemovalStaysInTheAgentsFolder(t *testing.T) {
	k := &keeper{accounts: &accounts{agent: &account{name: "agent", uid: os.Geteuid()}}}
	root, outside := t.TempDir(), t.TempDir()
	kept := filepath.Join(outside, "kept")
	must.Do(os.WriteFile(kept, nil, 0o600))
	must.Do(os.MkdirAll(root+"/app/read-only/deep", 0o700))
	must.Do(os.Chmod(root+"/app/read-only", 0o500))
	must.Do(os.Symlink(outside, root+"/app/link"))
	if k.remove(Place{Root: root, Path: "app/link/kept"}) == nil {
		t.Error("a link out of the folder was followed")
	}
	must.Succeed(t, k.remove(Place{Root: root, Path: "app"}))
	k.accounts.agent.uid++
	if err := k.remove(Place{Root: outside, Path: "kept"}); err == nil || !strings.Contains(err.Error(), "does not belong to the agent") {
		t.Errorf("in another account's folder: %v", err)
	}
	if _, err := os.Stat(kept); err != nil || len(must.Get(os.ReadDir(root))) > 0 {
		t.Errorf("the file outside: %v; left inside: %v", err, must.Get(os.ReadDir(root)))
	}
}

func TestFilesWhoseNamesClashAreTheLaunchesFault(t *testing.T) {
	launch := &Launch{Scratch: Place{Root: t.TempDir(), Path: "scratch"}, Files: map[string][]byte{"a": nil}, Links: map[string]string{"a/b": "elsewhere"}}
	if failure := AsFailure(makeScratch(launch)); failure == nil || failure.Cause != BadLaunch {
		t.Errorf("a clash gave %v", failure)
	}
	launch.Scratch.Root += "/missing"
	if failure := AsFailure(makeScratch(launch)); failure == nil || failure.Cause != NodeFault {
		t.Errorf("a missing disk gave %v", failure)
	}
}

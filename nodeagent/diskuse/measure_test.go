package diskuse_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/bobbin/bobbin/nodeagent/diskuse"
	"github.com/bobbin/bobbin/test/must"
)

func TestEachFileIsCountedOnceWhereItIs(t *testing.T) {
	disk := t.TempDir()
	must.Get(exec.Command("sh", "-ec", `cd "$0"; mib() { head -c 1048576 /dev/urandom >"$1"; }
		deep=apps/x/deep/$(printf 'a/%.0s' $(seq 200))
		mkdir -p apps/x/linked apps/x/sparse apps/x/mapped $deep/left $deep/right
		mib $deep/left/f; mib $deep/right/f; mib apps/x/mapped/f
		mib apps/x/linked/f; ln apps/x/linked/f apps/x/linked/g; ln -s /usr apps/x/linked/usr
		truncate -s 1G apps/x/sparse/f`, disk).Output())
	file := must.Get(os.Open(disk + "/apps/x/mapped/f"))
	mapping := must.Get(syscall.Mmap(int(file.Fd()), 0, 4096, syscall.PROT_READ, syscall.MAP_SHARED))
	defer func() { _ = syscall.Munmap(mapping) }()
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		t.Fatal(err)
	}
	if os.Geteuid() == 0 {
		_ = file.Close() // only root sees what is mapped
	}

	dir := must.Get(os.Open(disk))
	defer dir.Close()
	survey := must.Get(diskuse.Measure(disk, dir, diskuse.Scope{Thorough: true}))
	for part, mib := range map[string]int64{"linked": 1, "sparse": 0, "mapped": 1, "deep": 2} {
		if got := survey.Parts["apps/x/"+part]; got.Bytes>>20 != mib || got.Inodes == 0 {
			t.Errorf("%s holds %v, want %d MiB", part, got, mib)
		}
	}
}

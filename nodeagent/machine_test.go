package nodeagent

import (
	"slices"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/bobbin/bobbin/internal/conf"
)

func TestSomeOfTheMachineIsKeptBack(t *testing.T) {
	for _, c := range []struct {
		cores, wantCores   int64
		memory, wantMemory conf.Size
	}{
		{1, 1, 400 * conf.MiB, 200 * conf.MiB},
		{2, 2, conf.GiB, 768 * conf.MiB},
		{16, 15, 40 * conf.GiB, 36 * conf.GiB},
		{96, 90, 768 * conf.GiB, 760 * conf.GiB},
	} {
		if cores, memory := lessReserve(c.cores, c.memory); cores != c.wantCores || memory != c.wantMemory {
			t.Errorf("%d cores and %v give %d and %v", c.cores, c.memory, cores, memory)
		}
	}
}

func TestOnlyDataDisksAreFound(t *testing.T) {
	var mounts []*procfs.MountInfo
	for _, m := range [][4]string{
		{"/dev/sda1", "/", "ext4", "rw"}, {"/dev/sda1", "/srv/bound", "ext4", "rw"}, {"/dev/sda2", "/home", "xfs", "rw"},
		{"/dev/sdb", "/mnt/a", "xfs", "rw"}, {"/dev/sdb", "/mnt/again", "xfs", "rw"}, {"/dev/sdc", "/data1", "ext4", "rw"},
		{"/dev/sdd", "/mnt/archive", "ext4", "ro"}, {"server:/x", "/mnt/shared", "nfs4", "rw"}, {"/dev/sde", "/var/lib/postgresql", "ext4", "rw"},
	} {
		mounts = append(mounts, &procfs.MountInfo{Source: m[0], MountPoint: m[1], FSType: m[2], Options: map[string]string{m[3]: ""}})
	}
	if got := dataMounts(mounts); !slices.Equal(got, []string{"/mnt/a", "/data1"}) {
		t.Errorf("got %v", got)
	}
}

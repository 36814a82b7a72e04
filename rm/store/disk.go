package store

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/internal/conf"
)

const (
	mib = int64(conf.MiB)
	// walSegment is etcd's own size for the files of its log. It always has one in use and the next preallocated.
	walSegment = 64_000_000
	// purgeRate is more than the log can grow in a second.
	purgeRate = 100 * mib
)

// Disk is a file system's size and free space, in bytes.
type Disk struct{ Size, Free int64 }

// MeasureDisk takes a disk that won't say to be large and empty, and one that is out of inodes to be full.
func MeasureDisk(dir string) Disk {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Blocks == 0 {
		return Disk{math.MaxInt64 / 4, math.MaxInt64 / 4}
	}
	disk := Disk{int64(stat.Blocks) * int64(stat.Bsize), int64(stat.Bavail) * int64(stat.Bsize)} //nolint:unconvert // Bsize differs by system.
	if stat.Files > 0 && stat.Ffree < 1024 {
		disk.Free = min(disk.Free, int64(stat.Ffree)*mib)
	}
	return disk
}

// Reserve is how much of the disk others must leave free: room for the copy that defragmenting makes, and for the
// database and the log to grow. With less than least, etcd is in danger.
func (s *Store) Reserve(disk Disk) (reserve, least int64) {
	var database int64
	if s.embedded != nil {
		database = s.embedded.etcd.Server.Backend().SizeInUse()
	}
	return database + min(disk.Size/4, 1024*mib), database + min(disk.Size/8, 128*mib)
}

// OwnQuota is the embedded member's, or 0.
func (s *Store) OwnQuota() int64 {
	if s.embedded == nil {
		return 0
	}
	return s.embedded.etcd.Server.Cfg.QuotaBackendBytes
}

// Quota is how large the database may grow. The member with the least would stop them all.
func (s *Store) Quota() int64 {
	quota := cmp.Or(s.OwnQuota(), s.space.quota.Load(), int64(s.config.Quota)) // An external etcd doesn't say before 3.6.
	for _, manager := range s.Directory().Managers {
		quota = min(quota, cmp.Or(manager.EtcdQuota, quota))
	}
	return quota
}

// RoomToStart is how much free disk a member needs to open its log and hold an election.
func RoomToStart(dir string) int64 {
	// The database ends in a hole, which a file system in memory fills when it is mapped.
	var db unix.Stat_t
	_ = unix.Stat(datadir.ToBackendFileName(dir), &db)
	return 12*mib + max(0, db.Size-db.Blocks*512)
}

// DropPreallocated removes the empty log files that a member which crashed has left.
func DropPreallocated(dir string) {
	files, _ := filepath.Glob(filepath.Join(datadir.ToWALDir(dir), "*.tmp"))
	for _, file := range files {
		// A running member has its own locked.
		if locked, err := fileutil.TryLockFile(file, os.O_WRONLY, fileutil.PrivateFileMode); err == nil {
			_, _ = os.Remove(file), locked.Close()
		}
	}
}

// fitDisk scales a member down to a small disk. By default etcd's log alone takes 128 MB from the start and 384 MB in
// time, beside a database of 2 GiB and its copy. It returns how often to purge the log, or 0 to leave that to etcd.
func fitDisk(c *embed.Config) (purgeEvery time.Duration) {
	DropPreallocated(c.Dir)
	disk := MeasureDisk(filepath.Dir(c.Dir))
	// A database that is already larger must still take writes.
	var stored unix.Stat_t
	_ = unix.Stat(datadir.ToBackendFileName(c.Dir), &stored)
	c.QuotaBackendBytes = min(c.QuotaBackendBytes, max(disk.Size/12, 8*mib, stored.Blocks*512/2*3))
	// The log since the last snapshot can't be purged, and each entry may be as large as a request.
	c.SnapshotCount = min(c.SnapshotCount, uint64(max(disk.Size/32/maxBytes, 4)))
	if segment := max(min(disk.Size/64, disk.Free/8), mib); segment < walSegment {
		wal.SegmentSizeBytes = segment // etcd has no other setting for it.
	}
	if seconds := float64(disk.Size) / 16 / float64(purgeRate); seconds < 30 {
		c.MaxWalFiles = 0
		return time.Duration(max(seconds, 0.1) * float64(time.Second))
	}
	return 0
}

// ownMaintenance is the embedded member's. The Defragment of etcd's in-process client panics, for lack of a health notifier.
type ownMaintenance struct {
	clientv3.Maintenance
	member *embedded
}

func (m ownMaintenance) Defragment(context.Context, string) (*clientv3.DefragmentResponse, error) {
	return &clientv3.DefragmentResponse{}, m.member.etcd.Server.Defragment()
}

// purgeLog removes the log files that the member has let go of, sooner than its own half minute would.
func (e *embedded) purgeLog(every time.Duration) {
	if every == 0 {
		return
	}
	server := e.etcd.Server
	failed := fileutil.PurgeFile(nil, server.Cfg.WALDir(), "wal", 2, every, server.StoppingNotify())
	go func() {
		select {
		case err := <-failed:
			e.log.Error("etcd's old log files can't be removed", zap.Error(err))
		case <-server.StoppingNotify():
		}
	}()
}

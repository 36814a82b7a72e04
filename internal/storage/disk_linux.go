package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// exchange swaps two paths in one step.
func exchange(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

// startWriteback is only a hint: a failure shows when the file is synced.
func startWriteback(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}

func hasDefaultACL(dir string) bool {
	size, err := unix.Getxattr(dir, "system.posix_acl_default", nil)
	return err == nil && size > 0
}

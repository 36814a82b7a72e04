package spark

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// freeStart gives back the disk space of a file's first bytes, on file systems that can.
func freeStart(file *os.File, size int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, size)
}

// diesWithParent has a driver killed along with its watcher, whose process id is the one that callers know.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

package sparkdriver

import (
	"os"

	"golang.org/x/sys/unix"
)

// freeStart gives back the disk space of a file's first bytes, on file systems that can.
func freeStart(file *os.File, size int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, size)
}

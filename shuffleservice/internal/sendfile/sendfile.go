// Package sendfile has the kernel send part of a file from the page cache.
package sendfile

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Worthwhile is the size above which that costs less than to gather parts into one write.
const Worthwhile = 32 << 10

// Send is not io.Copy, whose sendfile would move the position of a file that connections share.
func Send(socket syscall.Conn, file *os.File, offset, size int64) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Write(func(fd uintptr) bool {
		for size > 0 && failure == nil {
			n, err := unix.Sendfile(int(fd), int(file.Fd()), new(offset), int(min(size, 1<<30)))
			offset, size = offset+int64(max(n, 0)), size-int64(max(n, 0))
			switch {
			case errors.Is(err, unix.EAGAIN):
				return false
			case err == nil && n == 0:
				failure = io.ErrUnexpectedEOF
			case !errors.Is(err, unix.EINTR):
				failure = err
			}
		}
		return true
	})
	return errors.Join(err, failure)
}

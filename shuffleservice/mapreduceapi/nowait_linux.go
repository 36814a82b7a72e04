package mapreduceapi

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never wait, so Go's scheduler is not told of them. Telling it wakes its monitor thread, for each request.

func readNow(socket uintptr, p []byte) (int, error) { return transfer(unix.SYS_READ, socket, p) }

func writeNow(socket uintptr, p []byte) (int, error) { return transfer(unix.SYS_WRITE, socket, p) }

func transfer(call, socket uintptr, p []byte) (int, error) {
	n, _, errno := unix.RawSyscall(call, socket, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// readCached reports whether it could fill p from the page cache.
func readCached(file uintptr, p []byte, offset int64) bool {
	vector := unix.Iovec{Base: unsafe.SliceData(p), Len: uint64(len(p))}
	n, _, errno := unix.RawSyscall6(unix.SYS_PREADV2, file, uintptr(unsafe.Pointer(&vector)), 1, uintptr(offset), 0, unix.RWF_NOWAIT)
	return errno == 0 && int(n) == len(p)
}

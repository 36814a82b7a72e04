// Package tap passes a child's output through this process.
package tap

import (
	"cmp"
	"io"
	"os"
	"syscall"
	"time"
)

// Open returns a file for a child to write to, and copies what it writes to next, which must not fail.
// Call finish once the child has exited. It passes on the rest, however slow next is.
func Open(next io.Writer) (input *os.File, finish func() error, err error) {
	printed, input, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(next, printed) // It ends at the deadline.
	}()
	return input, func() error {
		// A process that the child left behind may keep the pipe open, so only what it holds now is waited for.
		const largestPipe = 1 << 20
		_ = printed.SetReadDeadline(time.Now())
		<-copied
		if raw, err := printed.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				rest := make([]byte, largestPipe)
				if n, _ := syscall.Read(int(fd), rest); n > 0 {
					_, _ = next.Write(rest[:n])
				}
			})
		}
		return cmp.Or(input.Close(), printed.Close())
	}, nil
}

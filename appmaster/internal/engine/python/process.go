package python

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// A message is a tag, the size of its content in 4 bytes, and the content. bobbin_worker/channel.py has the same.
type tag byte

const (
	tagJob   tag = 'J'
	tagBatch tag = 'B' // an Arrow stream
	tagEnd   tag = 'E' // of the input; or to the server, of the worker with that process id
	tagNeed  tag = 'N'
	tagDone  tag = 'D'
	tagError tag = 'X'
	tagFork  tag = 'F' // to the server: the kind of the first job. A byte follows, with the worker's socket.
)

// channel is a socket to Python.
type channel struct {
	conn    *net.UnixConn
	content []byte
}

// newChannel also returns Python's end, for the caller to pass on and close.
func newChannel() (channel, *os.File, error) {
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return channel{}, nil, os.NewSyscallError("socketpair", err)
	}
	own, other := os.NewFile(uintptr(ends[0]), "python"), os.NewFile(uintptr(ends[1]), "python")
	defer own.Close()
	conn, err := net.FileConn(own)
	if err != nil {
		other.Close()
		return channel{}, nil, err
	}
	return channel{conn: conn.(*net.UnixConn)}, other, nil
}

func (c *channel) send(t tag, content []byte) error {
	_, err := (&net.Buffers{binary.LittleEndian.AppendUint32([]byte{byte(t)}, uint32(len(content))), content}).WriteTo(c.conn)
	return err
}

// receive returns content that is valid until the next call.
func (c *channel) receive() (tag, []byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(c.conn, header[:]); err != nil {
		return 0, nil, err
	}
	c.content = vector.Sized(c.content, int(binary.LittleEndian.Uint32(header[1:])))
	_, err := io.ReadFull(c.conn, c.content)
	return tag(header[0]), c.content, err
}

// interrupt makes whatever waits on the socket fail.
func (c *channel) interrupt() { _ = c.conn.SetDeadline(time.Now()) } // It fails only once the socket is closed.

// process is a worker's.
type process struct {
	channel
	server  *server
	version string // of Python
	// end kills the process unless it is dead, and says how it ended.
	end func() string
}

func newProcess(s *server, c channel, pid int) *process {
	p := &process{channel: c, server: s, version: s.version}
	handle, _ := os.FindProcess(pid) // On Unix it always succeeds.
	p.end = sync.OnceValue(func() string {
		defer s.used(-1)
		defer p.conn.Close()
		_ = handle.Kill() // It may be dead.
		_ = handle.Release()
		return describeEnd(s.reap(pid))
	})
	return p
}

func describeEnd(status syscall.WaitStatus, err error) string {
	switch {
	case err != nil:
		return "was lost"
	case !status.Signaled():
		return fmt.Sprint("exited with status ", status.ExitStatus())
	case status.Signal() == syscall.SIGKILL:
		return fmt.Sprintf("was killed, most likely for want of memory (raise %s)", settings.PySparkMemory.Name)
	}
	return fmt.Sprintf("crashed (%v; the executor's log has its stack)", status.Signal())
}

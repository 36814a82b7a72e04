package keeper

import (
	"errors"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/bobbin/bobbin/nodeagent/output"
)

// Output that can't be stored is tried again for storeTimeout. After that it is dropped, and readers see the gap.
const (
	storeTimeout = time.Minute
	storeRetry   = 50 * time.Millisecond
)

// pipe copies one of a container's streams to disk. Its fields change only under keeper.steady.
type pipe struct {
	stream int
	file   *os.File
	fd     int // 0 once closed
	writer output.Writer
	// unwritten has been read but not yet stored, and failingSince is when storing began to fail.
	unwritten    []byte
	failingSince time.Time
	done         chan struct{}
	// endLost says, once it is done, that its last bytes are not on disk.
	endLost bool
}

// pipeState is a pipe as an upgrade hands it over.
type pipeState struct {
	FD        int    `json:"fd"`
	Offset    int64  `json:"offset"`
	Unwritten []byte `json:"unwritten,omitempty"`
	// ReadTo is absent if the stream isn't paced.
	ReadTo *int64 `json:"readTo,omitempty"`
}

func (p *pipe) state(readTo int64) pipeState {
	if p == nil {
		return pipeState{}
	}
	state := pipeState{FD: p.fd, Offset: p.writer.Offset, Unwritten: p.unwritten}
	if readTo >= 0 {
		state.ReadTo = &readTo
	}
	return state
}

// newPipe gives the pipe to its writer, who could not open /dev/stdout otherwise.
func newPipe(owner *account) (reader, writer int, err error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return 0, 0, os.NewSyscallError("pipe", err)
	}
	_, err = unix.FcntlInt(uintptr(fds[0]), unix.F_SETFL, unix.O_NONBLOCK)
	if err == nil && owner.credential != nil {
		err = unix.Fchown(fds[1], owner.uid, owner.gid)
	}
	if err != nil {
		return 0, 0, errors.Join(err, unix.Close(fds[0]), unix.Close(fds[1]))
	}
	return fds[0], fds[1], nil
}

// Buffers are held only while there are bytes to copy, so a quiet container costs none.
var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func (c *container) capture(stream int, from pipeState) *pipe {
	k := c.keeper
	if from.ReadTo != nil { // Only after an upgrade, when the caller has k.mu.
		c.readTo[stream] = *from.ReadTo
	}
	p := &pipe{stream: stream, fd: from.FD, unwritten: from.Unwritten, done: make(chan struct{}), writer: output.Writer{
		OpenDir: func() (*os.Root, error) { return k.openRoot(c.Output.String()) },
		Name:    output.Name(c.ID, stream), Cap: c.OutputCap, Owner: k.accounts.agent.uid, Offset: from.Offset,
	}}
	if p.fd == 0 {
		close(p.done)
		return p
	}
	p.file = os.NewFile(uintptr(p.fd), "output")
	go func() {
		defer close(p.done)
		c.storeAll(p)
		if raw, err := p.file.SyscallConn(); err == nil {
			_ = raw.Read(func(uintptr) bool { return c.copyAvailable(p) }) // ends at EOF, or when drain says
		}
		c.copyAvailable(p)
		k.steady.RLock()
		defer k.steady.RUnlock()
		p.fd, p.endLost = 0, !p.failingSince.IsZero() || p.writer.Deleted()
		_, _ = p.file.Close(), p.writer.Close()
	}()
	return p
}

// copyAvailable reports whether the stream has ended.
func (c *container) copyAvailable(p *pipe) bool {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	for {
		if n, err := c.copyOnce(p, buffer[:]); n <= 0 {
			return !errors.Is(err, unix.EAGAIN)
		}
		c.storeAll(p)
		c.awaitReader(p)
	}
}

func (c *container) copyOnce(p *pipe, buffer []byte) (int, error) {
	c.keeper.steady.RLock()
	defer c.keeper.steady.RUnlock()
	n, err := unix.Read(p.fd, buffer)
	if n > 0 {
		p.unwritten = buffer[:n]
		c.store(p)
	}
	return n, err
}

// storeAll waits out a full disk, and meanwhile the container waits on its pipe.
func (c *container) storeAll(p *pipe) {
	for len(p.unwritten) > 0 {
		time.Sleep(storeRetry)
		c.keeper.steady.RLock()
		c.store(p)
		c.keeper.steady.RUnlock()
	}
}

// store tries once. It needs keeper.steady.
func (c *container) store(p *pipe) {
	n, err := p.writer.Write(p.unwritten)
	if p.unwritten = p.unwritten[n:]; err == nil {
		p.unwritten, p.failingSince = nil, time.Time{}
		return
	}
	k := c.keeper
	if p.failingSince.IsZero() {
		p.failingSince = time.Now()
		k.log.Warn("can't store a container's output, so it waits", zap.String("container", c.ID), zap.Error(err))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	// The room of a container that has been killed is wanted now.
	if time.Since(p.failingSince) > storeTimeout || c.Stop != nil || k.closing {
		p.writer.Offset += int64(len(p.unwritten))
		p.unwritten = nil
	}
}

// drain copies what is left and reports whether the stream had any output. It doesn't wait for EOF, since the
// container may have passed the pipe to a process outside itself.
func (p *pipe) drain() (printed bool) {
	if p == nil {
		return false
	}
	_ = p.file.SetReadDeadline(time.Unix(0, 1)) // fails if it is closed already
	<-p.done
	return p.writer.Offset > 0
}

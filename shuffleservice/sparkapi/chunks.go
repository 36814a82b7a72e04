package sparkapi

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"github.com/bobbin/bobbin/internal/filecache"
	"github.com/bobbin/bobbin/shuffleservice/internal/sendfile"
)

const (
	// Blocks up to smallBlock are gathered into one write. In plain text, the kernel sends larger ones from the page cache.
	smallBlock = sendfile.Worthwhile
	// maxOpenChunks bounds what one connection has asked for and not yet fetched.
	maxOpenChunks = 2 << 20
	streamCost    = 8
)

// chunk is a range of one map output's partitions, or a cached block.
type chunk struct {
	source
	from, to int32
}

type stream struct {
	executor *executor
	chunks   []chunk
	left     int
}

type streamTable struct {
	streams    map[int64]*stream
	lastStream int64
	openChunks int

	// file is kept from one chunk to the next, which is most often in the same one.
	file    *filecache.Entry[*blockFile]
	fileKey fileKey
}

func (c *connection) openStream(executorName string, chunks []chunk) ([]byte, error) {
	e, err := c.app.executor(executorName)
	if err != nil {
		return nil, err
	}
	if c.openChunks+len(chunks) > maxOpenChunks {
		return nil, fmt.Errorf("a connection may have %d blocks opened and not fetched; lower spark.reducer.maxBlocksInFlightPerAddress", maxOpenChunks)
	}
	if c.streams == nil {
		c.streams = map[int64]*stream{}
	}
	if c.lastStream++; len(chunks) > 0 {
		c.streams[c.lastStream] = &stream{e, chunks, len(chunks)}
		c.openChunks += len(chunks) + streamCost
	}
	return appendInt32(appendInt64([]byte{answerStream}, c.lastStream), len(chunks)), nil
}

func (t *streamTable) closeFile() {
	if t.file != nil {
		openFiles.Release(t.file)
		t.file = nil
	}
}

// find opens a chunk's file as t.file, and returns where in it the chunk is.
func (t *streamTable) find(id int64, index int) (offset, size int64, err error) {
	s := t.streams[id]
	if s == nil || index < 0 || index >= len(s.chunks) {
		return 0, 0, fmt.Errorf("this connection has no chunk %d of stream %d", index, id)
	}
	if s.left--; s.left == 0 {
		delete(t.streams, id)
		t.openChunks -= len(s.chunks) + streamCost
	}
	wanted := s.chunks[index]
	if key := (fileKey{s.executor.key, wanted.source}); t.file == nil || key != t.fileKey {
		t.closeFile()
		if t.file, err = openFiles.Get(key, func() (*blockFile, error) { return s.executor.open(wanted.source) }); err != nil {
			return 0, 0, err
		}
		t.fileKey = key
	}
	return t.file.Value.find(wanted)
}

func (c *connection) serveChunk(r *reader) error {
	name := r.rest
	id, index := r.int64(), r.int32()
	if r.err != nil || len(r.rest) > 0 {
		return errMalformed
	}
	offset, size, err := c.find(id, int(index))
	if err != nil {
		c.out = appendFrame(c.out, frameChunkFailure, appendString(name[:len(name):len(name)], err.Error()))
		return nil
	}
	c.out = append(appendFrameStart(c.out, frameChunk, int64(len(name))+size), name...)
	return c.send(offset, size)
}

// serveStream sends a chunk that the client will write to disk. Its bytes follow the frame.
func (c *connection) serveStream(r *reader) error {
	name := r.string()
	first, second, _ := strings.Cut(name, "_")
	id, err1 := strconv.ParseInt(first, 10, 64)
	index, err2 := strconv.Atoi(second)
	if err := errors.Join(r.err, err1, err2); err != nil {
		return err
	}
	offset, size, err := c.find(id, index)
	if err != nil {
		c.out = appendFrame(c.out, frameStreamFailure, appendString(appendString(nil, name), err.Error()))
		return nil
	}
	c.out = appendFrame(c.out, frameStreamResponse, appendInt64(appendString(nil, name), size))
	return c.send(offset, size)
}

// send adds bytes of c.file to the answer. Their length has been promised, so a failure must end the connection.
func (c *connection) send(offset, size int64) (err error) {
	file := c.file.Value
	if socket, ok := c.Conn.(syscall.Conn); !ok || size <= smallBlock || c.encrypt != nil {
		err = c.gather(file, offset, size)
	} else if err = c.flush(); err == nil {
		err = sendfile.Send(socket, file.File, offset, size)
	}
	if err != nil {
		openFiles.Forget(c.fileKey)
	}
	return err
}

// gather reads through c.out, and flushes it as often as it fills.
func (c *connection) gather(file *blockFile, offset, size int64) (err error) {
	for size > 0 && err == nil {
		start := len(c.out)
		if n := min(size, int64(cap(c.out)-start)); n == 0 {
			err = c.flush()
		} else {
			c.out = c.out[:start+int(n)]
			_, err = file.ReadAt(c.out[start:], offset)
			offset, size = offset+n, size-n
		}
	}
	return err
}

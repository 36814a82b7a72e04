package mapreduceapi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"go.uber.org/zap"

	"github.com/bobbin/bobbin/internal/filecache"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/shuffleservice/internal/sendfile"
)

const (
	writeBuffer = 128 << 10
	// piece is how much of a large segment must leave within stallTimeout.
	piece = 16 << 20
)

var (
	errChanged = errors.New("the map output changed while it was sent")

	// Only a connection that is answering holds one of these.
	writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, writeBuffer) }}
)

// answer goes through the maps twice, first for the answer's length, so that a client that stalls holds only one open.
func (c *connection) answer(r request) error {
	if c.account.TakeBulk(writeBuffer) != nil {
		return errBusy
	}
	defer c.account.Give(writeBuffer)
	out := writers.Get().(*bufio.Writer)
	defer writers.Put(out)
	out.Reset(c)

	sizes, length := make([]int64, 0, maxMaps), int64(0)
	var blame []byte
	for name := range strings.SplitSeq(r.maps, ",") {
		size, err := c.measure(r, name)
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			return errBusy
		} else if err != nil {
			c.log.Warn("a map's output can't be served", zap.String("application", c.job.ID), zap.String("map", name), zap.Error(err))
			blame = c.job.blame(r, name, err)
			break
		}
		sizes, length = append(sizes, size), length+size
	}

	// A failed write shows in the next flush.
	head := append(append(out.AvailableBuffer(), "HTTP/1.1 200 OK\r\n"+versionHeaders+"ReplyHash: "...), c.job.sign("", r.hash)...)
	head = strconv.AppendInt(append(head, "\r\nContent-Length: "...), length+int64(len(blame)), 10)
	_, _ = out.Write(append(head, "\r\n\r\n"...))
	rest := r.maps
	for _, size := range sizes {
		var name string
		name, rest, _ = strings.Cut(rest, ",")
		if err := c.sendMap(out, r, name, size); err != nil {
			return err
		}
	}
	if blame != nil {
		c.job = nil // The map may run here again, and make the folder whose absence chose the format.
		_, _ = out.Write(blame)
	}
	return out.Flush()
}

// Write gives the client time for these bytes, and then for its next request.
func (c *connection) Write(p []byte) (int, error) {
	c.allow(stallTimeout)
	n, _ := writeNow(c.socket, p)
	if n = max(n, 0); n == len(p) {
		return n, nil
	}
	more, err := c.conn.Write(p[n:])
	return n + more, err
}

func (c *connection) output(name string) (*filecache.Entry[*mapOutput], error) {
	return c.outputs.Get(outputKey{c.job.folder, name}, func() (*mapOutput, error) { return c.job.openOutput(name) })
}

// measure returns the size of one map's part of the answer.
func (c *connection) measure(r request, name string) (int64, error) {
	if r.to > r.from && !c.job.ranges {
		return 0, errors.New("only output that was written for tez_shuffle is served in ranges")
	}
	m, err := c.output(name)
	if err != nil {
		return 0, err
	}
	defer c.outputs.Release(m)
	return c.job.writeHeaders(io.Discard, r, name, m.Value)
}

// sendMap comes after the length has been promised, so a failure must end the connection.
func (c *connection) sendMap(out *bufio.Writer, r request, name string, promised int64) error {
	m, err := c.output(name)
	if err != nil {
		return err
	}
	defer c.outputs.Release(m)
	size, err := c.job.writeHeaders(out, r, name, m.Value)
	if err == nil && size != promised {
		err = errChanged
	}
	for partition := r.from; partition <= r.to && err == nil; partition++ {
		var s segment
		if s, err = m.Value.segment(partition); err == nil {
			err = c.sendSegment(out, m.Value, s)
		}
	}
	return err
}

func (c *connection) sendSegment(out *bufio.Writer, m *mapOutput, s segment) (err error) {
	if s.size > sendfile.Worthwhile {
		for err = out.Flush(); s.size > 0 && err == nil; s.offset, s.size = s.offset+piece, s.size-piece {
			c.allow(stallTimeout)
			err = sendfile.Send(c.conn, m.File, s.offset, min(s.size, piece))
		}
		return err
	}
	if int(s.size) > out.Available() {
		if err := out.Flush(); err != nil {
			return err
		}
	}
	data := out.AvailableBuffer()[:s.size]
	if !readCached(m.Fd(), data, s.offset) {
		_, err = m.ReadAt(data, s.offset)
	}
	if err == nil {
		_, err = out.Write(data)
	}
	return err
}

// writeHeaders writes what goes before a map's segments, and returns the size of both.
func (j *job) writeHeaders(out io.Writer, r request, name string, m *mapOutput) (size int64, err error) {
	header := j.appendCount(j.scratch[:0], r.to-r.from+1)
	for partition := r.from; partition <= r.to; partition++ {
		s, err := m.segment(partition)
		if err != nil {
			return 0, err
		}
		j.scratch = appendHeader(header, name, s, partition)
		if _, err := out.Write(j.scratch); err != nil {
			return 0, err
		}
		size, header = size+int64(len(j.scratch))+s.size, j.scratch[:0]
	}
	return size, nil
}

// blame ends an answer at a map that can't be served, with a header that no fetcher takes. The fetcher keeps the maps
// before it, and reports this one at once. At YARN's status 500, it would count a failure for all of them.
func (j *job) blame(r request, name string, why error) []byte {
	reason := fmt.Sprintf("the output of %s can't be served: %.200v", name, why)
	if r.dag != "" {
		name = "DISK_ERROR_EXCEPTION: " + reason // Tez logs it, and runs the map again.
	}
	// A job that encrypts its spills reads 24 bytes on before it looks at the sizes.
	return append(appendHeader(j.appendCount(nil, 1), name, segment{rawSize: -1, size: -1}, r.from), reason...)
}

func (j *job) appendCount(b []byte, partitions int) []byte {
	if j.ranges {
		return yarnwire.AppendVInt(b, partitions)
	}
	return b
}

// appendHeader appends Hadoop's ShuffleHeader.
func appendHeader(b []byte, name string, s segment, partition int) []byte {
	b = append(yarnwire.AppendVInt(b, len(name)), name...)
	return yarnwire.AppendVInt(yarnwire.AppendVInt(yarnwire.AppendVInt(b, int(s.size)), int(s.rawSize)), partition)
}

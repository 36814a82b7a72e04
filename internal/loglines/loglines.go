// Package loglines prints containers' output in whole lines, so that two containers' is never mixed within one.
package loglines

import (
	"bufio"
	"bytes"
	"cmp"
	"io"

	pb "github.com/bobbin/bobbin/proto"
)

// longestLine is where a line is broken, so that output with no line ends can't fill the memory.
const longestLine = 16 << 20

// Source is one stream of one container.
type Source struct {
	Container, Label, Node string
	Stream                 pb.Stream
}

// Printer takes the batches that a client reads. A lone container's output stays byte for byte. Where there are
// several, one's last line is ended before another's first.
type Printer struct {
	// Show is given whole lines, and calls Write. At first it keeps each on the stream that it came from.
	Show func(from Source, lines []byte)

	stdout, stderr io.Writer
	notice         func(string)
	// unfinished has each source's text since its last line end, and midLine the source that has left each stream without one.
	unfinished map[Source][]byte
	midLine    map[pb.Stream]Source
	// buffer leads to stream. It is flushed when that changes, which keeps the order of the two.
	buffer *bufio.Writer
	stream pb.Stream
	err    error
}

// New returns a Printer that gives notice what the cluster says of missing output.
func New(stdout, stderr io.Writer, notice func(string)) *Printer {
	p := &Printer{
		stdout: stdout, stderr: stderr, notice: notice, unfinished: map[Source][]byte{}, midLine: map[pb.Stream]Source{},
		buffer: bufio.NewWriterSize(stdout, 64<<10), stream: pb.Stream_STREAM_STDOUT,
	}
	p.Show = func(from Source, lines []byte) { p.Write(from.Stream, lines) }
	return p
}

// Add prints the lines that a batch completes.
func (p *Printer) Add(batch *pb.LogChunks) error {
	for _, chunk := range batch.Chunks {
		from := Source{chunk.Container, chunk.Label, chunk.Node, chunk.Stream}
		// Only the line that spans two chunks is copied.
		text, rest := p.unfinished[from], chunk.Data
		first, last := bytes.IndexByte(rest, '\n')+1, bytes.LastIndexByte(rest, '\n')+1
		if last > 0 {
			p.emit(from, append(text, rest[:first]...))
			p.emit(from, rest[first:last])
			text = nil
		}
		text = append(text, rest[last:]...)
		if p.unfinished[from] = text; chunk.End || len(text) > longestLine || len(text) == 0 {
			p.emit(from, text)
			delete(p.unfinished, from)
		}
	}
	err := p.flush()
	for _, notice := range batch.Notices {
		p.notice(notice)
	}
	return err
}

// Close prints the lines that never ended.
func (p *Printer) Close() error {
	for from, text := range p.unfinished {
		p.emit(from, text)
	}
	return p.flush()
}

func (p *Printer) emit(from Source, lines []byte) {
	if len(lines) == 0 {
		return
	}
	if before, open := p.midLine[from.Stream]; open && before != from {
		p.Show(before, []byte("\n"))
	}
	delete(p.midLine, from.Stream)
	if p.Show(from, lines); lines[len(lines)-1] != '\n' {
		p.midLine[from.Stream] = from
	}
}

// Write prints data on one of the two streams. Add or Close returns its error.
func (p *Printer) Write(stream pb.Stream, data []byte) {
	if stream != p.stream {
		p.err, p.stream = p.flush(), stream
		if p.buffer.Reset(p.stdout); stream == pb.Stream_STREAM_STDERR {
			p.buffer.Reset(p.stderr)
		}
	}
	_, _ = p.buffer.Write(data) // The buffer keeps the error for flush.
}

func (p *Printer) flush() error { return cmp.Or(p.err, p.buffer.Flush()) }

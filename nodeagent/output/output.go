// Package output keeps what a container prints, on disk and under a cap. The keeper writes; the agent reads.
//
// A stream is a file and, once that has filled, its predecessor with the suffix ".1". Each starts with a line that
// gives the format version and the offset in the stream of the bytes that follow. So offsets never change, and a
// reader can tell how much was dropped. A stream with no output has no file.
package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// The streams of a container.
const (
	Stdout = iota
	Stderr
	Streams
)

// Name returns the name of a stream's file.
func Name(container string, stream int) string {
	return container + [...]string{".stdout", ".stderr"}[stream]
}

const (
	formatVersion  = 1
	headerFormat   = "bobbin-output %03d %020d\n"
	headerSize     = 39
	previousSuffix = ".1"
)

// segment is one file of a stream.
type segment struct {
	file       *os.File
	start, end int64
}

func openSegment(dir *os.Root, name string, flag int) (segment, error) {
	file, err := dir.OpenFile(name, flag, 0)
	if err != nil {
		return segment{}, err
	}
	s := segment{file: file}
	if err := s.readHeader(); err != nil {
		return segment{}, errors.Join(fmt.Errorf("read %s: %w", file.Name(), err), file.Close())
	}
	return s, nil
}

func (s *segment) readHeader() error {
	var header [headerSize]byte
	if _, err := s.file.ReadAt(header[:], 0); errors.Is(err, io.EOF) {
		return fs.ErrNotExist // it is being made, or the disk was full
	} else if err != nil {
		return err
	}
	var version int
	if _, err := fmt.Sscanf(string(header[:]), headerFormat, &version, &s.start); err != nil {
		return errors.New("not a container's output")
	}
	if version > formatVersion {
		return fmt.Errorf("written in format %d, and this bobbin reads up to %d; upgrade it", version, formatVersion)
	}
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	s.end = s.start + info.Size() - headerSize
	return nil
}

// Read returns up to limit bytes of a stream, and their offset. That is from, unless the bytes there were dropped.
// It returns no bytes at the stream's present end.
func Read(dir *os.Root, name string, from int64, limit int) (data []byte, offset int64, err error) {
	best := segment{start: from, end: from}
	// The newer is opened first. In the other order, a rotation in between would look like a loss.
	for _, name := range []string{name, name + previousSuffix} {
		s, err := openSegment(dir, name, os.O_RDONLY)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, from, err
		}
		defer func() { _ = s.file.Close() }()
		if s.end > from {
			best = s
		}
		if s.start <= from {
			break
		}
	}
	offset = max(from, best.start)
	data = make([]byte, min(int64(limit), best.end-offset))
	if len(data) > 0 {
		_, err = best.file.ReadAt(data, headerSize+offset-best.start)
	}
	return data, offset, err
}

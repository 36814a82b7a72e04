package operator

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

const spillBuffer = 64 << 10

// spillFile is frames on local disk. It has no name, so closing it frees its space. The zero value, given a scope and
// types, is empty.
type spillFile struct {
	scope  scope
	types  []vector.Type
	file   *os.File
	writer *bufio.Writer
	size   int64
	rows   int
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("spill to local disk: %w", err)
}

func (f *spillFile) create() error {
	dir, err := f.scope.env.Scratch()
	if err != nil {
		return err
	}
	if f.file, err = os.CreateTemp(dir, "spill-"); err != nil {
		return err
	}
	f.writer = bufio.NewWriterSize(f.file, spillBuffer)
	return os.Remove(f.file.Name())
}

func (f *spillFile) write(frame []byte) error {
	if f.file == nil {
		if err := f.create(); err != nil {
			return spillError(err)
		}
	}
	header := binary.AppendUvarint(f.writer.AvailableBuffer(), uint64(len(frame)))
	size := int64(len(header) + len(frame))
	f.size, f.rows = f.size+size, f.rows+vector.FrameRows(frame)
	f.scope.env.Metrics.SpillDiskBytes += size
	_, _ = f.writer.Write(header) // an error stays, for the next write to return
	_, err := f.writer.Write(frame)
	return spillError(err)
}

// A frameReader returns the next frame, valid until the next call, or nil at the end.
type frameReader func() ([]byte, error)

// reader reads what has been written so far. Several may be in use at once.
func (f *spillFile) reader() frameReader {
	if f.file == nil {
		return func() ([]byte, error) { return nil, nil }
	}
	failed := f.writer.Flush()
	in := bufio.NewReaderSize(io.NewSectionReader(f.file, 0, f.size), spillBuffer)
	var frame []byte
	return func() ([]byte, error) {
		if err := f.scope.ctx.Err(); err != nil {
			return nil, err
		}
		size, err := binary.ReadUvarint(in)
		if failed != nil || errors.Is(err, io.EOF) {
			return nil, spillError(failed)
		}
		if err == nil {
			frame = vector.Sized(frame, int(size))
			_, err = io.ReadFull(in, frame)
		}
		return frame, spillError(err)
	}
}

// run reads the file's rows back.
func (f *spillFile) run(emit Emit) error {
	return newUnframer(f.types, nil).run(emit, func(each func([]byte) error) error {
		for next := f.reader(); ; {
			frame, err := next()
			if frame == nil || err != nil {
				return err
			}
			if err := each(frame); err != nil {
				return err
			}
		}
	})
}

func (f *spillFile) close() {
	if f.file != nil {
		_ = f.file.Close() // its content is no longer wanted
		f.file, f.writer = nil, nil
	}
}

const (
	spillFanOut = 32
	// maxSpillLevel is where dividing by hash gives up: what is still together then shares one hash.
	maxSpillLevel = 8
)

// hashSpill divides rows among spill files by their keys, so that each file can be worked on alone.
type hashSpill struct {
	*scatter
	files [spillFanOut]spillFile
}

func newHashSpill(s scope, types []vector.Type, keys []int, level int) *hashSpill {
	h := &hashSpill{}
	for i := range h.files {
		h.files[i] = spillFile{scope: s, types: types}
	}
	h.scatter = newScatter(s, types, spillFanOut, hashRouter(keys, spillFanOut, level+1), func(partition int, frame []byte) error {
		return h.files[partition].write(frame)
	})
	return h
}

// finish writes what is buffered. Nothing may be added after it.
func (h *hashSpill) finish() error {
	err := h.flush()
	h.memory.release()
	h.scatter = nil
	return err
}

func (h *hashSpill) close() {
	for i := range h.files {
		h.files[i].close()
	}
}

package executor

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/bobbin/bobbin/appmaster/task"
)

// blockWriter fills a block in memory for as long as there is room. Caching is only ever a saving, so a block that
// fits nowhere is given up without an error.
type blockWriter struct {
	cache *cache
	*cachedBlock
	file *frameFile
	over bool
}

func (c *cache) fill(id task.Block, disk bool) *blockWriter {
	return &blockWriter{cache: c, cachedBlock: &cachedBlock{id: id, disk: disk}}
}

func (w *blockWriter) Write(frame []byte) error {
	switch {
	case w.over:
		return nil
	case w.file != nil:
		w.file.write(frame)
	case w.cache.reserve(w.id.Dataset, int64(len(frame))):
		w.frames = append(w.frames, bytes.Clone(frame))
	case w.disk:
		w.file = createFrameFile(w.cache.dir, append(w.frames, frame))
		w.cache.free(w.cachedBlock)
	default:
		w.discard()
	}
	w.bytes += int64(len(frame))
	return nil
}

func (w *blockWriter) Commit() error {
	if !w.over && w.close() {
		w.cache.add(w.cachedBlock)
	}
	return nil
}

func (w *blockWriter) discard() {
	if !w.over {
		w.close()
		w.cache.free(w.cachedBlock)
	}
}

// close reports whether the block is whole.
func (w *blockWriter) close() bool {
	w.over = true
	if w.file == nil {
		return true
	}
	path, err := w.file.finish()
	w.cachedBlock.file = path
	return err == nil
}

// frameFile has each frame after its length and its checksum. Only the process that wrote it reads it.
type frameFile struct {
	file *os.File
	out  *bufio.Writer // which remembers the first failure
	err  error
}

const frameHeader = 8

func createFrameFile(dir string, frames [][]byte) *frameFile {
	f := new(frameFile)
	if f.file, f.err = os.CreateTemp(dir, "cache-"); f.err == nil {
		f.out = bufio.NewWriterSize(f.file, 256<<10)
	}
	for _, frame := range frames {
		f.write(frame)
	}
	return f
}

func (f *frameFile) write(frame []byte) {
	if f.err == nil {
		header := binary.LittleEndian.AppendUint32(f.out.AvailableBuffer(), uint32(len(frame)))
		_, _ = f.out.Write(binary.LittleEndian.AppendUint32(header, crc32.ChecksumIEEE(frame)))
		_, f.err = f.out.Write(frame)
	}
}

// finish returns the file's path, or removes it and fails.
func (f *frameFile) finish() (string, error) {
	if f.file == nil {
		return "", f.err
	}
	if err := errors.Join(f.out.Flush(), f.file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.file.Name()))
	}
	return f.file.Name(), nil
}

// readFrames reads frames that add up to total bytes. Damage is a *fetchError, so the task runs again without blame.
func readFrames(file *os.File, total int64, each func([]byte) error) error {
	in := bufio.NewReaderSize(file, 256<<10)
	var header [frameHeader]byte
	var frame []byte
	for {
		_, err := io.ReadFull(in, header[:])
		if total == 0 && errors.Is(err, io.EOF) {
			return nil
		}
		size := int(min(int64(binary.LittleEndian.Uint32(header[:])), total))
		if err == nil {
			frame = slices.Grow(frame[:0], size)[:size]
			_, err = io.ReadFull(in, frame)
		}
		if err == nil && crc32.ChecksumIEEE(frame) != binary.LittleEndian.Uint32(header[4:]) {
			err = errors.New("its checksum is wrong")
		}
		if err != nil {
			return &fetchError{error: fmt.Errorf("cannot read the cached block in %s: %w", file.Name(), err)}
		}
		if err := each(frame); err != nil {
			return err
		}
		total -= int64(size)
	}
}

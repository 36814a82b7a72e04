package blocks

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

const (
	// MaxWrite is the most that one call of Write takes.
	MaxWrite = 1 << 30
	// blockTarget is the size up to which writes to one partition are joined into a block.
	blockTarget = 256 << 10
	// Writes of directWrite bytes or more are worth a read of their own, so they skip the memory buffer.
	directWrite = 64 << 10
	recordSize  = 12
)

var (
	errFinished = errors.New("the map output is already committed or aborted")
	writerPool  = sync.Pool{New: func() any { return &writerBuffers{out: bufio.NewWriterSize(nil, directWrite)} }}
)

// PartitionSize is how many bytes an output holds for a partition.
type PartitionSize struct {
	Partition int
	Bytes     int64
}

// Writer writes one output. It is for one goroutine.
type Writer struct {
	store   *Store
	shuffle Shuffle
	output  Output
	memory  int

	*writerBuffers
	file    *os.File
	written int64
	err     error
}

type writerBuffers struct {
	out     *bufio.Writer
	data    []byte
	records []record
	// held is the set of partitions in records, give or take: it may claim one that is not there.
	held    [1024]uint64
	entries []entry
}

type record struct{ partition, start, end uint32 }

// Create starts an output that holds about memory bytes at most before it writes them out.
// Nobody sees the output before Commit. The caller must call Commit or Abort, and may call Abort after either.
func (s *Store) Create(shuffle Shuffle, output Output, memory int) *Writer {
	buffers := writerPool.Get().(*writerBuffers)
	return &Writer{store: s, shuffle: shuffle, output: output, memory: min(memory, MaxWrite), writerBuffers: buffers}
}

// Write adds a copy of data to a partition. A partition's writes are read back in order, and none is ever split
// between two Blocks.
func (w *Writer) Write(partition int, data []byte) error {
	if w.err != nil || len(data) == 0 {
		return w.err
	}
	if partition < 0 || partition >= math.MaxInt32 || len(data) > MaxWrite {
		return fmt.Errorf("cannot write %d bytes to partition %d: the limit is %d bytes a write", len(data), partition, MaxWrite)
	}
	word, bit := &w.held[partition/64%len(w.held)], uint64(1)<<(partition%64)
	if len(data) >= directWrite && *word&bit == 0 {
		w.put(uint32(partition), data)
		return w.err
	}
	*word |= bit
	w.records = append(w.records, record{uint32(partition), uint32(len(w.data)), uint32(len(w.data) + len(data))})
	w.data = append(w.data, data...)
	if len(w.data)+len(w.records)*recordSize >= w.memory {
		w.spill()
	}
	return w.err
}

func (w *Writer) spill() {
	slices.SortFunc(w.records, func(a, b record) int {
		return cmp.Compare(uint64(a.partition)<<32|uint64(a.start), uint64(b.partition)<<32|uint64(b.start))
	})
	for _, r := range w.records {
		w.put(r.partition, w.data[r.start:r.end])
	}
	w.data, w.records = w.data[:0], w.records[:0]
	clear(w.held[:])
}

// put appends data to the file, as part of the last block if it can.
func (w *Writer) put(partition uint32, data []byte) {
	last := len(w.entries) - 1
	if last < 0 || w.entries[last].partition != partition || int(w.entries[last].length)+len(data) > blockTarget {
		w.entries = append(w.entries, entry{partition: partition, offset: w.written})
		last++
	}
	e := &w.entries[last]
	e.length += uint32(len(data))
	e.checksum = crc32.Update(e.checksum, castagnoli, data)
	if len(w.entries) > maxEntries {
		w.err = fmt.Errorf("one map task wrote more than %d blocks; use more map tasks or fewer partitions", maxEntries)
	}
	w.append(data)
}

func (w *Writer) append(data []byte) {
	if w.file == nil && w.err == nil {
		w.err = w.createFile()
	}
	if w.err == nil {
		_, w.err = w.out.Write(data)
		w.written += int64(len(data))
	}
}

func (w *Writer) createFile() (err error) {
	name := fmt.Sprintf("%s.%x", w.shuffle.fileName(w.output), rand.Uint64())
	for n := range w.store.roots {
		dir := filepath.Join(w.store.root(w.shuffle, w.output, n), w.store.path)
		create := func() (*os.File, error) {
			return os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
		}
		if w.file, err = create(); errors.Is(err, fs.ErrNotExist) {
			_ = os.Mkdir(dir, 0o770) // Another task may get there first; create says what is wrong otherwise.
			w.file, err = create()
		}
		if err == nil {
			w.out.Reset(w.file)
			break
		}
	}
	return err
}

// Commit makes the output visible, and returns the sizes of the partitions that are not empty, in order.
func (w *Writer) Commit() ([]PartitionSize, error) {
	defer w.Abort()
	if w.err == nil {
		w.finish()
	}
	if w.err != nil {
		return nil, fmt.Errorf("write the output of map %d: %w", w.output.Map, w.err)
	}
	var sizes []PartitionSize
	for i, e := range w.entries {
		if i == 0 || e.partition != w.entries[i-1].partition {
			sizes = append(sizes, PartitionSize{Partition: int(e.partition)})
		}
		sizes[len(sizes)-1].Bytes += int64(e.length)
	}
	return sizes, nil
}

// finish does not sync: after a crash of the machine the checksums tell, and the map task runs again.
func (w *Writer) finish() {
	w.spill()
	slices.SortFunc(w.entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.offset, b.offset))
	})
	w.data = appendIndex(w.data, w.entries)
	if w.append(w.data); w.err != nil {
		return
	}
	if w.err = errors.Join(w.out.Flush(), w.file.Close()); w.err != nil {
		return
	}
	final := filepath.Join(filepath.Dir(w.file.Name()), w.shuffle.fileName(w.output))
	if w.err = os.Rename(w.file.Name(), final); w.err == nil {
		w.file = nil
		openFiles.Forget(fileKey{w.store.id, w.shuffle, w.output})
	}
}

// Abort deletes what was written, unless it was committed.
func (w *Writer) Abort() {
	if w.writerBuffers == nil {
		return
	}
	if w.file != nil {
		// What can't be deleted now goes with its shuffle.
		_ = w.file.Close()
		_ = os.Remove(w.file.Name())
	}
	w.data, w.records, w.entries = w.data[:0], w.records[:0], w.entries[:0]
	clear(w.held[:])
	writerPool.Put(w.writerBuffers)
	w.writerBuffers, w.err = nil, errFinished
}

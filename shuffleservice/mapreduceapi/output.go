package mapreduceapi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/bobbin/bobbin/shuffleservice/internal/appfiles"
)

// An index has an entry for each partition, and then their CRC-32 in 8 bytes.
const (
	entrySize, checksumSize = 24, 8
	maxPartitions           = 1 << 20
)

type outputKey struct{ folder, name string }

// mapOutput is a map task's file of segments, one for each partition.
type mapOutput struct {
	*os.File
	size       int64
	index      appfiles.Index
	partitions int
}

// segment is an entry of the index. Its rawSize is before compression.
type segment struct{ offset, rawSize, size int64 }

func (j *job) openOutput(name string) (*mapOutput, error) {
	index, size, err := j.open(name + "/file.out.index")
	if err != nil {
		return nil, err
	}
	m := new(mapOutput)
	if m.index, err = appfiles.KeepIndex(index, size, entrySize); err == nil {
		m.partitions, err = checkIndex(m.index, size)
	}
	if err == nil {
		m.File, m.size, err = j.open(name + "/file.out")
	}
	if err != nil {
		m.index.Close()
		return nil, err
	}
	return m, nil
}

func checkIndex(index io.ReaderAt, size int64) (partitions int, err error) {
	if size%entrySize != checksumSize || size/entrySize > maxPartitions {
		return 0, fmt.Errorf("its index has %d bytes, so it is cut short or has over %d partitions", size, maxPartitions)
	}
	in, sum := io.NewSectionReader(index, 0, size), crc32.NewIEEE()
	var written uint64
	if _, err = io.CopyN(sum, in, size-checksumSize); err == nil {
		err = binary.Read(in, binary.BigEndian, &written)
	}
	if err == nil && written != uint64(sum.Sum32()) {
		err = errors.New("its index has a wrong checksum")
	}
	return int(size / entrySize), err
}

func (m *mapOutput) segment(partition int) (segment, error) {
	if partition >= m.partitions {
		return segment{}, fmt.Errorf("it has only %d partitions", m.partitions)
	}
	var entry [entrySize]byte
	_, err := m.index.ReadAt(entry[:], int64(partition)*entrySize)
	field := func(at int) int64 { return int64(binary.BigEndian.Uint64(entry[at:])) }
	s := segment{field(0), field(8), field(16)}
	if s.offset < 0 || s.rawSize < 0 || s.size < 0 || s.size > 0 && s.size > m.size-s.offset {
		return segment{}, fmt.Errorf("partition %d is not within its file of %d bytes", partition, m.size)
	}
	return s, err
}

func (m *mapOutput) Close() error {
	m.index.Close()
	return m.File.Close()
}

package blocks

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"sort"
)

// An output is one file, with integers in little-endian order:
//
//	blocks     in the order they were written out; a partition may have many
//	index      an entry per block, sorted by partition, then by age
//	directory  for each page of the index: u32 its last partition, u32 its checksum
//	trailer    u32 entries, u32 checksum of the directory and that count, u32 version, u32 magic
//
// Empty partitions take no room, spills need no merge, and a look-up reads one page however large the index is.
const (
	formatVersion = 1
	fileMagic     = 0x4f4d4242 // "BBMO"

	entrySize          = 20
	pageEntries        = 128
	directoryEntrySize = 8
	trailerSize        = 16

	// tailSize bytes are read on opening: all of a tiny output, and the index of most others.
	tailSize = 8 << 10
	// maxEntries bounds the memory that a file can make a server spend on its directory.
	maxEntries = 1 << 24
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errDamaged = errors.New("the file is cut short or damaged")
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

type entry struct {
	partition, length, checksum uint32
	offset                      int64
}

func decodeEntry(b []byte) entry {
	return entry{le.Uint32(b), le.Uint32(b[4:]), le.Uint32(b[8:]), int64(le.Uint64(b[12:]))}
}

// appendIndex appends all that follows the blocks.
func appendIndex(b []byte, sorted []entry) []byte {
	var directory []byte
	for page := range slices.Chunk(sorted, pageEntries) {
		start := len(b)
		for _, e := range page {
			b = le.AppendUint64(appendUint32s(b, e.partition, e.length, e.checksum), uint64(e.offset))
		}
		directory = appendUint32s(directory, page[len(page)-1].partition, checksum(b[start:]))
	}
	directory = appendUint32s(directory, uint32(len(sorted)))
	return appendUint32s(append(b, directory...), checksum(directory), formatVersion, fileMagic)
}

func appendUint32s(b []byte, values ...uint32) []byte {
	for _, v := range values {
		b = le.AppendUint32(b, v)
	}
	return b
}

// outputFile is an open output. It is safe for concurrent use.
type outputFile struct {
	*os.File
	tail       []byte
	tailStart  int64
	entries    int
	indexStart int64
	directory  []byte
}

// readOutputFile takes over file, and closes it on failure.
func readOutputFile(file *os.File, size int64) (*outputFile, error) {
	f := &outputFile{File: file, tail: make([]byte, min(size, tailSize)), tailStart: max(size-tailSize, 0)}
	if err := f.readDirectory(size); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

func (f *outputFile) readDirectory(size int64) error {
	if _, err := f.ReadAt(f.tail, f.tailStart); err != nil {
		return err
	}
	trailer := f.tail[max(len(f.tail)-trailerSize, 0):]
	if len(trailer) < trailerSize || le.Uint32(trailer[12:]) != fileMagic {
		return errDamaged
	}
	if version := le.Uint32(trailer[8:]); version != formatVersion {
		return fmt.Errorf("the file has format version %d, and this bobbin reads %d; upgrade it", version, formatVersion)
	}
	f.entries = int(le.Uint32(trailer))
	directorySize := (f.entries + pageEntries - 1) / pageEntries * directoryEntrySize
	directoryStart := size - trailerSize - int64(directorySize)
	f.indexStart = directoryStart - int64(f.entries)*entrySize
	if f.entries > maxEntries || f.indexStart < 0 {
		return errDamaged
	}
	summed := make([]byte, directorySize+4)
	if err := f.read(summed, directoryStart); err != nil {
		return err
	}
	if checksum(summed) != le.Uint32(trailer[4:]) {
		return errDamaged
	}
	f.directory = summed[:directorySize]
	return nil
}

func (f *outputFile) read(into []byte, offset int64) error {
	if start := offset - f.tailStart; start >= 0 && start <= int64(len(f.tail)-len(into)) {
		copy(into, f.tail[start:])
		return nil
	}
	if _, err := f.ReadAt(into, offset); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return nil
}

// indexReader walks an output's index, a checked page at a time.
type indexReader struct {
	file   *outputFile
	number int
	page   []byte
	buffer [pageEntries * entrySize]byte
}

func (r *indexReader) reset(file *outputFile) { r.file, r.page = file, nil }

func (r *indexReader) load(number int) error {
	if r.page != nil && r.number == number {
		return nil
	}
	first := number * pageEntries
	page := r.buffer[:min(pageEntries, r.file.entries-first)*entrySize]
	r.page = nil
	if err := r.file.read(page, r.file.indexStart+int64(first)*entrySize); err != nil {
		return err
	}
	if checksum(page) != le.Uint32(r.file.directory[number*directoryEntrySize+4:]) {
		return errDamaged
	}
	r.number, r.page = number, page
	return nil
}

// search returns the position of the first entry whose partition is at least partition.
func (r *indexReader) search(partition uint32) (int, error) {
	firstAtLeast := func(table []byte, width int) int {
		return sort.Search(len(table)/width, func(i int) bool { return le.Uint32(table[i*width:]) >= partition })
	}
	number := firstAtLeast(r.file.directory, directoryEntrySize)
	if number*pageEntries >= r.file.entries {
		return r.file.entries, nil
	}
	if err := r.load(number); err != nil {
		return 0, err
	}
	return number*pageEntries + firstAtLeast(r.page, entrySize), nil
}

func (r *indexReader) at(position int) (entry, error) {
	if err := r.load(position / pageEntries); err != nil {
		return entry{}, err
	}
	e := decodeEntry(r.page[position%pageEntries*entrySize:])
	if e.offset < 0 || e.offset > r.file.indexStart-int64(e.length) {
		return entry{}, errDamaged
	}
	return e, nil
}

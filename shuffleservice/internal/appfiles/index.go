package appfiles

import (
	"bytes"
	"errors"
	"os"
)

// smallIndex is the most entries of an index that is kept in memory. A larger one is kept open.
const smallIndex = 1024

// Index is the file that says where a map output's partitions are.
type Index struct {
	memory []byte
	file   *os.File
}

// KeepIndex takes over an open file.
func KeepIndex(file *os.File, size, entrySize int64) (Index, error) {
	if size > smallIndex*entrySize {
		return Index{file: file}, nil
	}
	memory := make([]byte, size)
	_, err := file.ReadAt(memory, 0)
	return Index{memory: memory}, errors.Join(err, file.Close())
}

// ReadAt implements io.ReaderAt.
func (x Index) ReadAt(p []byte, offset int64) (int, error) {
	if x.file != nil {
		return x.file.ReadAt(p, offset)
	}
	return bytes.NewReader(x.memory).ReadAt(p, offset)
}

// Close has nothing to report of a file that was only read.
func (x Index) Close() {
	if x.file != nil {
		_ = x.file.Close()
	}
}

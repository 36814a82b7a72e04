package output

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Extent returns the offsets of a stream's oldest byte on disk, and of its end.
func Extent(dir *os.Root, name string) (start, end int64, err error) {
	for _, name := range []string{name, name + previousSuffix} {
		s, err := openSegment(dir, name, os.O_RDONLY)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return 0, 0, err
		}
		_ = s.file.Close()
		if start, end = s.start, max(end, s.end); start == 0 {
			break
		}
	}
	return start, end, nil
}

// LastLines returns the offset at which a stream's last n lines start.
func LastLines(dir *os.Root, name string, n int) (int64, error) {
	const step = 64 << 10
	start, end, err := Extent(dir, name)
	// The last byte is passed over, since a newline there starts no line.
	for to := end - 1; err == nil && to > start; {
		from := max(start, to-step)
		var data []byte
		if data, err = ReadRange(dir, name, from, to); len(data) < int(to-from) {
			break // dropped meanwhile
		}
		for i := bytes.LastIndexByte(data, '\n'); i >= 0; i = bytes.LastIndexByte(data[:i], '\n') {
			if n--; n == 0 {
				return from + int64(i) + 1, nil
			}
		}
		to = from
	}
	return 0, err
}

// ReadRange returns what is still on disk of a stream between two offsets.
func ReadRange(dir *os.Root, name string, from, to int64) ([]byte, error) {
	var all []byte
	for from < to {
		data, offset, err := Read(dir, name, from, int(to-from))
		if err != nil || len(data) == 0 || offset >= to {
			return all, err
		}
		all = append(all, data[:min(int64(len(data)), to-offset)]...)
		from = offset + int64(len(data))
	}
	return all, nil
}

// Drop frees the space of a stream that has ended. Readers then see all of it as lost.
func Drop(dir *os.Root, name string) error {
	_, end, err := Extent(dir, name)
	if err != nil || end == 0 {
		return err
	}
	// Readers may have the file open, so it is replaced, not cut short.
	previous := name + previousSuffix
	if err := dir.Remove(previous); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := dir.WriteFile(previous, fmt.Appendf(nil, headerFormat, formatVersion, end), 0o600); err != nil {
		return err
	}
	return dir.Rename(previous, name)
}

// Remove deletes a stream that has ended. Unlike Drop it needs no room, and leaves the caller to remember its length.
func Remove(dir *os.Root, name string) error {
	return errors.Join(dir.RemoveAll(name+previousSuffix), dir.RemoveAll(name))
}

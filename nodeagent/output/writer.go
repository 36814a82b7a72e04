package output

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Writer appends to one stream. It opens nothing until the first write.
type Writer struct {
	// OpenDir opens the folder that holds the stream.
	OpenDir func() (*os.Root, error)
	Name    string
	// Cap bounds the stream's two files together.
	Cap int64
	// Owner is given the files.
	Owner int
	// Offset is how many bytes the stream has had. Set it to take over from another Writer.
	Offset int64

	current segment
}

// Write appends data. After an error, as on a full disk, write the rest again, or add its length to Offset to leave a gap.
func (w *Writer) Write(data []byte) (int, error) {
	if err := w.makeRoom(); err != nil {
		return 0, err
	}
	n, err := w.current.file.Write(data)
	w.current.end += int64(n)
	w.Offset = w.current.end
	return n, err
}

func (w *Writer) takes(s segment) bool {
	return s.file != nil && s.end == w.Offset && s.end-s.start < w.Cap/2 && !w.Deleted()
}

// Deleted reports whether someone has removed the open file. The next write starts another, and readers see the gap.
func (w *Writer) Deleted() bool {
	info, err := w.current.file.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0
}

func (w *Writer) makeRoom() error {
	if w.takes(w.current) {
		return nil
	}
	dir, err := w.OpenDir()
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	if w.current.file == nil && w.Offset > 0 {
		w.current, err = openSegment(dir, w.Name, os.O_RDWR|os.O_APPEND)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if w.takes(w.current) {
			return nil
		}
	}
	return w.rotate(dir)
}

func (w *Writer) rotate(dir *os.Root) error {
	// An empty file is the remains of a failed write, and must not push out the last good one.
	if w.current.end > w.current.start {
		if err := dir.Rename(w.Name, w.Name+previousSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	} else if w.Offset > 0 {
		_ = dir.Remove(w.Name) // if it stays, the open below says so
	}
	if err := w.Close(); err != nil {
		return err
	}
	file, err := dir.OpenFile(w.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, headerFormat, formatVersion, w.Offset)
	if err = errors.Join(err, file.Chown(w.Owner, -1)); err != nil {
		return errors.Join(err, file.Close(), dir.Remove(w.Name))
	}
	w.current = segment{file, w.Offset, w.Offset}
	return nil
}

// Close closes the open file, if any.
func (w *Writer) Close() error {
	file := w.current.file
	w.current = segment{}
	if file == nil {
		return nil
	}
	return file.Close()
}

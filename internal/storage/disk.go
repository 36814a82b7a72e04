package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// disk is this machine's file system.
type disk struct{}

func entryOf(path string, info fs.FileInfo) Entry {
	return Entry{Location: path, Size: info.Size(), Modified: info.ModTime(), Dir: info.IsDir()}
}

func (disk) stat(_ context.Context, path string) (Entry, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Entry{}, err
	}
	return entryOf(path, info), nil
}

func (d disk) list(ctx context.Context, dir string) ([]Entry, error) {
	children, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(children))
	for _, child := range children {
		path := filepath.Join(dir, child.Name())
		entry, err := d.stat(ctx, path)
		entry.Link = child.Type() == fs.ModeSymlink
		switch {
		case err == nil:
			entries = append(entries, entry)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case entry.Link:
			// A broken link is listed, so that reading it fails where leaving it out would lose rows in silence.
			entries = append(entries, Entry{Location: path, Link: true})
		}
	}
	return entries, nil
}

func (disk) open(_ context.Context, path string) (File, error) {
	// Without O_NONBLOCK, opening a named pipe waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = errIsFolder
	case !info.Mode().IsRegular():
		err = errors.New("is a pipe or device; save its data to a file first")
	default:
		return diskFile{file, info.Size()}, nil
	}
	return nil, errors.Join(err, file.Close())
}

type diskFile struct {
	*os.File
	size int64
}

func (f diskFile) Size() int64 { return f.size }

func (f diskFile) From(offset int64) (io.ReadCloser, error) { return readFrom(f, offset) }

func (disk) create(_ context.Context, path string) (Writer, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return &diskWriter{file: file}, nil
}

type diskWriter struct {
	file   *os.File
	stored bool
}

func (w *diskWriter) Write(data []byte) (int, error) { return w.file.Write(data) }

func (w *diskWriter) Close() error {
	err := errors.Join(w.file.Sync(), w.file.Close())
	w.stored = err == nil
	return err
}

func (w *diskWriter) Abort() {
	if !w.stored {
		_ = w.file.Close()
		_ = os.Remove(w.file.Name())
	}
}

func (disk) mkdirAll(_ context.Context, dir string) error { return os.MkdirAll(dir, 0o777) }

// rename uses the system call because os.Rename refuses to replace an empty folder.
func (disk) rename(_ context.Context, from, to string) error {
	if err := syscall.Rename(from, to); err != nil {
		return err
	}
	return syncParent(to)
}

// syncParent makes a new name last, where the file system lets a folder be synced.
func syncParent(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil //nolint:nilerr // a folder may be writable without being readable
	}
	if err = dir.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, dir.Close())
}

func (disk) removeAll(_ context.Context, path string) error { return os.RemoveAll(path) }

func (disk) close() error { return nil }

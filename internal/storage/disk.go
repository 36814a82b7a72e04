package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// disk is this machine's file system.
type disk struct{ permissions fs.FileMode }

func entryOf(path string, info fs.FileInfo) Entry {
	return Entry{Location: path, Size: info.Size(), Modified: info.ModTime(), Version: versionOf(info), Dir: info.IsDir()}
}

func (disk) stat(_ context.Context, path string) (Entry, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Entry{}, err
	}
	return entryOf(path, info), nil
}

func (d disk) list(ctx context.Context, dir, prefix string) ([]Entry, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	children, err := folder.ReadDir(-1) // which, unlike os.ReadDir, doesn't sort names that aren't wanted
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, child := range children {
		if !strings.HasPrefix(child.Name(), prefix) {
			continue
		}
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
		return diskFile{file, info}, nil
	}
	return nil, errors.Join(err, file.Close())
}

type diskFile struct {
	*os.File
	info fs.FileInfo
}

func (f diskFile) Size() int64 { return f.info.Size() }

func (f diskFile) Version() string { return versionOf(f.info) }

func versionOf(info fs.FileInfo) string { return strconv.FormatInt(info.ModTime().UnixNano(), 10) }

func (f diskFile) From(offset int64) (io.ReadCloser, error) { return readFrom(f, offset) }

func (d disk) create(_ context.Context, path string) (Writer, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	d.setPermissions(path, 0o666)
	return &diskWriter{file: file}, nil
}

// setPermissions gives what was just made the mode that it would have under another umask. Like a umask, it yields to
// a default ACL. Some file systems have no modes, so it may fail.
func (d disk) setPermissions(path string, most fs.FileMode) {
	if d.permissions == 0 {
		return
	}
	if info, err := os.Stat(path); err == nil && info.Mode().Perm() != most&d.permissions && !hasDefaultACL(filepath.Dir(path)) {
		_ = os.Chmod(path, info.Mode()&fs.ModeSetgid|most&d.permissions)
	}
}

func (d disk) writeFile(ctx context.Context, path string, data []byte) error {
	w, err := d.create(ctx, path)
	if err != nil {
		return err
	}
	return writeThrough(w, data)
}

type diskWriter struct {
	file   *os.File
	stored bool
	unsent int // bytes that the disk has not been asked to take
}

// Write has the disk work while the caller does, so that Close has little to wait for.
func (w *diskWriter) Write(data []byte) (int, error) {
	n, err := w.file.Write(data)
	if w.unsent += n; w.unsent >= 8<<20 {
		w.unsent = 0
		startWriteback(w.file)
	}
	return n, err
}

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

func (d disk) mkdir(_ context.Context, dir string) error {
	err := os.Mkdir(dir, 0o777)
	if err == nil {
		d.setPermissions(dir, 0o777)
	}
	return err
}

func (d disk) mkdirAll(ctx context.Context, dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return os.MkdirAll(dir, 0o777) // which says what is in the way, if anything is
	}
	if err := d.mkdirAll(ctx, filepath.Dir(dir)); err != nil {
		return err
	}
	return ignoring(fs.ErrExist, d.mkdir(ctx, dir))
}

// rename uses the system call because os.Rename refuses to replace an empty folder.
func (disk) rename(_ context.Context, from, to string, _ int64) error {
	return syscall.Rename(from, to)
}

// syncFolder makes the new names in a local folder last, where the file system lets a folder be synced.
func syncFolder(location string) error {
	if !IsLocal(location) {
		return nil
	}
	dir, err := os.Open(location)
	if err != nil {
		return nil //nolint:nilerr // a folder may be writable without being readable
	}
	if err = dir.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, dir.Close())
}

func (disk) remove(_ context.Context, path string) error { return os.Remove(path) }

func (disk) removeAll(_ context.Context, path string) error { return os.RemoveAll(path) }

func (disk) close() error { return nil }

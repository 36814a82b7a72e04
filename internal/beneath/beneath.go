// Package beneath opens paths inside a folder that a job can write to, for a daemon that can read more than the job.
//
// It follows no symlink at all. os.Root follows those that stay inside its root, which would let one application
// link to another's files on the same disk.
package beneath

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

var errNotRegular = errors.New("not a regular file")

// Open opens the regular file at path, which is relative to the trusted folder root, and returns its size.
func Open(root, path string) (*os.File, int64, error) {
	file, err := walk(root, path, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: file.Name(), Err: errNotRegular}
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// OpenDir opens the folder at path, which is relative to the trusted folder root.
func OpenDir(root, path string) (*os.File, error) { return walk(root, path, unix.O_DIRECTORY) }

// Unlink removes the file called name from an open folder.
func Unlink(dir *os.File, name string) error {
	err := fs.ErrInvalid
	if !strings.Contains(name, "/") {
		err = unix.Unlinkat(int(dir.Fd()), name, 0)
	}
	if err != nil {
		return &fs.PathError{Op: "remove", Path: filepath.Join(dir.Name(), name), Err: err}
	}
	return nil
}

func walk(root, path string, lastFlags int) (*os.File, error) {
	name := filepath.Join(root, path)
	if !filepath.IsLocal(path) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	fd, err := openAt(unix.AT_FDCWD, root, passThrough)
	for rest, more := filepath.Clean(path), true; more && err == nil; {
		var part string
		part, rest, more = strings.Cut(rest, "/")
		flags := passThrough
		if !more {
			flags = lastFlags | unix.O_NONBLOCK // A named pipe would block the open.
		}
		parent := fd
		fd, err = openAt(parent, part, flags|unix.O_NOFOLLOW)
		_ = unix.Close(parent)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func openAt(dir int, name string, flags int) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// WriteFile replaces the file called name, in the folder at path, atomically. Its group may read it.
func WriteFile(root, path, name string, data []byte) error {
	dir, err := OpenDir(root, path)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	at, temporary := int(dir.Fd()), "."+rand.Text()
	fd, err := unix.Openat(at, temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o640)
	if err == nil {
		file := os.NewFile(uintptr(fd), name)
		_, err = file.Write(data)
		err = errors.Join(err, file.Close())
	}
	if err == nil {
		err = unix.Renameat(at, temporary, at, filepath.Base(name))
	}
	if err != nil {
		_ = Unlink(dir, temporary)
		return &fs.PathError{Op: "write", Path: filepath.Join(dir.Name(), name), Err: err}
	}
	return nil
}

// ReadFile returns the first limit bytes of the file at path.
func ReadFile(root, path string, limit int64) ([]byte, error) {
	file, _, err := Open(root, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, limit))
}

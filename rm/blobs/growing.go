package blobs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// A file that is still being added to has this after its name, and stays on the manager where it was begun.
const growingSuffix = ".growing"

// Append writes data at offset, unless that would leave a gap, and returns the file's size.
func (s *Store) Append(name Name, offset int64, data []byte) (int64, error) {
	if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o700); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(s.path(name+growingSuffix), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if offset > info.Size() {
		return info.Size(), nil
	}
	_, err = file.WriteAt(data, offset)
	return max(info.Size(), offset+int64(len(data))), err
}

// Seal ends the appends to a file, if there were any, and copies it to the other managers.
func (s *Store) Seal(ctx context.Context, name Name) error {
	if err := os.Rename(s.path(name+growingSuffix), s.path(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return s.Spread(ctx, name)
}

// ReadGrowing is Read for a file that may not be sealed yet.
func (s *Store) ReadGrowing(ctx context.Context, name Name) (*os.File, error) {
	if file, err := os.Open(s.path(name + growingSuffix)); err == nil {
		return file, nil
	}
	return s.Read(ctx, name)
}

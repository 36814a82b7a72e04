package blobs

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A file that is still being added to has this after its name, and stays on the manager where it was begun.
// No node's name has such an end.
const growingSuffix = "+growing"

// AtEnd is the offset of an append to whatever is there.
const AtEnd = -1

// Append writes data at offset, unless that would leave a gap, and returns the file's size.
func (s *Store) Append(name Name, offset int64, data []byte) (int64, error) {
	owner, err := s.owner(name)
	if err != nil {
		return 0, err
	}
	open := func() (*os.File, error) {
		return os.OpenFile(s.path(name+growingSuffix), os.O_CREATE|os.O_WRONLY, 0o600)
	}
	file, err := open()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(s.path(name)), 0o700); err == nil {
			file, err = open()
		}
	}
	if err != nil {
		return 0, s.explain(err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if offset > info.Size() {
		return info.Size(), nil
	}
	if offset == AtEnd {
		offset = info.Size()
	}
	growth := max(0, offset+int64(len(data))-info.Size())
	if refused := s.admit(owner, growth, growth == 0, func() { _, err = file.WriteAt(data, offset) }); refused != nil {
		return info.Size(), refused
	}
	s.release(owner, growth, name+growingSuffix)
	return info.Size() + growth, s.explain(err)
}

// Seal ends the appends to a file, if there were any, and copies it to the other managers.
func (s *Store) Seal(ctx context.Context, name Name) error {
	if err := s.move(name+growingSuffix, name); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if file, err := os.Open(s.path(name)); err == nil {
		stamp(file, digest(file, crc32.New(castagnoli)))
		_ = file.Close()
	}
	return s.Replicate(ctx, name)
}

// Unseal lets appends go on after a Seal that came before the last of them.
func (s *Store) Unseal(name Name) error { return s.move(name, name+growingSuffix) }

func (s *Store) move(from, to Name) error {
	defer s.note(from, to)
	_ = unix.Removexattr(s.path(from), sumAttribute) // Most have none.
	return os.Rename(s.path(from), s.path(to))
}

// Rewrite replaces a growing file with what fill makes of it, which is no larger. There must be no append meanwhile.
func (s *Store) Rewrite(name Name, fill func(to io.Writer, from io.ReaderAt) error) error {
	from, err := os.Open(s.path(name + growingSuffix))
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	// Unlike Write it doesn't sync, as appends don't: hundreds of syncs a second would slow etcd on the same disk.
	to, err := s.receive(name, true)
	if err != nil {
		return err
	}
	defer to.close()
	if err := fill(to, from); err != nil {
		return err
	}
	return to.rename(name + growingSuffix)
}

// Abandon removes a growing file. If it can't, Sweep does in the end.
func (s *Store) Abandon(name Name) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.remove(name + growingSuffix)
}

// ReadGrowing is Read for a file that may not be sealed yet.
func (s *Store) ReadGrowing(ctx context.Context, name Name) (*os.File, error) {
	if file, err := os.Open(s.path(name + growingSuffix)); err == nil {
		return file, nil
	}
	return s.Read(ctx, name)
}

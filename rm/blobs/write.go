package blobs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"
)

// ErrWrongHash is the error for content that doesn't have the hash that names it.
var ErrWrongHash = errors.New("the content doesn't have the hash that was given for it; did the file change during the upload?")

// incoming is a file that is being written. Every byte is admitted, and charged to its owner, as it comes.
type incoming struct {
	store   *Store
	owner   *account
	shrinks bool
	file    *os.File
	size    int64
	// sum is SHA-256 for an upload, and CRC-32C for the rest.
	sum hash.Hash
}

// receive begins a file of the owner and kind of like. The caller must close it.
func (s *Store) receive(like Name, shrinks bool) (*incoming, error) {
	owner, err := s.owner(like)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(filepath.Join(s.dir, incomingDir), "")
	if err != nil {
		return nil, s.explain(err)
	}
	in := &incoming{store: s, owner: owner, shrinks: shrinks, file: file, sum: crc32.New(castagnoli)}
	if like.application() == "" {
		in.sum = sha256.New()
	}
	return in, nil
}

func (s *Store) explain(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return s.DiskFull()
	}
	return err
}

func (in *incoming) Write(data []byte) (n int, err error) {
	if refused := in.store.admit(in.owner, int64(len(data)), in.shrinks, func() { n, err = in.file.Write(data) }); refused != nil {
		return 0, refused
	}
	in.size += int64(len(data))
	_, _ = in.sum.Write(data)
	return n, in.store.explain(err)
}

// close discards the file, unless it has been given a name.
func (in *incoming) close() {
	if in.file != nil {
		_, _ = in.file.Close(), os.Remove(in.file.Name())
		in.store.release(in.owner, in.size)
		in.file = nil
	}
}

// rename puts the file in its place, with no sync.
func (in *incoming) rename(name Name) error {
	s := in.store
	if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o700); err != nil {
		return s.explain(err)
	}
	if err := errors.Join(in.file.Close(), os.Rename(in.file.Name(), s.path(name))); err != nil {
		return s.explain(err)
	}
	s.release(in.owner, in.size, name)
	in.file = nil
	return nil
}

// commit makes the file appear whole, and last.
func (in *incoming) commit(name Name) error {
	s, sum := in.store, in.sum.Sum(nil)
	if name.application() != "" {
		stamp(in.file, sum)
	} else if hex.EncodeToString(sum) != path.Base(string(name)) {
		return ErrWrongHash
	}
	if err := in.file.Sync(); err != nil {
		return s.explain(err)
	}
	if err := in.rename(name); err != nil {
		return err
	}
	s.mu.Lock()
	if e := s.ledger.files[name]; e != nil {
		e.checked = time.Now()
	}
	s.mu.Unlock()
	s.fitSpare(in.owner, name)
	return nil
}

// Write stores what fill writes, on this manager only. The file appears whole or not at all.
func (s *Store) Write(name Name, fill func(io.Writer) error) error { return s.write(name, false, fill) }

func (s *Store) write(name Name, shrinks bool, fill func(io.Writer) error) error {
	in, err := s.receive(name, shrinks)
	if err != nil {
		return err
	}
	defer in.close()
	if err := fill(in); err != nil {
		return err
	}
	return in.commit(name)
}

// Upload is Write and Replicate for a user's file whose hash is yet to be known, which it returns.
func (s *Store) Upload(ctx context.Context, user string, fill func(io.Writer) error) (string, error) {
	in, err := s.receive(Name(path.Join(usersDir, user, incomingDir)), false)
	if err != nil {
		return "", err
	}
	defer in.close()
	if err := fill(in); err != nil {
		return "", err
	}
	hash := hex.EncodeToString(in.sum.Sum(nil))
	name, err := ByHash(user, hash)
	// Most are here already, and need no sync.
	if err == nil && !s.Has(name) {
		err = in.commit(name)
	}
	if in.close(); err != nil {
		return "", err
	}
	return hash, s.Replicate(ctx, name)
}

package blobs

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/storage"
)

const (
	// lookTimeout bounds a question to the archive whose asker has another way.
	lookTimeout = 5 * time.Second
	// A presigned write must begin within this time.
	presignedLifetime = 5 * time.Minute
)

// Archive is a folder in object storage that keeps applications' files, of which the managers' copies are then a cache.
type Archive struct {
	Storage *storage.Store
	// Dir belongs to this cluster alone.
	Dir string
	// Failed hears of a file that went to the managers instead.
	Failed func(error)

	// copying has, for each Name that is being copied, a channel that is closed when that ends.
	copying sync.Map
}

func (a *Archive) location(name Name) string { return storage.Join(a.Dir, layout, string(name)) }

// archive reports whether the file is now in the archive.
func (s *Store) archive(ctx context.Context, name Name) bool {
	if s.Archive == nil || name.application() == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	err := s.Archive.put(ctx, name, s.path(name))
	if err != nil {
		s.Archive.Failed(err)
	}
	return err == nil
}

// takeTurn keeps an older copy of a file from landing after a newer one.
func (a *Archive) takeTurn(name Name) (end func()) {
	done := make(chan struct{})
	for {
		earlier, busy := a.copying.LoadOrStore(name, done)
		if !busy {
			return func() { a.copying.Delete(name); close(done) }
		}
		<-earlier.(chan struct{}) //nolint:forcetypeassert // the map holds nothing else
	}
}

// put replaces a file in one step, so that a copy that fails leaves the last one whole.
func (a *Archive) put(ctx context.Context, name Name, path string) error {
	defer a.takeTurn(name)()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := a.Storage.MkdirAll(ctx, storage.Dir(a.location(name))); err != nil {
		return err
	}
	target := a.location(name)
	if storage.CanRename(target) {
		target = storage.Join(storage.Dir(target), "."+rand.Text())
	}
	copied, err := a.Storage.Create(ctx, target)
	if err != nil {
		return err
	}
	defer copied.Abort()
	if _, err := io.Copy(copied, file); err != nil {
		return err
	}
	if err := copied.Close(); err != nil || !storage.CanRename(target) {
		return err
	}
	return a.Storage.Rename(ctx, target, a.location(name))
}

// Kept reports whether this manager or the archive has an application's file.
func (s *Store) Kept(ctx context.Context, name Name) bool {
	if s.has(name, 0) || s.Archive == nil {
		return s.has(name, 0)
	}
	kept, _ := s.Archive.Has(ctx, name) // One that can't be seen counts as missing.
	return kept
}

// Has reports whether the file is there.
func (a *Archive) Has(ctx context.Context, name Name) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	_, err := a.Storage.Stat(ctx, a.location(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// CanPresign reports whether the archive is on a kind of storage that PresignPut serves.
func (a *Archive) CanPresign() bool { return a.Storage.CanPresign(a.Dir) }

// PresignPut lets another machine write the file, with exactly this content.
func (a *Archive) PresignPut(ctx context.Context, name Name, size int64, md5 []byte) (storage.Presigned, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	return a.Storage.PresignPut(ctx, a.location(name), size, md5, presignedLifetime)
}

// retrieve copies from the archive a file that the managers failed to give. If the archive lacks it too, that failure stands.
func (s *Store) retrieve(ctx context.Context, name Name, failure error) error {
	if failure == nil || s.Archive == nil || name.application() == "" {
		return failure
	}
	archived, err := s.Archive.Storage.Read(ctx, s.Archive.location(name))
	if errors.Is(err, fs.ErrNotExist) {
		return failure
	} else if err != nil {
		return err
	}
	defer func() { _ = archived.Close() }()
	return s.Write(name, func(file io.Writer) error {
		_, err := io.Copy(file, archived)
		return err
	})
}

// Expire removes the files of forgotten applications. It lists them before it calls remembered, so a new one is safe.
func (a *Archive) Expire(ctx context.Context, remembered func(context.Context) (Wanted, error)) error {
	folders, err := a.Storage.List(ctx, a.location(appsDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	wanted, err := remembered(ctx)
	for _, folder := range folders {
		if err == nil && wanted.forgotten(folder.Name()) {
			err = a.Storage.RemoveAll(ctx, folder.Location)
		}
	}
	return err
}

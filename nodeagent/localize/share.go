package localize

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	pb "github.com/bobbin/bobbin/proto"
)

type blobID struct{ user, hash string }

func isPlainBlob(file *pb.LocalResource) bool {
	return file.GetBlob() != "" && file.GetKind() != pb.LocalResource_KIND_ARCHIVE
}

// share lets other nodes find an entry. It needs c.mu.
func (c *Cache) share(e *entry, request Request) {
	if e.blob == (blobID{}) {
		e.blob, e.name = blobID{request.User, request.File.GetBlob()}, fileName(request.File)
		c.blobs[e.blob] = append(c.blobs[e.blob], e)
	}
}

// forget needs c.mu.
func (c *Cache) forget(e *entry) {
	delete(c.entries, e.key)
	if c.blobs[e.blob] = slices.DeleteFunc(c.blobs[e.blob], func(other *entry) bool { return other == e }); len(c.blobs[e.blob]) == 0 {
		delete(c.blobs, e.blob)
	}
}

// OpenBlob opens a user's blob for another node. It returns fs.ErrNotExist if the cache lacks it.
func (c *Cache) OpenBlob(ctx context.Context, user, hash string) (*os.File, error) {
	c.mu.Lock()
	copies := slices.Clone(c.blobs[blobID{user, hash}])
	c.mu.Unlock()
	for _, e := range copies {
		// This node is named as a source as soon as it has the last byte, which may be before the entry is in its place.
		select {
		case e.fetch <- struct{}{}:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		c.mu.Lock()
		place, name, checked := e.place, e.name, e.checked
		c.mu.Unlock()
		if <-e.fetch; place.Path != "" {
			if file, err := openSame(place.String(), name, checked); err == nil {
				return file, nil
			}
		}
	}
	return nil, fs.ErrNotExist
}

// openSame keeps a user, who can write in the folder above dir, from having the agent send some other file.
func openSame(dir, name string, checked fs.FileInfo) (*os.File, error) {
	root, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	file, err := root.OpenFile(filepath.Join(filepath.Base(dir), name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !os.SameFile(info, checked) {
		return nil, errors.Join(fs.ErrNotExist, file.Close())
	}
	return file, nil
}

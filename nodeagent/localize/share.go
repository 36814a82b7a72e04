package localize

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	pb "github.com/bobbin/bobbin/proto"
)

// sharedBlob is a cached blob, as it was when it last had its hash.
type sharedBlob struct {
	user, hash string
	// path is beneath userDir.
	userDir, path string
	checked       fs.FileInfo
}

// share needs both Cache.mu and fetch.
func (e *entry) share(request Request) {
	if file := request.File; file.GetBlob() != "" && file.GetKind() != pb.LocalResource_KIND_ARCHIVE && e.checked != nil {
		dir := e.place.String()
		e.shared = &sharedBlob{request.User, file.GetBlob(), filepath.Dir(dir), filepath.Join(filepath.Base(dir), fileName(file)), e.checked}
	}
}

// OpenBlob opens a user's blob for another node. It returns fs.ErrNotExist if the cache lacks it.
func (c *Cache) OpenBlob(user, hash string) (*os.File, error) {
	var found *sharedBlob
	c.mu.Lock()
	for _, e := range c.entries {
		if e.shared != nil && e.shared.user == user && e.shared.hash == hash {
			found = e.shared
		}
	}
	c.mu.Unlock()
	if found == nil {
		return nil, fs.ErrNotExist
	}
	// The user can write in their folder, and must not have the agent send some other file in its place.
	root, err := os.OpenRoot(found.userDir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	file, err := root.OpenFile(found.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !os.SameFile(info, found.checked) {
		return nil, errors.Join(fs.ErrNotExist, file.Close())
	}
	return file, nil
}

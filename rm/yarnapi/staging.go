package yarnapi

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/hadooprpc"
	"github.com/bobbin/bobbin/internal/ids"
	"github.com/bobbin/bobbin/internal/yarnwire"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
)

// The limits on what one user has uploaded and not yet submitted.
const (
	maxStagedBytes = 32 * conf.GiB
	maxStagedFiles = 10_000
	maxStagedTime  = 2 * time.Hour
)

// stagedTime is every staged file's time of modification. A blob never changes, so any fixed time will do.
const stagedTime = 1_000_000_000_000

// staging holds uploads until their application is submitted, when they become blobs. Each user sees only their own.
type staging struct {
	dir string

	mu    sync.Mutex
	users map[string]*userArea
}

type userArea struct {
	files map[string]*stagedFile
	bytes conf.Size // Uploads under way count too.
}

type stagedFile struct {
	local, hash, application string
	size                     conf.Size
	expiry                   *time.Timer
}

func newStaging(dir string) *staging { return &staging{dir: dir, users: map[string]*userArea{}} }

// splitPath returns the application in whose folder a path is, and what follows that folder's name.
func splitPath(path string) (application, rest string) {
	for rest = path; rest != ""; {
		application, rest, _ = strings.Cut(rest, "/")
		if _, err := ids.ParseApplication(application); err == nil {
			return application, rest
		}
	}
	return "", ""
}

// area needs s.mu.
func (s *staging) area(user string) *userArea {
	if s.users[user] == nil {
		s.users[user] = &userArea{files: map[string]*stagedFile{}}
	}
	return s.users[user]
}

// meter charges what is written to a user's area.
type meter struct {
	staging *staging
	user    string
	file    *stagedFile
}

func (m meter) Write(data []byte) (int, error) {
	m.staging.mu.Lock()
	defer m.staging.mu.Unlock()
	area, size := m.staging.area(m.user), conf.Size(len(data))
	if area.bytes+size > maxStagedBytes {
		return 0, hadooprpc.IOFailure.Errorf("%s has staged %v for applications not yet submitted, which is the limit", m.user, maxStagedBytes)
	}
	area.bytes, m.file.size = area.bytes+size, m.file.size+size
	return len(data), nil
}

func (s *staging) put(user, path string, content io.Reader) error {
	application, name := splitPath(path)
	if name == "" {
		return hadooprpc.IOFailure.Errorf("%s is in no application's folder; this file system is only for staging", path)
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	local, err := os.CreateTemp(s.dir, "")
	if err != nil {
		return err
	}
	file, hash := &stagedFile{local: local.Name(), application: application}, sha256.New()
	_, err = io.Copy(io.MultiWriter(meter{s, user, file}, local, hash), content)
	err = errors.Join(err, local.Close())
	file.hash = hex.EncodeToString(hash.Sum(nil))

	s.mu.Lock()
	defer s.mu.Unlock()
	area := s.area(user)
	if err == nil && len(area.files) >= maxStagedFiles {
		err = hadooprpc.IOFailure.Errorf("%s has staged %d files for applications not yet submitted, which is the limit", user, maxStagedFiles)
	}
	if err != nil {
		area.discard(file)
		return err
	}
	if old := area.files[path]; old != nil {
		old.expiry.Stop()
		area.discard(old)
	}
	area.files[path], file.expiry = file, time.AfterFunc(maxStagedTime, func() { s.remove(user, application) })
	return nil
}

func (a *userArea) discard(file *stagedFile) {
	a.bytes -= file.size
	_ = os.Remove(file.local) // What is left goes at the next start.
}

func (s *staging) remove(user, application string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	area := s.area(user)
	for path, file := range area.files {
		if file.application == application {
			file.expiry.Stop()
			area.discard(file)
			delete(area.files, path)
		}
	}
}

func (s *staging) find(user, path string) *stagedFile {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.area(user).files[path]
}

func (s *staging) paths(user, application string) (paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path, file := range s.area(user).files {
		if file.application == application {
			paths = append(paths, path)
		}
	}
	return paths
}

// openStaged opens a file that the calling user has uploaded, or one of their blobs.
func (d *door) openStaged(ctx context.Context, user, path string) (file *os.File, hash string, err error) {
	if rest, ok := strings.CutPrefix(path, yarnwire.BlobFolder); ok {
		hash, _, _ = strings.Cut(rest, "/")
		if file, err = d.core.OpenBlob(ctx, hash); errors.Is(err, os.ErrNotExist) {
			err = hadooprpc.NoFile.Errorf("the cluster no longer has %s; run `bobbin env` again", path)
		}
		return file, hash, err
	}
	staged := d.staging.find(user, path)
	if staged == nil {
		return nil, "", hadooprpc.NoFile.Errorf("%s is not staged; if the managers changed leader during the upload, submit again", path)
	}
	file, err = os.Open(staged.local)
	return file, staged.hash, err
}

// keepStaged turns what was staged for a submission, and what its launch names, into its files.
// It returns their blobs by path.
func (d *door) keepStaged(ctx context.Context, submission *pb.Submission, launch *yarn.Launch) (map[string]string, error) {
	user, err := d.core.User(ctx)
	if err != nil {
		return nil, err
	}
	paths := d.staging.paths(user, submission.Application)
	for file := range maps.Values(launch.GetFiles()) {
		if path, ok := yarnwire.StagedPath(file); ok {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	blobs := map[string]string{}
	for _, path := range slices.Compact(paths) {
		file, hash, err := d.openStaged(ctx, user, path)
		if err != nil {
			return nil, err
		}
		info, err := file.Stat()
		if err == nil {
			err = d.core.KeepBlob(ctx, submission.ProxyUser, hash, file)
		}
		if _ = file.Close(); err != nil {
			return nil, err
		}
		blobs[path] = hash
		submission.Files = append(submission.Files, &pb.LocalResource{Name: path, Blob: hash, Size: info.Size()})
	}
	return blobs, nil
}

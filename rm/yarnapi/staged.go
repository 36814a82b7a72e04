package yarnapi

import (
	"context"
	"io"
	"os"
	"sync"
	"time"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/blobs"
	"github.com/bobbin/bobbin/rm/internal/invalid"
	"github.com/bobbin/bobbin/rm/records"
	"github.com/bobbin/bobbin/rm/store"
)

// The limits on what one user has uploaded and not yet submitted.
const (
	maxStagedFiles = 10_000
	maxStagedPath  = 1024
	maxStagedTime  = 2 * time.Hour
	// stagedShare is the part of etcd's quota that their names may take.
	stagedShare = 16
)

// staging names the blobs that YARN's clients upload before they submit. The names are in etcd, since the client
// goes on with the next leader as if nothing had happened.
type staging struct {
	files api.Files

	mu sync.Mutex
	// users is as etcd has it, while term lasts.
	term  *store.Term
	users map[string]stagedFiles
	swept time.Time
}

// stagedFiles are one user's, by path.
type stagedFiles map[string]*pb.StagedFile

// withFiles gives use the calling user's files, under the lock.
func (s *staging) withFiles(ctx context.Context, use func(stagedFiles)) error {
	user, err := s.files.Callers.User(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l, err := s.files.Role.Leading()
	if err != nil {
		return err
	}
	if s.term != l.Term {
		files, err := s.files.Store.Staged(l.Term.Context())
		if err != nil {
			return status.Error(codes.Unavailable, err.Error())
		}
		s.term, s.users = l.Term, map[string]stagedFiles{}
		for _, file := range files {
			s.of(file.User)[file.Path] = file
		}
	}
	if time.Since(s.swept) > time.Minute {
		s.swept = time.Now()
		for _, files := range s.users {
			s.forget(files, func(file *pb.StagedFile) bool { return time.Since(time.UnixMilli(file.StagedMs)) > maxStagedTime })
		}
	}
	use(s.of(user.Name))
	return nil
}

func (s *staging) of(user string) stagedFiles {
	if s.users[user] == nil {
		s.users[user] = stagedFiles{}
	}
	return s.users[user]
}

func (s *staging) forget(files stagedFiles, unwanted func(*pb.StagedFile) bool) {
	for path, file := range files {
		if unwanted(file) {
			delete(files, path)
			s.term.Write(nil, store.DeleteStaged(file))
		}
	}
}

// stage keeps content as a blob of the calling user, under a path of an application that they are yet to submit.
func (s *staging) stage(ctx context.Context, application, path string, content io.Reader) error {
	user, err := s.files.Callers.User(ctx)
	if err != nil {
		return err
	}
	if len(path) > maxStagedPath || !utf8.ValidString(path) {
		return invalid.Errorf("a staged file's path must be UTF-8, of at most %d bytes; rename %.200q", maxStagedPath, path)
	}
	file := &pb.StagedFile{User: user.Name, Application: application, Path: path}
	var count, size int
	err = s.withFiles(ctx, func(files stagedFiles) {
		for path := range files {
			count, size = count+1, size+2*len(path)+records.Overhead
		}
	})
	if err != nil {
		return err
	}
	if count >= maxStagedFiles || int64(size) >= s.files.Store.Quota()/stagedShare {
		s.files.HeavyUsers.Warn(user.Name, "has staged as many files as one user may, so more are refused")
		return status.Errorf(codes.ResourceExhausted, "%s has staged %d files for applications not yet submitted, which is the limit", user.Name, count)
	}
	file.Blob, err = s.files.Blobs.Upload(ctx, user.Name, blobs.Bounded(func(to io.Writer) (err error) {
		file.Size, err = io.Copy(to, content)
		return err
	}))
	if err != nil {
		// Hadoop's client reads no answer until it has sent all, and would report only a broken connection.
		_, _ = io.CopyN(io.Discard, content, int64(blobs.MaxSize))
		return err
	}
	file.StagedMs = time.Now().UnixMilli()
	l, err := s.files.Role.Leading()
	if err == nil {
		err = l.Try(store.PutStaged(file))
	}
	if err != nil {
		return err
	}
	return s.withFiles(ctx, func(files stagedFiles) { files[path] = file })
}

// staged returns those files by path, and unstage forgets them.
func (s *staging) staged(ctx context.Context, application string) (map[string]*pb.LocalResource, error) {
	found := map[string]*pb.LocalResource{}
	return found, s.withFiles(ctx, func(files stagedFiles) {
		for path, file := range files {
			if file.Application == application {
				found[path] = &pb.LocalResource{Name: path, Blob: file.Blob, Size: file.Size}
			}
		}
	})
}

func (s *staging) unstage(ctx context.Context, application string) error {
	return s.withFiles(ctx, func(files stagedFiles) {
		s.forget(files, func(file *pb.StagedFile) bool { return file.Application == application })
	})
}

// open returns fs.ErrNotExist if the caller has no such blob.
func (s *staging) open(ctx context.Context, hash string) (*os.File, error) {
	name, err := s.files.Name(ctx, "", hash)
	if err != nil {
		return nil, err
	}
	return s.files.Blobs.Read(ctx, name)
}

// keep readies one of the caller's blobs for a submission of theirs, or of proxyUser's.
func (s *staging) keep(ctx context.Context, proxyUser, hash string) error {
	file, err := s.open(ctx, hash)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	name, err := s.files.Name(ctx, proxyUser, hash)
	if err != nil {
		return err
	} else if s.files.Blobs.Has(name) {
		return s.files.Blobs.Replicate(ctx, name)
	}
	return s.files.Blobs.Put(ctx, name, func(to io.Writer) error {
		_, err := io.Copy(to, file)
		return err
	})
}

package yarnapi

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/hadoop/ipc"
	"github.com/bobbin/bobbin/internal/hadoop/yarnwire"
	"github.com/bobbin/bobbin/internal/ids"
	pb "github.com/bobbin/bobbin/proto"
	"github.com/bobbin/bobbin/proto/yarn"
	"github.com/bobbin/bobbin/rm/api"
	"github.com/bobbin/bobbin/rm/identity"
)

// stagedTime is every staged file's time of modification. A blob never changes, so any fixed time will do.
const stagedTime = 1_000_000_000_000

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

// findStaged returns a file that the calling user has uploaded, or one of their blobs.
func (s *server) findStaged(ctx context.Context, path string) (*pb.LocalResource, error) {
	if rest, ok := strings.CutPrefix(path, yarnwire.BlobFolder); ok {
		hash, _, _ := strings.Cut(rest, "/")
		file, err := s.staging.open(ctx, hash)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, ipc.NoFile.Errorf("the cluster no longer has %s; run `bobbin env` again", path)
		} else if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		size, err := file.Seek(0, io.SeekEnd)
		return &pb.LocalResource{Name: path, Blob: hash, Size: size}, err
	}
	application, _ := splitPath(path)
	files, err := s.staging.staged(ctx, application)
	if err == nil && files[path] == nil {
		err = ipc.NoFile.Errorf("%s is not staged", path)
	}
	return files[path], err
}

// stagedSize looks among a user's uploads, and then among the files that the application was submitted with.
func (s *server) stagedSize(ctx context.Context, isUser bool, application, path string) (int64, error) {
	missing := ipc.NoFile.Errorf("%s is not staged", path)
	if isUser {
		file, err := s.findStaged(ctx, path)
		if missing = err; err == nil {
			return file.Size, nil
		}
	}
	files, err := s.submittedFiles(ctx, application)
	if err != nil && ipc.AsError(err).Class == ipc.Standby {
		return 0, err
	}
	for _, file := range files {
		if file.Name == path {
			return file.Size, nil
		}
	}
	return 0, missing
}

// keepStaged turns what was staged for a submission, and what its launch names, into its files.
// It returns their blobs by path.
func (s *server) keepStaged(ctx context.Context, submission *pb.Submission, launch *yarn.Launch) (map[string]string, error) {
	files, err := s.staging.staged(ctx, submission.Application)
	if err != nil {
		return nil, err
	}
	for _, file := range launch.GetFiles() {
		if path, ok := yarnwire.StagedPath(file); ok && files[path] == nil {
			if files[path], err = s.findStaged(ctx, path); err != nil {
				return nil, err
			}
		}
	}
	blobs := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := s.staging.keep(ctx, submission.ProxyUser, files[path].Blob); err != nil {
			return nil, err
		}
		blobs[path], submission.Files = files[path].Blob, append(submission.Files, files[path])
	}
	return blobs, nil
}

// submittedFiles returns a live application's, for its app master or those who may manage it.
func (s *server) submittedFiles(ctx context.Context, application string) ([]*pb.LocalResource, error) {
	if _, err := identity.Attempt(ctx); err == nil {
		attempt, err := api.Masters{Manager: s.Manager}.Current(ctx)
		return attempt.Submission.GetFiles(), err
	}
	report, err := s.apps.Inspect(ctx, application, false)
	return report.Files, err
}

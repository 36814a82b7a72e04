package localize

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bobbin/bobbin/nodeagent/keeper"
	pb "github.com/bobbin/bobbin/proto"
)

var validHash = regexp.MustCompile(`^[0-9a-f]{64}$`)

func check(file *pb.LocalResource) error {
	name := file.GetName()
	switch {
	case !filepath.IsLocal(name) || filepath.Clean(name) != name || name == "." || strings.ContainsRune(name, 0) || len(fileName(file)) > 255:
		return keeper.BadLaunchf("%q can't name a container's file; use a relative path with no ..", name)
	case file.GetBlob() != "" && !validHash.MatchString(file.GetBlob()):
		return keeper.BadLaunchf("the file %s: %q is not a SHA-256 in hex", name, file.GetBlob())
	case (file.GetBlob() == "") == (file.GetUrl() == ""):
		return keeper.BadLaunchf("the file %s needs a blob or a URL, and not both", name)
	}
	return nil
}

// download makes a file that its user can read but, not owning it, can't change for their other containers.
func (c *Cache) download(ctx context.Context, request Request, root *os.Root, dir string) error {
	// The user's folder above keeps others out, so these can be open to all.
	if err := errors.Join(root.Mkdir(dir, 0o700), root.Chmod(dir, 0o755)); err != nil { //nolint:gosec // see above
		return err
	}
	file, err := root.OpenFile(dir+"/"+fileName(request.File), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	tries := 0
	err = c.node.FetchBlob(ctx, request.Application, request.File, func(read func(io.Writer) error) error {
		// ext4 flushes a file that has been truncated when it is closed, so the first try doesn't.
		if tries++; tries > 1 {
			if err := file.Truncate(0); err != nil {
				return err
			}
		}
		hash := sha256.New()
		if err := read(io.MultiWriter(io.NewOffsetWriter(file, 0), hash)); err != nil {
			return err
		} else if got := hex.EncodeToString(hash.Sum(nil)); got != request.File.GetBlob() {
			return keeper.BadLaunchf("the managers' copy of %s is damaged (its SHA-256 is %s); submit it again", request.File.GetName(), got)
		}
		return nil
	})
	// As in YARN, every file may be run: a script sent with --files is meant to be.
	return errors.Join(err, file.Chmod(0o555), file.Close())
}

func (c *Cache) delegate(ctx context.Context, request Request, work keeper.Place) error {
	file := request.File
	job := Job{
		Source: file.GetUrl(), Size: file.GetSize(), ModifiedMs: file.GetModifiedMs(),
		Target: filepath.Join(work.String(), fileName(file)), Limit: c.limits.Entry,
		User: request.User, Storage: request.Storage, Env: request.Env, Tokens: request.Tokens,
	}
	if file.GetKind() == pb.LocalResource_KIND_ARCHIVE {
		job.Archive, job.UnpackOnly = sourceName(file), file.GetUnpackOnly()
	}
	if file.GetBlob() != "" {
		packed := request
		packed.File = &pb.LocalResource{Name: "archive", Blob: file.GetBlob(), Size: file.GetSize()}
		path, key, err := c.Get(ctx, packed)
		if err != nil {
			return err
		}
		defer c.Release(key)
		job.Source, job.Size, job.ModifiedMs = path, 0, 0
	}
	if err := c.node.RunJob(ctx, request, job); err != nil {
		return fmt.Errorf("can't fetch %s: %w", file.GetName(), err)
	}
	return nil
}

const blockSize = 4096

func diskUse(files fs.FS, dir string) (size int64, err error) {
	err = fs.WalkDir(files, dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += (info.Size() + blockSize - 1) / blockSize * blockSize
		}
		return err
	})
	return size, err
}

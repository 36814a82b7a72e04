// Package shipping reads the files that a user names for containers, and sends them with a line of progress.
package shipping

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/console"
	"github.com/bobbin/bobbin/internal/storage"
	pb "github.com/bobbin/bobbin/proto"
)

// Plan checks --files and --archives, so that a slip is found before anything is built or started.
func Plan(files, archives []string) ([]client.File, error) {
	var planned []client.File
	sources := map[string]string{}
	for i, typed := range slices.Concat(files, archives) {
		flag, kind := "--files", pb.LocalResource_KIND_FILE
		if i >= len(files) {
			flag, kind = "--archives", pb.LocalResource_KIND_ARCHIVE
		}
		file, err := Find(typed, kind)
		if err != nil {
			return nil, cmdline.Usagef("%s: %w", flag, err)
		}
		switch other, taken := sources[file.Name]; {
		case !taken:
			sources[file.Name], planned = file.Location(), append(planned, file)
		case other != file.Location():
			return nil, cmdline.Usagef("%s: %s and %s would both be %q in a container; rename one with PATH#NAME", flag, other, file.Location(), file.Name)
		}
	}
	return planned, nil
}

// Find checks one file, typed as PATH or PATH#NAME. A KIND_FILE that its owner may run becomes KIND_EXECUTABLE.
func Find(typed string, kind pb.LocalResource_Kind) (file client.File, err error) {
	path, name := typed, ""
	// A file whose own name has a # is meant as it is.
	if _, err := os.Stat(typed); err != nil {
		path, name, _ = strings.Cut(typed, "#")
	}
	location, err := storage.Resolve(path)
	if err != nil {
		return file, err
	}
	if file.Name, file.Kind = cmp.Or(name, storage.Base(location)), kind; !filepath.IsLocal(file.Name) {
		return file, fmt.Errorf("%q is not a name within a container's folder", file.Name)
	}
	if !storage.IsLocal(location) {
		file.URL = location
		return file, nil
	}
	file.Path = location
	info, err := os.Stat(location)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return file, fmt.Errorf("%s: no such file", path)
	case err != nil:
		return file, err
	case !info.Mode().IsRegular():
		return file, fmt.Errorf("%s is not a file; pack a folder with tar or zip, and give it to --archives", path)
	case kind == pb.LocalResource_KIND_FILE && info.Mode()&0o100 != 0:
		file.Kind = pb.LocalResource_KIND_EXECUTABLE
	}
	return file, nil
}

// Taken reports whether one of files has the name.
func Taken(files []client.File, name string) bool {
	return slices.ContainsFunc(files, func(file client.File) bool { return file.Name == name })
}

// Send is Client.Ship for a terminal.
func Send(ctx context.Context, out *console.Console, cluster *client.Client, files ...client.File) ([]*pb.LocalResource, error) {
	defer out.Progress("")
	shipped, err := cluster.Ship(ctx, files, func(file client.File, sent, size int64) {
		out.Progress(fmt.Sprintf("uploading %s: %v of %v", file.Name, conf.Size(sent), conf.Size(size)))
	})
	if unread, ok := errors.AsType[*fs.PathError](err); ok && unread.Op == "open" {
		err = cmdline.WithStatus(cmdline.Refused, err)
	}
	return shipped, err
}

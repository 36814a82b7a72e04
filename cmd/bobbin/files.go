package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/client"
	"github.com/bobbin/bobbin/cmd/bobbin/internal/cmdline"
	"github.com/bobbin/bobbin/internal/conf"
	"github.com/bobbin/bobbin/internal/storage"
	pb "github.com/bobbin/bobbin/proto"
)

// commaList returns the items of lists such as "a, b".
func commaList(lists ...string) (items []string) {
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// shipment is a file to put in containers.
type shipment struct {
	location, name string
	kind           pb.LocalResource_Kind
}

// planShipments checks --files and --archives, so that a slip is found before anything is built or started.
func planShipments(files, archives []string) ([]shipment, error) {
	var planned []shipment
	sources := map[string]string{}
	for i, typed := range slices.Concat(files, archives) {
		flag, kind := "--files", pb.LocalResource_KIND_FILE
		if i >= len(files) {
			flag, kind = "--archives", pb.LocalResource_KIND_ARCHIVE
		}
		s, err := planShipment(typed, kind)
		if err != nil {
			return nil, cmdline.Usagef("%s: %w", flag, err)
		}
		switch other, taken := sources[s.name]; {
		case !taken:
			sources[s.name], planned = s.location, append(planned, s)
		case other != s.location:
			return nil, cmdline.Usagef("%s: %s and %s would both be %q in a container; rename one with PATH#NAME", flag, other, s.location, s.name)
		}
	}
	return planned, nil
}

func planShipment(typed string, kind pb.LocalResource_Kind) (s shipment, err error) {
	path, name := typed, ""
	// A file whose own name has a # is meant as it is.
	if _, err := os.Stat(typed); err != nil {
		path, name, _ = strings.Cut(typed, "#")
	}
	if s.location, err = storage.Resolve(path); err != nil {
		return s, err
	}
	if s.name, s.kind = cmp.Or(name, storage.Base(s.location)), kind; !filepath.IsLocal(s.name) {
		return s, fmt.Errorf("%q is not a name within a container's folder", s.name)
	}
	if !storage.IsLocal(s.location) {
		return s, nil
	}
	info, err := os.Stat(s.location)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return s, fmt.Errorf("%s: no such file", path)
	case err != nil:
		return s, err
	case !info.Mode().IsRegular():
		return s, fmt.Errorf("%s is not a file; pack a folder with tar or zip, and give it to --archives", path)
	case kind == pb.LocalResource_KIND_FILE && info.Mode()&0o100 != 0:
		s.kind = pb.LocalResource_KIND_EXECUTABLE
	}
	return s, nil
}

// ship uploads the files on this machine. Nodes fetch the others for themselves.
func ship(ctx context.Context, cluster *client.Client, shipments []shipment) ([]*pb.LocalResource, error) {
	shipped := make([]*pb.LocalResource, len(shipments))
	for i, s := range shipments {
		shipped[i] = &pb.LocalResource{Name: s.name, Url: s.location}
		if storage.IsLocal(s.location) {
			var err error
			if shipped[i], err = upload(ctx, cluster, s); err != nil {
				return nil, err
			}
		}
		shipped[i].Kind, shipped[i].SourceName = s.kind, storage.Base(s.location)
	}
	return shipped, nil
}

func upload(ctx context.Context, cluster *client.Client, s shipment) (*pb.LocalResource, error) {
	file, err := os.Open(s.location)
	if err != nil {
		return nil, cmdline.WithStatus(cmdline.Refused, err)
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	defer console.Progress("")
	return cluster.Upload(ctx, s.name, io.NewSectionReader(file, 0, size), func(sent int64) {
		console.Progress(fmt.Sprintf("uploading %s: %v of %v", s.name, conf.Size(sent), conf.Size(size)))
	})
}

// workingDirectory is where containers start.
func workingDirectory() (string, error) {
	dir, err := os.Getwd()
	if err == nil && !utf8.ValidString(dir) {
		err = fmt.Errorf("the name of this directory, %q, is not UTF-8; run from another", dir)
	}
	return dir, cmdline.WithStatus(cmdline.Refused, err)
}

// assignments writes a map as KEY=VALUE entries, in order.
func assignments(variables map[string]string) (env []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}

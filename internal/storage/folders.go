package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
)

// Mkdir makes a folder if there is none. Its parent must exist. S3 needs no folders.
func (s *Store) Mkdir(ctx context.Context, dir string) error {
	return s.change(dir, func(b backend, path string) error { return ignoring(fs.ErrExist, b.mkdir(ctx, path)) })
}

// MkdirAll is Mkdir for a folder and its parents.
func (s *Store) MkdirAll(ctx context.Context, dir string) error {
	return s.change(dir, func(b backend, path string) error { return b.mkdirAll(ctx, path) })
}

func ignoring(expected, err error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// Rename moves a file or folder in one step, replacing a file or an empty folder. On S3 it moves only a file, by
// having the server copy it; see [CanRename]. Over a network, one that reports an error may still have happened.
func (s *Store) Rename(ctx context.Context, from, to string) error {
	if err := s.rename(ctx, from, to, 0); err != nil {
		return err
	}
	return syncFolder(Dir(to))
}

func (s *Store) rename(ctx context.Context, from, to string, size int64) error {
	fromRoot, fromPath := split(from)
	if toRoot, _ := split(to); toRoot != fromRoot {
		return fmt.Errorf("%s can't be renamed to %s, which is on other storage", from, to)
	}
	return s.change(to, func(b backend, path string) error { return b.rename(ctx, fromPath, path, size) })
}

// Exchange swaps two folders in one step. Where that can't be done, as on HDFS and NFS, the error is [errors.ErrUnsupported].
func (s *Store) Exchange(a, b string) error {
	if !IsLocal(a) || !IsLocal(b) {
		return errors.ErrUnsupported
	}
	if err := exchange(a, b); errors.Is(err, syscall.EINVAL) {
		return errors.ErrUnsupported
	} else if err != nil {
		return locate(b, err)
	}
	return syncFolder(Dir(b))
}

// A Move takes a file to a path below some folder, where no other file ever has its name.
type Move struct {
	From, Path string
	Size       int64 // which saves S3 a request; 0 if it isn't known
}

// FoldersOf returns the paths of the folders that moves lead through, each after its parent.
func FoldersOf(moves []Move) []string {
	folders := map[string]bool{}
	for _, m := range moves {
		for folder := path.Dir(m.Path); folder != "." && !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return slices.Sorted(maps.Keys(folders))
}

// MoveInto is Rename for many files. It makes the folders that they need below dir, but never dir itself.
func (s *Store) MoveInto(ctx context.Context, dir string, moves []Move) error {
	var levels [][]string
	for _, folder := range FoldersOf(moves) {
		depth := strings.Count(folder, "/")
		if depth == len(levels) {
			levels = append(levels, nil)
		}
		levels[depth] = append(levels[depth], Join(dir, folder))
	}
	for _, folders := range levels {
		if err := InParallel(ctx, folders, func(ctx context.Context, _ int, folder string) error { return s.Mkdir(ctx, folder) }); err != nil {
			return err
		}
	}
	err := InParallel(ctx, moves, func(ctx context.Context, _ int, m Move) error {
		err := s.rename(ctx, m.From, Join(dir, m.Path), m.Size)
		if errors.Is(err, fs.ErrNotExist) {
			if _, missing := s.Stat(ctx, Join(dir, m.Path)); missing == nil {
				return nil // The request was sent twice.
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return InParallel(ctx, append(slices.Concat(levels...), dir), func(_ context.Context, _ int, folder string) error { return syncFolder(folder) })
}

// Remove removes a file or an empty folder. That there is none is no error.
func (s *Store) Remove(ctx context.Context, location string) error {
	return s.change(location, func(b backend, path string) error { return ignoring(fs.ErrNotExist, b.remove(ctx, path)) })
}

// RemoveAll removes a file, or a folder and all in it. That there is none is no error.
func (s *Store) RemoveAll(ctx context.Context, location string) error {
	return s.change(location, func(b backend, path string) error { return b.removeAll(ctx, path) })
}

// Below returns the location of a path below a folder. Unlike Join it keeps the path as it is, since an S3 key may have "//".
func Below(dir, path string) string { return strings.TrimSuffix(dir, "/") + "/" + path }

// Tree returns the paths of all that is below a folder, which needn't exist. A folder's ends in a slash, and comes
// before what it holds; S3 has only files. Links aren't followed.
func (s *Store) Tree(ctx context.Context, dir string) (paths []string, err error) {
	if isS3(dir) {
		return on(s, dir, func(b backend, path string) ([]string, error) { return b.(*bucket).tree(ctx, path) })
	}
	for level := []string{""}; len(level) > 0; {
		listings := make([][]Entry, len(level))
		err := InParallel(ctx, level, func(ctx context.Context, i int, folder string) (err error) {
			listings[i], err = s.List(ctx, Join(dir, folder))
			return ignoring(fs.ErrNotExist, err)
		})
		if err != nil {
			return nil, err
		}
		var below []string
		for i, entries := range listings {
			for _, entry := range entries {
				name := level[i] + entry.Name()
				if entry.Dir && !entry.Link {
					name += "/"
					below = append(below, name)
				}
				paths = append(paths, name)
			}
		}
		level = below
	}
	return paths, nil
}

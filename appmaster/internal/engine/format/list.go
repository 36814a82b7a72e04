package format

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format/commit"
	"github.com/bobbin/bobbin/internal/storage"
)

const (
	globCharacters = "*?[{"
	maxFolderDepth = 32 // which a loop of links soon passes
)

// Listing has the options for finding a table's files and its key=value columns.
type Listing struct {
	Subfolders  Subfolders
	ReadCopies  bool // such as orders.csv.bak
	IgnoreLogs  bool // a table that has a log is read as all its files
	MatchHidden bool // a glob may match a folder whose name starts with _ or .
}

// listed is a file that a walk has found.
type listed struct {
	File
	keys, values []string // of the key=value folders between it and the path that the user named, or from its log
	depth        int      // below the folder that was named, or that a glob matched; 0 if all that is there is wanted
	logged       bool
}

func fileOf(entry storage.Entry) File {
	return File{Location: entry.Location, Size: entry.Size, Modified: entry.Modified.UnixNano(), Version: entry.Version}
}

// walker lists the files of one source.
type walker struct {
	Listing
	store *storage.Store
	input *Input

	logs       []*openLog // whose files the last walk matched
	anyMatched bool
}

// inParallel returns the result of f for each item, in order.
func inParallel[T, R any](ctx context.Context, items []T, f func(context.Context, T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	return results, storage.InParallel(ctx, items, func(ctx context.Context, i int, item T) (err error) {
		results[i], err = f(ctx, item)
		return err
	})
}

// top finds where the walk of a location starts.
func (w *walker) top(ctx context.Context, location string) (found, error) {
	entry, err := w.store.Stat(ctx, location)
	top := found{Entry: entry}
	if errors.Is(err, fs.ErrNotExist) {
		top, err = globBase(ctx, w.store, location)
	}
	if top.anyDepth = slices.Contains(top.pattern, "**"); err != nil || !top.Dir || w.IgnoreLogs {
		return top, err
	}
	log, err := logAbove(ctx, w.store, top.Location)
	top.log = w.open(ctx, log)
	return top, err
}

func byLocation(a, b listed) int { return strings.Compare(a.Location, b.Location) }

// list finds the files of a location: itself, all below it if it is a folder, or those of a glob's matches.
func (w *walker) list(ctx context.Context, location string) ([]listed, error) {
	top, err := w.top(ctx, location)
	if err != nil {
		return nil, err
	}
	files, err := w.walkAtRest(ctx, top)
	switch {
	case err != nil:
		return nil, err
	case len(w.logs) > 0:
	case len(files) == 0 && top.matched():
		return nil, fmt.Errorf("%s has no files to read (names that start with _ or . don't count)", location)
	case len(files) == 0:
		return nil, fmt.Errorf("no file matches %s; check the path", location)
	}
	slices.SortFunc(files, byLocation)
	return files, nil
}

// walkAtRest walks again if a write was committed meanwhile, since some folders would show the old table and some the new.
func (w *walker) walkAtRest(ctx context.Context, top found) ([]listed, error) {
	if !top.Dir {
		return w.walk(ctx, top)
	}
	before, err := commit.StateOf(ctx, w.store, top.Location)
	for range commit.MaxListings {
		if err != nil {
			return nil, err
		}
		top.hidden = before.Hidden
		files, walkErr := w.walk(ctx, top)
		var after commit.State
		if after, err = commit.StateOf(ctx, w.store, top.Location); err == nil && after.Marks == before.Marks {
			return files, walkErr
		}
		before = after
	}
	return nil, fmt.Errorf("%s was written to each time that it was listed; read it when fewer jobs write it", top.Location)
}

func (w *walker) walk(ctx context.Context, top found) (files []listed, err error) {
	w.logs = nil
	for level := []found{top}; len(level) > 0; {
		var folders []found
		for _, f := range level {
			w.anyMatched = w.anyMatched || f.matched()
			switch {
			case f.log != nil && f.matched():
				logged, err := f.log.filesOf(f)
				if err != nil {
					return nil, err
				}
				if files = append(files, logged...); !slices.Contains(w.logs, f.log) {
					w.logs = append(w.logs, f.log)
				}
			case f.Dir:
				folders = append(folders, f)
			case f.matched():
				file := listed{File: fileOf(f.Entry), depth: f.depth}
				file.keys, file.values = keyValues(f.path)
				files = append(files, file)
			}
		}
		// A log is read after the calls below have ended, so it is given the walk's context and not theirs.
		below, err := inParallel(ctx, folders, func(_ context.Context, f found) ([]found, error) { return w.children(ctx, f) })
		if err != nil {
			return nil, err
		}
		level = slices.Concat(below...)
	}
	return files, nil
}

// found is an entry that the walk has reached.
type found struct {
	storage.Entry
	path    []string // from the top of the walk
	pattern []string // a glob's elements; nil once the path, or a folder above it, has matched
	hidden  []string // files that an unfinished write keeps from readers
	log     *openLog // of the table that it is in

	depth    int  // see listed
	anyDepth bool // the glob has **
}

func (f found) matched() bool { return f.pattern == nil }

// globBase starts a walk at the deepest folder of a glob that exists as written.
func globBase(ctx context.Context, store *storage.Store, location string) (found, error) {
	if !strings.ContainsAny(location, globCharacters) {
		return found{}, fmt.Errorf("%s: %w; check the path", location, errNoSuchFile)
	}
	var pattern []string
	for dir := location; ; {
		pattern, dir = slices.Insert(pattern, 0, storage.Base(dir)), storage.Dir(dir)
		entry, err := store.Stat(ctx, dir)
		if errors.Is(err, fs.ErrNotExist) && dir != storage.Dir(dir) {
			continue
		}
		if !doublestar.ValidatePattern(strings.Join(pattern, "/")) {
			err = fmt.Errorf("%s is neither a file nor a valid glob; close each [ and {", location)
		}
		return found{Entry: entry, pattern: pattern}, err
	}
}

var errNoSuchFile = errors.New("no such file or folder")

// children returns what is in a folder, or the folder again if it turns out that its log stands for that.
func (w *walker) children(ctx context.Context, f found) ([]found, error) {
	if len(f.path) > maxFolderDepth {
		return nil, fmt.Errorf("%s is more than %d folders deep; is a link making a loop?", f.Location, maxFolderDepth)
	}
	entries, hidden, err := commit.List(ctx, w.store, f.Location)
	if err != nil {
		return nil, err
	}
	if !w.IgnoreLogs {
		log, err := logAmong(ctx, w.store, entries)
		if err != nil {
			return nil, err
		}
		if log.Kind != "" {
			f.log = w.open(ctx, log)
		}
		if f.log != nil && f.matched() {
			return []found{f}, nil
		}
	}
	hidden = slices.Concat(hidden, f.hidden)
	if len(hidden) > len(f.hidden) {
		slices.Sort(hidden)
	}
	var children []found
	for _, entry := range entries {
		mayMatch := w.MatchHidden && !f.matched() && !commit.IsBookkeeping(entry.Name())
		if _, ok := slices.BinarySearch(hidden, entry.Location); ok || isNoData(entry) && !mayMatch {
			continue
		}
		child := f
		child.Entry, child.path, child.hidden = entry, append(slices.Clip(f.path), entry.Name()), hidden
		if f.matched() && !f.anyDepth {
			child.depth++
		}
		if child.matched() || child.match() {
			children = append(children, child)
		}
	}
	return children, nil
}

// match reports whether f, or something below it, can match the glob.
func (f *found) match() bool {
	path := strings.Join(f.path, "/")
	if doublestar.MatchUnvalidated(strings.Join(f.pattern, "/"), path) {
		f.pattern = nil
		return true
	}
	if slices.ContainsFunc(f.pattern, func(element string) bool { return !doublestar.ValidatePattern(element) }) {
		return true // braces hold a slash, so the elements aren't folders
	}
	above := f.pattern[:min(len(f.path), len(f.pattern))]
	if anyDepth := slices.Index(above, "**"); anyDepth >= 0 {
		above = above[:anyDepth+1]
	}
	return doublestar.MatchUnvalidated(strings.Join(above, "/"), path)
}

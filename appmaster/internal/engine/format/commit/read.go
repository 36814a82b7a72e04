package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/internal/storage"
)

// MaxListings is how often to list a folder that keeps changing.
const MaxListings = 5

// Restore brings back a location that is missing because an overwrite of it, or of a folder above, stopped halfway.
func Restore(ctx context.Context, store Store, location string) error {
	for dir := location; storage.CanRename(dir) && dir != storage.Dir(dir); dir = storage.Dir(dir) {
		if exists, err := tableAt(store, dir).restore(ctx); exists || err != nil {
			return err
		}
	}
	return nil
}

// List lists a folder, and the locations at or below it that its journals hide. It settles the writes that their
// drivers have left, if it may.
func List(ctx context.Context, store Store, dir string) (entries []storage.Entry, hidden []string, err error) {
	return table{store, dir}.listCommitted(ctx, true)
}

func (t table) listCommitted(ctx context.Context, settling bool) (entries []storage.Entry, hidden []string, err error) {
	for range 4 * MaxListings {
		if entries, err = t.store.ListPrefixed(ctx, t.dir, ""); err != nil {
			return nil, nil, err
		}
		if restored, err := t.restoreChildren(ctx, entries); err != nil {
			return nil, nil, err
		} else if restored {
			continue
		}
		if hidden, outdated, err := t.hiddenAmong(ctx, entries, settling); !outdated || err != nil {
			return entries, hidden, err
		}
	}
	return nil, nil, fmt.Errorf("%s was written to each time that it was listed; read it when fewer jobs write it", t.dir)
}

// restoreChildren reports whether a folder that has an annex was missing from a listing, and is there now.
func (t table) restoreChildren(ctx context.Context, entries []storage.Entry) (bool, error) {
	for _, entry := range entries {
		name, isAnnex := strings.CutPrefix(entry.Name(), annexPrefix)
		if !isAnnex || !t.renames() || strings.Trim(name, ".") == "" || slices.ContainsFunc(entries, func(e storage.Entry) bool { return e.Name() == name }) {
			continue
		}
		if exists, err := (table{t.store, t.path(name)}).restore(ctx); exists || err != nil {
			return exists, err
		}
	}
	return false, nil
}

// hiddenAmong returns what the journals among a listing hide. The listing is outdated if one has gone, since a write has then ended.
func (t table) hiddenAmong(ctx context.Context, entries []storage.Entry, settling bool) (hidden []string, outdated bool, err error) {
	journals, outdated, err := t.readJournals(ctx, entries)
	for _, j := range journals {
		if settling && t.settleForReader(ctx, j) {
			outdated = true
		}
		for _, path := range j.hidden() {
			if !strings.HasSuffix(path, "/") {
				hidden = append(hidden, t.path(path))
			}
		}
	}
	return hidden, outdated, err
}

// tried has the versions of the journals that this process has tried to settle as a reader, who may not be allowed to.
var tried sync.Map

// settleForReader reports whether it may have changed anything. A reader waits for no writer that shows life.
func (t table) settleForReader(ctx context.Context, j journal) bool {
	key := j.entry.Location + " " + j.entry.Version
	if _, ok := tried.Load(key); ok {
		return false
	}
	if !j.decided() {
		var w watch
		var state liveness
		err := poll(ctx, func() (_ bool, err error) {
			state, err = t.liveness(ctx, j, &w)
			return state != suspect, err
		})
		if err != nil || state == alive {
			return false
		}
	}
	_ = t.settle(ctx, j)
	if stays, _ := t.exists(ctx, j.entry.Location); stays {
		tried.Store(key, nil)
	}
	return true
}

// State is how far the writes to a table have come.
type State struct {
	Marks  string   // changes with each step of a commit
	Hidden []string // locations, sorted
}

// StateOf looks in a folder and, if that is a key=value folder, in those above it up to its table's. What was listed
// between two States with the same Marks, less what they hide, is the table as it was at one time.
func StateOf(ctx context.Context, store Store, dir string) (s State, err error) {
	own := table{store, dir}
	for _, t := range append([]table{own}, own.above()...) {
		entries, err := store.ListPrefixed(ctx, t.dir, "_")
		if err != nil && (t.dir == dir || !errors.Is(err, fs.ErrPermission)) {
			return s, err
		}
		// If a journal has gone, so has its mark when this is next called.
		hidden, _, err := t.hiddenAmong(ctx, entries, true)
		if err != nil {
			return s, err
		}
		s.Marks, s.Hidden = s.Marks+marksOf(entries), append(s.Hidden, hidden...)
	}
	slices.Sort(s.Hidden)
	return s, nil
}

func marksOf(entries []storage.Entry) (marks string) {
	for _, entry := range entries {
		if entry.Name() == manifestName || strings.HasPrefix(entry.Name(), journalPrefix) {
			marks += fmt.Sprintln(entry.Location, entry.Size, entry.Version)
		}
	}
	return marks
}

// hasFiles looks below the folder for any file that isn't what an unfinished write has left.
func (t table) hasFiles(ctx context.Context, hiddenAbove []string, settling bool) (found bool, err error) {
	entries, hidden, err := t.listCommitted(ctx, settling)
	hidden = append(hidden, hiddenAbove...)
	slices.Sort(hidden)
	for _, entry := range entries {
		switch _, isHidden := slices.BinarySearch(hidden, entry.Location); {
		case found || err != nil || isHidden || IsBookkeeping(entry.Name()):
		case entry.Dir && !entry.Link:
			found, err = table{t.store, entry.Location}.hasFiles(ctx, hidden, settling)
		default:
			found = true
		}
	}
	return found, ignoreMissing(err)
}

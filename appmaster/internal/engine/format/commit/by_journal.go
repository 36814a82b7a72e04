package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin/bobbin/internal/storage"
)

// inTurn announces a write of some files, and runs its work while no other write does any. Whatever the error, the
// journal that it returns is for the caller to settle.
func (w *Write) inTurn(ctx context.Context, files []string, work func(own journal) error) (own journal, err error) {
	t := w.table
	own = journal{record{Files: files, Writer: w.process}, w.ID, storage.Entry{Location: t.journal(w.ID)}}
	if t.renames() {
		err = t.store.Mkdir(ctx, t.staging(w.ID, draftsName))
		if err == nil {
			err = t.store.WriteFile(ctx, w.draft(), own.encode())
		}
		if err == nil {
			err = t.store.Rename(ctx, w.draft(), own.entry.Location)
		}
	} else if own.entry.Version, err = t.store.WriteFileIf(ctx, own.entry.Location, own.encode(), ""); errors.Is(err, storage.ErrChanged) {
		own, err = t.readJournal(ctx, own.entry) // The request was sent twice.
		if own.Aborted {
			err = storage.ErrChanged
		}
	}
	if err != nil {
		return own, err
	}
	defer t.startHeartbeat(context.WithoutCancel(ctx), w.ID)()
	if err := t.awaitTurn(ctx, w.ID); err != nil {
		return own, err
	}
	return own, work(own)
}

func (w *Write) draft() string { return w.table.staging(w.ID, draftsName, "journal") }

// commitByJournal moves the files into the table one by one, hidden by the journal.
func (w *Write) commitByJournal(ctx context.Context, moves []storage.Move, entry write) error {
	var (
		t                 = w.table
		committed         journal
		copying, deciding bool
	)
	own, err := w.inTurn(ctx, pathsOf(moves), func(own journal) (err error) {
		if committed, err = w.plan(ctx, own, moves, entry); err != nil {
			return err
		}
		if err := t.store.MoveInto(ctx, t.dir, moves); err != nil {
			copying = true
			return err
		}
		if err := w.prepareDecision(ctx, committed); err != nil {
			return err
		}
		deciding = true
		return w.decide(context.WithoutCancel(ctx), committed)
	})
	if ctx = context.WithoutCancel(ctx); err != nil {
		decided, unknown := t.veto(ctx, own)
		switch {
		case unknown == nil && decided.Committed:
		case unknown == nil:
			_ = t.undo(ctx, decided, copying)
			return err
		case deciding:
			return w.resolve(ctx, err, ignoreMissing(unknown))
		default:
			if errors.Is(unknown, fs.ErrNotExist) { // Whoever settled it may have missed a move.
				_ = t.removeFiles(ctx, own.Files)
			}
			return err
		}
	}
	if err := t.finish(ctx, committed); err != nil {
		return fmt.Errorf("the new files are in place, so don't append them again, but tidying up failed: %v", err) //nolint:errorlint // It is not why a commit fails.
	}
	return nil
}

// plan applies the save mode to the table as it now is, and returns the journal as it will be once committed.
func (w *Write) plan(ctx context.Context, j journal, moves []storage.Move, entry write) (_ journal, err error) {
	t := w.table
	if err := t.vetoSwapsOf(ctx, storage.FoldersOf(moves)); err != nil {
		return j, err
	}
	err = t.whileQuietAbove(ctx, func() (err error) {
		if w.needsEmptyTable() {
			occupied, err := t.hasFiles(ctx, nil, false)
			return cmp.Or(err, w.applyMode(occupied))
		}
		if w.options.Mode == Overwrite {
			j.Replaced, err = w.replaced(ctx, j.Files)
		}
		return err
	})
	if err != nil {
		return j, err
	}
	j.History, j.Manifest, err = t.history(ctx)
	j.History, j.Committed = extend(j.History, entry), true
	return j, err
}

// vetoSwapsOf stops writes that would rename a key=value folder while files are moving into it.
func (t table) vetoSwapsOf(ctx context.Context, folders []string) error {
	if !t.renames() {
		return nil
	}
	var parents []string
	for _, folder := range folders {
		parents = append(parents, storage.Join(t.dir, folder, ".."))
	}
	return storage.InParallel(ctx, slices.Compact(slices.Sorted(slices.Values(parents))), func(ctx context.Context, _ int, parent string) error {
		annexes, err := t.list(ctx, parent, annexPrefix)
		for _, annex := range annexes {
			dir := storage.Below(parent, strings.TrimPrefix(annex.Name(), annexPrefix))
			if _, written := slices.BinarySearch(folders, strings.TrimPrefix(dir, t.path())); written && err == nil {
				err = table{t.store, dir}.clearAnnex(ctx, "")
			}
		}
		return err
	})
}

// replaced lists all that an overwrite with these files removes, once it has settled the writes to the folders below.
func (w *Write) replaced(ctx context.Context, files []string) ([]string, error) {
	t, folders := w.table, w.replacedFolders(files)
	trees := make([][]string, len(folders))
	err := storage.InParallel(ctx, folders, func(ctx context.Context, i int, folder string) (err error) {
		trees[i], err = t.settledTree(ctx, folder)
		return err
	})
	paths := slices.Concat(trees...)
	if err == nil {
		t.removeStaleStaging(ctx, paths, w.ID)
		err = w.checkReplaced(ctx, files)
	}
	return slices.DeleteFunc(paths, isReserved), err
}

func (t table) settledTree(ctx context.Context, folder string) (paths []string, err error) {
	for settled := map[string]bool{}; ; {
		if paths, err = t.store.Tree(ctx, storage.Join(t.dir, folder)); err != nil {
			return nil, err
		}
		before := len(settled)
		for i := range paths {
			paths[i] = folder + paths[i]
			if dir, name := path.Split(paths[i]); dir != "" && strings.HasPrefix(name, journalPrefix) && !settled[paths[i]] {
				settled[paths[i]] = true
				below := table{t.store, t.path(strings.TrimSuffix(dir, "/"))}
				j, err := below.readJournal(ctx, storage.Entry{Location: t.path(paths[i]), Modified: time.Now()})
				if err == nil {
					err = below.settle(ctx, j)
				}
				if ignoreMissing(err) != nil {
					return nil, err
				}
			}
		}
		if len(settled) == before {
			return paths, nil
		}
	}
}

// removeStaleStaging removes what drivers left that were killed before they came to commit. They can't be told from
// those that are still running, but by their age.
func (t table) removeStaleStaging(ctx context.Context, paths []string, ownID string) {
	const longestWrite = 7 * 24 * time.Hour
	for _, file := range paths {
		if dir := path.Dir(file); path.Base(file) == Marker && strings.HasPrefix(path.Base(dir), stagingPrefix) && dir != stagingPrefix+ownID {
			if marker, err := t.store.Stat(ctx, t.path(file)); err == nil && time.Since(marker.Modified) > longestWrite {
				_ = t.removeAll(ctx, t.path(dir))
			}
		}
	}
}

func (w *Write) prepareDecision(ctx context.Context, committed journal) error {
	if t := w.table; t.renames() {
		manifest := committed.manifest()
		committed.History, committed.Manifest = nil, "" // The staged manifest makes them needless.
		var drafts errgroup.Group
		drafts.Go(func() error { return t.store.WriteFile(ctx, w.draft(), committed.encode()) })
		drafts.Go(func() error { return t.store.WriteFile(ctx, t.staging(w.ID, manifestName), manifest.encode()) })
		if err := drafts.Wait(); err != nil {
			return err
		}
	}
	return w.options.Permit(ctx)
}

func (w *Write) decide(ctx context.Context, committed journal) (err error) {
	t := w.table
	if t.renames() {
		return t.store.Rename(ctx, w.draft(), committed.entry.Location)
	}
	_, err = t.store.WriteFileIf(ctx, committed.entry.Location, committed.encode(), committed.entry.Version)
	return err
}

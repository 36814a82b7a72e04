package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
	"github.com/bobbin/bobbin/internal/storage"
)

// Mode says what a write does if its folder has something in it already. The numbers are stored in manifests.
type Mode uint8

// The save modes.
const (
	ErrorIfExists Mode = iota
	Overwrite
	Append
	Ignore
)

// Options describe a write.
type Options struct {
	Store Store
	Table string
	Mode  Mode
	// Dynamic has an Overwrite replace only the folders that it writes.
	Dynamic bool
	// Attempt is nil for a driver that can't run again.
	Attempt *Attempt
	// Check may refuse a write that the save mode allows, before it changes anything.
	Check func(ctx context.Context, tableExists bool) error
	// CheckReplaced may refuse an Overwrite of some Canonical folders. No other write commits between it and this one.
	CheckReplaced func(ctx context.Context, folders []string) error
	// Permit returns nil only while this driver is its application's current attempt.
	Permit func(ctx context.Context) error
	// AsInSpark takes an empty folder for a table that exists, and gives advice in Spark's words.
	AsInSpark bool
}

// Write is one that has begun. It must end with a Commit that succeeds, or with Abort.
type Write struct {
	// ID must be in the name of each file.
	ID string
	// Staging is the folder for its files. Tasks may make folders in it, but must never make it anew.
	Staging string

	options Options
	table   table
	process string
	outside bool // It is staged in the annex, since there was no table.
}

// errUnwanted ends a write that succeeds by changing nothing.
var errUnwanted = errors.New("there is nothing to write")

// Begin applies the save mode and makes a staging folder. It returns no Write if nothing is to be written.
func Begin(ctx context.Context, o Options) (*Write, error) {
	w := &Write{ID: o.Attempt.newID(), options: o, table: tableAt(o.Store, o.Table), process: processName(os.Getpid())}
	exists, err := w.admit(ctx)
	if errors.Is(err, errUnwanted) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err = w.stage(ctx, exists); err == nil {
		if err = o.Store.WriteFile(ctx, storage.Join(w.Staging, Marker), nil); err != nil {
			_ = w.Abort(ctx)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("can't write to %s: %w", o.Table, err)
	}
	return w, nil
}

func (w *Write) admit(ctx context.Context) (exists bool, err error) {
	t, o := w.table, w.options
	if err := o.Attempt.recall(ctx, t); err != nil {
		return false, err
	}
	entry, err := t.store.Stat(ctx, t.dir)
	if errors.Is(err, fs.ErrNotExist) && t.renames() {
		if err = Restore(ctx, t.store, t.dir); err == nil {
			entry, err = t.store.Stat(ctx, t.dir)
		}
	}
	if exists = err == nil; ignoreMissing(err) != nil {
		return false, err
	}
	occupied := exists
	if entry.Dir && w.needsEmptyTable() && (!o.AsInSpark || o.Attempt.isRetry()) {
		if occupied, err = t.hasFiles(ctx, nil, true); err != nil {
			return false, err
		}
	}
	if err := o.Attempt.admit(w, occupied); err != nil {
		return false, err
	}
	if exists && !entry.Dir && o.AsInSpark && o.Mode == Overwrite {
		return false, refusal.Errorf("overwriting the file %s with a folder", o.Table).Instead("remove it or choose another path")
	} else if exists && !entry.Dir && o.Mode != Ignore && (!o.AsInSpark || o.Mode == Append) {
		return false, fmt.Errorf("%s is a file, and a write makes a folder; remove it or choose another path", o.Table)
	}
	if err = w.applyMode(occupied); err == nil && o.Check != nil {
		err = o.Check(ctx, exists)
	}
	return exists, err
}

func (w *Write) needsEmptyTable() bool {
	return w.options.Mode == ErrorIfExists || w.options.Mode == Ignore
}

func (w *Write) replacesTable() bool { return w.options.Mode == Overwrite && !w.options.Dynamic }

// replacedFolders returns those that an Overwrite with these files empties, from the table's.
func (w *Write) replacedFolders(files []string) []string {
	if !w.options.Dynamic {
		return []string{""}
	}
	var folders []string
	for _, file := range files {
		folders = append(folders, path.Dir(file)+"/")
	}
	return slices.Compact(slices.Sorted(slices.Values(folders)))
}

func (w *Write) checkReplaced(ctx context.Context, files []string) error {
	if w.options.CheckReplaced == nil {
		return nil
	}
	table, folders := Canonical(w.table.dir), w.replacedFolders(files)
	for i := range folders {
		folders[i] = table + folders[i]
	}
	return w.options.CheckReplaced(ctx, folders)
}

func (w *Write) applyMode(occupied bool) error {
	switch {
	case occupied && w.options.Mode == Ignore:
		return errUnwanted
	case occupied && w.options.Mode == ErrorIfExists && w.options.AsInSpark:
		return fmt.Errorf(`%s already exists (PATH_ALREADY_EXISTS); choose another path, or use mode="overwrite" or mode="append"`, w.options.Table)
	case occupied && w.options.Mode == ErrorIfExists:
		return fmt.Errorf("%s already exists; choose another path, or add frame.Overwrite or frame.Append", w.options.Table)
	}
	return nil
}

// stage puts a new table's files outside its place, so that nothing is there until all is.
func (w *Write) stage(ctx context.Context, exists bool) error {
	t := w.table
	w.Staging = storage.Join(w.options.Table, stagingPrefix+w.ID) // by the name that the user gave, which every node knows
	if !t.renames() {
		return nil
	}
	if exists {
		if err := t.store.Mkdir(ctx, w.Staging); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if t.inAnnex(ctx, func() error { return t.store.Mkdir(ctx, t.annex(w.ID)) }) == nil {
		w.Staging, w.outside = t.annex(w.ID), true
		return nil
	}
	// The annex is another user's, or its name is too long.
	if err := t.ensure(ctx); err != nil {
		return err
	}
	return t.store.Mkdir(ctx, w.Staging)
}

// NeedsRows reports whether Commit must be told what the write's rows are.
func (w *Write) NeedsRows() bool { return w.options.Attempt != nil && w.options.Mode == Append }

// Commit makes files below Staging part of the table. After an error the table is as it was, unless the error says otherwise.
func (w *Write) Commit(ctx context.Context, moves []storage.Move, rows Rows) error {
	entry := write{ID: w.ID, Mode: w.options.Mode}
	if w.NeedsRows() && rows.Count > 0 {
		entry.Rows, entry.File = rows.String(), moves[0].Path
	}
	err := w.options.Attempt.admitRows(ctx, w, entry)
	if err == nil {
		err = w.commit(ctx, moves, entry)
	}
	switch {
	case err == nil:
		w.options.Attempt.committed(w)
		return nil
	case errors.Is(err, errUnwanted):
		_ = w.Abort(ctx)
		return nil
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, storage.ErrChanged):
		err = fmt.Errorf("nothing was written, because another job has overwritten the table since this write began, or took this driver for dead (%w)", err)
	}
	return fmt.Errorf("commit %s: %w", w.options.Table, err)
}

func (w *Write) commit(ctx context.Context, moves []storage.Move, entry write) (err error) {
	if w.outside {
		var created bool
		if created, moves, err = w.createOrJoin(ctx, moves, entry); created || err != nil {
			return err
		}
	}
	if w.replacesTable() && w.table.renames() && w.reserveSwap(ctx) {
		return w.commitBySwap(ctx, moves, entry)
	}
	return w.commitByJournal(ctx, moves, entry)
}

// Abort removes what the write has staged.
func (w *Write) Abort(ctx context.Context) error {
	ctx, t := context.WithoutCancel(ctx), w.table
	if w.outside {
		if err := t.discard(ctx, w.ID); err != nil {
			return err
		}
	}
	// A journal that Commit could not settle may yet need the staged manifest.
	if unsettled, err := t.exists(ctx, t.journal(w.ID)); unsettled && t.renames() || err != nil {
		return err
	}
	return t.removeAll(ctx, t.staging(w.ID))
}

// resolve finds out what became of a write whose deciding step reported an error, once it can no longer happen.
func (w *Write) resolve(ctx context.Context, failure, unknown error) error {
	t := w.table
	for tries := 0; unknown == nil; tries++ {
		history, version, err := t.history(ctx)
		if _, ok := find(history, w.ID); ok {
			return nil
		}
		// Another write may be replacing the manifest, or the whole folder.
		if version != "" && len(history) > 0 || tries == 2 && err == nil {
			return failure
		}
		if _, unknown = t.restore(ctx); tries == 2 {
			unknown = err
		}
	}
	return fmt.Errorf("the write may or may not have been committed, so look for files named *%s* before repeating it: %v; then %v", w.ID, failure, unknown) //nolint:errorlint // Neither is the outcome.
}

func pathsOf(moves []storage.Move) []string {
	paths := make([]string, len(moves))
	for i, m := range moves {
		paths[i] = m.Path
	}
	return paths
}

package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/storage"
)

// longestCopy is how long an aborted journal stays on S3.
const longestCopy = time.Hour

// veto makes sure that a write is decided, and returns its journal as it then is. The error is fs.ErrNotExist if
// somebody has settled it.
func (t table) veto(ctx context.Context, j journal) (journal, error) {
	if t.renames() {
		return t.vetoByRemoval(ctx, j)
	}
	for !j.decided() {
		aborted := j
		aborted.Aborted = true
		version, err := t.store.WriteFileIf(ctx, j.entry.Location, aborted.encode(), j.entry.Version)
		if !errors.Is(err, storage.ErrChanged) {
			aborted.entry.Version, aborted.entry.Modified = version, time.Now()
			return aborted, err
		}
		refused := j.entry.Version
		if j, err = t.readJournal(ctx, j.entry); err != nil {
			return j, err
		} else if j.entry.Version == refused {
			return j, fmt.Errorf("the server refuses to replace %s, although it has the ETag that the request names", j.entry.Location)
		}
	}
	return j, nil
}

func (t table) vetoByRemoval(ctx context.Context, j journal) (journal, error) {
	if j.decided() {
		return j, nil
	}
	if err := t.discard(ctx, swapPrefix+j.id); err != nil {
		return j, err
	}
	// Removing is surer than renaming away, after which an NFS client may still reach a folder by its handle.
	drafts := []string{t.staging(j.id, draftsName)}
	if j.fromFirstRelease() {
		drafts = []string{t.staging(j.id), t.firstReleaseStaging(j.id)}
	}
	for _, dir := range drafts {
		err := t.removeAll(ctx, dir)
		if errors.Is(err, fs.ErrPermission) { // It is another user's.
			err = ignoreMissing(t.store.Rename(ctx, t.staging(j.id), t.staging(j.id+discardedSuffix)))
		}
		if err != nil {
			return j, err
		}
	}
	j, err := t.readJournal(ctx, j.entry)
	j.Aborted = !j.Committed
	return j, err
}

// firstReleaseStaging is where that staged a table that didn't exist yet.
func (t table) firstReleaseStaging(id string) string {
	return storage.Join(t.dir, "..", ".staging-"+id)
}

// settle decides a write if need be, and tidies up after it. That tidying fails is no error, since the journal then stays.
func (t table) settle(ctx context.Context, j journal) error {
	j, err := t.veto(ctx, j)
	if err == nil {
		_ = t.tidy(ctx, j)
	}
	return ignoreMissing(err)
}

// tidy finishes or undoes somebody's decided write.
func (t table) tidy(ctx context.Context, j journal) error {
	expired := j.fromFirstRelease() || time.Since(j.entry.Modified) > longestCopy
	if j.Swept && !expired {
		return nil
	}
	if err := t.checkWithin(j); err != nil {
		return err
	}
	if j.Committed {
		return t.finish(ctx, j)
	}
	return t.undo(ctx, j, !expired)
}

// checkWithin keeps a journal, which anyone who writes the table can make, from having a reader remove anything elsewhere.
func (t table) checkWithin(j journal) error {
	folders := map[string]bool{}
	for _, file := range j.hidden() {
		if slices.Contains(strings.Split(file, "/"), "..") {
			return fmt.Errorf("%s names %s, which is outside the table", j.entry.Location, file)
		}
		folders[path.Dir(strings.TrimSuffix(file, "/"))] = true
	}
	if !storage.IsLocal(t.dir) {
		return nil
	}
	folders[stagingPrefix+j.id] = true
	root, err := filepath.EvalSymlinks(t.dir)
	for folder := range folders {
		if resolved, err := filepath.EvalSymlinks(t.path(folder)); err == nil && !strings.HasPrefix(resolved+"/", storage.Below(root, "")) {
			return fmt.Errorf("%s names files in %s, which is a link out of the table", j.entry.Location, folder)
		}
	}
	return err
}

// finish removes what a committed write replaces, and stores its manifest.
func (t table) finish(ctx context.Context, j journal) error {
	replaced := j.Replaced
	if j.fromFirstRelease() { // It listed the files of other writes too, which are theirs to remove.
		replaced = slices.DeleteFunc(slices.Clone(replaced), isReserved)
	}
	removal := t.removeFiles(ctx, replaced)
	if err := cmp.Or(t.storeManifest(ctx, j), removal); err != nil {
		return err
	}
	// A writer of the first release that is still at work needs its staging folder.
	if !j.fromFirstRelease() || time.Since(j.entry.Modified) > firstReleaseLimit {
		_ = t.removeAll(ctx, t.staging(j.id)) // What a late task still writes, it removes.
	}
	return t.store.Remove(ctx, j.entry.Location)
}

// storeManifest does nothing if that has been done, so it can't undo a later write's.
func (t table) storeManifest(ctx context.Context, j journal) error {
	location := t.path(manifestName)
	switch {
	case !t.renames():
		if _, err := t.store.WriteFileIf(ctx, location, j.manifest().encode(), j.Manifest); !errors.Is(err, storage.ErrChanged) {
			return err
		}
		return nil
	case j.fromFirstRelease():
		if exists, err := t.exists(ctx, location); exists || err != nil {
			return err
		}
		return t.store.WriteFile(ctx, location, j.manifest().encode())
	}
	return ignoreMissing(t.store.Rename(ctx, t.staging(j.id, manifestName), location))
}

// undo removes an aborted write's files: first the staged ones, so that its writer can move no more in.
func (t table) undo(ctx context.Context, j journal, mayBeCopying bool) error {
	if err := t.removeAll(ctx, t.staging(j.id)); err != nil {
		return err
	}
	if err := t.removeFiles(ctx, j.Files); err != nil {
		return err
	}
	if t.renames() || !mayBeCopying {
		return t.store.Remove(ctx, j.entry.Location)
	}
	j.Swept = true
	_, err := t.store.WriteFileIf(ctx, j.entry.Location, j.encode(), j.entry.Version)
	return err
}

// removeFiles removes files, and then those of the folders that are empty.
func (t table) removeFiles(ctx context.Context, paths []string) error {
	isFolder := func(path string) bool { return strings.HasSuffix(path, "/") }
	err := storage.InParallel(ctx, slices.DeleteFunc(slices.Clone(paths), isFolder), func(ctx context.Context, _ int, file string) error {
		return t.store.Remove(ctx, t.path(file))
	})
	for _, folder := range slices.Backward(paths) {
		if err == nil && isFolder(folder) && t.renames() {
			_ = t.store.Remove(ctx, storage.Join(t.dir, folder))
		}
	}
	return err
}

// isReserved reports whether a path is one that an overwrite leaves alone.
func isReserved(path string) bool {
	return path == manifestName || slices.ContainsFunc(strings.Split(path, "/"), IsBookkeeping)
}

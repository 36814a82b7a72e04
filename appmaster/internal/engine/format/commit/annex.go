package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/bobbin/bobbin/internal/storage"
)

// A table's annex has a folder for each write that would create the table, named by its id, and one for each swap.
const (
	swapPrefix      = "swap-"
	discardedSuffix = "-discarded"

	newName   = "new"   // becomes the table
	asideName = "aside" // is in a swap's folder from the moment that it appears
	oldName   = asideName + "/old"
)

func (t table) annex(elements ...string) string {
	return storage.Join(storage.Join(t.dir, "..", annexPrefix+storage.Base(t.dir)), elements...)
}

// annexed returns the names in the annex. One that this user can't have or see has none.
func (t table) annexed(ctx context.Context) (names []string, err error) {
	if !t.renames() {
		return nil, nil
	}
	entries, err := t.list(ctx, t.annex(), "")
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.Dir && !entry.Link {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// inAnnex runs a step that puts a folder in the annex, which whoever leaves it empty may remove at any time.
func (t table) inAnnex(ctx context.Context, step func() error) (err error) {
	for range 3 {
		if err = t.store.Mkdir(ctx, t.annex()); errors.Is(err, fs.ErrNotExist) {
			if err = t.parent().ensure(ctx); err == nil {
				err = t.store.Mkdir(ctx, t.annex())
			}
		}
		if err == nil {
			err = step()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		_ = t.store.Remove(ctx, t.annex())
	}
	return err
}

// restore completes any swap that has left the table missing, and reports whether there is a table.
func (t table) restore(ctx context.Context) (bool, error) {
	if exists, err := t.exists(ctx, t.dir); exists || err != nil {
		return exists, err
	}
	names, err := t.annexed(ctx)
	for _, name := range names {
		if begun, err := t.exists(ctx, t.annex(name, oldName)); err != nil && !errors.Is(err, fs.ErrPermission) {
			return false, err
		} else if begun {
			if err := t.discard(ctx, name); err != nil {
				return false, err
			}
		}
	}
	if len(names) > 0 {
		return t.exists(ctx, t.dir)
	}
	return false, err
}

// ensure makes the folder and its parents, but none that is missing only because it is being swapped.
func (t table) ensure(ctx context.Context) error {
	if exists, err := t.restore(ctx); exists || err != nil || t.parent().dir == t.dir {
		return err
	}
	if err := t.parent().ensure(ctx); err != nil {
		return err
	}
	if exists, err := t.restore(ctx); exists || err != nil {
		return err
	}
	return t.store.Mkdir(ctx, t.dir)
}

// vetoAnnexed stops a folder in the annex from becoming the table, or if the table has made way for it, puts it there.
func (t table) vetoAnnexed(ctx context.Context, name string) error {
	if t.store.Remove(ctx, t.annex(name, asideName)) != nil {
		if begun, _ := t.exists(ctx, t.annex(name, oldName)); begun {
			return t.completeSwap(ctx, name)
		}
		// Either somebody has just completed it, or this shows what is wrong.
		if err := t.store.Remove(ctx, t.annex(name, asideName)); err != nil {
			return err
		}
	}
	return ignoreMissing(t.store.Rename(ctx, t.annex(name, newName), t.annex(name, newName+discardedSuffix)))
}

func (t table) completeSwap(ctx context.Context, name string) error {
	err := t.store.Rename(ctx, t.annex(name, newName), t.dir)
	if err == nil {
		return nil
	}
	if waiting, unknown := t.exists(ctx, t.annex(name, newName)); !waiting && unknown == nil {
		return nil
	}
	return fmt.Errorf("an overwrite of %s stopped between its two renames, and the second fails; the new table is in %s and the old in %s: %w",
		t.dir, t.annex(name, newName), t.annex(name, oldName), err)
}

// discard is vetoAnnexed for a folder that may not exist, which it then removes as far as it can.
func (t table) discard(ctx context.Context, name string) error {
	if exists, err := t.exists(ctx, t.annex(name)); !exists {
		if errors.Is(err, syscall.ENAMETOOLONG) {
			return nil
		}
		return err
	}
	if !strings.HasSuffix(name, discardedSuffix) {
		if err := t.vetoAnnexed(ctx, name); err != nil {
			return err
		}
		// Its writer must not go on in a folder that is half removed.
		if err := t.store.Rename(ctx, t.annex(name), t.annex(name+discardedSuffix)); err != nil {
			return ignoreMissing(err)
		}
		name += discardedSuffix
	}
	t.removeAnnexed(ctx, name)
	return nil
}

func (t table) removeAnnexed(ctx context.Context, name string) {
	if t.removeAll(ctx, t.annex(name)) == nil {
		_ = t.store.Remove(ctx, t.annex())
	}
}

// clearAnnex vetoes all in the annex but one folder. Writes that would create the table keep their staged files, with which
// they can still join it. What can't be vetoed is another user's, and of those only a swap under way has a journal.
func (t table) clearAnnex(ctx context.Context, except string) error {
	names, err := t.annexed(ctx)
	for _, name := range names {
		switch {
		case name == except || err != nil:
		case strings.HasPrefix(name, swapPrefix) || strings.HasSuffix(name, discardedSuffix):
			err = t.discard(ctx, name)
		default:
			err = t.vetoAnnexed(ctx, name)
		}
		if errors.Is(err, fs.ErrPermission) {
			err = nil
		}
	}
	return err
}

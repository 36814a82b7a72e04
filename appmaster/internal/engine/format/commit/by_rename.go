package commit

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/storage"
)

// createOrJoin makes the table if there still is none. Otherwise it moves the staging folder into the table, and returns
// the moves from there.
func (w *Write) createOrJoin(ctx context.Context, moves []storage.Move, entry write) (created bool, _ []storage.Move, err error) {
	t, moves := w.table, slices.Clone(moves)
	exists, err := t.exists(ctx, t.dir)
	if !exists && err == nil {
		created, err = w.create(ctx, moves, entry)
		for i, m := range moves {
			moves[i].From = t.annex(w.ID, newName, m.Path)
		}
	}
	if created || err != nil {
		return created, nil, err
	}
	if err := t.store.Rename(ctx, w.Staging, t.staging(w.ID)); err != nil {
		return false, nil, err
	}
	_ = t.store.Remove(ctx, t.annex())
	for i, m := range moves {
		moves[i].From = t.staging(w.ID, strings.TrimPrefix(m.From, w.Staging))
	}
	w.outside = false
	return false, moves, nil
}

// create assembles the table, and reports false if another write has made one first.
func (w *Write) create(ctx context.Context, moves []storage.Move, entry write) (created bool, err error) {
	t, output := w.table, w.table.annex(w.ID, newName)
	if err := t.store.Mkdir(ctx, output); err != nil {
		return false, err
	}
	if err := t.store.MoveInto(ctx, output, moves); err != nil {
		return false, err
	}
	manifest := record{Files: pathsOf(moves), History: []write{entry}}.manifest()
	if err := t.store.WriteFile(ctx, storage.Join(output, manifestName), manifest.encode()); err != nil {
		return false, err
	}
	// The table may be missing only because it is being swapped. A swap that starts after this look vetoes the output.
	var exists bool
	err = t.whileQuietAbove(ctx, func() (err error) {
		exists, err = t.restore(ctx)
		return err
	})
	if exists || err != nil {
		return false, err
	}
	if err := w.options.Permit(ctx); err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx)
	if err = t.store.Rename(ctx, output, t.dir); err == nil {
		t.removeAnnexed(ctx, w.ID)
		return true, nil
	}
	if kept, _ := t.exists(ctx, output); kept {
		if exists, _ = t.restore(ctx); exists {
			return false, nil
		}
	}
	err = w.resolve(ctx, err, t.discard(ctx, w.ID))
	return err == nil, err
}

// reserveSwap puts the swap's folder in the annex. It can't if the table is a mount point, or its parent isn't ours to change.
func (w *Write) reserveSwap(ctx context.Context) bool {
	t, name := w.table, swapPrefix+w.ID
	for _, dir := range []string{"", asideName, newName} {
		if t.store.Mkdir(ctx, t.staging(w.ID, name, dir)) != nil {
			return false
		}
	}
	return t.inAnnex(ctx, func() error { return t.store.Rename(ctx, t.staging(w.ID, name), t.annex(name)) }) == nil
}

// commitBySwap assembles a new table and puts it in the place of the old, which takes the journal and staging folder with it.
func (w *Write) commitBySwap(ctx context.Context, moves []storage.Move, entry write) error {
	t, name := w.table, swapPrefix+w.ID
	own, err := journal{}, t.store.MoveInto(ctx, t.annex(name, newName), moves)
	if err == nil {
		own, err = w.inTurn(ctx, nil, func(journal) error { return w.prepareSwap(ctx, moves, entry) })
	}
	ctx = context.WithoutCancel(ctx)
	deciding := err == nil
	if deciding {
		if err = w.swap(ctx); err == nil {
			t.removeAnnexed(ctx, name)
			return nil
		}
	}
	unknown := t.discard(ctx, name)
	if unknown == nil && own.id != "" {
		_ = t.settle(ctx, own)
	}
	if deciding {
		return w.resolve(ctx, err, unknown)
	}
	return err
}

func (w *Write) prepareSwap(ctx context.Context, moves []storage.Move, entry write) error {
	t, name := w.table, swapPrefix+w.ID
	history, _, err := t.history(ctx)
	if err != nil {
		return err
	}
	manifest := record{Files: pathsOf(moves), History: extend(history, entry)}.manifest()
	if err := t.store.WriteFile(ctx, t.annex(name, newName, manifestName), manifest.encode()); err != nil {
		return err
	}
	if err := t.whileQuietAbove(ctx, func() error { return w.checkReplaced(ctx, nil) }); err != nil {
		return err
	}
	if err := w.options.Permit(ctx); err != nil {
		return err
	}
	return t.clearAnnex(ctx, name)
}

func (w *Write) swap(ctx context.Context) error {
	t, name := w.table, swapPrefix+w.ID
	if err := t.store.Exchange(t.annex(name, newName), t.dir); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if err := t.store.Rename(ctx, t.dir, t.annex(name, oldName)); err != nil {
		return err
	}
	return t.completeSwap(ctx, name)
}

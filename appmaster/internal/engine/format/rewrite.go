package format

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/commit"
	"github.com/bobbin/bobbin/internal/storage"
)

// A frame may overwrite the table that it reads. Rows that reached the table after the frame was made would then be lost.

// known is what a table's frame has accounted for: the files that it listed, and those that were written from it.
type known struct {
	listing Listing
	listed  []listed // strays too

	mu     sync.Mutex
	writes []string // ids
}

// inputsAt returns the tables that lie in a folder, or that it lies in.
func inputsAt(dir string, inputs []source.Table) (tables []*table) {
	dir = commit.Canonical(dir)
	for _, input := range inputs {
		if t, ok := input.(*table); ok && len(t.locations) == 1 {
			if prefix := commit.PrefixOf(t.locations[0]); strings.HasPrefix(prefix, dir) || strings.HasPrefix(dir, prefix) {
				tables = append(tables, t)
			}
		}
	}
	return tables
}

func (k *known) noteWrite(id string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.writes = append(k.writes, id)
}

func (k *known) wrote(location string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(k.writes, func(id string) bool { return strings.Contains(storage.Base(location), id) })
}

// checkNothingAdded refuses to replace folders in which the table's path now has a file that its frame lacks.
func (t *table) checkNothingAdded(ctx context.Context, folders []string) error {
	w := &walker{Listing: t.known.listing, store: storeFor(t.input.access), input: &t.input}
	top, err := w.top(ctx, t.locations[0])
	if err != nil {
		return err
	}
	files, err := w.walk(ctx, top)
	if err != nil {
		return err
	}
	for _, file := range files {
		_, listed := slices.BinarySearchFunc(t.known.listed, file, byLocation)
		if listed || t.known.wrote(file.Location) {
			continue
		}
		if dir := commit.Canonical(storage.Dir(file.Location)); slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(dir, folder) }) {
			return fmt.Errorf("nothing was written, because %s was added after the frame that reads the table was made, and its rows would be lost; "+
				"make the frame again", file.Location)
		}
	}
	return nil
}

package commit

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bobbin/bobbin/internal/storage"
)

// Store is the part of [storage.Store] that commits use.
type Store interface {
	Stat(ctx context.Context, location string) (storage.Entry, error)
	ListPrefixed(ctx context.Context, dir, prefix string) ([]storage.Entry, error)
	Tree(ctx context.Context, dir string) ([]string, error)
	ReadFile(ctx context.Context, location string) (data []byte, version string, err error)
	WriteFile(ctx context.Context, location string, data []byte) error
	WriteFileIf(ctx context.Context, location string, data []byte, version string) (string, error)
	Mkdir(ctx context.Context, dir string) error
	Rename(ctx context.Context, from, to string) error
	Exchange(a, b string) error
	MoveInto(ctx context.Context, dir string, moves []storage.Move) error
	Remove(ctx context.Context, location string) error
	RemoveAll(ctx context.Context, location string) error
}

// Names in a table's folder, and beside it.
const (
	manifestName  = "_SUCCESS"
	journalPrefix = "_journal-"
	stagingPrefix = "_staging-"
	annexPrefix   = ".staging."
)

// Marker is a file in a write's staging folder, by which a task knows that it sees the same folder as the driver.
const Marker = "_shared"

// Other names in a staging folder.
const (
	draftsName    = "drafts" // of the journal
	heartbeatName = "heartbeat"
	ticketName    = "ticket"
)

// IsBookkeeping reports whether a name is that of something that a write uses on its way.
func IsBookkeeping(name string) bool {
	return strings.HasPrefix(name, stagingPrefix) || strings.HasPrefix(name, journalPrefix) || strings.HasPrefix(name, annexPrefix)
}

// table is a folder that writes commit to. It needn't exist.
type table struct {
	store Store
	dir   string
}

// tableAt follows a link, even one that leads nowhere during a swap, so that the data is replaced and not the link.
func tableAt(store Store, dir string) table {
	const maxLinks = 40
	for i := 0; i < maxLinks && storage.IsLocal(dir); i++ {
		target, err := os.Readlink(dir)
		if err != nil {
			break
		}
		if parent, err := filepath.EvalSymlinks(filepath.Dir(dir)); err == nil && !filepath.IsAbs(target) {
			target = filepath.Join(parent, target)
		}
		dir = filepath.Clean(target)
	}
	return table{store, dir}
}

func (t table) path(elements ...string) string {
	return storage.Below(t.dir, strings.Join(elements, "/"))
}

func (t table) staging(id string, elements ...string) string {
	return storage.Join(t.path(stagingPrefix+id), elements...)
}

func (t table) renames() bool { return storage.CanRename(t.dir) }

func (t table) parent() table { return table{t.store, storage.Dir(t.dir)} }

// above returns the tables of which this is a key=value folder, nearest first.
func (t table) above() (tables []table) {
	for dir := t.dir; dir != storage.Dir(dir) && strings.Contains(storage.Base(dir), "="); {
		dir = storage.Dir(dir)
		tables = append(tables, table{t.store, dir})
	}
	return tables
}

// list returns the entries whose names have a prefix, and none if there is no such folder.
func (t table) list(ctx context.Context, dir, prefix string) ([]storage.Entry, error) {
	entries, err := t.store.ListPrefixed(ctx, dir, prefix)
	return entries, ignoreMissing(err)
}

func (t table) exists(ctx context.Context, location string) (bool, error) {
	_, err := t.store.Stat(ctx, location)
	return err == nil, ignoreMissing(err)
}

// removeAll outlasts a writer that is still adding files to the folder.
func (t table) removeAll(ctx context.Context, dir string) (err error) {
	for range 5 {
		if err = t.store.RemoveAll(ctx, dir); !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return err
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

package format

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/bobbin/bobbin/internal/storage"
)

const (
	manifestName  = "_SUCCESS"
	journalPrefix = "_journal-"
	recordVersion = 1
)

// record is the content of a manifest, which is the last thing that a write puts in its folder, or of a journal.
//
// A journal is in the folder while a write moves files in one by one. Readers leave out its Files until it is
// committed, and after that the files that they replace. So they see the old table or the new, wherever the write stops.
type record struct {
	Version   int      `json:"version"`
	Committed bool     `json:"committed"`
	Files     []string `json:"files"`
	Replaced  []string `json:"replaced,omitempty"`
}

func (r record) hidden() []string {
	if r.Committed {
		return r.Replaced
	}
	return r.Files
}

// listCommitted lists a folder, and the locations at or below it that its journals hide.
func listCommitted(ctx context.Context, store *storage.Store, dir string) (entries []storage.Entry, hidden []string, err error) {
	const tries = 3
	for range tries {
		if entries, err = store.List(ctx, dir); err != nil {
			return nil, nil, err
		}
		// A journal that has gone since the listing means that a write has ended, so the listing is out of date.
		if hidden, err = hiddenByJournals(ctx, store, entries); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return entries, hidden, err
}

func hiddenByJournals(ctx context.Context, store *storage.Store, entries []storage.Entry) (hidden []string, err error) {
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), journalPrefix) {
			continue
		}
		r, err := store.Read(ctx, entry.Location)
		if err != nil {
			return nil, err
		}
		var journal record
		if err := errors.Join(json.NewDecoder(r).Decode(&journal), r.Close()); err != nil {
			return nil, fmt.Errorf("read %s: %w", entry.Location, err)
		}
		if journal.Version > recordVersion {
			return nil, fmt.Errorf("%s is in format %d, from a newer bobbin; build the job with that version", entry.Location, journal.Version)
		}
		for _, path := range journal.hidden() {
			if !strings.HasSuffix(path, "/") {
				hidden = append(hidden, storage.Join(entry.Location, "..", path))
			}
		}
	}
	return hidden, nil
}

package commit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/storage"
)

const recordVersion = 1

// record is the content of a journal or of the manifest. Paths are below the table, and a folder's ends in a slash.
type record struct {
	Version   int      `json:"version"`
	Committed bool     `json:"committed"`
	Files     []string `json:"files"`
	Replaced  []string `json:"replaced,omitempty"`
	// History is the table's latest writes, ending with this one.
	History []write `json:"history,omitempty"`
	// Writer is the process that announced the journal. The first release named none.
	Writer string `json:"writer,omitempty"`

	// The rest is for S3.
	Manifest string `json:"manifest,omitempty"` // the version that this write's manifest replaces
	Aborted  bool   `json:"aborted,omitempty"`
	Swept    bool   `json:"swept,omitempty"` // The aborted write's files have been removed once.
}

func (r record) hidden() []string {
	if r.Committed {
		return r.Replaced
	}
	return r.Files
}

func (r record) manifest() record { return record{Committed: true, Files: r.Files, History: r.History} }

func (r record) encode() []byte {
	r.Version = recordVersion
	data, _ := json.Marshal(r) // It holds nothing that JSON can't.
	return data
}

// journal is a record as it was read from a table.
type journal struct {
	record
	id    string
	entry storage.Entry
}

func (j journal) decided() bool { return j.Committed || j.Aborted }

func (j journal) fromFirstRelease() bool { return j.Writer == "" }

func (t table) journal(id string) string { return t.path(journalPrefix + id) }

func (t table) readJournal(ctx context.Context, entry storage.Entry) (j journal, err error) {
	j.id, j.entry = strings.TrimPrefix(entry.Name(), journalPrefix), entry
	// On HDFS and NFS, reading a file fails if it is replaced meanwhile, which a journal is once.
	for range 2 {
		var data []byte
		if data, j.entry.Version, err = t.store.ReadFile(ctx, entry.Location); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			continue
		}
		if err = json.Unmarshal(data, &j.record); err == nil {
			break
		}
		err = fmt.Errorf("read %s: %w", entry.Location, err)
	}
	if err == nil && j.Version > recordVersion {
		err = fmt.Errorf("%s is in format %d, from a newer bobbin; build the job with that version", entry.Location, j.Version)
	}
	return j, err
}

// readJournals reads those among a folder's entries, and reports whether any has gone since they were listed.
func (t table) readJournals(ctx context.Context, entries []storage.Entry) (journals []journal, gone bool, err error) {
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), journalPrefix) {
			continue
		}
		j, err := t.readJournal(ctx, entry)
		if err == nil {
			journals = append(journals, j)
		} else if gone = true; ignoreMissing(err) != nil {
			return nil, false, err
		}
	}
	return journals, gone, nil
}

// write is one that a table has committed.
type write struct {
	ID   string `json:"id"`
	Mode Mode   `json:"mode"`
	// An Append by a driver that may run again has these, until an overwrite leaves only Rows.
	Rows string `json:"rows,omitempty"`
	File string `json:"file,omitempty"` // one of its files
}

// The history has the latest writes, for a writer that lost the answer to its commit, and more of those whose driver
// may run again.
const (
	recentWrites = 32
	maxHistory   = 1000
)

func extend(history []write, next write) (extended []write) {
	for i, w := range history {
		if next.Mode == Overwrite {
			w.File = ""
		}
		if len(history)-i < recentWrites || len(history)-i < maxHistory && len(w.ID) > randomLength {
			extended = append(extended, w)
		}
	}
	return append(extended, next)
}

func find(history []write, id string) (write, bool) {
	if at := slices.IndexFunc(history, func(w write) bool { return w.ID == id }); at >= 0 {
		return history[at], true
	}
	return write{}, false
}

// history returns the manifest's, and its version. Another tool's manifest has none.
func (t table) history(ctx context.Context) (_ []write, version string, err error) {
	data, version, err := t.store.ReadFile(ctx, t.path(manifestName))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, "", nil
	}
	var manifest struct{ History []write }
	if json.Unmarshal(data, &manifest) != nil {
		manifest.History = nil
	}
	return manifest.History, version, err
}

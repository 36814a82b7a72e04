package format

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Snapshot is what a table's log says that the table is now.
type Snapshot struct {
	Files []LoggedFile

	// Only a log that has the table's columns sets these.
	Schema vector.Schema
	Keys   []string // the columns whose values are in the log
	Format Format   // which reads the files as Schema, or as the user's
}

// LoggedFile is a file of a Snapshot.
type LoggedFile struct {
	File
	Values []string // one for each of Keys; empty for a null
}

// DeltaFormat is a Format that can also read the tables of Delta Lake.
type DeltaFormat interface {
	// Replay reads a log, whose folder has the input's files.
	Replay(ctx context.Context, log TableLog, input *Input) (*Snapshot, error)
}

// openLog is a log that a walk has met. It is read only if the walk matches something of its table.
type openLog struct {
	TableLog
	snapshot func() (*Snapshot, error) // whose files are sorted
}

func (w *walker) open(ctx context.Context, log TableLog) *openLog {
	if log.Kind == "" {
		return nil
	}
	return &openLog{log, sync.OnceValues(func() (*Snapshot, error) {
		snapshot, err := w.replay(ctx, log)
		if err == nil {
			slices.SortFunc(snapshot.Files, func(a, b LoggedFile) int { return strings.Compare(a.Location, b.Location) })
		}
		return snapshot, err
	})}
}

func (w *walker) replay(ctx context.Context, log TableLog) (*Snapshot, error) {
	delta, readsDelta := w.input.format.(DeltaFormat)
	switch {
	case log.Kind == DeltaLake && !readsDelta:
		return nil, fmt.Errorf("%s is a Delta Lake table; read it with ReadParquet", log.Table)
	case log.Kind != DeltaLake && log.Kind != StreamingSink:
		return nil, fmt.Errorf("%s is part of an Apache %s table, which bobbin can't read, and its files also hold rows that were "+
			"deleted or never committed; have Spark export it to plain files", log.Table, log.Kind)
	}
	entries, err := w.store.List(ctx, log.Dir)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		if !entry.Dir {
			files = append(files, fileOf(entry))
		}
	}
	if log.Kind == DeltaLake {
		return delta.Replay(ctx, log, w.input.Of(files))
	}
	return replaySink(ctx, log, w.input.Of(files))
}

// filesOf returns the table's files at or below an entry.
func (l *openLog) filesOf(f found) (files []listed, err error) {
	snapshot, err := l.snapshot()
	if err != nil {
		return nil, err
	}
	logged := snapshot.Files
	if f.Location != l.Table {
		prefix := f.Location + strings.Repeat("/", vector.Bit(f.Dir))
		from, _ := slices.BinarySearchFunc(logged, prefix, func(file LoggedFile, prefix string) int { return strings.Compare(file.Location, prefix) })
		to := from
		for to < len(logged) && (logged[to].Location == prefix || f.Dir && strings.HasPrefix(logged[to].Location, prefix)) {
			to++
		}
		logged = logged[from:to]
	}
	for _, file := range logged {
		entry := listed{File: file.File, logged: true, keys: snapshot.Keys, values: file.Values}
		if snapshot.Schema == nil {
			below := strings.Split(strings.TrimPrefix(file.Location, f.Location), "/")[1:]
			entry.keys, entry.values = keyValues(slices.Concat(f.path, below))
		}
		files = append(files, entry)
	}
	return files, nil
}

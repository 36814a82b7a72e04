package format

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/commit"
	"github.com/bobbin/bobbin/internal/storage"
)

// An Appender is an Encoding that can tell whether its files could be read together with one that a table has.
type Appender interface {
	CheckAppend(existing *Piece, schema vector.Schema) error
}

var formatInName = regexp.MustCompile(`(?i)\.(csv|json|parquet)(\.\w+)?$`)

func formatOf(name string) string {
	if match := formatInName.FindStringSubmatch(name); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

// checkAppend refuses files that would make the table unreadable. It goes by one of those that are there.
func (w *write) checkAppend(ctx context.Context) error {
	existing, err := someFile(ctx, w.store(), w.Target, nil, nil)
	if existing == nil {
		return ignoreAbsent(err)
	}
	var keys []string
	for _, column := range w.Keys {
		keys = append(keys, w.Schema[column].Name)
	}
	if !slices.EqualFunc(keys, existing.keys, strings.EqualFold) {
		return fmt.Errorf("%s is partitioned by %q, and this write by %q; give frame.PartitionBy the table's columns", w.Target, existing.keys, keys)
	}
	if theirs := formatOf(existing.Location); theirs != formatOf(w.Extension) {
		return fmt.Errorf("%s has %s files, which can't be read together with %s; write that format, or to another folder", w.Target, theirs, formatOf(w.Extension))
	}
	appender, ok := w.Encoding.(Appender)
	if !ok || existing.Size == 0 {
		return nil
	}
	data, err := w.store().Open(ctx, existing.Location)
	if err != nil {
		return ignoreAbsent(err) // Another write has replaced it.
	}
	defer data.Close()
	return ignoreAbsent(appender.CheckAppend(&Piece{File: existing.File, Data: data, End: existing.Size}, w.storedSchema()))
}

// someFile returns one that is named as a table's, in a folder or the key=value folders below it, or nil.
func someFile(ctx context.Context, store *storage.Store, dir string, path, hiddenAbove []string) (*listed, error) {
	entries, hidden, err := commit.List(ctx, store, dir)
	hidden = slices.Concat(hidden, hiddenAbove)
	slices.Sort(hidden)
	for _, entry := range slices.Backward(entries) {
		_, unfinished := slices.BinarySearch(hidden, entry.Location)
		switch below := append(slices.Clip(path), entry.Name()); {
		case unfinished || isNoData(entry) || len(path) > maxFolderDepth:
		case entry.Dir && isKeyValue(entry.Name()):
			if file, err := someFile(ctx, store, entry.Location, below, hidden); file != nil || err != nil {
				return file, err
			}
		case !entry.Dir && formatOf(entry.Name()) != "" && !(listed{File: fileOf(entry)}).isCopy():
			file := &listed{File: fileOf(entry)}
			file.keys, file.values = keyValues(below)
			return file, nil
		}
	}
	return nil, err
}

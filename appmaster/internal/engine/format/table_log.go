package format

import (
	"context"
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"syscall"

	"github.com/bobbin/bobbin/internal/storage"
)

// LogKind names a kind of table whose log, and not its folder, says which files hold its rows.
type LogKind string

// The kinds that are recognised.
const (
	Hudi          LogKind = "Hudi"
	DeltaLake     LogKind = "Delta Lake"
	Iceberg       LogKind = "Iceberg"
	StreamingSink LogKind = "Spark streaming"
)

// TableLog is the log of such a table. The zero TableLog is a plain folder's.
type TableLog struct {
	Kind  LogKind
	Table string // the folder that holds the log
	Dir   string // the log itself
}

type logMarker struct {
	name string
	kind LogKind
}

// logMarkers are in order of precedence, since a table may keep a second log for other tools to read.
var logMarkers = []logMarker{
	{".hoodie", Hudi}, {".hoodie_partition_metadata", Hudi}, {"_delta_log", DeltaLake}, {"metadata", Iceberg}, {"_spark_metadata", StreamingSink},
}

// FindTableLog returns the log of the table that a folder is, or is a partition of. The folder needn't exist.
func FindTableLog(ctx context.Context, store *storage.Store, dir string) (TableLog, error) {
	present, err := inParallel(ctx, logMarkers, func(ctx context.Context, marker logMarker) (storage.Entry, error) {
		entry, err := store.Stat(ctx, storage.Join(dir, marker.name))
		if err != nil {
			return storage.Entry{}, ignoreAbsent(err)
		}
		return entry, nil
	})
	if err != nil {
		return TableLog{}, err
	}
	if log, err := logAmong(ctx, store, present); err != nil || log.Kind != "" {
		return log, err
	}
	return logAbove(ctx, store, dir)
}

// logAbove is FindTableLog without a look in the folder itself.
func logAbove(ctx context.Context, store *storage.Store, dir string) (TableLog, error) {
	switch name := storage.Base(dir); {
	case isKeyValue(name):
		return FindTableLog(ctx, store, storage.Dir(dir))
	case name == "data": // where Iceberg keeps its files
		log, err := icebergLog(ctx, store, storage.Join(dir, "..", "metadata"))
		return log, ignoreAbsent(err)
	default:
		return TableLog{}, nil
	}
}

// ignoreAbsent drops the errors that mean that there is no log, or none that this user's table could depend on.
func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// logAmong looks for a log among the entries of one folder.
func logAmong(ctx context.Context, store *storage.Store, entries []storage.Entry) (TableLog, error) {
	for _, marker := range logMarkers {
		at := slices.IndexFunc(entries, func(entry storage.Entry) bool { return entry.Name() == marker.name })
		if at < 0 {
			continue
		}
		location := entries[at].Location
		if marker.kind != Iceberg {
			return TableLog{marker.kind, storage.Dir(location), location}, nil
		}
		if log, err := icebergLog(ctx, store, location); log.Kind != "" || ignoreAbsent(err) != nil {
			return log, err
		}
	}
	return TableLog{}, nil
}

// icebergFile matches v3.metadata.json and 00003-UUID.gz.metadata.json, since any folder may be named metadata.
var icebergFile = regexp.MustCompile(`^(v\d+|\d+-[-0-9a-f]{36})(\.gz)?\.metadata\.json(\.gz)?$`)

func icebergLog(ctx context.Context, store *storage.Store, dir string) (TableLog, error) {
	entries, err := store.List(ctx, dir)
	if !slices.ContainsFunc(entries, func(entry storage.Entry) bool { return icebergFile.MatchString(entry.Name()) }) {
		return TableLog{}, err
	}
	return TableLog{Iceberg, storage.Dir(dir), dir}, nil
}

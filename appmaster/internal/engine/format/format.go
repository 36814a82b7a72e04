// Package format reads and writes tables that are stored as files. It owns what all formats share: listing folders
// and globs, key=value folders, cutting files into pieces for tasks, compression, and the commit of a write.
//
// The packages below it each know the bytes of one format. To be read one is a [Format], and to be written an [Encoding]:
//
//	table := format.Source{Path: "orders/*.csv", Format: csv.Format{Header: true}}
//	output := format.Sink{Path: "s3://lake/orders", Encoding: parquet.Encoding{}, Mode: format.Overwrite}
package format

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/task"
	"github.com/bobbin/bobbin/internal/storage"
)

// Format is a way to read files, with the user's options.
type Format interface {
	Name() string
	// Splittable reports whether tasks can each read a part of the file at a location.
	Splittable(location string) bool
	// Inspect runs on the driver and finds what the files hold.
	Inspect(ctx context.Context, input *Input) (Layout, error)
}

// Layout is what a Format found.
type Layout struct {
	Schema  vector.Schema
	Rows    int64                // an estimate
	Columns []source.ColumnStats // may be empty
	Reader  Reader
	Given   bool   // Schema is the user's, so its types and order count for key=value folders too
	Notice  string // if the user should know how the files are read
	Corrupt string // a column for the text of malformed records, which as in Spark a query can't read alone
}

// A Reader reads pieces on executors, many at once. It travels there, so it is registered with gob.
type Reader interface {
	// Read emits the rows that belong to the piece. The request's positions are those of Layout.Schema.
	Read(piece *Piece, request source.Request, emit func(source.Chunk) error) error
}

// File is a file as it was when it was listed.
type File struct {
	Location string
	Size     int64
	Modified int64  // in nanoseconds since 1970
	Version  string // see storage.File; empty if a log says that the file never changes
}

// Piece is a range of an open file. A row belongs to the piece in which it starts.
type Piece struct {
	File
	Data       storage.File
	Start, End int64
	BytesRead  int64  // for the Reader to add to
	Notice     string // for the Reader to set, if the user should know how it read something
}

// Invalid reports what is wrong with a file's content, which no retry would mend.
func (f File) Invalid(format string, args ...any) error {
	return task.Fatal(fmt.Errorf("%s: %w", f.Location, fmt.Errorf(format, args...)))
}

// open checks that the file is as it was listed.
func (f File) open(ctx context.Context, store *storage.Store) (storage.File, error) {
	data, err := store.Open(ctx, f.Location)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w; it was removed after the frame was made, so make that again, or else this node doesn't share that disk. "+
			"Data must be where every node can read it: a shared disk, s3:// or hdfs://", err)
	case err == nil && data.Size() != f.Size:
		_ = data.Close()
		return nil, f.Invalid("had %d bytes when the job listed it and has %d now; run the job when nothing is writing it", f.Size, data.Size())
	case err == nil && f.Version != "" && data.Version() != f.Version:
		_ = data.Close()
		return nil, f.changed()
	}
	return data, err
}

// checkUnchanged is for after a file was read. Only on a disk can a file that is open be written over.
func (f File) checkUnchanged(ctx context.Context, store *storage.Store) error {
	if f.Version == "" || !storage.IsLocal(f.Location) {
		return nil
	}
	if now, err := store.Stat(ctx, f.Location); err == nil && now.Version != f.Version {
		return f.changed()
	}
	return nil
}

func (f File) changed() error {
	return f.Invalid("has changed since the frame that reads it was made, or this node has a copy of its own; " +
		"make the frame when nothing is writing the file, on a disk that all nodes share")
}

// Encoding is a way to write files, with the user's options. It travels to executors, so it is registered with gob.
type Encoding interface {
	// Extension checks the options and the schema, and returns how files' names end, such as ".csv.gz".
	Extension(schema vector.Schema) (string, error)
	NewEncoder(w io.Writer, schema vector.Schema) (Encoder, error)
}

// An Encoder writes one file.
type Encoder interface {
	Write(batch *vector.Batch) error
	// Close writes what is left. It doesn't close the writer.
	Close() error
}

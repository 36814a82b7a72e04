// Package parquet reads and writes Parquet files.
//
// It takes the file's structures, compression and bit packing from libraries, and walks the pages itself: so a page
// that no wanted row is in is never read, and of the others only the wanted values are converted, straight into vectors.
package parquet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"slices"

	spec "github.com/parquet-go/parquet-go/format"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/internal/storage"
)

func init() {
	gob.Register(&reader{})
	gob.Register(Encoding{})
}

const (
	sampledFiles = 16 // whose footers the driver reads for its estimates
	remoteFiles  = 64 // whose columns it looks at on S3 or HDFS, where each costs requests
)

// Format is Parquet with a user's options for reading it.
type Format struct {
	// Schema, if given, has the columns to read. Otherwise they are those of all files, in types that hold them all.
	Schema vector.Schema
	// MergeSchema looks at every file even on remote storage. Otherwise, if a file that the driver didn't look at
	// has another column, reading it is an error.
	MergeSchema bool
	// AsInSpark takes only the columns of the first file by name, unless MergeSchema is set. Even then it widens no type.
	AsInSpark       bool
	IgnoreChecksums bool
}

// Name implements format.Format.
func (Format) Name() string { return "parquet" }

// Splittable implements format.Format.
func (Format) Splittable(string) bool { return true }

// Inspect implements format.Format.
func (f Format) Inspect(ctx context.Context, input *format.Input) (format.Layout, error) {
	files := slices.DeleteFunc(slices.Clone(input.Files), func(file format.File) bool { return file.Size == 0 })
	slices.SortFunc(files, func(a, b format.File) int { return cmp.Compare(a.Location, b.Location) })
	if len(files) == 0 && f.Schema == nil {
		return format.Layout{}, input.Files[0].Invalid("is empty, so it is no Parquet file")
	}
	summaries, err := format.Peek(ctx, input, sampleEvenly(files, sampledFiles), summarize)
	if err != nil {
		return format.Layout{}, err
	}
	r := &reader{Columns: f.Schema, Table: rand.Text(), IgnoreChecksums: f.IgnoreChecksums}
	r.KeepsClocks = f.Schema == nil && input.Zone != "UTC"
	switch {
	case f.Schema != nil:
	case f.AsInSpark && !f.MergeSchema:
		r.Columns = summaries[0].inSpark
	case len(files) == len(summaries):
		r.Columns, err = f.mergedSchema(summaries)
	default:
		if r.Sampled = len(files) > remoteFiles && !f.MergeSchema && !storage.IsLocal(files[0].Location); r.Sampled {
			files = append(sampleEvenly(files, remoteFiles-1), slices.MaxFunc(files, func(a, b format.File) int { return cmp.Compare(a.Modified, b.Modified) }))
		}
		var all []*summary
		if all, err = format.Peek(ctx, input, files, func(piece *format.Piece) (*summary, error) { return columnsOf(piece, summaries) }); err == nil {
			r.Columns, err = f.mergedSchema(all)
		}
	}
	if err != nil {
		return format.Layout{}, err
	}
	layout := estimate(r.Columns, summaries, input.Bytes())
	layout.Reader, layout.Given = r, f.Schema != nil
	return layout, nil
}

// sampleEvenly returns at most n files, evenly from the first to the last.
func sampleEvenly(files []format.File, n int) []format.File {
	if len(files) <= n {
		return files
	}
	some := make([]format.File, n)
	for i := range some {
		some[i] = files[i*(len(files)-1)/(n-1)]
	}
	return some
}

// columnsOf returns the known summary whose footer starts with the same schema as a file's, or else the file's own schema.
func columnsOf(piece *format.Piece, known []*summary) (_ *summary, err error) {
	defer explain(piece.File, "", &err)
	start, size, err := locateFooter(piece)
	if err != nil {
		return nil, err
	}
	longest := slices.MaxFunc(known, func(a, b *summary) int { return len(a.opening) - len(b.opening) })
	opening := make([]byte, min(size, int64(len(longest.opening))))
	if err := readAt(piece, opening, start); err != nil {
		return nil, err
	}
	for _, s := range known {
		if s.opening != nil && bytes.HasPrefix(opening, s.opening) {
			return s, nil
		}
	}
	f, _, err := readFooter(piece)
	if err != nil {
		return nil, err
	}
	return &summary{schema: f.root.Type.Fields(), inSpark: f.root.inSpark().Fields()}, nil
}

// openingOf returns a footer up to the end of its schema, or nil if that isn't in its usual place, after the version.
func openingOf(footer []byte) []byte {
	const versionField, schemaField = 0x15, 0x19 // each one id after the field before, with its type
	_, n := binary.Uvarint(footer[1:])
	if footer[0] != versionField || footer[1+n] != schemaField {
		return nil
	}
	size, err := decodeThrift(footer[2+n:], new([]spec.SchemaElement))
	if err != nil {
		return nil
	}
	return bytes.Clone(footer[:2+n+size])
}

func (f Format) mergedSchema(summaries []*summary) (schema vector.Schema, err error) {
	seen := map[*summary]bool{}
	for _, s := range summaries {
		own := s.schema
		if seen[s] {
			continue
		} else if f.AsInSpark {
			own, err = s.inSpark, cmp.Or(err, checkAlike(vector.Struct(schema...), vector.Struct(s.inSpark...), ""))
		}
		schema, seen[s] = merged(schema, own), true
	}
	return schema, err
}

// checkAlike refuses the types that Spark can't merge.
func checkAlike(a, b vector.Type, name string) error {
	switch {
	case a.Kind == vector.KindNull || b.Kind == vector.KindNull:
		return nil
	case a.Kind != b.Kind || a.Scale != b.Scale:
		return fmt.Errorf("the files have %q as both %v and %v (CANNOT_MERGE_SCHEMAS); give a schema, or read them separately", name, a, b)
	}
	others := b.Children()
	for i, child := range a.Children() {
		if a.Kind == vector.KindStruct {
			name = a.Fields()[i].Name
			i = indexOf(b.Fields(), name, i)
		}
		if i >= 0 {
			if err := checkAlike(child, others[i], name); err != nil {
				return err
			}
		}
	}
	return nil
}

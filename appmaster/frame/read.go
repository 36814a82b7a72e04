package frame

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/delta"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/jsonl"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/parquet"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/text"
)

// ReadCSV reads a file, a folder or a glob, on a disk that all nodes share or at an s3://, s3a:// or hdfs:// URL.
// Folders named key=value become columns, and compressed files are decompressed. The frame has the files as they are
// now: if one changes later, reading it is an error.
//
// It follows RFC 4180, quoted newlines included. An empty field is null, and a row of the wrong width is an error.
//
//	s.ReadCSV("orders/*.csv", frame.Header, frame.InferSchema)
func (s *Session) ReadCSV(path string, options ...FileOption) *DataFrame {
	o, err := applyOptions("ReadCSV", readsCSV, options)
	return s.Read(o.source(path, o.Format, err))
}

// ReadParquet reads Parquet files, which are named as for [Session.ReadCSV], or the latest version of a Delta Lake table.
func (s *Session) ReadParquet(path string, options ...FileOption) *DataFrame {
	o, err := applyOptions("ReadParquet", readsParquet, options)
	files := parquet.Format{Schema: o.Schema, MergeSchema: o.MergeSchema, IgnoreChecksums: o.ignoreChecksums}
	return s.Read(o.source(path, delta.Format{Format: files}, err))
}

// ReadJSON reads a row for each JSON object in files that are named as for [Session.ReadCSV]. The objects may be one
// to a line, in an array or pretty-printed. Without a [Schema] it infers one from all of them.
func (s *Session) ReadJSON(path string, options ...FileOption) *DataFrame {
	o, err := applyOptions("ReadJSON", readsJSON, options)
	return s.Read(o.source(path, jsonl.Format{TextOptions: o.TextOptions, Schema: o.Schema, Lenient: o.Lenient, MultiLine: o.multiLine}, err))
}

// ReadText has one string column, value, with a row for each line of files that are named as for [Session.ReadCSV].
func (s *Session) ReadText(path string, options ...FileOption) *DataFrame {
	o, err := applyOptions("ReadText", readsLines, options)
	return s.Read(o.source(path, text.Format{TextOptions: o.TextOptions, WholeFiles: o.wholeText, Lenient: o.Lenient}, err))
}

func (o fileOptions) source(path string, as format.Format, err error) fileSource {
	return fileSource{format.Source{Path: path, Format: as, Listing: o.listing}, err}
}

// fileSource carries an error in the options to the action.
type fileSource struct {
	format.Source
	err error
}

func (f fileSource) Open(ctx context.Context, cluster source.Cluster) (source.Table, error) {
	if f.err != nil {
		return nil, f.err
	}
	return f.Source.Open(ctx, cluster)
}

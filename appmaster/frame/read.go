package frame

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/format/jsonl"
	"github.com/bobbin/bobbin/appmaster/engine/format/parquet"
	"github.com/bobbin/bobbin/appmaster/engine/source"
)

// ReadCSV reads a file, a folder or a glob, on a disk that all nodes share or at an s3://, s3a:// or hdfs:// URL.
// Folders named key=value become columns, and files whose names end in .gz or .zst are decompressed.
//
// It follows RFC 4180, quoted newlines included. An empty field is null, and a row of the wrong width is an error.
//
//	s.ReadCSV("orders/*.csv", frame.Header, frame.InferSchema)
func (s *Session) ReadCSV(path string, options ...FileOption) *DataFrame {
	o, err := applyOptions("ReadCSV", readsCSV, options)
	return s.Read(fileSource{format.Source{Path: path, Format: o.Format}, err})
}

// ReadParquet reads Parquet files, which are named as for [Session.ReadCSV].
func (s *Session) ReadParquet(path string, options ...FileOption) *DataFrame {
	o, err := applyOptions("ReadParquet", readsParquet, options)
	return s.Read(fileSource{format.Source{Path: path, Format: parquet.Format{Schema: o.Schema, MergeSchema: o.mergeSchema}}, err})
}

// ReadJSON reads files with one JSON object a line, which are named as for [Session.ReadCSV]. Without a [Schema] it
// infers one from all lines. A nested object is read as a string that holds its JSON.
func (s *Session) ReadJSON(path string, options ...FileOption) *DataFrame {
	o, err := applyOptions("ReadJSON", readsJSON, options)
	lines := jsonl.Format{TextOptions: o.TextOptions, Schema: o.Schema, Lenient: o.Lenient}
	return s.Read(fileSource{format.Source{Path: path, Format: lines}, err})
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

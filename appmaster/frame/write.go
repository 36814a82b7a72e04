package frame

import (
	"context"
	"fmt"

	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/csv"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/jsonl"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/parquet"
)

func saveMode(name string, mode format.Mode) FileOption {
	return FileOption{name, writes, func(o *fileOptions) error {
		if o.modeName != "" && o.mode != mode {
			return fmt.Errorf("the write also has frame.%s; give one save mode", o.modeName)
		}
		o.mode, o.modeName = mode, name
		return nil
	}}
}

// The save modes say what a write does if its folder has files already.
var (
	ErrorIfExists = saveMode("ErrorIfExists", format.ErrorIfExists) // fail; the default
	Overwrite     = saveMode("Overwrite", format.Overwrite)         // replace all of them, once the new ones are complete
	Append        = saveMode("Append", format.Append)               // add to them
	Ignore        = saveMode("Ignore", format.Ignore)               // write nothing
)

// PartitionBy writes a key=value folder for each value of the columns, which the files then leave out.
func PartitionBy(columns ...string) FileOption {
	return setting("PartitionBy", writes, func(o *fileOptions) { o.partitionBy = columns })
}

// Compression is "none", "gzip", "zstd" or "snappy", or for text also "deflate" or "lz4". Without it Parquet has snappy and
// text has none.
func Compression(name string) FileOption {
	return setting("Compression", writes, func(o *fileOptions) { o.compression = name })
}

// RowGroupRows is the most rows in a Parquet row group, which is otherwise 1,048,576.
func RowGroupRows(n int) FileOption {
	return positive("RowGroupRows", writesParquet, n, func(o *fileOptions) *int { return &o.rowGroupRows })
}

// WriteParquet writes a folder with a file for each partition, and a _SUCCESS file last. The folder is on a disk that
// all nodes share, or at an s3://, s3a:// or hdfs:// URL. The output appears whole or not at all.
//
//	df.WriteParquet(ctx, "s3://lake/orders", frame.Overwrite, frame.PartitionBy("day"))
func (df *DataFrame) WriteParquet(ctx context.Context, path string, options ...FileOption) error {
	o, err := applyOptions("WriteParquet", writesParquet, options)
	if err != nil {
		return err
	}
	return df.Save(ctx, df.sink(path, o, parquet.Encoding{Compression: o.compression, RowGroupRows: o.rowGroupRows}))
}

// WriteCSV writes a folder as [DataFrame.WriteParquet] does, of files that follow RFC 4180.
func (df *DataFrame) WriteCSV(ctx context.Context, path string, options ...FileOption) error {
	o, err := applyOptions("WriteCSV", writesCSV, options)
	if err != nil {
		return err
	}
	return df.Save(ctx, df.sink(path, o, csv.Encoding{
		Header: o.Header, Delimiter: o.Delimiter, NullValue: o.NullValue, TextOutput: o.textOutput(), Zone: df.zone().String(),
	}))
}

// WriteJSON writes a folder as [DataFrame.WriteParquet] does, of files with one JSON object a line.
func (df *DataFrame) WriteJSON(ctx context.Context, path string, options ...FileOption) error {
	o, err := applyOptions("WriteJSON", writesJSON, options)
	if err != nil {
		return err
	}
	return df.Save(ctx, df.sink(path, o, jsonl.Encoding{TextOutput: o.textOutput(), Zone: df.zone().String()}))
}

func (o fileOptions) textOutput() format.TextOutput {
	return format.TextOutput{Compression: format.Compression(o.compression)}
}

func (df *DataFrame) sink(path string, o fileOptions, encoding format.Encoding) format.Sink {
	return format.Sink{Path: path, Encoding: encoding, Mode: o.mode, PartitionBy: o.partitionBy, Inputs: treeOf(df).Tables()}
}

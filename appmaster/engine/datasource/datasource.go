// Package datasource makes sources and sinks from Spark's names of formats and options, with Spark's defaults.
package datasource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/format/csv"
	"github.com/bobbin/bobbin/appmaster/engine/format/jsonl"
	"github.com/bobbin/bobbin/appmaster/engine/format/parquet"
	"github.com/bobbin/bobbin/appmaster/engine/format/text"
	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/internal/storage"
)

// Files says where rows are kept and how, as a DataFrameReader or a DataFrameWriter does.
type Files struct {
	Format      string            // empty is parquet
	Paths       []string          // besides the option path. A write has one
	Options     map[string]string // with keys in any case
	Schema      vector.Schema     // for reading; nil infers one
	PartitionBy []string          // for writing
	MayBeEmpty  bool              // with a Schema, a folder that is missing or empty has no rows
}

func (f Files) name() string { return strings.ToLower(cmp.Or(f.Format, "parquet")) }

func (f Files) paths(o *options) []string {
	if path, ok := o.lookup("path"); ok {
		return append(slices.Clip(f.Paths), path)
	}
	return f.Paths
}

func (f Files) path(o *options) string {
	paths := f.paths(o)
	if len(paths) != 1 {
		o.fail(fmt.Errorf("one path is needed, and %d were given", len(paths)))
		return ""
	}
	return paths[0]
}

// Open lists the files and finds their schema.
func (f Files) Open(ctx context.Context, cluster source.Cluster) (source.Table, error) {
	o := newOptions(f.Options)
	s := format.Discovery{Paths: f.paths(o), Schema: f.Schema, MayBeMissing: f.MayBeEmpty, BasePath: o.text("basePath", ""),
		Recursive: o.flag("recursiveFileLookup", false), NameFilter: o.text("pathGlobFilter", "")}
	var as func(vector.Schema) format.Format
	switch f.name() {
	case "parquet":
		given := parquet.Format{MergeSchema: o.flag("mergeSchema", false), FirstSchema: true}
		as = func(schema vector.Schema) format.Format {
			given.Schema = schema
			return given
		}
	case "csv":
		given := csv.Format{Header: o.flag("header", false), InferSchema: o.flag("inferSchema", false), Delimiter: delimiter(o),
			Escape: '\\', NullValue: o.text("nullValue", ""), HasSkipLines: true, EmptyRows: csv.KeepEmptyRows, Totals: csv.Keep, RepeatedHeaders: csv.Keep, Lossy: true, Lenient: true}
		as = func(schema vector.Schema) format.Format {
			given.Schema = schema
			return given
		}
	case "json":
		given := jsonl.Format{MultiLine: o.flag("multiLine", false), Lossy: true, Lenient: true}
		as = func(schema vector.Schema) format.Format {
			given.Schema = schema
			return given
		}
	case "text":
		given := text.Format{WholeFiles: o.flag("wholetext", false), Lenient: true}
		as = func(schema vector.Schema) format.Format {
			return given
		}
	default:
		return nil, ast.Unsupportedf("the format %q", f.Format)
	}
	if err := o.done(); err != nil {
		return nil, err
	} else if len(s.Paths) == 0 {
		return nil, errors.New("no path was given to read (UNABLE_TO_INFER_SCHEMA)")
	}
	s.Format = as
	return s.Open(ctx, cluster)
}

func delimiter(o *options) byte {
	sep, ok := o.lookup("sep", "delimiter")
	if ok && len(sep) != 1 {
		o.refuse("sep")
	}
	return (sep + ",")[0]
}

// Sink returns where a write of rows of that schema goes, which come from inputs. It does no I/O.
func (f Files) Sink(schema vector.Schema, mode format.Mode, inputs []source.Table, values settings.Values) (source.Sink, error) {
	o := newOptions(f.Options)
	s := format.Sink{Path: f.path(o), Mode: mode, PartitionBy: f.PartitionBy, Inputs: inputs, OverwriteMode: strings.ToLower(o.text("partitionOverwriteMode", ""))}
	compression, zone := o.text("compression", ""), settings.TimeZone.Get(values).String()
	switch f.name() {
	case "parquet":
		s.Encoding = parquet.Encoding{Compression: compression}
	case "csv":
		s.Encoding = csv.Encoding{Header: o.flag("header", false), Delimiter: delimiter(o), Compression: format.Compression(compression), Zone: zone}
	case "json":
		s.Encoding = jsonl.Encoding{Compression: format.Compression(compression), Zone: zone}
	default:
		return nil, ast.Unsupportedf("writing the format %q", f.Format)
	}
	return s, o.done()
}

// Locations returns the paths, the option's too, as absolute locations.
func (f Files) Locations() (locations []string, err error) {
	for _, path := range f.paths(newOptions(f.Options)) {
		location, err := storage.Resolve(path)
		if err != nil {
			return nil, err
		}
		locations = append(locations, location)
	}
	return locations, nil
}

// HasFiles reports whether there is anything at the one path.
func (f Files) HasFiles(ctx context.Context, values settings.Values) (bool, error) {
	return format.HasFiles(ctx, f.path(newOptions(f.Options)), values)
}

// Remove deletes the folder at the one path, if it is there.
func (f Files) Remove(ctx context.Context, values settings.Values) error {
	return format.Remove(ctx, f.path(newOptions(f.Options)), values)
}

// PartitionColumns names the columns of an opened table that come from key=value folders.
func PartitionColumns(opened source.Table) []string { return format.KeysOf(opened) }

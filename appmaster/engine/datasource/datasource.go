// Package datasource makes sources and sinks from Spark's names of formats and options, with Spark's defaults.
package datasource

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/settings"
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

var errUnwritten = ast.Unsupportedf("a file with Spark's options")

// Open lists the files and finds their schema.
func (f Files) Open(ctx context.Context, cluster source.Cluster) (source.Table, error) {
	return nil, errUnwritten
}

// Sink returns where a write of rows of that schema goes, which come from inputs. It does no I/O.
func (f Files) Sink(schema vector.Schema, mode format.Mode, inputs []source.Table, values settings.Values) (source.Sink, error) {
	return nil, errUnwritten
}

// Locations returns the paths, the option's too, as absolute locations.
func (f Files) Locations() ([]string, error) { return nil, errUnwritten }

// HasFiles reports whether there is anything at the one path.
func (f Files) HasFiles(ctx context.Context, values settings.Values) (bool, error) {
	return false, errUnwritten
}

// Remove deletes the folder at the one path, if it is there.
func (f Files) Remove(ctx context.Context, values settings.Values) error { return errUnwritten }

// PartitionColumns names the columns of an opened table that come from key=value folders.
func PartitionColumns(opened source.Table) []string { return nil }

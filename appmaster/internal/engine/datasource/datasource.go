// Package datasource makes sources and sinks from Spark's names of formats and options, with Spark's defaults.
package datasource

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/option"
	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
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

// kind is a format's ways from options to a reader and a writer, for a session in a zone.
type kind struct {
	name   string
	reader func(c config) reader
	writer func(o *option.Set, zone string, schema vector.Schema) format.Encoding
}

var (
	parquetKind = kind{"parquet", readParquet, writeParquet}
	csvKind     = kind{"csv", readCSV, writeCSV}
	jsonKind    = kind{"json", readJSON, writeJSON}

	kinds = map[string]kind{
		"": parquetKind, "parquet": parquetKind, "org.apache.spark.sql.parquet": parquetKind, "csv": csvKind, "com.databricks.spark.csv": csvKind,
		"json": jsonKind, "org.apache.spark.sql.json": jsonKind, "text": {"text", readText, writeText},
	}
)

// defaults are the settings, under spark.sql., that give options their defaults.
var defaults = []struct{ format, option, setting string }{
	{"parquet", "parquet.compression", "parquet.compression.codec"}, {"parquet", "mergeSchema", "parquet.mergeSchema"},
	{"parquet", "outputTimestampType", "parquet.outputTimestampType"}, {"csv", "columnPruning", "csv.parser.columnPruning.enabled"},
	{"", "maxRecordsPerFile", "files.maxRecordsPerFile"},
}

// elsewhere are options that mean something to only some formats, or to only reading or writing. Scripts often give
// them where they don't, and Spark then ignores them.
var elsewhere = strings.Fields(`header inferSchema sep delimiter quote escape quoteAll escapeQuotes comment nullValue emptyValue nanValue
	ignoreLeadingWhiteSpace ignoreTrailingWhiteSpace enforceSchema columnPruning multiLine mode columnNameOfCorruptRecord dateFormat timestampFormat
	encoding charset lineSep wholetext ignoreNullFields primitivesAsString compression codec parquet.compression mergeSchema overwriteSchema
	maxRecordsPerFile partitionOverwriteMode basePath recursiveFileLookup pathGlobFilter outputTimestampType`)

var (
	scheme  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):/`)
	schemes = []string{"file", "s3", "s3a", "hdfs"}
)

// config is a read's or a write's format and options.
type config struct {
	kind
	*option.Set
	zone string

	negativeScales bool // as in textvalue.Rules
}

func (f Files) configure(values settings.Values) (config, error) {
	k, ok := kinds[strings.ToLower(f.Format)]
	if !ok {
		return config{}, refusal.Errorf("the format %q", f.Format).Instead("parquet, csv, json and text are")
	}
	o := option.New(f.Options)
	for _, d := range defaults {
		if value, ok := values["spark.sql."+d.setting]; ok && cmp.Or(d.format, k.name) == k.name {
			o.Default(d.option, value)
		}
	}
	for _, path := range f.paths(o) {
		if match := scheme.FindStringSubmatch(path); match != nil && !slices.Contains(schemes, strings.ToLower(match[1])) {
			return config{}, refusal.Errorf("a path that starts with %s", match[0]).Instead("use a disk, s3://, s3a:// or hdfs://")
		}
	}
	return config{k, o, o.Text("timeZone", settings.TimeZone.Get(values).String()), textvalue.NegativeScales(values)}, nil
}

func (c config) done() error {
	c.Ignore(elsewhere...)
	return c.Done()
}

func (f Files) paths(o *option.Set) []string {
	if path, ok := o.Lookup("path"); ok {
		return append([]string{path}, f.Paths...)
	}
	return f.Paths
}

func (f Files) path(o *option.Set) string {
	paths := f.paths(o)
	if len(paths) != 1 {
		o.Fail(fmt.Errorf("one path is needed, and %d were given", len(paths)))
		return ""
	}
	return paths[0]
}

func encoding(o *option.Set) string {
	name, given := o.Lookup("encoding", "charset")
	if name = strings.ToUpper(name); given && !slices.Contains([]string{"UTF-8", "ISO-8859-1", "US-ASCII", "UTF-16", "UTF-16LE", "UTF-16BE"}, name) {
		o.Fail(refusal.Errorf("the encoding %q", name).Instead("use UTF-8, ISO-8859-1, US-ASCII or UTF-16"))
	}
	return name
}

func lineSep(o *option.Set) string {
	sep, given := o.Lookup("lineSep")
	if given && sep == "" {
		o.Invalid("lineSep", "give at least one character")
	}
	return sep
}

// Locations returns the paths, the option's too, as absolute locations.
func (f Files) Locations() (locations []string, err error) {
	for _, path := range f.paths(option.New(f.Options)) {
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
	return format.HasFiles(ctx, f.path(option.New(f.Options)), values)
}

// Remove deletes the folder at the one path, if it is there.
func (f Files) Remove(ctx context.Context, values settings.Values) error {
	return format.Remove(ctx, f.path(option.New(f.Options)), values)
}

// PartitionColumns names the columns of an opened table that come from key=value folders.
func PartitionColumns(opened source.Table) []string { return format.KeysOf(opened) }

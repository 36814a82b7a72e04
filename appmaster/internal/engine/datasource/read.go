package datasource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/csvvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/csv"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/jsonl"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/parquet"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format/text"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/option"
	"github.com/bobbin/bobbin/appmaster/internal/engine/refusal"
	"github.com/bobbin/bobbin/appmaster/internal/engine/textvalue"
)

// Open lists the files and finds their schema.
func (f Files) Open(ctx context.Context, cluster source.Cluster) (source.Table, error) {
	c, err := f.configure(cluster.Settings())
	if err != nil {
		return nil, err
	}
	d := format.Discovery{
		Paths: f.paths(c.Set), Schema: f.Schema, Format: c.reader(c), Zone: c.zone, NegativeScales: c.negativeScales, MayBeMissing: f.MayBeEmpty,
		BasePath: c.Text("basePath", ""), Recursive: c.Flag("recursiveFileLookup", false), Keeps: fileFilter(c.Set, c.zone),
	}
	if c.name == "text" && d.Schema == nil {
		d.Schema = vector.Schema{{Name: "value", Type: vector.String}}
	}
	for _, name := range []string{"ignoreCorruptFiles", "ignoreMissingFiles", "ignoreInvalidPartitionPaths"} {
		c.Only(name, "false")
	}
	if err := cmp.Or(c.done(), checkColumns(f.Schema, "")); err != nil {
		return nil, err
	} else if len(d.Paths) == 0 && f.Schema == nil {
		return nil, errors.New("there are no files to find the columns in (UNABLE_TO_INFER_SCHEMA); give a path")
	}
	table, err := d.Open(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return table, checkColumns(table.Schema(), " of "+table.String())
}

// checkColumns refuses a name that a schema has twice at any depth, and a type that the engine lacks.
func checkColumns(schema vector.Schema, of string) error {
	seen := map[string]string{}
	for _, field := range schema {
		if other, ok := seen[strings.ToLower(field.Name)]; ok && other != field.Name && of != "" { // Spark may fail, or take the first.
			return refusal.Errorf("inferring a schema%s with both %q and %q", of, other, field.Name).Instead("give one")
		} else if ok {
			return fmt.Errorf("two columns or fields%s are named %q, in this or another case (COLUMN_ALREADY_EXISTS); give a schema with one of them", of, field.Name)
		}
		seen[strings.ToLower(field.Name)] = field.Name
		if field.Type.Kind == vector.KindUnsupported || field.Type.Kind == vector.KindCalendar {
			return refusal.Errorf("the type %v, in the column %q%s,", field.Type, field.Name, of).Instead("give a schema that leaves it out, or has another type for it")
		}
		inner := field.Type.Fields()
		if field.Type.Kind == vector.KindList {
			inner = vector.Schema{{Name: field.Name, Type: *field.Type.Elem}}
		}
		if err := checkColumns(inner, of); err != nil {
			return err
		}
	}
	return nil
}

// fileFilter has the options that pick files by their names and times.
func fileFilter(o *option.Set, zoneName string) func(name string, modified int64) bool {
	glob := o.Text("pathGlobFilter", "*")
	if !doublestar.ValidatePattern(glob) {
		o.Invalid("pathGlobFilter", "close each [ and {")
	}
	zone, err := vector.LoadZone(zoneName)
	o.Fail(err)
	bound := func(name string) (int64, bool) {
		text, given := o.Lookup(name)
		at, ok := (&vector.TimestampReader{Zone: zone}).Timestamp([]byte(text))
		if given && !ok {
			o.Invalid(name, "write it like 2024-01-31T13:00:00")
		}
		return at, given
	}
	after, hasAfter := bound("modifiedAfter")
	before, hasBefore := bound("modifiedBefore")
	return func(name string, modified int64) bool {
		clock := vector.ToClock(modified/1e6*1e3, zone) // Spark compares this, though the bounds are instants.
		return doublestar.MatchUnvalidated(glob, name) && (!hasAfter || clock > after) && (!hasBefore || clock < before)
	}
}

// A reader makes a Format for the columns that the user says the files have, or nil.
type reader func(stored vector.Schema) format.Format

func readParquet(c config) reader {
	o := c.Set
	merge := o.Flag("mergeSchema", false)
	o.Only("datetimeRebaseMode", "CORRECTED")
	o.Only("int96RebaseMode", "CORRECTED")
	return func(stored vector.Schema) format.Format {
		return parquet.Format{Schema: stored, MergeSchema: merge, AsInSpark: true, IgnoreChecksums: true}
	}
}

func readCSV(c config) reader {
	o := c.Set
	f := csv.Format{
		Rules: csvvalue.RulesOf(o, c.zone, false), Header: o.Flag("header", false), InferSchema: o.Flag("inferSchema", false),
		MultiLine: o.Flag("multiLine", false), CheckHeader: !o.Flag("enforceSchema", true),
	}
	f.Rules.NegativeScales = c.negativeScales
	f.AllColumns, f.TextOptions = !o.Flag("columnPruning", !f.MultiLine), textOptions(o, f.MultiLine)
	if utf8.RuneCountInString(f.LineSep) > 2 {
		o.Invalid("lineSep", "give one or two characters")
	}
	checkPatterns(o, f.Rules.Rules)
	return func(stored vector.Schema) format.Format {
		f.Schema = stored
		return f
	}
}

func readJSON(c config) reader {
	o := c.Set
	if c.negativeScales {
		o.Only("prefersDecimal", "false")
	}
	f := jsonl.Format{Rules: jsonvalue.RulesOf(o, c.zone), MultiLine: o.Flag("multiLine", false)}
	if f.TextOptions = textOptions(o, f.MultiLine); f.MultiLine && f.Encoding == "" {
		f.Literal = false // Spark knows UTF-16 by its mark there.
	} else if !f.MultiLine && f.LineSep == "" && f.Encoding != "" && f.Encoding != "UTF-8" {
		o.Fail(fmt.Errorf("JSON lines in %s need the option lineSep", f.Encoding))
	}
	checkPatterns(o, f.Rules.Rules)
	return func(stored vector.Schema) format.Format {
		f.Schema = stored
		return f
	}
}

func readText(c config) reader {
	o := c.Set
	f := text.Format{WholeFiles: o.Flag("wholetext", false), Lenient: true, TextOptions: textOptions(o, false)}
	f.Encoding = "" // It is only that of lineSep.
	return func(stored vector.Schema) format.Format {
		f.Schema = stored
		return f
	}
}

func checkPatterns(o *option.Set, rules textvalue.Rules) {
	if _, err := rules.NewParser(); err != nil {
		o.Fail(refusal.Errorf("a pattern of dates that can't be read by (%v)", err))
	}
}

// textOptions takes UTF-16 only for whole files, since Spark cuts others into lines before it decodes them.
func textOptions(o *option.Set, whole bool) format.TextOptions {
	options := format.TextOptions{Encoding: encoding(o), LineSep: lineSep(o), Literal: true, MaxRecord: format.LongestRecord}
	if strings.HasPrefix(options.Encoding, "UTF-16") && !whole {
		o.Fail(refusal.Errorf("reading lines of %s", options.Encoding).Instead("add multiLine=True"))
	}
	return options
}

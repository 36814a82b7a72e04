package datasource

import (
	"errors"
	"slices"
	"strings"
	"unicode"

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
	"github.com/bobbin/bobbin/appmaster/settings"
)

// Sink returns where a write of rows of that schema goes, which come from inputs. It does no I/O.
func (f Files) Sink(schema vector.Schema, mode format.Mode, inputs []source.Table, values settings.Values) (source.Sink, error) {
	if strings.EqualFold(f.Format, "noop") && (mode == format.Append || mode == format.Overwrite) {
		return noop(true), nil
	}
	c, err := f.configure(values)
	if err != nil {
		return nil, err
	}
	const overwriteMode = "partitionOverwriteMode"
	s := format.Sink{
		Path: f.path(c.Set), Mode: mode, PartitionBy: f.PartitionBy, Inputs: inputs, AsInSpark: true, Encoding: c.writer(c.Set, c.zone, schema),
		OverwriteMode: strings.ToLower(c.Text(overwriteMode, "")), MaxFileRows: c.Number("maxRecordsPerFile", 0),
	}
	if !slices.Contains([]string{"", "static", "dynamic"}, s.OverwriteMode) {
		c.Invalid(overwriteMode, "give static or dynamic")
	}
	if len(schema) == 0 {
		c.Fail(errors.New("the rows have no columns to write (EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE)"))
	} else if c.zone != settings.TimeZone.Get(values).String() && slices.ContainsFunc(f.PartitionBy, func(key string) bool {
		at := schema.Index(key)
		return at >= 0 && schema[at].Type.Kind == vector.KindTimestamp
	}) {
		c.Refuse("timeZone", "to partition by a timestamp, set spark.sql.session.timeZone")
	}
	if err := c.done(); err != nil {
		return nil, err
	}
	return s, s.Check(schema)
}

// compression refuses those that Spark has and the engine can't write.
func compression(o *option.Set, unsupported []string, names ...string) string {
	name, _ := o.Lookup(names...)
	if slices.Contains(unsupported, strings.ToLower(name)) || strings.Contains(name, ".") {
		o.Fail(refusal.Errorf("writing with the compression %q", name).Instead("use gzip or snappy"))
	}
	return name
}

func writeParquet(o *option.Set, _ string, _ vector.Schema) format.Encoding {
	o.Ignore("parquet.block.size", "parquet.page.size", "parquet.enable.dictionary")
	o.Only("outputTimestampType", "INT96", "TIMESTAMP_MICROS")
	return parquet.Encoding{
		Compression: compression(o, []string{"lzo", "brotli", "lz4", "lz4_raw"}, "compression", "parquet.compression"),
		Int96:       strings.EqualFold(o.Text("outputTimestampType", "INT96"), "INT96"),
	}
}

func textOutput(o *option.Set, encoding string, compressionNames ...string) format.TextOutput {
	if encoding != "" && encoding != "UTF-8" && encoding != "ISO-8859-1" {
		o.Fail(refusal.Errorf("writing the encoding %s", encoding))
	}
	name := compression(o, []string{"bzip2"}, compressionNames...)
	return format.TextOutput{Compression: format.Compression(name), LineSep: lineSep(o), Latin1: encoding == "ISO-8859-1"}
}

func writeCSV(o *option.Set, zone string, schema vector.Schema) format.Encoding {
	e := csv.Encoding{
		Rules: csvvalue.RulesOf(o, zone, true), Header: o.Flag("header", false), Suffix: o.Text("extension", "csv"),
		TextOutput: textOutput(o, encoding(o), "compression", "codec"),
	}
	if strings.ContainsFunc(e.Suffix, func(r rune) bool { return !unicode.IsLetter(r) }) {
		o.Invalid("extension", "give letters, as in tsv")
	}
	_, err := e.Rules.NewPrinter(vector.Struct(schema...))
	o.Fail(err)
	return e
}

func writeJSON(o *option.Set, zone string, schema vector.Schema) format.Encoding {
	e := jsonl.Encoding{Rules: jsonvalue.RulesOf(o, zone), TextOutput: textOutput(o, encoding(o), "compression")}
	_, err := e.Rules.NewEncoder(vector.Struct(schema...))
	o.Fail(err)
	return e
}

func writeText(o *option.Set, _ string, _ vector.Schema) format.Encoding {
	if strings.HasPrefix(encoding(o), "UTF-16") { // It is only that of lineSep.
		o.Refuse("encoding", "")
	}
	return text.Encoding{TextOutput: textOutput(o, "", "compression")}
}

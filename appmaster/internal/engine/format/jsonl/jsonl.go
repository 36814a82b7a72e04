// Package jsonl reads and writes JSON, where each object is a row and its keys are the columns. It writes an object a
// line, and tasks can share a file of such lines. Any other file, such as an array or a pretty-printed object, is read by one.
//
// A first pass over an object only notes where the wanted keys' values are. A value is converted when the query asks
// for its column and row.
package jsonl

import (
	"cmp"
	"context"
	"encoding/gob"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/jsonvalue"
	"github.com/bobbin/bobbin/internal/storage"
)

func init() {
	gob.Register(&reader{})
	gob.Register(finding{})
	gob.Register(Encoding{})
}

// Format is JSON lines with a user's options for reading it.
type Format struct {
	format.TextOptions
	Schema    vector.Schema // if nil, it is inferred from all lines
	MultiLine bool          // objects may span lines, even if none does at the start of a file
	Lenient   bool          // a line that is no JSON object is a row of nulls, and a value of the wrong type is null
	// Rules, if given, has the files read as Spark reads them. MultiLine then makes each file one record.
	Rules *jsonvalue.Rules
}

// Name implements format.Format.
func (Format) Name() string { return "json" }

// Splittable implements format.Format.
func (f Format) Splittable(location string) bool {
	return !f.MultiLine && !format.IsCompressed(location)
}

// Inspect implements format.Format.
func (f Format) Inspect(ctx context.Context, input *format.Input) (format.Layout, error) {
	if f.Rules != nil {
		return f.summarizeByRules(ctx, input)
	}
	f.Zone = cmp.Or(f.Zone, input.Zone)
	r := &reader{Format: f, Columns: f.Schema}
	if f.Schema != nil {
		return format.Layout{Schema: f.Schema, Rows: estimateRows(input, f.Schema), Reader: r, Given: true}, nil
	}
	findings, err := format.Summarize[finding](ctx, input, "infer the types of "+storage.Base(input.Files[0].Location), r)
	if err != nil {
		return format.Layout{}, err
	}
	all := mergeFindings(findings)
	if len(all.Columns.Names) == 0 {
		return format.Layout{}, input.Files[0].Invalid("has no keys, so it has no columns; name them with frame.Schema")
	}
	r.Columns = all.Columns.schema()
	for _, column := range r.Columns {
		if err := column.Type.Check(); err != nil {
			return format.Layout{}, input.Files[0].Invalid("has too much under the key %q: %w; name what to read with frame.Schema", column.Name, err)
		}
	}
	return format.Layout{Schema: r.Columns, Rows: all.Rows, Reader: r}, nil
}

func estimateRows(input *format.Input, schema vector.Schema) int64 {
	const bytesPerColumn = 20
	return input.Bytes() / int64(bytesPerColumn*max(len(schema), 1))
}

func mergeFindings(findings []finding) (all finding) {
	for _, found := range findings {
		all.Rows += found.Rows
		all.Columns.merge(&found.Columns)
	}
	return all
}

// keys numbers names.
type keys map[string]int

func (k keys) add(name string) int {
	if _, ok := k[name]; !ok {
		k[name] = len(k)
	}
	return k[name]
}

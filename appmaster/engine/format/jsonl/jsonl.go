// Package jsonl reads and writes JSON lines: one object a line, whose keys are the columns.
//
// A first pass over a line only notes where the wanted keys' values are. A value is converted when the query asks for
// its column and row. An object within the object is read as a string that holds its JSON.
package jsonl

import (
	"cmp"
	"context"
	"encoding/gob"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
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
	Schema  vector.Schema // if nil, it is inferred from all lines
	Lenient bool          // a line that is no JSON object is a row of nulls, and a value of the wrong type is null
}

// Name implements format.Format.
func (Format) Name() string { return "json" }

// Splittable implements format.Format.
func (Format) Splittable(location string) bool { return !format.IsCompressed(location) }

// Inspect implements format.Format.
func (f Format) Inspect(ctx context.Context, input *format.Input) (format.Layout, error) {
	r := &reader{Format: f, Columns: f.Schema}
	if f.Schema != nil {
		const bytesPerColumn = 20
		return format.Layout{Schema: f.Schema, Rows: input.Bytes() / int64(bytesPerColumn*len(f.Schema)), Reader: r}, nil
	}
	findings, err := format.Survey[finding](ctx, input, "infer the types of "+storage.Base(input.Files[0].Location), r)
	if err != nil {
		return format.Layout{}, err
	}
	var all finding
	columns := keys{}
	for _, found := range findings {
		all.Rows += found.Rows
		for i, name := range found.Names {
			all.shapeOf(columns.add(name), name).merge(&found.Shapes[i])
		}
	}
	if len(all.Names) == 0 {
		return format.Layout{}, input.Files[0].Invalid("has no keys, so it has no columns; name them with frame.Schema")
	}
	for i, name := range all.Names {
		r.Columns = append(r.Columns, vector.Field{Name: name, Type: all.Shapes[i].dataType()})
	}
	slices.SortFunc(r.Columns, func(a, b vector.Field) int { return cmp.Compare(a.Name, b.Name) })
	return format.Layout{Schema: r.Columns, Rows: all.Rows, Reader: r}, nil
}

// keys numbers the columns' names. As elsewhere, their case doesn't count.
type keys map[string]int

func (k keys) add(name string) int {
	name = strings.ToLower(name)
	if _, ok := k[name]; !ok {
		k[name] = len(k)
	}
	return k[name]
}

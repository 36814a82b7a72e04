// Package csv reads and writes CSV: RFC 4180, and the ways in which spreadsheets depart from it.
//
// Each task reads its piece of a file alone. It finds the file's dialect from the first lines, and its first record
// by looking back (see firstRecord). Blocks of records are indexed by their separators, and a field is converted only
// when the query asks for its column and row.
package csv

import (
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/csvvalue"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/internal/storage"
)

func init() {
	gob.Register(&reader{})
	gob.Register(&inference{})
	gob.Register(finding{})
	gob.Register(&ruledInference{})
	gob.Register(ruledFinding{})
	gob.Register(Encoding{})
}

// Format is CSV with a user's options for reading it.
type Format struct {
	format.TextOptions
	Header      bool
	InferSchema bool
	Schema      vector.Schema // if given, InferSchema doesn't count
	Delimiter   byte          // 0: what the first lines show
	// Escape makes the next quote part of a quoted field, as a second quote always does. 0: a backslash, if the first
	// lines or the file's name show that.
	Escape    byte
	NullValue string // besides an empty field
	// SkipLines counts only if HasSkipLines, since asking to skip none says that the first line is no title.
	SkipLines               int
	HasSkipLines            bool
	DecimalComma            bool
	EmptyRows               EmptyRows
	Totals, RepeatedHeaders Doubt
	MergeSchema             bool // the columns are those of all headers, and one that a file lacks is null there
	Lenient                 bool // rows of the wrong width are padded or cut, and values of the wrong type are null

	// Rules, if given, has the files read as Spark reads them. Of the options above, only the first four then count.
	Rules       *csvvalue.Rules
	MultiLine   bool // with Rules, a line may end within quotes
	CheckHeader bool // with Rules, each header must have the schema's names
	AllColumns  bool // with Rules, a record is malformed by its width even if the query uses only some columns
}

// Name implements format.Format.
func (Format) Name() string { return "csv" }

// Splittable implements format.Format.
func (f Format) Splittable(location string) bool {
	return !f.MultiLine && !format.IsCompressed(location)
}

// Inspect implements format.Format.
func (f Format) Inspect(ctx context.Context, input *format.Input) (format.Layout, error) {
	if err := checkFlat(f.Schema, f.Rules != nil); err != nil {
		return format.Layout{}, err
	}
	if f.Rules != nil {
		return f.summarizeByRules(ctx, input)
	}
	f.Zone = cmp.Or(f.Zone, input.Zone)
	first, err := f.firstFile(ctx, input)
	if err != nil {
		return format.Layout{}, err
	}
	r := &reader{Format: f, Columns: f.Schema, Keys: input.Keys, First: first.base}
	layout := format.Layout{Rows: first.rows, Reader: r, Given: f.Schema != nil}
	if f.Schema == nil {
		if first.width == 0 {
			return layout, input.Files[0].Invalid("is empty, so it has no columns; name them with frame.Schema")
		}
		for i := range first.width {
			r.Columns = append(r.Columns, vector.Field{Name: first.name(i), Type: vector.String})
		}
		if f.MergeSchema {
			if err := r.addOtherColumns(ctx, input); err != nil {
				return layout, err
			}
		}
	}
	r.Commas = slices.Repeat([]bool{f.DecimalComma}, len(r.Columns))
	if f.Schema == nil && f.InferSchema {
		layout.Rows, err = r.infer(ctx, input)
	}
	layout.Schema = r.Columns
	return layout, err
}

type firstFile struct {
	*file
	base string
	rows int64 // in the whole input, by estimate
}

// firstFile opens the first file that isn't empty, if there is one.
func (f Format) firstFile(ctx context.Context, input *format.Input) (first firstFile, err error) {
	for i := range input.Files {
		opened, err := format.Peek(ctx, input, input.Files[i:i+1], f.open)
		if err != nil {
			return first, err
		}
		if first.file = opened[0]; first.width > 0 {
			first.base = storage.Base(input.Files[i].Location)
			first.rows = first.text.EstimateRows(first.sample, input.Bytes())
			break
		}
	}
	return first, nil
}

func (r *reader) addOtherColumns(ctx context.Context, input *format.Input) error {
	headers, err := format.Peek(ctx, input, input.Files, func(piece *format.Piece) ([]string, error) {
		opened, err := r.Format.open(piece)
		if err != nil {
			return nil, err
		}
		return opened.names, nil
	})
	for _, names := range headers {
		for i, name := range names {
			if (i >= len(r.Columns) || r.Columns[i].Name != name) && r.Columns.Index(name) < 0 {
				r.Columns = append(r.Columns, vector.Field{Name: name, Type: vector.String})
			}
		}
	}
	return err
}

func checkFlat(schema vector.Schema, ruled bool) error {
	for _, field := range schema {
		if field.Type.IsNested() || ruled && field.Type.Kind == vector.KindNull {
			return fmt.Errorf("CSV can't hold the column %q of type %v (UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE); "+
				"use Parquet or JSON, or a string with to_json and from_json", field.Name, field.Type)
		}
	}
	return nil
}

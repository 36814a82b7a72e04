package csv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

// The files named rules are for a Format with Rules. Such a read takes the same fast way through plain lines, and
// leaves to package csvvalue only the blocks that have something else.

// opening is the first record of a file.
type opening struct {
	text   *format.Text
	line   []byte
	fields []string
	end    int64
}

// errFound stops the reading of a file.
var errFound = errors.New("found")

func (f Format) opening(piece *format.Piece) (o opening, err error) {
	whole := *piece
	whole.Start, whole.End = 0, piece.Size
	if o.text, err = format.OpenText(&whole, f.TextOptions); err != nil {
		return o, err
	}
	c := newCutter(f, o.text)
	err = c.eachBlock(func(block []byte, offset int64) (int, error) {
		return c.eachRecord(block, func(record vector.Span, next int) error {
			o.line, o.end = bytes.Clone(block[record.Start:record.End]), offset+int64(next)
			for i := range c.Len() {
				o.fields = append(o.fields, string(o.text.Mended(c.At(i))))
			}
			return errFound
		})
	})
	if errors.Is(err, errFound) {
		err = nil
	}
	return o, err
}

func (f Format) summarizeByRules(ctx context.Context, input *format.Input) (layout format.Layout, err error) {
	var first opening
	for i := 0; i < len(input.Files) && first.fields == nil; i++ {
		openings, err := format.Peek(ctx, input, input.Files[i:i+1], f.opening)
		if err != nil {
			return layout, err
		}
		if first = openings[0]; first.fields != nil {
			layout.Rows = first.text.EstimateRows(first.text.Head, input.Bytes())
			if doubt := f.doubt(first); doubt != "" {
				layout.Notice = input.Files[i].Location + " " + doubt
			}
		}
	}
	r := &reader{Format: f, Columns: f.Schema}
	if f.Schema == nil {
		for _, name := range f.namesOf(first.fields) {
			r.Columns = append(r.Columns, vector.Field{Name: name, Type: vector.String})
		}
	}
	if f.Schema == nil && f.InferSchema && first.fields != nil {
		layout.Rows, err = r.inferByRules(ctx, input, first.line)
	}
	layout.Schema, layout.Reader, layout.Corrupt = r.Columns, r, f.Rules.Corrupt
	return layout, cmp.Or(err, f.Rules.Check(r.Columns))
}

func (f Format) namesOf(fields []string) []string {
	names := make([]string, len(fields))
	for i, name := range fields {
		if f.Header && name != f.Rules.Null {
			names[i] = name
		}
	}
	return uniqueNames(names)
}

// doubt says how the first lines of a file seem to be misread, going by what a read without Rules would see in them.
func (f Format) doubt(first opening) string {
	text, r := first.text, f.Rules
	block := append(slices.Clip(text.Head[text.First:min(len(text.Head), 4*sampleBytes)]), text.Newline)
	var own head
	for _, delimiter := range []byte(r.Delimiter[:1] + delimiters) {
		h := dialect{delimiter: delimiter, newline: text.Newline, lenient: true}.head(block)
		if delimiter == r.Delimiter[0] {
			own = h
		} else if len(first.fields) == 1 && len(f.Schema) != 1 && len(h.widths) > 1 && h.regular(0) {
			return fmt.Sprintf("was read as one column, as in Spark, but seems to have several; add sep=%q", string(delimiter))
		}
	}
	switch {
	case text.Doubt != "":
		return text.Doubt
	case f.Header && r.Comment == 0 && len(r.Delimiter) == 1 && (own.isTitle() || len(first.fields) == 1 && own.regular(max(1, len(own.widths)/2))):
		return fmt.Sprintf("has %s as its header, as in Spark, but that looks like a title; remove it, or mark it with the option comment", format.Excerpt(first.line))
	case !r.TrimLeading && len(first.fields) > 1 && !slices.ContainsFunc(first.fields[1:], isUnpadded):
		return "has spaces after its delimiters, which were kept, as in Spark; to drop them add ignoreLeadingWhiteSpace=True"
	case !f.Header && slices.EqualFunc(first.fields, f.Schema.Names(), strings.EqualFold):
		return "starts with its columns' names, which were read as a row, as in Spark; add header=True"
	}
	return ""
}

package csv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/csvvalue"
	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/textvalue"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/internal/storage"
)

// This file and rules_read.go are for a Format with Rules. Such a read takes the same fast way through plain lines, and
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

func (f Format) inspectByRules(ctx context.Context, input *format.Input) (layout format.Layout, err error) {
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

// cutter cuts a piece's text into blocks, and those into records.
type cutter struct {
	*csvvalue.Tokenizer
	text      *format.Text
	multiLine bool
	sep       []byte // with multiLine, the line ending
	last      bool   // no block follows
}

func newCutter(f Format, text *format.Text) *cutter {
	c := &cutter{Tokenizer: f.Rules.NewTokenizer(f.LineSep), text: text, multiLine: f.MultiLine}
	if !f.MultiLine {
		text.ChooseNewline()
	}
	return c
}

// eachBlock shows use the blocks, which end with a line unless they are the last. With multiLine their line endings are Newlines,
// offsets count those, and what use doesn't use is in the next block too.
func (c *cutter) eachBlock(use func(block []byte, offset int64) (int, error)) error {
	if !c.multiLine {
		return c.text.EachBlock(func(block []byte, offset int64) error {
			_, err := use(block, offset)
			return err
		})
	}
	c.sep = []byte(cmp.Or(c.text.LineSep, firstLineEnding(c.text.Head)))
	var pending []byte
	var offset int64
	return c.text.EachRun(func(run []byte, at int64, ended bool) (int, error) {
		if end := bytes.LastIndex(run, c.sep); !ended {
			run = run[:(end+len(c.sep))*vector.Bit(end >= 0)]
		}
		for line := range bytes.SplitAfterSeq(run, c.sep) {
			if line, whole := bytes.CutSuffix(line, c.sep); whole {
				pending = append(append(pending, line...), c.Newline)
			} else {
				pending = append(pending, line...)
			}
		}
		if c.last = ended; len(pending) > c.text.MaxRecord {
			return 0, c.text.TooLong(at)
		}
		used, err := use(pending, offset)
		pending, offset = pending[:copy(pending, pending[used:])], offset+int64(used)
		return len(run), err
	})
}

func firstLineEnding(text []byte) string {
	switch at := bytes.IndexAny(text, "\r\n"); {
	case at < 0 || text[at] == '\n':
		return "\n"
	case bytes.HasPrefix(text[at:], []byte("\r\n")):
		return "\r\n"
	}
	return "\r"
}

// eachRecord adds the fields of each record in a block, and calls found with where it is and where the next starts.
func (c *cutter) eachRecord(block []byte, found func(record vector.Span, next int) error) (used int, err error) {
	for returns := bytes.IndexByte(block, '\r') >= 0; used < len(block) && err == nil; {
		start, end, before := used, 0, c.Len()
		switch comment := c.IsComment(block[start:]); {
		case !c.multiLine:
			if end, used = c.text.CutLine(block, start, returns); !comment && len(textvalue.TrimLeft(block[start:end])) > 0 {
				c.Line(block[start:end])
			}
		case comment:
			line, _, _ := bytes.Cut(block[start:], []byte{c.Newline})
			used = min(start+len(line)+1, len(block))
		default:
			size, ranOut := c.Record(block[start:])
			if ranOut && !c.last {
				c.Truncate(before)
				return start, nil
			}
			used, end = start+size, start+size-vector.Bit(!ranOut)
		}
		if c.Len() > before {
			err = found(vector.Span{Start: uint32(start), End: uint32(end)}, used)
		}
	}
	return used, err
}

// ruledInference surveys a table's pieces for the types of its columns.
type ruledInference struct {
	Reader *reader
	Header []byte // As in Spark, this line is left out wherever it is, and no other file's header is.
}

type ruledFinding struct {
	Rows  int64
	Types []vector.Type
}

func (r *reader) inferByRules(ctx context.Context, input *format.Input, firstLine []byte) (rows int64, err error) {
	in := &ruledInference{Reader: r}
	if r.Format.Header && !r.Format.MultiLine {
		in.Header = firstLine
	}
	findings, err := format.Survey[ruledFinding](ctx, input, "infer the types of "+storage.Base(input.Files[0].Location), in)
	types := make([]vector.Type, len(r.Columns))
	for _, found := range findings {
		rows += found.Rows
		for i, t := range found.Types {
			types[i] = r.Format.Rules.Wider(types[i], t)
		}
	}
	for i, t := range types {
		if t.Kind != vector.KindNull {
			r.Columns[i].Type = t
		}
	}
	return rows, err
}

// Survey implements format.Surveyor.
func (in *ruledInference) Survey(piece *format.Piece) (any, error) {
	found := ruledFinding{Types: make([]vector.Type, len(in.Reader.Columns))}
	c, err := in.Reader.newRuledChunk(piece, len(found.Types), in.Header)
	if err != nil {
		return nil, err
	}
	err = c.each(func() error {
		found.Rows += int64(c.n)
		for i := range found.Types {
			t := &found.Types[i]
			isDouble := t.Kind == vector.KindDouble
			if t.Kind == vector.KindString || (isDouble || t.IsInteger()) && vector.AllShortNumbers(c.records.text, c.endsOf(i), c.file.width, c.n, isDouble) {
				continue
			}
			c.gather(c.texts, i, vector.AllRows(c.n))
			for row := 0; row < c.n && t.Kind != vector.KindString; row++ {
				*t = c.converter.Infer(*t, c.texts.BytesAt(row))
			}
		}
		return nil
	})
	return found, err
}

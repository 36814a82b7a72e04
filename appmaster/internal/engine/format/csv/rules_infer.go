package csv

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/internal/storage"
)

// ruledInference summarizes a table's pieces for the types of its columns.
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
	findings, err := format.Summarize[ruledFinding](ctx, input, "infer the types of "+storage.Base(input.Files[0].Location), in)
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

// Summarize implements format.Summarizer.
func (in *ruledInference) Summarize(piece *format.Piece) (any, error) {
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

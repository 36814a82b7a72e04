package csv

import (
	"context"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/internal/storage"
)

// finding is what one piece shows.
type finding struct {
	Rows    int64
	Guesses []format.Guess
	// CommaDelimited files come from places where a comma isn't the decimal point.
	CommaDelimited bool
}

// inference summarizes a table's pieces for the types of its columns.
type inference struct {
	Reader *reader
	Start  []format.Guess // for each column; a settled one is passed over
}

// infer sets the columns' types from all of their values, and counts the rows.
func (r *reader) infer(ctx context.Context, input *format.Input) (rows int64, err error) {
	in := &inference{r, make([]format.Guess, len(r.Columns))}
	all, err := in.run(ctx, input)
	commas := !all.CommaDelimited && slices.ContainsFunc(all.Guesses, func(g format.Guess) bool { return g.DecimalComma() })
	unsure := func(g format.Guess) bool { return g.NeedsMeasuring() || commas && g.EitherPoint() }
	if err == nil && slices.ContainsFunc(all.Guesses, unsure) {
		for i, guess := range all.Guesses {
			in.Start[i] = guess
			in.Start[i].Measured = unsure(guess)
		}
		all, err = in.run(ctx, input)
	}
	for i, guess := range all.Guesses {
		r.Columns[i].Type = guess.Type()
		if commas && guess.DecimalComma() {
			r.Columns[i].Type, r.Commas[i] = vector.Double, true
		} else if commas && guess.EitherPoint() && err == nil {
			err = input.Files[0].Invalid("has decimal commas, and in the column %q numbers such as 1.234; "+
				"add frame.DecimalComma if those points are between thousands, or else name the types with frame.Schema", r.Columns[i].Name)
		}
	}
	return all.Rows, err
}

func (in *inference) run(ctx context.Context, input *format.Input) (finding, error) {
	findings, err := format.Summarize[finding](ctx, input, "infer the types of "+storage.Base(input.Files[0].Location), in)
	all := finding{Guesses: slices.Clone(in.Start)}
	for _, found := range findings {
		all.Rows, all.CommaDelimited = all.Rows+found.Rows, all.CommaDelimited || found.CommaDelimited
		for i, guess := range found.Guesses {
			all.Guesses[i].Merge(guess)
		}
	}
	return all, err
}

// Summarize implements format.Summarizer.
func (in *inference) Summarize(piece *format.Piece) (any, error) {
	c, found := &chunk{reader: in.Reader}, finding{Guesses: slices.Clone(in.Start)}
	err := c.each(piece, func() error {
		found.Rows, found.CommaDelimited = found.Rows+int64(c.n), c.file.delimiter == ','
		for i := range found.Guesses {
			if guess := &found.Guesses[i]; c.fields[i] != absent && !guess.Settled() && !guess.Confirms(c.records.text, c.endsOf(c.fields[i]), c.file.width, c.n) {
				guess.Observe(c.textsOf(i, vector.AllRows(c.n), c.Commas[i]))
			}
		}
		return nil
	})
	return found, err
}

package csv

import (
	"context"

	"github.com/bobbin/bobbin/appmaster/engine/format"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/internal/storage"
)

// finding is what one piece shows.
type finding struct {
	Rows    int64
	Guesses []format.Guess
	// CommaDelimited files come from places where a comma isn't the decimal point.
	CommaDelimited bool
}

// infer sets the columns' types from all of their values, and counts the rows.
func (r *reader) infer(ctx context.Context, input *format.Input) (rows int64, err error) {
	findings, err := format.Survey[finding](ctx, input, "infer the types of "+storage.Base(input.Files[0].Location), r)
	if err != nil {
		return 0, err
	}
	guesses, commaDelimited := make([]format.Guess, len(r.Columns)), false
	for _, found := range findings {
		rows, commaDelimited = rows+found.Rows, commaDelimited || found.CommaDelimited
		for i, guess := range found.Guesses {
			guesses[i].Merge(guess)
		}
	}
	for i, guess := range guesses {
		r.Columns[i].Type = guess.Type()
		if guess.DecimalComma() && !commaDelimited {
			r.Columns[i].Type, r.Commas[i] = vector.Double, true
		}
	}
	return rows, nil
}

// Survey implements format.Surveyor.
func (r *reader) Survey(piece *format.Piece) (any, error) {
	c, found, scratch := &chunk{reader: r}, finding{Guesses: make([]format.Guess, len(r.Columns))}, new(vector.Vector)
	err := c.each(piece, func() error {
		found.Rows, found.CommaDelimited = found.Rows+int64(c.n), c.file.delimiter == ','
		for i := range found.Guesses {
			if guess := &found.Guesses[i]; !guess.Settled() && !c.confirms(i, guess.Type()) {
				guess.Observe(c.textsOf(i, vector.AllRows(c.n), r.Commas[i]), scratch)
			}
		}
		return nil
	})
	return found, err
}

// confirms reports whether a column plainly holds only numbers of the type guessed so far, as it usually does.
func (c *chunk) confirms(column int, guessed vector.Type) bool {
	double := guessed.Kind == vector.KindDouble
	return (double || guessed.IsInteger()) && vector.AllShortNumbers(c.records.text, c.endsOf(column), c.file.width, c.n, double)
}

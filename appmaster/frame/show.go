package frame

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/show"
	"github.com/bobbin/bobbin/appmaster/internal/session"
)

// ShowOption changes what Show, PrintSchema and Explain print.
type ShowOption func(*showing)

type showing struct {
	show.Style
	rows int
	to   io.Writer
}

// ShowRows prints up to n rows instead of 20.
func ShowRows(n int) ShowOption { return func(s *showing) { s.rows = min(max(n, 0), 1<<31) } }

// ShowTruncate cuts values at n characters instead of 20. With 0 they are whole, and aligned left.
func ShowTruncate(n int) ShowOption { return func(s *showing) { s.Truncate = n } }

// ShowVertical prints each row as a block, with a line for each column.
func ShowVertical() ShowOption { return func(s *showing) { s.Vertical = true } }

// ShowTo prints to w instead of standard output.
func ShowTo(w io.Writer) ShowOption { return func(s *showing) { s.to = w } }

func newShowing(options []ShowOption) showing {
	s := showing{Style: show.Style{Truncate: 20}, rows: 20, to: os.Stdout}
	for _, option := range options {
		option(&s)
	}
	return s
}

func (s showing) print(text string) error {
	_, err := io.WriteString(s.to, text)
	return err
}

// Show prints the first rows as Spark's table. It reads no more partitions than it needs.
func (df *DataFrame) Show(ctx context.Context, options ...ShowOption) error {
	s := newShowing(options)
	s.Zone = df.zone()
	return df.Limit(s.rows+1).act(callSite(), func(q *session.Query) error {
		lines := s.Header(q.Schema)
		err := q.Collect(ctx, nil, func(b *vector.Batch) error {
			lines = s.Append(lines, b)
			return nil
		})
		if err != nil {
			return err
		}
		return s.print(s.Text(lines, s.rows))
	})
}

// PrintSchema prints the columns as Spark's tree.
func (df *DataFrame) PrintSchema(_ context.Context, options ...ShowOption) error {
	q, err := df.analyze(callSite())
	if err != nil {
		return err
	}
	s := newShowing(options)
	return s.print(s.Schema(q.Schema, q.Nulls(), 0))
}

// Explain prints the query's stages, each a list of steps in the order that rows take. It runs none of them, so it
// shows what estimates lead to; `bobbin app stages` has what adaptive execution made of it.
func (df *DataFrame) Explain(ctx context.Context, options ...ShowOption) error {
	return df.act(callSite(), func(q *session.Query) error {
		text, err := q.Explain(ctx)
		if err != nil {
			return err
		}
		lines := strings.Split(text, "\n")
		for i, line := range lines {
			lines[i] = show.Style{}.Escape(line)
		}
		return newShowing(options).print(strings.Join(lines, "\n"))
	})
}

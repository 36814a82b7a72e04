package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
)

// SQL is the work of `bobbin sql`.
type SQL struct {
	Tables []Table
	Format string // of results: table, csv or json
	Text   string // the statements, for Run
}

// Empty reports whether Text has no statement.
func (q SQL) Empty() bool { return len(sql.Split(q.Text)) == 0 }

// Run carries out the statements in order, up to the first that fails.
func (q SQL) Run(ctx context.Context, a *Application) error {
	s, err := q.open(ctx, a)
	if err == nil {
		err = q.execute(ctx, s, q.Text, a.user.Stdout)
	}
	return inFlags(err)
}

// inFlags is [WithOptionFlags] for an error that ends the application.
func inFlags(err error) error {
	if err == nil || !goOption.MatchString(err.Error()) {
		return err
	}
	return errors.New(WithOptionFlags(err.Error()))
}

func (q SQL) open(ctx context.Context, a *Application) (*session.Session, error) {
	s := a.queries.NewSession(session.SparkDefaults())
	for _, table := range q.Tables {
		if err := table.register(ctx, a, s); err != nil {
			return nil, fmt.Errorf("--table %s: %w", table.Name, err)
		}
	}
	return s, nil
}

func (q SQL) execute(ctx context.Context, s *session.Session, text string, out io.Writer) error {
	spans := sql.Spans(text)
	for i, span := range spans {
		before := text[:span.Start]
		if err := q.executeOne(ctx, s, before, text[span.Start:span.End], out); err != nil && len(spans) > 1 {
			return fmt.Errorf("statement %d of %d, from line %d: %w", i+1, len(spans), strings.Count(before, "\n")+1, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// executeOne is given what comes before a statement, so that a syntax error has its place in the whole script.
func (q SQL) executeOne(ctx context.Context, s *session.Session, before, text string, out io.Writer) error {
	statement, err := s.Parser(ctx, "").Statement(text)
	if mistake, ok := errors.AsType[*sql.SyntaxError](err); ok {
		if mistake.Line == 1 {
			mistake.Column += utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
		}
		mistake.Line += strings.Count(before, "\n")
	}
	if err != nil {
		// Under a setting that isn't followed here, what looks like a mistake may be none.
		return cmp.Or(session.CheckSettings(s.Settings()), err)
	}
	name := jobName(text)
	rows, err := s.Execute(ctx, name, statement)
	// The echo of a setting would spoil the output of a query that follows it.
	if set, ok := statement.(sql.Set); err != nil || ok && set.Value != nil {
		return err
	}
	query, err := s.Analyze(name, rows)
	if err != nil || len(query.Schema) == 0 {
		return err
	}
	return printRows(ctx, query, q.Format, out)
}

// jobName is how a statement begins, up to any literal, which may be a secret.
func jobName(text string) string {
	text = text[:strings.IndexAny(text+"'", `'"`)]
	return fmt.Sprintf("%.60s", strings.Join(strings.Fields(text), " "))
}

package native

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/bobbin/bobbin/appmaster/session"
	"github.com/bobbin/bobbin/appmaster/sql"
)

// SQL is the work of `bobbin sql`.
type SQL struct {
	Tables []Table
	Format string // of results: table, csv or json
	Text   string // the statements, for Run
}

// Run carries out the statements in order, up to the first that fails.
func (q SQL) Run(ctx context.Context, a *Application) error {
	s, err := q.open(ctx, a)
	if err != nil {
		return err
	}
	return q.execute(ctx, s, q.Text, a.user.Stdout)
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
	statements := sql.Split(text)
	for i, statement := range statements {
		if err := q.executeOne(ctx, s, statement, out); err != nil && len(statements) > 1 {
			return fmt.Errorf("statement %d of %d: %w", i+1, len(statements), err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (q SQL) executeOne(ctx context.Context, s *session.Session, text string, out io.Writer) error {
	statement, err := s.Parser(ctx, "").Statement(text)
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

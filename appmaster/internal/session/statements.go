package session

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
)

// SQL reads a statement, with values for its ? and :name parameters, and executes it.
func (s *Session) SQL(ctx context.Context, site ast.Site, text string, positional []*ast.Expr, named map[string]*ast.Expr) (*ast.Relation, error) {
	parser := s.Parser(ctx, site)
	parser.Positional, parser.Named = positional, named
	statement, err := parser.Statement(text)
	switch statement.(type) {
	case sql.Set, sql.Reset: // which may be to mend the settings
	default: // Under a setting that isn't followed here, what looks like a mistake may be none.
		err = cmp.Or(s.checkSettings(parser.Settings), err)
	}
	if err != nil {
		return nil, err
	}
	return s.Execute(ctx, string(site), statement)
}

// Execute carries out a statement, and returns its rows, which for most have no columns. A query is checked, but not run.
// name is what its jobs are called.
func (s *Session) Execute(ctx context.Context, name string, statement sql.Statement) (*ast.Relation, error) {
	switch op := statement.(type) {
	case sql.Query:
		_, err := s.Analyze(name, op.Rows)
		return op.Rows, err
	case sql.Explain:
		return s.explain(ctx, op)
	case sql.Set:
		return s.set(op)
	case sql.Describe:
		return s.describe(ctx, op)
	case sql.Show:
		return s.show(ctx, op)
	}
	return listing(""), s.change(ctx, name, statement)
}

func (s *Session) change(ctx context.Context, name string, statement sql.Statement) error {
	switch op := statement.(type) {
	case sql.CreateView:
		return s.createView(ctx, op)
	case sql.CreateTable:
		return s.createTable(ctx, name, op, false)
	case sql.CreateDatabase:
		return s.createDatabase(op)
	case sql.Drop:
		return s.drop(ctx, op)
	case sql.Insert:
		e, err := s.require(op.Table)
		if err != nil {
			return err
		}
		return s.insert(ctx, name, e, op, false)
	case sql.InsertDirectory:
		return s.Write(ctx, name, op.Rows, filesOf(op.Storage), format.Overwrite)
	case sql.Truncate:
		return s.truncate(ctx, op.Table)
	case sql.Refresh:
		return s.refreshTable(ctx, op.Table)
	case sql.Use:
		return s.use(op.Database)
	case sql.Reset:
		s.Unset(op.Key)
		return nil
	case sql.Cache:
		return s.cacheTable(ctx, name, op)
	case sql.Uncache:
		return s.uncacheTable(ctx, op)
	}
	return ast.Unsupportedf("the statement %T", statement)
}

// listing makes a command's rows, of strings, booleans and nils. A column whose name ends in ? is nullable.
func listing(ddl string, rows ...[]any) *ast.Relation {
	var (
		schema   vector.Schema
		nullable []bool
	)
	for _, name := range strings.Fields(ddl) {
		field := vector.Field{Name: strings.TrimSuffix(name, "?"), Type: vector.String}
		if name == "isTemporary" {
			field.Type = vector.Bool
		}
		schema, nullable = append(schema, field), append(nullable, field.Name != name)
	}
	b := vector.NewBatch(schema.Types())
	for _, row := range rows {
		for i, cell := range row {
			switch cell := cell.(type) {
			case string:
				b.Columns[i].AppendString(cell)
			case bool:
				b.Columns[i].AppendBool(cell)
			default:
				b.Columns[i].AppendNull()
			}
		}
		b.Len++
	}
	return ast.New(Values(schema, nullable, b, 1))
}

func (s *Session) explain(ctx context.Context, op sql.Explain) (*ast.Relation, error) {
	query, ok := op.Of.(sql.Query)
	if !ok {
		return nil, ast.Unsupportedf("EXPLAIN of anything but a query")
	}
	q, err := s.Analyze("", query.Rows)
	if err != nil {
		return nil, err
	}
	text, err := q.Explain(ctx)
	return listing("plan?", []any{text}), err
}

func (s *Session) set(op sql.Set) (*ast.Relation, error) {
	var rows [][]any
	if op.Key == "" {
		values := s.Shown()
		for _, key := range slices.Sorted(maps.Keys(values)) {
			rows = append(rows, []any{key, values[key]})
		}
		return listing("key value", rows...), nil
	} else if op.Value != nil {
		return listing("key value", []any{op.Key, *op.Value}), s.Set(strings.TrimPrefix(op.Key, "hivevar:"), *op.Value)
	}
	value, ok := s.Get(op.Key)
	if !ok && strings.HasPrefix(op.Key, sqlPrefix) {
		return nil, ast.Unsupportedf("the setting %s", op.Key)
	} else if !ok {
		value = "<undefined>"
	}
	return listing("key value", []any{op.Key, redacted(op.Key, value)}), nil
}

func (s *Session) cacheTable(ctx context.Context, name string, op sql.Cache) error {
	if op.Rows != nil {
		if err := s.createView(ctx, sql.CreateView{Name: op.Table, Rows: op.Rows, Text: op.Text, Temporary: true}); err != nil {
			return err
		}
	}
	rows, err := s.CacheNode(ctx, op.Table)
	if err != nil {
		return err
	}
	if err = s.Cache(strings.Join(op.Table, "."), rows, true); err != nil || op.Lazy {
		return err
	}
	q, err := s.Analyze(name, rows)
	if err == nil {
		_, err = q.Count(ctx)
	}
	return err
}

func (s *Session) uncacheTable(ctx context.Context, op sql.Uncache) error {
	if op.Table == nil {
		s.ClearCache()
		return nil
	} else if info, err := s.Find(op.Table); err != nil || info == nil && op.IfExists {
		return err
	}
	rows, err := s.CacheNode(ctx, op.Table)
	if err == nil {
		s.Uncache(rows)
	}
	return err
}

// Columns returns the analysis of a table or a view.
func (s *Session) Columns(ctx context.Context, name sql.Name) (*Query, *TableInfo, error) {
	e, err := s.require(name)
	if err != nil {
		return nil, nil, err
	}
	rows, err := s.names(ctx).rowsOf(e)
	if err != nil {
		return nil, nil, err
	}
	q, err := s.Analyze("", rows)
	return q, &e.TableInfo, err
}

func (s *Session) describe(ctx context.Context, op sql.Describe) (_ *ast.Relation, err error) {
	var q *Query
	info := new(TableInfo)
	if op.Rows != nil {
		if q, err = s.Analyze("", op.Rows); err == nil && hasComments(op.Rows) {
			err = ast.Unsupportedf("DESCRIBE of a query on columns that have comments")
		}
	} else {
		if q, info, err = s.Columns(ctx, op.Table); err == nil && info.Comments == nil && hasComments(q.tree) {
			err = ast.Unsupportedf("DESCRIBE of a view on columns that have comments")
		}
	}
	if err != nil {
		return nil, err
	}
	var rows [][]any
	for _, f := range q.Schema {
		row := []any{f.Name, f.Type.String(), nil}
		if comment, ok := info.Comments[f.Name]; ok {
			row[2] = comment
		}
		rows = append(rows, row)
	}
	if n := len(info.PartitionBy); n > 0 {
		rows = slices.Concat(rows, [][]any{{"# Partition Information", "", ""}, {"# col_name", "data_type", "comment"}}, rows[len(rows)-n:])
	}
	return listing("col_name data_type comment?", rows...), nil
}

// hasComments reports whether a relation reads a table with comments, which Spark passes on with its columns.
func hasComments(rows *ast.Relation) bool {
	return slices.ContainsFunc(rows.Tables(), func(table source.Table) bool {
		live, ok := table.(*liveTable)
		return ok && live.commented
	})
}

// Matcher returns a test of names for a pattern such as "a*|b*". A nil pattern matches all.
func Matcher(pattern *string) func(name string) bool {
	if pattern == nil {
		return func(string) bool { return true }
	}
	var choices []*regexp.Regexp
	for choice := range strings.SplitSeq(strings.TrimSpace(*pattern), "|") {
		// As in Spark, one that is no regular expression matches nothing.
		if re, err := regexp.Compile(fmt.Sprintf("(?i)^(?:%s)$", strings.ReplaceAll(choice, "*", ".*"))); err == nil {
			choices = append(choices, re)
		}
	}
	return func(name string) bool {
		return slices.ContainsFunc(choices, func(re *regexp.Regexp) bool { return re.MatchString(name) })
	}
}

func (s *Session) show(ctx context.Context, op sql.Show) (*ast.Relation, error) {
	var rows [][]any
	matches := Matcher(op.Pattern)
	switch op.Kind {
	case "databases":
		for _, name := range s.Databases() {
			if matches(name) {
				rows = append(rows, []any{name})
			}
		}
		return listing("namespace", rows...), nil
	case "columns":
		q, _, err := s.Columns(ctx, op.In)
		if err != nil {
			return nil, err
		}
		for _, f := range q.Schema {
			rows = append(rows, []any{f.Name})
		}
		return listing("col_name", rows...), nil
	}
	tables, err := s.Tables(op.In)
	for _, t := range tables {
		if matches(t.Name) && (op.Kind == "tables" || t.Kind == View || t.Kind == Temporary) {
			rows = append(rows, []any{t.Database, strings.ToLower(t.Name), t.Kind == Temporary})
		}
	}
	return listing("namespace "+strings.TrimSuffix(op.Kind, "s")+"Name isTemporary", rows...), err
}

package session

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/datasource"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// insert writes op's rows to a table. With whole, they must have all of its columns.
func (s *Session) insert(ctx context.Context, name string, e *entry, op sql.Insert, whole bool) error {
	if e.table == nil {
		return errorf("EXPECT_TABLE_NOT_VIEW", "%q is a view, which takes no rows", e.place())
	}
	files, mode := e.table.files, format.Append
	if e.Kind == Temporary {
		files.PartitionBy = datasource.PartitionColumns(e.table.latest())
	}
	rows, err := s.assigned(op, files, whole)
	if err != nil {
		return err
	}
	if op.Overwrite {
		if mode = format.Overwrite; slices.Contains(op.Rows.Tables(), source.Table(e.table)) {
			return ast.Unsupportedf("overwriting the table %s with a query that reads it", e.place())
		} else if err := s.checkOverwrite(ctx, name, op, rows, &files); err != nil {
			return err
		}
	}
	if err = s.Write(ctx, name, rows, files, mode); err == nil {
		s.refresh(e)
	}
	return err
}

// checkOverwrite has an overwrite of one partition replace only its folder.
func (s *Session) checkOverwrite(ctx context.Context, name string, op sql.Insert, rows *ast.Relation, files *datasource.Files) error {
	fixed := 0
	for _, p := range op.Partition {
		fixed += vector.Bit(p.Value != nil)
	}
	if fixed == 0 || settings.OverwriteMode.Get(s.Settings()) == "dynamic" && fixed < len(files.PartitionBy) {
		return nil
	} else if fixed < len(files.PartitionBy) {
		return ast.Unsupportedf("overwriting with values for only some of a table's partition columns")
	}
	q, err := s.Analyze(name, ast.New(ast.Limit{Rows: ast.Int(vector.Int32, 1)}, rows))
	if err != nil {
		return err
	}
	if n, err := q.Count(ctx); err != nil {
		return err
	} else if n == 0 { // No folder would be written, and so none emptied.
		return ast.Unsupportedf("overwriting a partition with no rows")
	}
	files.Options = overlaid(files.Options, map[string]string{"partitionoverwritemode": "dynamic"})
	return nil
}

// assigned returns op's rows with a table's columns, in its order and of its types.
func (s *Session) assigned(op sql.Insert, table datasource.Files, whole bool) (*ast.Relation, error) {
	q, err := s.Analyze("", op.Rows)
	if err != nil {
		return nil, err
	}
	values := make([]*ast.Expr, len(table.Schema))
	for _, p := range op.Partition {
		if !slices.ContainsFunc(table.PartitionBy, func(key string) bool { return strings.EqualFold(key, p.Column) }) {
			return nil, errorf("NON_PARTITION_COLUMN", "the table isn't partitioned by %q", p.Column)
		}
		values[table.Schema.Index(p.Column)] = p.Value
	}
	targets, open := op.Columns, []string(nil)
	for i, f := range table.Schema {
		if values[i] == nil {
			open = append(open, f.Name)
		}
	}
	if op.ByName {
		targets = q.Schema.Names()
	} else if targets == nil {
		targets = open
	}
	if len(targets) != len(q.Schema) || whole && len(targets) != len(open) {
		return nil, errorf("INSERT_COLUMN_ARITY_MISMATCH", "the rows have the columns %q, and the table takes %q", q.Schema.Names(), open)
	}
	numbered := make([]string, len(targets))
	for i, target := range targets {
		at := table.Schema.Index(target)
		if at < 0 || values[at] != nil {
			return nil, errorf("INCOMPATIBLE_DATA_FOR_TABLE", "the column %q is given twice, or isn't among the table's %q", target, open)
		} else if err := checkAssignable(q.Schema[i].Type, table.Schema[at].Type, op.ByName || op.Columns != nil); err != nil {
			return nil, fmt.Errorf("the column %q: %w", target, err)
		}
		numbered[i] = fmt.Sprint("c", i)
		values[at] = column(numbered[i])
	}
	for i, f := range table.Schema {
		if values[i] == nil {
			values[i] = ast.Null(f.Type)
		}
		values[i] = ast.NewExpr(ast.Cast{To: f.Type}, values[i]).As(f.Name)
	}
	// A value that doesn't fit is an error with or without ANSI mode.
	rows := ast.New(ast.Under{Settings: q.Settings}, ast.New(ast.RenameAll{Names: numbered}, op.Rows))
	return ast.New(ast.Under{Settings: q.Settings.With(settings.ANSI.Name, "true")}, ast.New(ast.Project{Columns: values}, rows)), nil
}

// checkAssignable is Spark's ANSI policy for storing a value in a column.
func checkAssignable(from, to vector.Type, byName bool) error {
	switch {
	case function.Storable(from, to):
		return nil
	case !from.IsNested() || from.Kind != to.Kind || len(from.Children()) != len(to.Children()):
		return errorf("INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST", "%v can't be stored as %v without a cast", from, to)
	case byName && !slices.EqualFunc(from.Fields().Names(), to.Fields().Names(), strings.EqualFold):
		return ast.Unsupportedf("storing %v as %v by name", from, to)
	}
	for i, child := range from.Children() {
		if err := checkAssignable(child, to.Children()[i], byName); err != nil {
			return err
		}
	}
	return nil
}

package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/datasource"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
)

func filesOf(storage sql.Storage) datasource.Files {
	return datasource.Files{Format: storage.Format, Options: storage.Options, Schema: storage.Columns, PartitionBy: storage.PartitionBy}
}

// plainName keeps a table's or a database's folder inside the warehouse.
var plainName = regexp.MustCompile(`^\w+$`)

func checkPlain(name string) error {
	if !plainName.MatchString(name) {
		return errorf("INVALID_SCHEMA_OR_RELATION_NAME", "%q is no name for a table or a database; use letters, digits and _", name)
	}
	return nil
}

// newTable checks that a database can have a table or a view of that name.
func (s *Session) newTable(name sql.Name, kind Kind) (TableInfo, error) {
	p, err := placeIn(s.Database(), name)
	if err == nil && !slices.Contains(s.Databases(), p.database) {
		err = errorf("SCHEMA_NOT_FOUND", "there is no database %q", p.database)
	}
	return TableInfo{Database: p.database, Name: p.name, Kind: kind}, cmp.Or(err, checkPlain(p.name))
}

// DatabaseFolder is where a database's managed tables are.
func (s *Session) DatabaseFolder(database string) string {
	warehouse, _ := s.Get(warehouseKey)
	if warehouse = strings.TrimSuffix(warehouse, "/"); database == defaultDatabase {
		return warehouse
	}
	return warehouse + "/" + database + ".db"
}

// partitionsLast returns the columns in a table's order.
func partitionsLast(schema vector.Schema, partitionBy []string) (vector.Schema, error) {
	var keys vector.Schema
	for _, name := range partitionBy {
		at := schema.Index(name)
		if at < 0 {
			return nil, errorf("COLUMN_NOT_DEFINED_IN_TABLE", "there is no column %q to partition by; the columns are %q", name, schema.Names())
		}
		keys, schema = append(keys, schema[at]), slices.Delete(slices.Clone(schema), at, at+1)
	}
	return slices.Concat(schema, keys), nil
}

// Spark sees no such table's folders until it is repaired.
var errFoldersOfTable = ast.Unsupportedf("a partitioned table over files that are there already").Instead("read the folder, and make a view of that")

// createTable makes a table of op's rows, or of the files that are there. With overwrite, it takes the place of any other.
func (s *Session) createTable(ctx context.Context, name string, op sql.CreateTable, overwrite bool) error {
	info, err := s.newTable(op.Name, External)
	if err != nil {
		return err
	}
	e, files := &entry{TableInfo: info}, filesOf(op.Storage)
	old := s.at(e.place())
	if old != nil && op.IfNotExists {
		return nil
	} else if old != nil && (!overwrite || old.table == nil) {
		return alreadyExists(old)
	}
	if files.Options["path"] == "" {
		e.Kind, files.Paths = Managed, []string{s.DatabaseFolder(e.Database) + "/" + e.Name}
	}
	if op.Rows != nil {
		q, err := s.Analyze(name, op.Rows)
		if err != nil {
			return err
		} else if old != nil && slices.Contains(op.Rows.Tables(), source.Table(old.table)) {
			return errorf("UNSUPPORTED_OVERWRITE.TABLE", "the table %q can't be overwritten by a query that reads it", e.place())
		}
		files.Schema = q.Schema
	} else if files.Schema == nil && e.Kind == Managed {
		return errorf("UNABLE_TO_INFER_SCHEMA", "the table %q needs columns, a query or a LOCATION", e.place())
	} else if e.Kind == External && len(files.PartitionBy) > 0 {
		return errFoldersOfTable
	}
	if files.Schema, err = partitionsLast(files.Schema, files.PartitionBy); err != nil {
		return err
	} else if err = checkNames(files.Schema); err != nil {
		return err
	}
	e.PartitionBy, files.MayBeEmpty = files.PartitionBy, files.Schema != nil
	if err := s.fill(ctx, name, e, old, files, op.Rows, overwrite); err != nil {
		return err
	}
	if e.table, err = s.open(ctx, files); err != nil && op.Rows != nil {
		return failed(err)
	} else if err != nil {
		return err
	} else if op.Rows == nil && len(datasource.PartitionColumns(e.table.opened)) > len(files.PartitionBy) {
		return errFoldersOfTable
	}
	e.readsTable(op.Storage)
	if old != nil {
		s.remove(old)
	}
	return s.put(e, false)
}

// readsTable finishes an entry whose table has been opened.
func (e *entry) readsTable(storage sql.Storage) {
	e.rows, e.Comments, e.table.commented = ast.New(ast.Read{Table: e.table}), storage.Comments, len(storage.Comments) > 0
}

// fill writes a new table's first rows, if it has any. It refuses a folder that has files which are no table's.
func (s *Session) fill(ctx context.Context, name string, e, old *entry, files datasource.Files, rows *ast.Relation, overwrite bool) error {
	inPlace := old != nil && old.table.overlaps(files)
	if !inPlace && (e.Kind == Managed || rows != nil && !overwrite) {
		if taken, err := files.HasFiles(ctx, s.Settings()); err != nil {
			return err
		} else if taken {
			locations, _ := files.Locations()
			return errorf("LOCATION_ALREADY_EXISTS", "the table %q would be kept in %s, which has files; remove them, or choose another name", e.place(), locations[0])
		}
	}
	if rows == nil {
		return nil
	}
	files.Options = overlaid(files.Options, map[string]string{"partitionoverwritemode": "static"})
	err := s.Write(ctx, name, selecting(rows, files.Schema.Names()), files, format.Overwrite)
	if err == nil && old != nil && old.Kind == Managed && !inPlace {
		return failed(old.table.files.Remove(ctx, s.Settings()))
	}
	return err
}

func selecting(rows *ast.Relation, names []string) *ast.Relation {
	var columns []*ast.Expr
	for _, name := range names {
		columns = append(columns, column(name))
	}
	return ast.New(ast.Project{Columns: columns}, rows)
}

func column(name string) *ast.Expr { return ast.NewExpr(ast.Column{Parts: []string{name}}) }

// SaveAsTable is DataFrameWriter's: it makes a table of op's rows, and mode says what happens if there is one.
func (s *Session) SaveAsTable(ctx context.Context, name string, op sql.CreateTable, mode format.Mode) error {
	p, err := placeIn(s.Database(), op.Name)
	if err != nil {
		return err
	}
	old := s.at(p)
	if op.IfNotExists = mode == format.Ignore; old == nil || old.table == nil || mode != format.Append {
		return s.createTable(ctx, name, op, mode == format.Overwrite)
	}
	own, given := old.table.files, op.Storage
	if !strings.EqualFold(cmp.Or(given.Format, "parquet"), cmp.Or(own.Format, "parquet")) || !slices.EqualFunc(given.PartitionBy, own.PartitionBy, strings.EqualFold) {
		return fmt.Errorf("the table %q has the format %s and is partitioned by %q; give the same to append to it", p, cmp.Or(own.Format, "parquet"), own.PartitionBy)
	} else if len(given.Options) > 0 && !maps.Equal(given.Options, own.Options) {
		return ast.Unsupportedf("appending to a table with other options than its own")
	}
	return s.insert(ctx, name, old, sql.Insert{Rows: op.Rows, ByName: true}, true)
}

func (s *Session) drop(ctx context.Context, op sql.Drop) error {
	if op.Kind == "database" {
		return s.dropDatabase(ctx, op)
	}
	e, err := s.findIn(s.Database(), op.Name)
	switch {
	case err != nil || e == nil && op.IfExists:
		return err
	case e == nil:
		return s.notFound(op.Name)
	case e.Kind != Temporary && (e.Kind == View) != (op.Kind == "view"):
		return errorf("WRONG_COMMAND_FOR_OBJECT_TYPE", "%q is no %s", e.place(), op.Kind)
	}
	return s.discard(ctx, e)
}

// discard removes an entry, and a managed table's files.
func (s *Session) discard(ctx context.Context, e *entry) error {
	if s.remove(e); e.Kind != Managed {
		return nil
	}
	defer s.refresh(e)
	return failed(e.table.files.Remove(ctx, s.Settings()))
}

func (s *Session) truncate(ctx context.Context, name sql.Name) error {
	e, err := s.require(name)
	if err != nil {
		return err
	} else if e.Kind != Managed {
		return fmt.Errorf("only a managed table can be truncated, which %q isn't", e.place())
	}
	defer s.refresh(e)
	return failed(e.table.files.Remove(ctx, s.Settings()))
}

func (s *Session) refresh(e *entry) {
	e.table.refresh()
	s.refreshCaches(func(t *liveTable) bool { return t == e.table })
}

func (s *Session) refreshTable(ctx context.Context, name sql.Name) error {
	rows, err := s.Table(ctx, name)
	if err != nil {
		return err
	}
	for _, table := range rows.Tables() {
		if live, ok := table.(*liveTable); ok {
			s.refresh(&entry{table: live})
		}
	}
	return nil
}

func (s *Session) createDatabase(op sql.CreateDatabase) error {
	name, err := databaseOf(op.Name)
	if err = cmp.Or(err, checkPlain(name)); err != nil {
		return err
	}
	c := s.app.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.databases[name] == nil {
		c.databases[name] = map[string]*entry{}
	} else if !op.IfNotExists {
		return errorf("SCHEMA_ALREADY_EXISTS", "there is a database %q already", name)
	}
	return nil
}

func (s *Session) dropDatabase(ctx context.Context, op sql.Drop) error {
	name, err := databaseOf(op.Name)
	if err != nil {
		return err
	} else if name == defaultDatabase || name == globalDatabase {
		return errorf("UNSUPPORTED_FEATURE.DROP_DATABASE", "the database %q can't be dropped", name)
	} else if op.IfExists && !slices.Contains(s.Databases(), name) {
		return nil
	}
	var had []*entry
	err = s.within(name, func(entries map[string]*entry) error {
		if had = slices.Collect(maps.Values(entries)); len(had) > 0 && !op.Cascade {
			return errorf("SCHEMA_NOT_EMPTY", "the database %q has tables; drop them first, or add CASCADE", name)
		}
		delete(s.app.catalog.databases, name)
		return nil
	})
	if err != nil {
		return err
	}
	for _, e := range had {
		err = errors.Join(err, s.discard(ctx, e))
	}
	return err
}

func (s *Session) use(database sql.Name) error {
	if len(database) == 1 && strings.EqualFold(database[0], Catalog) {
		return nil
	}
	name, err := databaseOf(database)
	if err != nil {
		return err
	} else if !slices.Contains(s.Databases(), name) {
		return errorf("SCHEMA_NOT_FOUND", "there is no database %q", name)
	}
	return s.Set(databaseKey, name)
}

package translate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/connect/datatype"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/datasource"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/session"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/proto/spark"
)

// The columns of the catalog's answers.
const (
	textColumn      = "value string"
	flagColumn      = "value boolean"
	databaseColumns = "name string, catalog string, description string, locationUri string"
	tableColumns    = "name string, catalog string, namespace array<string>, description string, tableType string, isTemporary boolean"
	columnColumns   = "name string, description string, dataType string, nullable boolean, isPartition boolean, isBucket boolean, isCluster boolean"
)

func parseName(text string) sql.Name { return must(sql.ParseName(text)) }

func qualified(m *spark.Named) sql.Name {
	if m.Database != nil {
		return sql.Name{*m.Database, m.Name}
	}
	return parseName(m.Name)
}

// catalog carries out a call of spark.catalog, which a client sends as a relation.
func (r *Request) catalog(m *spark.Catalog) *ast.Relation {
	s := r.session
	switch kind := m.Kind.(type) {
	case *spark.Catalog_CurrentCatalog:
		return r.answer(textColumn, []any{session.Catalog})
	case *spark.Catalog_ListCatalogs:
		names := matching([]string{session.Catalog}, kind.ListCatalogs.Pattern)
		return r.answer("name string, description string", each(names, func(name string) []any { return []any{name, nil} })...)
	case *spark.Catalog_CurrentDatabase:
		return r.answer(textColumn, []any{s.Database()})
	case *spark.Catalog_ListDatabases:
		return r.answer(databaseColumns, each(matching(s.Databases(), kind.ListDatabases.Pattern), r.databaseRow)...)
	case *spark.Catalog_GetDatabase:
		name := r.database(kind.GetDatabase.Value)
		require(name != "", "there is no database %q (SCHEMA_NOT_FOUND)", kind.GetDatabase.Value)
		return r.answer(databaseColumns, r.databaseRow(name))
	case *spark.Catalog_DatabaseExists:
		return r.answer(flagColumn, []any{r.database(kind.DatabaseExists.Value) != ""})
	case *spark.Catalog_ListTables:
		return r.listTables(kind.ListTables)
	case *spark.Catalog_GetTable:
		info := must(s.Find(qualified(kind.GetTable)))
		require(info != nil, "there is no table or view %q (TABLE_OR_VIEW_NOT_FOUND)", kind.GetTable.Name)
		return r.answer(tableColumns, tableRow(*info))
	case *spark.Catalog_TableExists:
		return r.answer(flagColumn, []any{must(s.Find(qualified(kind.TableExists))) != nil})
	case *spark.Catalog_ListColumns:
		return r.listColumns(qualified(kind.ListColumns))
	case *spark.Catalog_FunctionExists:
		return r.answer(flagColumn, []any{r.hasFunction(qualified(kind.FunctionExists))})
	case *spark.Catalog_IsCached:
		return r.answer(flagColumn, []any{s.IsCached(must(s.CacheNode(r.ctx, parseName(kind.IsCached.Value))))})
	case *spark.Catalog_DropTempView:
		return r.answer(flagColumn, []any{s.DropView(kind.DropTempView.Value, false)})
	case *spark.Catalog_DropGlobalTempView:
		return r.answer(flagColumn, []any{s.DropView(kind.DropGlobalTempView.Value, true)})
	case *spark.Catalog_CreateTable:
		return r.createTable(kind.CreateTable)
	case *spark.Catalog_CreateExternalTable:
		t := kind.CreateExternalTable
		return r.createTable(&spark.CreateTable{Name: t.Name, Path: t.Path, Format: t.Format, Schema: t.Schema, Options: t.Options})

	case *spark.Catalog_SetCurrentCatalog:
		name := kind.SetCurrentCatalog.Value
		require(strings.EqualFold(name, session.Catalog), "there is no catalog %q (CATALOG_NOT_FOUND)", name)
	case *spark.Catalog_CacheTable:
		r.cache(kind.CacheTable.Name, must(s.CacheNode(r.ctx, parseName(kind.CacheTable.Name))), kind.CacheTable.Level)
	case *spark.Catalog_RefreshByPath:
		s.RefreshByPath(datasource.Files{Paths: []string{kind.RefreshByPath.Value}})
	default:
		r.execute(statementOf(m))
	}
	return r.answer("")
}

// statementOf returns the SQL that does what a call does.
func statementOf(m *spark.Catalog) sql.Statement {
	drop := func(kind string, m *spark.DropNamed) sql.Drop {
		return sql.Drop{Kind: kind, Name: parseName(m.Name), IfExists: m.IfExists, Cascade: m.Force}
	}
	switch kind := m.Kind.(type) {
	case *spark.Catalog_SetCurrentDatabase:
		return sql.Use{Database: parseName(kind.SetCurrentDatabase.Value)}
	case *spark.Catalog_CreateDatabase:
		return sql.CreateDatabase{Name: parseName(kind.CreateDatabase.Name), IfNotExists: kind.CreateDatabase.IfNotExists}
	case *spark.Catalog_DropDatabase:
		return drop("database", kind.DropDatabase)
	case *spark.Catalog_DropTable:
		return drop("table", kind.DropTable)
	case *spark.Catalog_DropView:
		return drop("view", kind.DropView)
	case *spark.Catalog_TruncateTable:
		return sql.Truncate{Table: parseName(kind.TruncateTable.Value)}
	case *spark.Catalog_RefreshTable:
		return sql.Refresh{Table: parseName(kind.RefreshTable.Value)}
	case *spark.Catalog_UncacheTable:
		return sql.Uncache{Table: parseName(kind.UncacheTable.Value)}
	case *spark.Catalog_ClearCache:
		return sql.Uncache{}
	}
	panic(unsupported("catalog's call", m))
}

func matching(names []string, pattern *string) []string {
	matches := session.Matcher(pattern)
	return slices.DeleteFunc(names, func(name string) bool { return !matches(name) })
}

// database returns a database's own name, or "" if there is no such database.
func (r *Request) database(text string) string {
	name := strings.TrimPrefix(strings.ToLower(strings.Join(parseName(text), ".")), session.Catalog+".")
	if !slices.Contains(r.session.Databases(), name) {
		return ""
	}
	return name
}

func (r *Request) databaseRow(name string) []any {
	location := must(datasource.Files{Paths: []string{r.session.DatabaseFolder(name)}}.Locations())[0]
	if strings.HasPrefix(location, "/") {
		location = "file:" + location
	}
	if name == "default" {
		return []any{name, session.Catalog, "default database", location}
	}
	return []any{name, session.Catalog, "", location}
}

func tableRow(t session.TableInfo) []any {
	var catalog any
	namespace := []any{}
	if t.Kind != session.Temporary {
		catalog = session.Catalog
	}
	if t.Database != "" {
		namespace = []any{t.Database}
	}
	return []any{t.Name, catalog, namespace, nil, string(t.Kind), t.Kind == session.Temporary}
}

func (r *Request) listTables(m *spark.Listing) *ast.Relation {
	var database sql.Name
	if m.Database != nil {
		database = parseName(*m.Database)
	}
	matches := session.Matcher(m.Pattern)
	tables := slices.DeleteFunc(must(r.session.Tables(database)), func(t session.TableInfo) bool { return !matches(t.Name) })
	return r.answer(tableColumns, each(tables, tableRow)...)
}

func (r *Request) listColumns(table sql.Name) *ast.Relation {
	q, info, err := r.session.Columns(r.ctx, table)
	check(err)
	var rows [][]any
	for i, f := range q.Schema {
		partitions := slices.ContainsFunc(info.PartitionBy, func(key string) bool { return strings.EqualFold(key, f.Name) })
		rows = append(rows, []any{f.Name, nil, f.Type.String(), q.Nullable[i], partitions, false, false})
	}
	return r.answer(columnColumns, rows...)
}

// hasFunction refuses a name that may be one of Spark's own functions. No database has any.
func (r *Request) hasFunction(name sql.Name) bool {
	if len(name) == 1 && r.session.Function(name[0]) == nil {
		must(function.Lookup(name[0]))
	}
	return len(name) == 1
}

// createTable is remembered, since its frame is the table's rows, and using it again must not make the table again.
func (r *Request) createTable(m *spark.CreateTable) *ast.Relation {
	refuseIf(m.GetDescription() != "", "a table's description")
	op := sql.CreateTable{Name: parseName(m.Name), Storage: sql.Storage{Format: cmp.Or(m.GetFormat(), "parquet"), Options: storageOptions(m.Options, m.Path)}}
	if m.Schema != nil {
		op.Storage.Columns = toSchema(must(datatype.Of(m.Schema))).Schema
	}
	r.execute(op)
	r.keep(0)
	r.bind()
	return must(r.session.Table(r.ctx, op.Name))
}

// storageOptions returns options as an sql.Storage has them.
func storageOptions(given map[string]string, path *string) map[string]string {
	options := map[string]string{}
	for key, value := range given {
		options[strings.ToLower(key)] = value
	}
	if path != nil {
		options["path"] = *path
	}
	return options
}

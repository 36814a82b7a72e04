package session

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/datasource"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// names is the sql.Catalog of one text. It notes what that uses.
type names struct {
	ctx      context.Context
	session  *Session
	database string
	inside   []place // the views that are being read, the outermost first
	used     []use
}

type use struct {
	name sql.Name
	rows *ast.Relation
}

func (s *Session) names(ctx context.Context) *names {
	return &names{ctx: ctx, session: s, database: s.Database()}
}

// Parser reads SQL with the session's names and settings.
func (s *Session) Parser(ctx context.Context, site ast.Site) sql.Parser {
	return sql.Parser{Catalog: s.names(ctx), Settings: s.Settings(), Variables: s.Shown(), Site: site}
}

// Table returns the rows of a table or a view, under its name.
func (s *Session) Table(ctx context.Context, name sql.Name) (*ast.Relation, error) {
	return s.names(ctx).Table(name)
}

// The formats that can come before a path in SQL. Those that the engine lacks are then unsupported, and not missing tables.
var formatNames = []string{"parquet", "csv", "json", "text", "orc", "avro", "xml", "delta", "iceberg", "binaryfile"}

func (n *names) Table(name sql.Name) (*ast.Relation, error) {
	e, err := n.session.findIn(n.database, name)
	switch {
	case err != nil:
		return nil, err
	case e == nil && len(name) == 2 && slices.Contains(formatNames, strings.ToLower(name[0])):
		op, err := n.session.Read(n.ctx, datasource.Files{Format: name[0], Paths: name[1:]})
		return ast.New(op), err
	case e == nil:
		return nil, n.session.notFound(name)
	}
	rows, err := n.rowsOf(e)
	if err != nil {
		return nil, err
	}
	n.used = append(n.used, use{name, rows})
	as := ast.As{Alias: name[len(name)-1]}
	if e.Kind != Temporary {
		as.Namespace = []string{Catalog, e.Database}
	} else if e.Database != "" {
		as.Namespace = []string{e.Database}
	}
	return ast.New(as, rows), nil
}

func (n *names) Function(name sql.Name, args []*ast.Expr) *ast.Expr {
	if f := n.session.Function(name[0]); f != nil && len(name) == 1 {
		return f(args)
	}
	return nil
}

// definition is a view that was made in SQL. As in Spark, it reads whatever its names mean when it is used. Its tree
// stays the same node while they mean the same, so that it can be cached.
type definition struct {
	text     string
	settings settings.Values
	columns  []string
	schema   vector.Schema

	mu   sync.Mutex
	used []use
	rows *ast.Relation
}

// mostNestedViews is Spark's spark.sql.view.maxNestedViewDepth.
const mostNestedViews = 100

func (n *names) rowsOf(e *entry) (*ast.Relation, error) {
	if slices.Contains(n.inside, e.place()) {
		return nil, errorf("RECURSIVE_VIEW", "the view %q would read itself", e.place())
	} else if len(n.inside) > mostNestedViews {
		return nil, errorf("VIEW_EXCEED_MAX_NESTED_DEPTH", "views may be nested at most %d deep", mostNestedViews)
	}
	d := e.definition
	if d == nil {
		return e.rows, nil
	}
	inner := &names{ctx: n.ctx, session: n.session, database: cmp.Or(d.settings[databaseKey], defaultDatabase), inside: append(slices.Clip(n.inside), e.place())}
	d.mu.Lock()
	used, rows := d.used, d.rows
	d.mu.Unlock()
	if rows != nil && !slices.ContainsFunc(used, inner.hasChanged) {
		return rows, nil
	}
	rows, schema, err := d.read(inner)
	if err != nil {
		return nil, err
	} else if d.schema != nil && !vector.Struct(schema...).Equal(vector.Struct(d.schema...)) {
		return nil, ast.Unsupportedf("a view, %s, whose columns have changed from %v to %v since it was made,", e.place(), d.schema, schema).Instead("make it again")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.used, d.rows = inner.used, rows; d.schema == nil { // Nobody else has the view yet.
		d.schema = schema
	}
	return rows, nil
}

func (n *names) hasChanged(u use) bool {
	e, _ := n.session.findIn(n.database, u.name) // What goes wrong is reported when the text is read again.
	if e == nil {
		return true
	}
	rows, _ := n.rowsOf(e)
	return rows != u.rows
}

func (d *definition) read(n *names) (*ast.Relation, vector.Schema, error) {
	statement, err := sql.Parser{Catalog: n, Settings: d.settings}.Statement(d.text)
	if err != nil {
		return nil, nil, err
	}
	rows := statement.(sql.Query).Rows
	if d.columns != nil {
		rows = ast.New(ast.RenameAll{Names: d.columns}, rows)
	}
	rows = ast.New(ast.Under{Settings: d.settings}, rows)
	q, err := n.session.Analyze("", rows)
	if err != nil {
		return nil, nil, err
	}
	return rows, q.Schema, checkNames(q.Schema)
}

func checkNames(schema vector.Schema) error {
	for i, f := range schema {
		if schema.Index(f.Name) != i {
			return errorf("COLUMN_ALREADY_EXISTS", "two columns are named %q; rename one", f.Name)
		}
	}
	return nil
}

// createView makes a view of op's Text, or else of its Storage or its Rows.
func (s *Session) createView(ctx context.Context, op sql.CreateView) (err error) {
	e := &entry{TableInfo: TableInfo{Name: op.Name[len(op.Name)-1], Kind: Temporary}}
	switch {
	case (op.Temporary || op.Global) && len(op.Name) > 1:
		return errorf("TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS", "a temporary view's name has one part, unlike %q", strings.Join(op.Name, "."))
	case op.Global:
		e.Database = globalDatabase
	case !op.Temporary:
		if e.TableInfo, err = s.newTable(op.Name, View); err != nil {
			return err
		}
	}
	if op.IfNotExists && s.at(e.place()) != nil {
		return nil
	}
	switch {
	case op.Storage != nil && op.Storage.Options["path"] == "":
		return ast.Unsupportedf("a view of files that has no path")
	case op.Storage != nil:
		if e.table, err = s.open(ctx, filesOf(*op.Storage)); err == nil {
			e.readsTable(*op.Storage)
		}
	case op.Text != "":
		e.definition = &definition{text: op.Text, settings: s.Settings(), columns: op.Columns}
		if _, err = s.names(ctx).rowsOf(e); err == nil && e.Kind == View {
			err = s.checkLasting(e.definition.used)
		}
	default:
		e.rows = ast.New(ast.Under{Settings: s.Settings()}, op.Rows)
		_, err = s.Analyze("", e.rows)
	}
	if err != nil {
		return err
	}
	return s.put(e, op.Replace)
}

func (s *Session) checkLasting(used []use) error {
	for _, u := range used {
		if info, _ := s.Find(u.name); info != nil && info.Kind == Temporary {
			return errorf("INVALID_TEMP_OBJ_REFERENCE", "a view that isn't temporary can't read %q, which is", info.Name)
		}
	}
	return nil
}

// DropView removes a temporary view, or a global one, and frees its cache. It reports whether there was one.
func (s *Session) DropView(name string, global bool) bool {
	p := place{name: strings.ToLower(name)}
	if global {
		p.database = globalDatabase
	}
	e := s.at(p)
	if e != nil {
		s.remove(e)
	}
	return e != nil
}

func (s *Session) remove(e *entry) {
	_ = s.within(e.Database, func(entries map[string]*entry) error { // Its database may have gone first.
		delete(entries, e.place().name)
		return nil
	})
	if d := e.definition; d != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		s.Uncache(d.rows)
	} else {
		s.Uncache(cachedAs(e.rows))
	}
}

// cachedAs returns the node by which a view is cached. A view of a frame shares that frame's cache.
func cachedAs(rows *ast.Relation) *ast.Relation {
	if _, ok := rows.Op.(ast.Under); ok {
		return rows.Inputs[0]
	}
	return rows
}

// CacheNode returns the relation to give Cache, Uncache or IsCached for a table or a view.
func (s *Session) CacheNode(ctx context.Context, name sql.Name) (*ast.Relation, error) {
	e, err := s.require(name)
	if err != nil {
		return nil, err
	} else if e.definition != nil {
		return s.names(ctx).rowsOf(e)
	}
	return cachedAs(e.rows), nil
}

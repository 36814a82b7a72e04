package session

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/sql"
	"github.com/bobbin/bobbin/internal/conf"
)

// The names that every application has.
const (
	Catalog         = "spark_catalog"
	defaultDatabase = "default"
	globalDatabase  = "global_temp"
)

// errorf makes an error that names Spark's class for it, as the engine's do.
func errorf(class, format string, args ...any) error {
	return fmt.Errorf("%s (%s)", fmt.Sprintf(format, args...), class)
}

// catalog is an application's databases. Like Spark's without Hive, it is in memory and ends with the application.
type catalog struct {
	mu        sync.Mutex
	databases map[string]map[string]*entry
}

func newCatalog() *catalog {
	return &catalog{databases: map[string]map[string]*entry{defaultDatabase: {}, globalDatabase: {}}}
}

// entry is a table or a view. Only a view's definition changes, under its own lock.
type entry struct {
	TableInfo
	rows       *ast.Relation // unless it has a definition
	table      *liveTable    // unless it is a view of a query
	definition *definition
}

// TableInfo describes a table or a view.
type TableInfo struct {
	Database    string // empty for a session's own view
	Name        string
	Kind        Kind
	PartitionBy []string
	Comments    map[string]string // by the names of columns
}

// Kind says how a table or a view is kept, in Spark's words.
type Kind string

// The kinds of table and view.
const (
	Temporary Kind = "TEMPORARY"
	View      Kind = "VIEW"
	Managed   Kind = "MANAGED" // its files go when it does
	External  Kind = "EXTERNAL"
)

func (c *catalog) holds(tree *ast.Relation) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entries := range c.databases {
		for _, e := range entries {
			if e.rows == tree {
				return true
			}
		}
	}
	return false
}

// place is where a name is, or would be, kept. Its database is empty for a session's own view.
type place struct{ database, name string }

func (p place) String() string { return strings.TrimPrefix(p.database+"."+p.name, ".") }

// within runs do on the entries of a database, under their lock.
func (s *Session) within(database string, do func(entries map[string]*entry) error) error {
	if database == "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		return do(s.views)
	}
	c := s.app.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.databases[database] == nil {
		return errorf("SCHEMA_NOT_FOUND", "there is no database %q", database)
	}
	return do(c.databases[database])
}

// databaseOf reads a database's name, which may follow the catalog's.
func databaseOf(name sql.Name) (string, error) {
	if len(name) == 2 && strings.EqualFold(name[0], Catalog) {
		name = name[1:]
	}
	if len(name) != 1 {
		return "", ast.Unsupportedf("the catalog or namespace %q", strings.Join(name, "."))
	}
	return strings.ToLower(name[0]), nil
}

// placeIn returns where a table of that name belongs, when current is the current database.
func placeIn(current string, name sql.Name) (p place, err error) {
	last := len(name) - 1
	if p = (place{current, strings.ToLower(name[last])}); last > 0 {
		p.database, err = databaseOf(name[:last])
	}
	return p, err
}

func (s *Session) at(p place) (found *entry) {
	_ = s.within(p.database, func(entries map[string]*entry) error { // A database that isn't there has nothing.
		found = entries[p.name]
		return nil
	})
	return found
}

// findIn returns nil if there is no such table or view. A temporary view comes before a table of its name.
func (s *Session) findIn(current string, name sql.Name) (*entry, error) {
	if view := s.at(place{"", strings.ToLower(name[0])}); view != nil && len(name) == 1 {
		return view, nil
	}
	p, err := placeIn(current, name)
	return s.at(p), err
}

func (s *Session) require(name sql.Name) (*entry, error) {
	e, err := s.findIn(s.Database(), name)
	if e == nil && err == nil {
		err = s.notFound(name)
	}
	return e, err
}

func (s *Session) notFound(name sql.Name) error {
	var known []string
	for _, database := range []string{"", s.Database()} {
		_ = s.within(database, func(entries map[string]*entry) error { // A database that isn't there has nothing.
			known = slices.AppendSeq(known, maps.Keys(entries))
			return nil
		})
	}
	text, hint := strings.Join(name, "."), ""
	if nearest := conf.Nearest(text, known); nearest != "" {
		hint = fmt.Sprintf("; did you mean %q?", nearest)
	}
	return errorf("TABLE_OR_VIEW_NOT_FOUND", "there is no table or view %q%s", text, hint)
}

func (e *entry) place() place { return place{e.Database, strings.ToLower(e.Name)} }

func alreadyExists(e *entry) error {
	if e.Kind == Temporary {
		return errorf("TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", "there is a temporary view %q already", e.place())
	}
	return errorf("TABLE_OR_VIEW_ALREADY_EXISTS", "there is a table or view %q already", e.place())
}

func (s *Session) put(e *entry, replace bool) error {
	return s.within(e.Database, func(entries map[string]*entry) error {
		if old := entries[e.place().name]; old != nil && (!replace || old.Kind != e.Kind) {
			return alreadyExists(old)
		}
		entries[e.place().name] = e
		return nil
	})
}

// Find describes a table or a view, or returns nil if there is none.
func (s *Session) Find(name sql.Name) (*TableInfo, error) {
	e, err := s.findIn(s.Database(), name)
	if e == nil {
		return nil, err
	}
	return &e.TableInfo, nil
}

// Tables lists the tables and views of a database, or of the current one if it is nil, and then the session's own views.
func (s *Session) Tables(database sql.Name) (tables []TableInfo, err error) {
	in := s.Database()
	if database != nil {
		if in, err = databaseOf(database); err != nil {
			return nil, err
		}
	}
	list := func(entries map[string]*entry) error {
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			tables = append(tables, entries[name].TableInfo)
		}
		return nil
	}
	if err = s.within(in, list); err == nil {
		err = s.within("", list)
	}
	return tables, err
}

// Databases lists their names in order.
func (s *Session) Databases() []string {
	c := s.app.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.databases)), func(name string) bool { return name == globalDatabase })
}

// Database is the current one.
func (s *Session) Database() string { return cmp.Or(s.Settings()[databaseKey], defaultDatabase) }

// Register gives SQL a function, in place of any other of that name.
func (s *Session) Register(name string, f Function) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.functions[strings.ToLower(name)] = f
}

// Function returns one that was registered, or nil.
func (s *Session) Function(name string) Function {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.functions[strings.ToLower(name)]
}

// Functions lists the names of those that were registered.
func (s *Session) Functions() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.functions))
}

package session

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/datasource"
	"github.com/bobbin/bobbin/appmaster/internal/engine/format"
)

// liveTable is files that can be listed again, so that trees which read them see what a session has written since.
// Its schema stays.
type liveTable struct {
	files     datasource.Files
	commented bool // see TableInfo.Comments

	mu     sync.Mutex
	opened source.Table
	stale  bool
}

func (s *Session) open(ctx context.Context, files datasource.Files) (*liveTable, error) {
	if err := s.checkSettings(s.Settings()); err != nil {
		return nil, err
	}
	engine, err := s.Engine()
	if err != nil {
		return nil, err
	}
	opened, err := files.Open(ctx, engine)
	if err != nil {
		return nil, err
	}
	files.Schema, files.MayBeEmpty = opened.Schema(), true
	return &liveTable{files: files, opened: opened}, nil
}

func (t *liveTable) latest() source.Table {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.opened
}

func (t *liveTable) refresh() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stale = true
}

func (t *liveTable) String() string        { return t.latest().String() }
func (t *liveTable) Schema() vector.Schema { return t.files.Schema }
func (t *liveTable) Stats() source.Stats   { return t.latest().Stats() }

func (t *liveTable) Plan(ctx context.Context, cluster source.Cluster, request source.Request) (source.Scan, error) {
	opened, err := t.current(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return opened.Plan(ctx, cluster, request)
}

func (t *liveTable) current(ctx context.Context, cluster source.Cluster) (source.Table, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stale {
		opened, err := t.files.Open(ctx, cluster)
		if err != nil {
			return nil, err
		} else if !vector.Struct(opened.Schema()...).Equal(vector.Struct(t.files.Schema...)) {
			return nil, errorf("INCOMPATIBLE_DATA_FOR_TABLE", "%v has the columns %v now, and had %v; read it again", opened, opened.Schema(), t.files.Schema)
		}
		t.opened, t.stale = opened, false
	}
	return t.opened, nil
}

// overlaps reports whether a write to some files can change these.
func (t *liveTable) overlaps(written datasource.Files) bool {
	own, _ := t.files.Locations() // Both have been opened.
	others, _ := written.Locations()
	return slices.ContainsFunc(own, func(a string) bool {
		return slices.ContainsFunc(others, func(b string) bool { return strings.HasPrefix(a+"/", b+"/") })
	})
}

// Read lists some files and finds their schema.
func (s *Session) Read(ctx context.Context, files datasource.Files) (ast.Op, error) {
	table, err := s.open(ctx, files)
	return ast.Read{Table: table}, err
}

// Write saves a query's rows as files. As in Spark, caches of those files are then filled anew.
func (s *Session) Write(ctx context.Context, name string, rows *ast.Relation, to datasource.Files, mode format.Mode) error {
	q, err := s.Analyze(name, rows)
	if err != nil {
		return err
	}
	sink, err := to.Sink(q.Schema, mode, q.Inputs(), q.Settings)
	if err != nil {
		return err
	}
	if err = q.Save(ctx, sink); err == nil {
		s.RefreshByPath(to)
	}
	return err
}

// RefreshByPath has the caches that read some files list them again.
func (s *Session) RefreshByPath(files datasource.Files) {
	s.refreshCaches(func(t *liveTable) bool { return t.overlaps(files) })
}

package session

import (
	"maps"
	"sync"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/task"
)

// caches is the relations that an application has cached.
type caches struct {
	mu    sync.Mutex
	trees map[*ast.Relation]cache
}

type cache struct {
	name  string
	disk  bool
	owner *Session
}

// Cache has executors keep a relation's rows once an action has computed them. With disk, what doesn't fit in memory goes there.
func (s *Session) Cache(name string, tree *ast.Relation, disk bool) error {
	engine, err := s.Engine()
	if err != nil {
		return err
	}
	c := &s.app.caches
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.trees == nil {
		c.trees = map[*ast.Relation]cache{}
	}
	if _, cached := c.trees[tree]; !cached {
		c.trees[tree] = cache{name, disk, s}
		s.app.analyzer.Cache(tree, disk, func() task.Dataset { return engine.NewDataset(name) })
	}
	return nil
}

// IsCached reports whether Cache holds for a relation.
func (s *Session) IsCached(tree *ast.Relation) bool { return s.app.analyzer.IsCached(tree) }

// Uncache frees what Cache has kept of a relation, if anything.
func (s *Session) Uncache(tree *ast.Relation) {
	c := &s.app.caches
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.trees, tree)
	if dataset, cached := s.app.analyzer.Uncache(tree); cached {
		engine, _ := s.Engine() // Cache has started it.
		engine.Uncache(dataset)
	}
}

func (c *caches) all() map[*ast.Relation]cache {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.trees)
}

// ClearCache frees all of the application's caches.
func (s *Session) ClearCache() {
	for tree := range s.app.caches.all() {
		s.Uncache(tree)
	}
}

// Close frees the caches that the session made, other than those of tables and global views, which others may use.
func (s *Session) Close() {
	for tree, c := range s.app.caches.all() {
		if c.owner == s && !s.app.catalog.holds(tree) {
			s.Uncache(tree)
		}
	}
}

// refreshCaches empties the caches that read some tables, and has those listed again.
func (s *Session) refreshCaches(changed func(*liveTable) bool) {
	for tree, c := range s.app.caches.all() {
		stale := false
		for _, table := range tree.Tables() {
			if live, ok := table.(*liveTable); ok && changed(live) {
				live.refresh()
				stale = true
			}
		}
		if stale {
			s.Uncache(tree)
			_ = c.owner.Cache(c.name, tree, c.disk) // Only starting the engine can fail.
		}
	}
}

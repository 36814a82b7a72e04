package session

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/analyzer"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/datasource"
)

// What another engine must know to take a session's place.

// Entry is a table or a view.
type Entry struct {
	TableInfo
	Files *datasource.Files // of a table, with its schema
}

func (s *Session) entries() (all []*entry) {
	for _, database := range append(s.Databases(), globalDatabase, "") {
		_ = s.within(database, func(entries map[string]*entry) error { // A database that has just gone has nothing.
			for _, name := range slices.Sorted(maps.Keys(entries)) {
				all = append(all, entries[name])
			}
			return nil
		})
	}
	return all
}

// Entries lists the application's tables and views, and the session's own.
func (s *Session) Entries() (list []Entry) {
	for _, e := range s.entries() {
		if list = append(list, Entry{TableInfo: e.TableInfo}); e.Kind == Managed || e.Kind == External {
			list[len(list)-1].Files = new(e.table.files)
		}
	}
	return list
}

// Caches lists the relations that the application has cached.
func (s *Session) Caches() []*ast.Relation { return slices.Collect(maps.Keys(s.app.caches.all())) }

// readsClock finds the functions that analysis has turned into constants.
var readsClock = regexp.MustCompile(`\b(current_(timestamp|date|time)|curdate|now|localtimestamp)\b|\bunix_timestamp\(\)`)

// CheckRecomputable fails if making the session's views and caches anew might give other rows than they have. used
// says which caches may have been read.
func (s *Session) CheckRecomputable(ctx context.Context, used func(*ast.Relation) bool) error {
	for tree, c := range s.app.caches.all() {
		if !used(tree) {
			continue
		}
		result, err := analyzer.New(c.owner.Settings()).Analyze(tree)
		if err != nil || !result.Root.Repeatable() || readsClock.MatchString(ast.Format(tree)) {
			return fmt.Errorf("a cache that has been used (%s) depends on chance, the time or the order of rows, and would have other rows there", c.name)
		} else if err := s.checkUnchanged(ctx, tree); err != nil {
			return fmt.Errorf("a cache (%s) %w", c.name, err)
		}
	}
	for _, e := range s.entries() {
		if e.Kind == Temporary && e.rows != nil {
			if err := s.checkUnchanged(ctx, e.rows); err != nil {
				return fmt.Errorf("the view %q %w", e.place(), err)
			}
		}
	}
	return nil
}

// checkUnchanged lists a tree's files again, unless its next use would.
func (s *Session) checkUnchanged(ctx context.Context, tree *ast.Relation) error {
	for _, table := range tree.Tables() {
		live, ok := table.(*liveTable)
		if !ok {
			continue
		}
		live.mu.Lock()
		before, stale := live.opened, live.stale
		live.mu.Unlock()
		if stale {
			continue
		}
		engine, err := s.Engine()
		if err != nil {
			return err
		}
		if now, err := live.files.Open(ctx, engine); err != nil || now.Stats().Bytes != before.Stats().Bytes {
			return fmt.Errorf("has the files that %v had before it was written to", before)
		}
	}
	return nil
}

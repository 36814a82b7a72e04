package analyzer

import (
	"slices"
	"sync"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/plan"
)

// reuse is a later use of a relation.
func (a *analysis) reuse(first *relation) (*relation, error) {
	a.applied[ruleReuse]++
	// Of the hidden fields that came from one, as in a self-join, one is enough. All would double with each round of a loop.
	seen := map[*field]bool{}
	hidden := slices.DeleteFunc(slices.Clone(first.hidden), func(f *field) bool {
		again := seen[f.origin] && !f.joinKey
		seen[f.origin] = true
		return again
	})
	columns := expr.Columns(columnsOf(slices.Concat(first.fields, hidden))...)
	r := first.through(plan.New(plan.Reuse{Columns: columns}, plan.ColumnsFor(columns...), first.node), columns, hidden)
	return r, first.tree.Site.Blame(a.count(r))
}

// cache is what is known of a cached relation.
type cache struct {
	op plan.Cached

	analyse  sync.Once
	relation *relation
	keys     []*field // the hidden fields that are kept too
	err      error
}

// readCache is a use of a cached relation.
func (a *analysis) readCache(tree *ast.Relation, c *cache) (*relation, error) {
	a.applied[ruleReadCache]++
	c.analyse.Do(func() {
		own := a.start()
		own.now, own.applied = a.now, a.applied
		if c.relation, c.err = own.afresh(tree); c.err == nil {
			c.keys = slices.DeleteFunc(slices.Clone(c.relation.hidden), func(f *field) bool { return !f.joinKey })
			c.op.Body = plan.NewBody(c.relation.node, expr.Columns(columnsOf(slices.Concat(c.relation.fields, c.keys))...))
		}
	})
	if c.err != nil {
		return nil, c.err
	}
	columns := c.op.Body.Columns
	return c.relation.through(plan.New(c.op, plan.ColumnsFor(columns...)), columns, c.keys), nil
}

// through returns r as seen through a node that makes a column for each of these.
func (r *relation) through(node *plan.Node, columns []*expr.Expr, hidden []*field) *relation {
	seen := &relation{node: node, tree: r.tree, from: []*relation{r}, moved: map[expr.ID]*expr.Expr{}}
	for i, column := range columns {
		seen.moved[column.ID] = node.Made[i]
	}
	move := func(f *field) { f.column = seen.moved[f.column.ID] }
	seen.fields, seen.hidden = changed(r.fields, move), changed(hidden, move)
	return seen
}

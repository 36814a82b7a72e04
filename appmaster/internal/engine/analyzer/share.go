package analyzer

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// reuse is a later use of a relation.
func (a *analysis) reuse(first *relation) (*relation, error) {
	a.applied[ruleReuse]++
	hidden := withoutRepeats(first.hidden)
	columns := expr.Columns(columnsOf(slices.Concat(first.fields, matching(hidden, func(f *field) bool { return f.uncached == nil })))...)
	r := first.through(plan.New(plan.Reuse{Columns: columns}, plan.ColumnsFor(columns...), first.node), columns, hidden)
	return r, first.tree.Site.Blame(a.count(r))
}

// withoutRepeats keeps one of the hidden fields that no name tells apart, as those of a self-join. All of them would
// double with each round of a loop.
func withoutRepeats(hidden []*field) []*field {
	type name struct {
		origin    *field
		qualifier string
		joinKey   bool
	}
	seen := map[name]bool{}
	return matching(hidden, func(f *field) bool {
		own := name{f.origin, strings.Join(f.qualifier, "."), f.joinKey}
		defer func() { seen[own] = true }()
		return !seen[own]
	})
}

// cache is what is known of a cached relation.
type cache struct {
	op plan.Cached

	analyse  sync.Once
	relation *relation
	keys     []*field // the hidden keys of its joins, which a query can name though the cache doesn't keep them
	err      error
}

// readCache is a use of a cached relation.
func (a *analysis) readCache(tree *ast.Relation, c *cache) (*relation, error) {
	const mostKeys = 64 // a loop adds some each round
	a.applied[ruleReadCache]++
	c.analyse.Do(func() {
		if c.relation, c.err = a.whole(tree, (*analysis).afresh, a.query); c.err != nil {
			return
		}
		keys := withoutRepeats(matching(c.relation.hidden, func(f *field) bool { return f.joinKey }))
		c.keys = changed(keys[:min(len(keys), mostKeys)], func(f *field) { f.uncached = c })
		c.op.Body = plan.NewBody(c.relation.node, expr.Columns(columnsOf(c.relation.fields)...))
	})
	if c.err != nil {
		return nil, c.err
	}
	columns := c.op.Body.Columns
	return c.relation.through(plan.New(c.op, plan.ColumnsFor(columns...)), columns, c.keys), nil
}

// use notes that a query needs a field. If a cache lacks it, the query is analysed again without that cache.
func (a *analysis) use(f *field) *field {
	if f.uncached != nil {
		a.bypassed[f.uncached], a.again = true, true
	}
	return f
}

// through returns r as seen through a node that makes a column for each of these.
func (r *relation) through(node *plan.Node, columns []*expr.Expr, hidden []*field) *relation {
	seen := &relation{node: node, tree: r.tree, from: []*relation{r}, moved: map[expr.ID]*expr.Expr{}}
	for i, column := range columns {
		seen.moved[column.ID] = node.Made[i].WithInside(column.Inside)
	}
	move := func(f *field) { f.column = cmp.Or(seen.moved[f.column.ID], f.column) }
	seen.fields, seen.hidden = changed(r.fields, move), changed(hidden, move)
	return seen
}

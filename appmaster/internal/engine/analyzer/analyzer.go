package analyzer

import (
	"maps"
	"sync"
	"time"

	"github.com/bobbin/bobbin/appmaster/engine/source"
	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
	"github.com/bobbin/bobbin/appmaster/settings"
	"github.com/bobbin/bobbin/appmaster/task"
)

// MaxSize bounds a query's relations times their columns, and so the memory of its analysis.
const MaxSize = 50_000_000

// Analyzer analyses one session's queries, any number at a time, and knows which of its relations are cached.
type Analyzer struct {
	settings settings.Values
	*cached
}

// cached is the relations that are read from caches.
type cached struct {
	mu     sync.Mutex
	caches map[*ast.Relation]*cache
}

// New returns an analyzer for a session with these settings.
func New(values settings.Values) *Analyzer {
	return &Analyzer{settings: values, cached: &cached{caches: map[*ast.Relation]*cache{}}}
}

// With returns an analyzer that has other settings and the same caches.
func (a *Analyzer) With(values settings.Values) *Analyzer { return &Analyzer{values, a.cached} }

// Result is an analysed query.
type Result struct {
	Root     *plan.Node
	Columns  []*expr.Expr
	Schema   vector.Schema
	Nullable []bool // as Spark derives it, for each column
	// Rules counts how often each rule was applied. A cached relation's count for the query that first meets it.
	Rules map[string]int
}

// Analyze resolves a query.
func (a *Analyzer) Analyze(tree *ast.Relation) (Result, error) {
	q := query{now: time.Now(), applied: map[string]int{}, withFiles: map[source.Table]bool{}}
	r, err := a.whole(tree, (*analysis).resolve, q)
	if err != nil {
		return Result{Rules: q.applied}, err
	}
	result := Result{Root: r.node, Columns: columnsOf(r.fields), Schema: schemaOf(r.fields), Rules: q.applied}
	for _, f := range r.fields {
		result.Nullable = append(result.Nullable, f.nullable)
	}
	return result, nil
}

// Cache has later queries read a relation from a new dataset, unless it has one. With disk, its blocks may go there.
func (a *Analyzer) Cache(tree *ast.Relation, disk bool, newDataset func() task.Dataset) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.caches[tree] == nil {
		a.caches[tree] = &cache{op: plan.Cached{Dataset: newDataset(), Disk: disk}}
	}
}

// Uncache undoes Cache, and returns the dataset if there was one.
func (a *Analyzer) Uncache(tree *ast.Relation) (_ task.Dataset, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.caches[tree]
	if c == nil {
		return 0, false
	}
	delete(a.caches, tree)
	return c.op.Dataset, true
}

// IsCached reports whether a relation is read from a cache.
func (a *Analyzer) IsCached(tree *ast.Relation) bool { return a.cacheOf(tree) != nil }

func (a *Analyzer) cacheOf(tree *ast.Relation) *cache {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.caches[tree]
}

// query is what the analyses of a query and of its caches have in common.
type query struct {
	now       time.Time
	applied   map[string]int
	withFiles map[source.Table]bool // see scope.scan
}

// analysis is one pass over a query, or over a cached relation.
type analysis struct {
	*Analyzer
	query
	resolved   map[*ast.Relation]*relation
	outer      *outer                                 // while in a subquery
	hinted     []namedHint                            // those above that are still looking for their relations
	outerNames map[*ast.Relation]map[*ast.Expr]string // what each subquery used of the query around it when it was last bound
	types      map[*ast.Expr]vector.Type              // that each had when it was last bound, for titles
	steps      map[*ast.Relation]*plan.Step           // of recursions, by their anchors
	bypassed   map[*cache]bool
	again      bool // bypassed or withFiles has grown, so the result is of no use
	reopening  int  // how many calls of reopen are under way
	depth      int
	size       int
}

// whole analyses a tree by itself, in as many passes as it takes to find which caches it can't use.
func (a *Analyzer) whole(tree *ast.Relation, resolve func(*analysis, *ast.Relation) (*relation, error), q query) (*relation, error) {
	bypassed := map[*cache]bool{}
	for {
		pass := &analysis{
			Analyzer: a, query: q, resolved: map[*ast.Relation]*relation{}, outerNames: map[*ast.Relation]map[*ast.Expr]string{},
			steps: map[*ast.Relation]*plan.Step{}, types: map[*ast.Expr]vector.Type{}, bypassed: bypassed,
		}
		if r, err := resolve(pass, tree); !pass.again {
			return r, err
		}
	}
}

// resolve returns a use of a relation whose columns no other use has.
func (a *analysis) resolve(tree *ast.Relation) (*relation, error) {
	if c := a.cacheOf(tree); c != nil && !a.bypassed[c] {
		return a.readCache(tree, c)
	} else if first := a.resolved[tree]; first != nil {
		return a.reuse(first)
	}
	outerUses := a.outer.usesSoFar()
	r, err := a.afresh(tree)
	if err == nil && a.outer.usesSoFar() == outerUses { // else it means something only in this subquery
		a.resolved[tree] = r
	}
	return r, err
}

// afresh analyses a relation whether or not it has been before.
func (a *analysis) afresh(tree *ast.Relation) (_ *relation, err error) {
	if a.depth++; a.depth > ast.MaxDepth { // through subqueries, which the tree doesn't count
		return nil, tree.Site.Blame(ast.Unsupportedf("a query more than %d steps deep", ast.MaxDepth))
	}
	defer func() { a.depth-- }()
	defer a.restore(a.enter(tree))
	inputs, err := a.resolveInputs(tree)
	if err != nil {
		return nil, err
	}
	return a.apply(tree, tree.Op, inputs)
}

// enter takes on the settings that a relation was made with, and returns what to restore.
func (a *analysis) enter(tree *ast.Relation) *Analyzer {
	around := a.Analyzer
	if tree.Fixed != nil {
		a.Analyzer = a.With(a.settings.WithFixed(*tree.Fixed))
	}
	return around
}

func (a *analysis) restore(around *Analyzer) { a.Analyzer = around }

// resolveInputs does what an operation needs done before its inputs are resolved.
func (a *analysis) resolveInputs(tree *ast.Relation) (inputs []*relation, _ error) {
	trees, outer, hinted := tree.Inputs, a.outer, a.hinted
	defer func() { a.outer, a.hinted = outer, hinted }()
	switch op := tree.Op.(type) {
	case ast.Under:
		if a.outer = nil; !maps.Equal(op.Settings, a.settings) {
			// What has been resolved means something else under other settings.
			around, resolved := a.Analyzer, a.resolved
			a.Analyzer, a.resolved = a.With(op.Settings), map[*ast.Relation]*relation{}
			defer func() { a.Analyzer, a.resolved = around, resolved }()
		}
	case ast.As:
		a.hinted = nil
	case ast.Hint:
		a.hinted = append(namedHints(op), hinted...)
	case ast.Join:
		if op.Lateral { // whose rule resolves the second as a subquery
			trees = trees[:1]
		}
	}
	for _, input := range trees {
		r, err := a.resolve(input)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, r)
	}
	return inputs, nil
}

// apply resolves tree as op of resolved inputs.
func (a *analysis) apply(tree *ast.Relation, op ast.Op, inputs []*relation) (*relation, error) {
	s := &scope{analysis: a, at: tree, op: op, inputs: inputs}
	if len(inputs) > 0 {
		s.relation = *inputs[0]
	}
	r, err := applyRule(relationRules, s, op, nil)
	if err == nil {
		r.tree, r.from = tree, s.inputs
		err = a.count(&r)
	}
	return &r, tree.Site.Blame(err)
}

func (a *analysis) count(r *relation) error {
	const perRelation = 100
	if a.size += perRelation + len(r.fields) + len(r.hidden) + len(r.node.Columns); a.size > MaxSize {
		return ast.Unsupportedf("a query of more than %d steps times columns", MaxSize).Instead("add many columns in one select, or cut it short with a checkpoint")
	}
	return nil
}

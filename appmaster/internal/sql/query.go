package sql

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
)

func (p *parser) query() *ast.Relation {
	defer p.nest()()
	end, uses := p.with(), len(p.windowUses)
	return end(p.organization(p.queryTerm(), uses))
}

var setOperators = []string{"UNION", "EXCEPT", "MINUS", "INTERSECT"}

func (p *parser) queryTerm() *ast.Relation {
	r := p.intersection()
	for {
		switch {
		case p.accept("|>"):
			r = p.pipe(r)
		case p.isAny(setOperators...):
			r = p.setOperation(r, p.intersection)
		default:
			return r
		}
	}
}

func (p *parser) intersection() *ast.Relation {
	r := p.queryPrimary()
	for p.is("INTERSECT") {
		r = p.setOperation(r, p.queryPrimary)
	}
	return r
}

func (p *parser) setOperation(left *ast.Relation, right func() *ast.Relation) *ast.Relation {
	operator, all := p.next().key, p.acceptAny("ALL", "DISTINCT") == "ALL"
	switch operator {
	case "INTERSECT":
		return p.relation(ast.Intersect{All: all}, left, right())
	case "UNION":
		return p.union(all, left, right)
	}
	return p.relation(ast.Except{All: all}, left, right())
}

func (p *parser) distinctIf(distinct bool, r *ast.Relation) *ast.Relation {
	if distinct {
		return p.relation(ast.Deduplicate{Distinct: true}, r)
	}
	return r
}

func (p *parser) queryPrimary() *ast.Relation {
	switch {
	case p.is("("):
		return inBrackets(p, p.query)
	case p.is("VALUES"):
		return p.values()
	case p.accept("TABLE"):
		return p.table(p.name())
	case p.accept("FROM"):
		return p.fromFirst()
	case p.isAny("MAP", "REDUCE"):
		p.refuse("transforming rows with a script")
	case !p.is("SELECT"):
		p.expected("a query")
	}
	return p.selectQuery(nil)
}

// fromFirst reads FROM t SELECT a. The rows of several SELECTs are put together.
func (p *parser) fromFirst() *ast.Relation {
	from := p.from()
	if p.isAny("INSERT", "MAP", "REDUCE") {
		p.refuse("FROM before %s", p.peek(0).key)
	}
	r := from
	for p.is("SELECT") {
		uses := len(p.windowUses)
		if selected := p.organization(p.selectQuery(from), uses); r == from {
			r = selected
		} else {
			r = p.relation(ast.Union{}, r, selected)
		}
		if p.isAny(setOperators...) && p.peek(1).key == "SELECT" { // Spark may take the operator for an alias.
			p.refuse("%s after a query that starts with FROM and has no brackets", p.peek(0).key)
		}
	}
	return r
}

func (p *parser) values() *ast.Relation {
	p.expect("VALUES")
	rows := commaList(p, func() []*ast.Expr { return p.valuesOf(p.expr()) })
	r, _ := p.tableAlias(p.relation(ast.Rows{Rows: rows}))
	return r
}

// organization reads ORDER BY, LIMIT and the like. uses is the index of the query's first use of a window.
func (p *parser) organization(r *ast.Relation, uses int) *ast.Relation {
	first := p.peek(0).key
	if p.accept("ORDER", "BY") {
		r = p.sort(r, false)
	} else if p.accept("CLUSTER", "BY") {
		keys := p.exprs()
		r = p.relation(ast.Sort{Keys: keys, WithinPartitions: true}, p.relation(ast.Repartition{Keys: keys, AnyNumber: true}, r))
	} else {
		if p.accept("DISTRIBUTE", "BY") {
			r = p.relation(ast.Repartition{Keys: p.exprs(), AnyNumber: true}, r)
		}
		if p.accept("SORT", "BY") {
			r = p.sort(r, true)
		}
	}
	if first == "ORDER" && p.is("CLUSTER", "BY") || (first == "ORDER" || first == "CLUSTER") && (p.is("SORT", "BY") || p.is("DISTRIBUTE", "BY")) {
		p.failAs("UNSUPPORTED_FEATURE.COMBINATION_QUERY_RESULT_CLAUSES", "%s BY doesn't go with %s BY", p.peek(0).key, first)
	}
	p.windowClause(uses)
	var limit *ast.Expr
	if p.accept("LIMIT") {
		if !p.accept("ALL") {
			limit = p.rowCount()
		} else if p.recurses { // Any LIMIT lifts the bound on a recursion's rows.
			limit = ast.Int(vector.Int64, math.MaxInt64)
		}
	}
	if p.accept("OFFSET") {
		r = p.relation(ast.Offset{Rows: p.rowCount()}, r)
	}
	if limit != nil {
		r = p.relation(ast.Limit{Rows: limit}, r)
	}
	return r
}

func (p *parser) rowCount() *ast.Expr {
	e := p.expr()
	if constantOf(e, vector.Int64) != nil { // which the tree allows, for Go
		p.postpone(errors.New("LIMIT and OFFSET take an int, not a bigint (INVALID_LIMIT_LIKE_EXPRESSION.DATA_TYPE)"))
	}
	return e
}

func (p *parser) sort(r *ast.Relation, withinPartitions bool) *ast.Relation {
	keys := commaList(p, func() *ast.Expr { return p.direction(p.exprOrOrdinal()) })
	return p.relation(ast.Sort{Keys: keys, WithinPartitions: withinPartitions, All: isAll(keys)}, r)
}

func (p *parser) exprOrOrdinal() *ast.Expr {
	e := p.expr()
	if n := constantOf(e, vector.Int32); n != nil {
		return ast.NewExpr(ast.Ordinal{Position: int(n.Ints[0])})
	}
	return e
}

func isAll(keys []*ast.Expr) bool {
	c, ok := keys[0].Bare().Op.(ast.Column)
	return ok && len(keys) == 1 && strings.EqualFold(c.String(), "all")
}

// selectClause is what comes before FROM.
type selectClause struct {
	hints    []ast.Hint
	distinct bool
	items    []*ast.Expr
}

func (p *parser) selectClause() (s selectClause) {
	p.expect("SELECT")
	for p.accept("/*+") {
		for more := true; more; more = p.accept(",") || !p.accept("*/") {
			hint := ast.Hint{Name: p.plainIdentifier()}
			if p.is("(") {
				hint.Args = bracketedList(p, p.operand)
			}
			s.hints = append(s.hints, hint)
		}
	}
	if p.is("TRANSFORM", "(") && slices.Contains([]string{"USING", "ROW", "RECORDWRITER"}, p.peek(p.groups[p.at+1].end+1-p.at).key) {
		p.refuse("transforming rows with a script")
	}
	s.distinct = p.quantifier() == "DISTINCT"
	s.items = commaList(p, p.namedExpr)
	return s
}

// finish applies a SELECT's DISTINCT and hints to its rows.
func (p *parser) finish(s selectClause, r *ast.Relation) *ast.Relation {
	r = p.distinctIf(s.distinct, r)
	for _, hint := range slices.Backward(s.hints) {
		r = p.relation(hint, r)
	}
	return r
}

// selectQuery reads a SELECT, whose FROM came first unless r is nil.
func (p *parser) selectQuery(r *ast.Relation) *ast.Relation {
	uses := len(p.windowUses)
	s := p.selectClause()
	if r == nil && p.accept("FROM") {
		r = p.from()
	} else if r == nil {
		r = p.relation(ast.Rows{Rows: [][]*ast.Expr{nil}})
	}
	if r = p.lateralViews(r); p.accept("WHERE") {
		r = p.relation(ast.Filter{Condition: p.expr()}, r)
	}
	if p.is("GROUP", "BY") || p.is("HAVING") {
		op := ast.Aggregate{Results: s.items, OnlyResults: true}
		if p.accept("GROUP", "BY") {
			op.Groups = p.groupBy()
		}
		if p.accept("HAVING") {
			op.Having = asCondition(p.expr())
		}
		r = p.relation(op, r)
	} else {
		r = p.relation(ast.Project{Columns: s.items}, r)
	}
	p.windowClause(uses)
	return p.finish(s, r)
}

// asCondition casts what may not be a boolean, since HAVING takes any value that can become one.
func asCondition(e *ast.Expr) *ast.Expr {
	if call, ok := e.Op.(ast.Call); ok && (infix[call.Name].binds == 1 || slices.Contains([]string{"AND", "OR", "NOT", "in", "between"}, call.Name)) {
		return e
	} else if sub, ok := e.Op.(ast.Subquery); ok && sub.Kind != ast.Scalar {
		return e
	}
	return ast.NewExpr(ast.Cast{To: vector.Bool}, e)
}

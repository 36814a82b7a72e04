package sql

import (
	"errors"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
)

// pipe reads the step that follows |>.
func (p *parser) pipe(r *ast.Relation) *ast.Relation {
	uses := len(p.windowUses)
	switch {
	case p.is("SELECT"):
		s := p.selectClause()
		p.windowClause(uses)
		return p.finish(s, p.relation(ast.Project{Columns: p.withoutAggregates(s.items)}, r))
	case p.accept("EXTEND"):
		items := p.withoutAggregates(commaList(p, p.namedExpr))
		if slices.ContainsFunc(items, is[ast.Star]) {
			p.postpone(errors.New("|> EXTEND takes no * (INVALID_USAGE_OF_STAR_OR_REGEX)"))
		}
		return p.relation(ast.Project{Columns: append([]*ast.Expr{ast.NewExpr(ast.Star{})}, items...)}, r)
	case p.accept("DROP"):
		dropped := commaList(p, func() *ast.Expr { return column(p.identifier()) })
		return p.relation(ast.Project{Columns: []*ast.Expr{ast.NewExpr(ast.Star{}, dropped...)}}, r)
	case p.accept("SET"):
		for _, assignment := range p.withoutAggregates(commaList(p, p.assignment)) { // Each sees those before it.
			r = p.relation(ast.WithColumns{Columns: []*ast.Expr{assignment}, MustExist: true}, r)
		}
		return r
	case p.accept("AS"):
		return p.relation(ast.As{Alias: p.identifier()}, r)
	case p.accept("WHERE"):
		condition := p.withoutAggregates([]*ast.Expr{p.expr()})[0]
		if p.startsWindows() {
			p.failAs("NOT_ALLOWED_IN_PIPE_OPERATOR_WHERE.WINDOW_CLAUSE", "|> WHERE has no WINDOW clause")
		}
		return p.relation(ast.Filter{Condition: condition}, p.sealed(r))
	case p.accept("AGGREGATE"):
		return p.pipeAggregate(r)
	case p.startsPivot():
		return p.pivot(r)
	case p.is("TABLESAMPLE", "("):
		return p.sample(r)
	case p.startsJoin():
		return p.join(r)
	case p.isAny(setOperators...):
		return p.setOperation(r, p.queryPrimary)
	case !p.startsOrganization() || p.startsWindows():
		p.expected("a pipe operator")
	}
	limits := p.isAny("LIMIT", "OFFSET")
	r = p.organization(p.sealed(r), uses)
	switch r.Op.(type) {
	case ast.Limit, ast.Offset:
		if !limits {
			p.failAs("MULTIPLE_QUERY_RESULT_CLAUSES_WITH_PIPE_OPERATORS", "LIMIT and OFFSET need a |> of their own")
		}
	}
	return r
}

func (p *parser) assignment() *ast.Expr {
	name := p.identifier()
	p.expectAny("=", "==")
	return p.expr().As(name)
}

// sealed keeps a step from using the columns that those before it have left out.
func (p *parser) sealed(r *ast.Relation) *ast.Relation {
	switch op := r.Op.(type) {
	case ast.Project:
		if is[ast.Star](op.Columns[0]) && len(op.Columns[0].Args) == 0 {
			return r
		}
	case ast.Aggregate:
	default:
		return r
	}
	return p.relation(ast.Seal{}, r)
}

func hasAggregate(e *ast.Expr) bool {
	args := e.Args
	switch op := e.Op.(type) {
	case ast.Over:
		args = slices.Concat(args[0].Args, args[1:])
	case ast.Call:
		if f, err := function.Lookup(op.Name); err == nil && f.Kind == function.Aggregate {
			return true
		}
	}
	return slices.ContainsFunc(args, hasAggregate)
}

func (p *parser) withoutAggregates(items []*ast.Expr) []*ast.Expr {
	if slices.ContainsFunc(items, hasAggregate) {
		p.postpone(errors.New("an aggregate function belongs in |> AGGREGATE (PIPE_OPERATOR_CONTAINS_AGGREGATE_FUNCTION)"))
	}
	return items
}

// pipeAggregate has the keys first among its columns, as a DataFrame's aggregation does.
func (p *parser) pipeAggregate(r *ast.Relation) *ast.Relation {
	var op ast.Aggregate
	if !p.is("GROUP", "BY") {
		op.Results = commaList(p, p.namedExpr)
	}
	if p.accept("GROUP", "BY") {
		op.Groups.Keys = commaList(p, func() *ast.Expr {
			if p.analytics() != nil {
				p.failAs("UNSUPPORTED_FEATURE.PIPE_OPERATOR_AGGREGATE_UNSUPPORTED_CASE", "|> AGGREGATE has no grouping sets")
			}
			key := p.namedExpr()
			if is[ast.Literal](key) {
				p.refuse("grouping by a position in |> AGGREGATE")
			}
			return key
		})
	}
	if slices.ContainsFunc(op.Results, func(e *ast.Expr) bool { return !hasAggregate(e) || hasWindow(e) }) {
		p.refuse("a column of |> AGGREGATE that has a window, or no known aggregate function,")
	}
	return p.relation(op, r)
}

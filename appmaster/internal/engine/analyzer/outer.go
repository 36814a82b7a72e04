package analyzer

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// outer is the query around a subquery.
type outer struct {
	scope  *scope
	beyond *outer
	uses   int                  // of its columns, so far
	names  map[*ast.Expr]string // of those columns, for the subquery's title
}

func (o *outer) usesSoFar() int {
	if o == nil {
		return 0
	}
	return o.uses
}

// bindOuter binds a column in the query around the scope's.
func (s *scope) bindOuter(column *ast.Expr) (function.Value, error) {
	o := s.outer
	s.outer = o.beyond
	v, err := o.scope.bind(column)
	if s.outer = o; err != nil {
		return v, err
	} else if plan.UsesOuter(v.Expr) {
		return v, ast.Unsupportedf("the column %v of a query two levels out", column)
	}
	if _, sorts := s.op.(ast.Sort); sorts || s.isAggregation() && !s.having {
		return v, fmt.Errorf("a subquery can't group, aggregate or sort by the outer %v (%s.CORRELATED_REFERENCE)", column, subqueryClass)
	}
	o.uses++
	column.Any(func(part *ast.Expr) bool {
		if isColumn(part) || kindOf(part) == function.Aggregate {
			o.names[part] = o.scope.outerName(part)
		}
		return kindOf(part) == function.Aggregate
	})
	v.Expr = plan.Outer(o.scope.column(v.Expr, "")).WithInside(v.Inside) // a struct's field is no column yet
	return v, nil
}

// subqueryClass is that of the errors for what Spark doesn't let a subquery do.
const subqueryClass = "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY"

// isOuterCall holds for the calls of nothing but outer columns that the query around a subquery must compute: an aggregate
// in a condition, and a look-up in a map, since rows can't be joined by maps.
func isOuterCall(s *scope, _ any, e *ast.Expr) bool {
	if s.outer == nil || len(e.Args) == 0 {
		return false
	}
	c, _ := e.Args[0].Op.(ast.Column)
	looksUp := c.Parts != nil && (isCall(e, function.GetItem, 2) || isCall(e, "element_at", 2))
	if looksUp {
		f, _ := s.outer.scope.find(c, false)
		looksUp = f != nil && f.column.Type.Kind == vector.KindMap
	}
	own := s.ungrouped()
	return (looksUp || s.inCondition && kindOf(e) == function.Aggregate) && e.Any(isColumn) && !usesParam(s, nil, e) && !e.Any(func(part *ast.Expr) bool {
		c, ok := part.Op.(ast.Column)
		return ok && (own.has(c) || own.hasBelow(c))
	})
}

func callOuter(s *scope, _ ast.Call, e *ast.Expr) (function.Value, error) { return s.bindOuter(e) }

// mayMeanOuter holds for a condition such as i.k = o.Col("k") in a subquery that is itself made from o. Both names are
// then the subquery's, though the second was surely meant to be the outer query's.
func mayMeanOuter(s *scope, _ any, e *ast.Expr) bool {
	if s.outer == nil || len(e.Args) != 2 {
		return false
	}
	var own, outer [2]*field
	for i, arg := range e.Args {
		c, ok := arg.Op.(ast.Column)
		if !ok {
			return false
		} else if own[i], _ = s.find(c, false); own[i] == nil {
			return false
		} else if c.Of != nil {
			outer[i], _ = s.outer.scope.find(c, false)
		}
	}
	for i, f := range outer {
		if f != nil && (own[0].column == own[1].column || own[i].qualifier != nil && !slices.Equal(own[i].qualifier, f.qualifier)) {
			return true
		}
	}
	return false
}

func refuseOwnAsOuter(_ *scope, _ ast.Call, e *ast.Expr) (function.Value, error) {
	return function.Value{}, fmt.Errorf(`in %v both columns are the subquery's own, since it is made from the same frame as the query around it; `+
		`give each an alias, and write "alias.name"`, e)
}

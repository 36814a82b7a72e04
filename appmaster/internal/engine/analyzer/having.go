package analyzer

import (
	"errors"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
)

// bindAround binds an aggregation's results, and keeps the groups that satisfy having, unless that is nil. It may use the
// results, but for the windows and table functions, which see only the groups that it keeps.
func (s *scope) bindAround(results []*ast.Expr, having *ast.Expr) (_ []*field, err error) {
	if having == nil {
		return s.bindResults(results)
	}
	fields := make([][]*field, len(results))
	for i, e := range results {
		if e.Any(addsStep) {
			continue
		}
		// A name that is missing may be that of a window's result.
		if fields[i], err = s.bindResults(results[i : i+1]); err != nil && !errors.Is(err, errNoColumn) {
			return nil, err
		}
	}
	named := s.lateral
	s.lateral, s.having = slices.Concat(fields...), true
	keys := s.fields
	if having.Any(func(e *ast.Expr) bool { c, ok := e.Op.(ast.Column); return ok && len(c.Parts) > 1 }) { // which may be a result's field
		keys = matching(keys, func(key *field) bool { return (&relation{fields: s.lateral}).named(key.name) == nil })
	}
	if err = s.orElse(keys, func() error { return s.restrict(having) }); err != nil {
		return nil, err
	}
	s.lateral, s.having = named, false
	for i := 0; i < len(results) && err == nil; i++ {
		if fields[i] == nil {
			fields[i], err = s.bindResults(results[i : i+1])
		}
	}
	return slices.Concat(fields...), err
}

// usesUnselected reports whether e needs a key or an aggregate that isn't among the results.
func (s *scope) usesUnselected(e *ast.Expr, results []*ast.Expr) bool {
	if slices.ContainsFunc(results, func(result *ast.Expr) bool { return isStar(result) || s.groups.input.same(result, e) }) {
		return false
	}
	return kindOf(e) == function.Aggregate || isGrouped(s, nil, e) ||
		slices.ContainsFunc(e.Args, func(arg *ast.Expr) bool { return s.usesUnselected(arg, results) })
}

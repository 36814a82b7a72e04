package analyzer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/settings"
)

// spelledOut returns op's groups with the results themselves for the keys that are their names or positions.
func (s *scope) spelledOut(op ast.Aggregate) (ast.Groups, error) {
	if op.Groups.Kind == ast.GroupByAll {
		return s.groupsOfAll(op.Results), nil
	} else if !op.OnlyResults {
		return op.Groups, nil
	}
	spell := func(keys []*ast.Expr) []*ast.Expr {
		keys = slices.Clone(keys)
		for i, key := range keys {
			keys[i] = key.Replace(func(part *ast.Expr) *ast.Expr { return s.resultFor(part, op.Results) })
		}
		return keys
	}
	groups := ast.Groups{Kind: op.Groups.Kind, Keys: spell(op.Groups.Keys)}
	for _, set := range op.Groups.Sets {
		groups.Sets = append(groups.Sets, spell(set))
	}
	if calls := aggregatesIn(groups.Keys, false); len(calls) > 0 {
		return groups, fmt.Errorf("rows can't be grouped by the aggregate %v (GROUP_BY_AGGREGATE)", calls[0])
	} else if slices.ContainsFunc(groups.Keys, func(e *ast.Expr) bool { return e.Any(isOver) }) {
		return groups, errors.New("rows can't be grouped by a window function (UNSUPPORTED_EXPR_FOR_OPERATOR); compute it in a subquery")
	}
	return groups, nil
}

// groupsOfAll has a key for each result that has no aggregate, unless a column is named all.
func (s *scope) groupsOfAll(results []*ast.Expr) (groups ast.Groups) {
	results = slices.DeleteFunc(slices.Clone(results), func(e *ast.Expr) bool { return len(aggregatesIn([]*ast.Expr{e}, false)) > 0 })
	if all := ast.ParseName("all", nil); s.named("all") != nil {
		results = []*ast.Expr{all}
	} else if named := s.resultFor(all, results); named != nil {
		results = []*ast.Expr{named}
	}
	for _, e := range results {
		groups.Keys = append(groups.Keys, e.Bare())
	}
	return groups
}

// resultFor returns the result that a part of a key stands for, or nil. The input's columns come first.
func (s *scope) resultFor(part *ast.Expr, results []*ast.Expr) *ast.Expr {
	switch op := part.Op.(type) {
	case ast.Lambda:
		return part
	case ast.Ordinal:
		result, err := atPosition(results, op, "GROUP_BY")
		if slices.ContainsFunc(results, isStar) {
			err = errors.New("a key can't be a position when the results have a star (STAR_GROUP_BY_POS)")
		}
		if err != nil {
			return ast.NewExpr(ast.Invalid{Err: err}).At(part.Site)
		}
		return result.Bare()
	case ast.Column:
		if len(op.Parts) > 1 || s.named(op.Parts[0]) != nil || !settings.GroupByAliases.Get(s.settings) {
			return nil
		}
		for _, result := range results {
			if !isStar(result) && !result.Any(func(e *ast.Expr) bool { return e == part }) && strings.EqualFold(s.columnName(result), op.Parts[0]) {
				return result.Bare()
			}
		}
	}
	return nil
}

// isResult reports whether e is itself one of the results of the aggregation that is being resolved.
func (s *scope) isResult(e *ast.Expr) bool {
	op, _ := s.op.(ast.Aggregate)
	return op.OnlyResults && slices.ContainsFunc(op.Results, func(result *ast.Expr) bool { return result.Bare() == e })
}

// spelledKeys returns a call of grouping or grouping_id with results for the keys that are their names.
func (s *scope) spelledKeys(e *ast.Expr) *ast.Expr {
	op, _ := s.op.(ast.Aggregate)
	if !op.OnlyResults || s.groups == nil || !isCall(e, "grouping", 1) && !isCall(e, "grouping_id", len(e.Args)) {
		return e
	}
	return e.Replace(func(part *ast.Expr) *ast.Expr { return s.groups.input.resultFor(part, op.Results) })
}

func namesResultAsKey(s *scope, _ any, e *ast.Expr) bool { return s.spelledKeys(e) != e }

func spellKeys(s *scope, _ ast.Call, e *ast.Expr) (function.Value, error) {
	return s.bind(s.spelledKeys(e))
}

package analyzer

import (
	"reflect"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/ast"
	"github.com/bobbin/bobbin/appmaster/engine/expr"
	"github.com/bobbin/bobbin/appmaster/engine/function"
)

// grouped is what a field of an aggregation computes from that aggregation's input.
type grouped struct {
	input *relation
	tree  *ast.Expr
	key   *expr.Expr // if it is a key: its column in input
}

func (g *grouped) is(e *ast.Expr) bool {
	if c, ok := e.Op.(ast.Column); ok {
		if f, _ := g.input.find(c, false); f != nil {
			return f.column == g.key
		}
	}
	return g.input.same(g.tree, e)
}

// same reports whether two expressions compute the same from r.
func (r *relation) same(a, b *ast.Expr) bool {
	if _, named := a.Op.(ast.Alias); named {
		return r.same(a.Args[0], b)
	} else if _, named := b.Op.(ast.Alias); named {
		return r.same(a, b.Args[0])
	}
	return r.sameOp(a.Op, b.Op) && slices.EqualFunc(a.Args, b.Args, r.same)
}

func (r *relation) sameOp(a, b ast.ExprOp) bool {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return false
	}
	switch a := a.(type) {
	case ast.Column:
		f, _ := r.find(a, false)
		other, _ := r.find(b.(ast.Column), false)
		if f == nil && other == nil { // a struct's field, or a lambda's parameter
			return a.Of == b.(ast.Column).Of && slices.EqualFunc(a.Parts, b.(ast.Column).Parts, strings.EqualFold)
		}
		return f != nil && other != nil && f.column == other.column
	case ast.Literal:
		return expr.Literal(a.Value).Equal(expr.Literal(b.(ast.Literal).Value))
	case ast.Call:
		f, _ := function.Lookup(a.Name)
		other, _ := function.Lookup(b.(ast.Call).Name)
		return f == other && a.Distinct == b.(ast.Call).Distinct && a.Filtered == b.(ast.Call).Filtered
	case ast.Star, ast.Subquery:
		return a == b
	}
	return reflect.DeepEqual(a, b)
}

// groupedField returns the key or the aggregate that computes e, if there is just one.
func (s *scope) groupedField(e *ast.Expr) *field {
	computes := func(f *field) bool { return f.grouped != nil && f.grouped.is(e.Bare()) }
	found := matching(s.fields, computes)
	if len(found) == 0 {
		found = matching(s.hidden, computes)
	}
	if len(found) == 0 || slices.ContainsFunc(found, func(f *field) bool {
		return f.grouped.input != found[0].grouped.input || f.origin == found[0].origin && f.column != found[0].column
	}) {
		return nil
	}
	return found[0]
}

// isGrouped holds, among an aggregation's results, for its keys. In a filter or a sort above, it holds for its aggregates
// too, but a key's expression counts only if it can't be computed from what is in view.
func isGrouped(s *scope, _ any, e *ast.Expr) bool {
	if s.groups == nil && !s.seesHidden || e.Bare() != e || s.groupedField(e) == nil || usesParam(s, nil, e) {
		return false
	} else if kindOf(e) == function.Aggregate {
		return s.window == nil
	}
	return e.Any(func(part *ast.Expr) bool {
		c, ok := part.Op.(ast.Column)
		if !ok || s.groups != nil || s.having {
			return ok
		}
		f, err := s.find(c, true)
		return f == nil && err == nil
	})
}

func matchGrouped(s *scope, _ ast.ExprOp, e *ast.Expr) (function.Value, error) {
	return s.groupedField(e).value(), nil
}

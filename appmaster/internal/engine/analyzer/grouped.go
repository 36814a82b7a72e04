package analyzer

import (
	"reflect"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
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
	a, b = r.plain(a), r.plain(b)
	if !r.sameOp(a.Op, b.Op) {
		return false
	} else if slices.EqualFunc(a.Args, b.Args, r.same) {
		return true
	}
	// Only an operand that has no parts is tried in the other place, or the work would double with each level.
	commutes := len(b.Args) == 2 && slices.ContainsFunc([]string{"+", "*", expr.OpEqual, expr.OpAnd, expr.OpOr}, func(op string) bool { return isCall(a, op, 2) })
	return commutes && (len(a.Args[0].Args) == 0 || len(a.Args[1].Args) == 0) && r.same(a.Args[0], b.Args[1]) && r.same(a.Args[1], b.Args[0])
}

// plain returns e without its name, and with a call for a name that reaches into a struct.
func (r *relation) plain(e *ast.Expr) *ast.Expr {
	switch op := e.Op.(type) {
	case ast.Alias:
		return r.plain(e.Args[0])
	case ast.Column:
		if len(op.Parts) > 1 && (&scope{relation: *r}).holder(op) > 0 {
			op.Parts = append(slices.Clip(op.Parts[:len(op.Parts)-1]), strings.ToLower(op.Parts[len(op.Parts)-1]))
			return lastField(op)
		}
	}
	return e
}

func (r *relation) sameOp(a, b ast.ExprOp) bool {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return false
	}
	switch a := a.(type) {
	case ast.Column:
		f, _ := r.find(a, false)
		other, _ := r.find(b.(ast.Column), false)
		if f == nil && other == nil { // an outer column, or a lambda's parameter
			return a.Of == b.(ast.Column).Of && slices.EqualFunc(a.Parts, b.(ast.Column).Parts, strings.EqualFold)
		}
		return f != nil && other != nil && f.column == other.column
	case ast.Literal:
		return expr.Literal(a.Value).Equal(expr.Literal(b.(ast.Literal).Value))
	case ast.Call:
		other := b.(ast.Call)
		if sameFunction(a.Name, other.Name) {
			other.Name = a.Name
		}
		return a == other
	case ast.Subquery:
		other := b.(ast.Subquery)
		return a == other || a.Kind == other.Kind && ast.Equal(a.Rows, other.Rows)
	case ast.Star:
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
	if key := s.groupedField(e).grouped.tree; key != e && s.groups != nil && s.isResult(key) && !e.Any(isColumn) && !hasSubquery(e) {
		return false // A constant that is a key by its name or its position is so in that one result.
	}
	return e.Any(func(part *ast.Expr) bool {
		c, ok := part.Op.(ast.Column)
		if _, isLiteral := part.Op.(ast.Literal); !ok || s.groups != nil {
			return isSubquery(part) || s.groups != nil && (!isLiteral || e == part && s.groups.sets != nil)
		}
		f, err := s.find(c, true)
		return f == nil && err == nil
	})
}

func matchGrouped(s *scope, _ ast.ExprOp, e *ast.Expr) (function.Value, error) {
	return s.groupedField(e).value(), nil
}

// passKey keeps a key's qualifier, as selecting a column does.
func passKey(s *scope, c ast.Column, e *ast.Expr) ([]*field, error) {
	return []*field{s.groupedField(e).speltAs(c)}, nil
}

package analyzer

import (
	"fmt"
	"slices"

	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// equivalentKey returns the key of an aggregation that computes what e does, though it is written otherwise, or nil.
// It is the last resort, since it binds both again.
func (s *scope) equivalentKey(e *ast.Expr) *field {
	const mostParts = 200
	form := func(e *ast.Expr) string {
		parts := 0
		if e.Any(func(part *ast.Expr) bool { parts++; return parts > mostParts || needsRows(part) }) {
			return ""
		}
		v, err := s.groups.input.viewing(s.groups.input.relation).bind(e)
		if err != nil || v.Volatile() {
			return ""
		}
		return canonical(v.Expr)
	}
	if wanted := form(e); wanted != "" {
		for _, key := range s.fields {
			if key.grouped != nil && !isColumn(key.grouped.tree) && form(key.grouped.tree) == wanted {
				return key
			}
		}
	}
	return nil
}

var mirrored = map[string]string{expr.OpGreater: expr.OpLess, expr.OpGreaterEqual: expr.OpLessEqual}

// canonical prints alike the expressions that differ only in an order of operands that doesn't matter.
func canonical(e *expr.Expr) string {
	op, args := e.Op, e.Args
	switch op {
	case expr.OpColumn, expr.OpOuter:
		return fmt.Sprint("#", e.ID)
	case expr.OpLiteral:
		return ast.NewExpr(ast.Literal{Value: e.Value}).String()
	case "+", "*", expr.OpAnd, expr.OpOr:
		args = expr.Split(op, e)
	}
	operands := make([]string, len(args))
	for i, arg := range args {
		operands[i] = canonical(arg)
	}
	switch op {
	case "+", "*", expr.OpAnd, expr.OpOr, expr.OpEqual, expr.OpSame:
		slices.Sort(operands)
	case expr.OpIn:
		slices.Sort(operands[1:])
	case expr.OpGreater, expr.OpGreaterEqual:
		op = mirrored[op]
		slices.Reverse(operands)
	}
	if e.Body != nil {
		operands = append(operands, canonical(e.Body))
	}
	return fmt.Sprint(op, operands, e.Type)
}

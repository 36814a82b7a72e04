package analyzer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
)

func (s *scope) overTitle(op ast.Over, e *ast.Expr) string {
	var clauses []string
	partition, order := e.Args[1:1+op.Partition], e.Args[1+op.Partition:]
	if len(partition) > 0 {
		clauses = append(clauses, "PARTITION BY "+strings.Join(s.titles(partition), ", "))
	}
	if len(order) > 0 {
		clauses = append(clauses, "ORDER BY "+strings.Join(s.keyTitles(order), ", "))
	}
	f := s.frameOf(op, e.Args[0], len(order) > 0)
	bound := func(n int64, value *ast.Expr) string {
		switch {
		case value != nil && n > 0:
			return s.title(value) + " FOLLOWING"
		case value != nil && f.Range && s.needsCast(value, order[0]):
			return "(- " + s.title(value) + ") FOLLOWING"
		case value != nil:
			return s.title(value) + " PRECEDING"
		}
		special := map[int64]string{-ast.Unbounded: "UNBOUNDED PRECEDING", 0: "CURRENT ROW", ast.Unbounded: "UNBOUNDED FOLLOWING"}
		return cmp.Or(special[n], fmt.Sprint(n, " FOLLOWING"))
	}
	frame := map[bool]string{false: "ROWS", true: "RANGE"}[f.Range] + " BETWEEN " + bound(f.From, f.FromValue) + " AND " + bound(f.To, f.ToValue)
	return s.title(e.Args[0]) + " OVER (" + strings.Join(append(clauses, frame), " ") + ")"
}

// needsCast reports whether Spark casts a range's offset to the type of the key, which hides that it was negated.
func (s *scope) needsCast(offset, key *ast.Expr) bool {
	t := s.typeOf(key)
	return t.IsNumeric() && !t.Equal(s.typeOf(offset))
}

// frameOf returns a window's frame, or the one that Spark fills in for a call.
func (s *scope) frameOf(op ast.Over, call *ast.Expr, ordered bool) ast.Frame {
	name, _ := call.Op.(ast.Call)
	switch name := strings.ToLower(name.Name); {
	case op.Frame != nil:
		return *op.Frame
	case name == "lag" || name == "lead":
		offset := int64(1)
		if len(call.Args) > 1 {
			if v, err := s.constant(call.Args[1]); err == nil && v.IsConstant() && v.Type.IsInteger() {
				offset = v.Value.Ints[0]
			}
		}
		value := ast.Int(vector.Int64, map[string]int64{"lag": -offset, "lead": offset}[name])
		return ast.Frame{From: 1, To: 1, FromValue: value, ToValue: value}
	case !ordered:
		return ast.Frame{From: -ast.Unbounded, To: ast.Unbounded}
	default:
		return ast.Frame{From: -ast.Unbounded, Range: kindOf(call) != function.Window || name == "cume_dist" || name == "nth_value"}
	}
}

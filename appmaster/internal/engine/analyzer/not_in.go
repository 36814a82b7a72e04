package analyzer

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/ast"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
	"github.com/bobbin/bobbin/appmaster/internal/engine/function"
	"github.com/bobbin/bobbin/appmaster/internal/engine/plan"
)

// essence returns a condition without the wrappers that Spark's optimiser takes off.
func essence(e *ast.Expr) *ast.Expr {
	e = e.Bare()
	if e.Op == (ast.Cast{To: vector.Bool}) || isCall(e, expr.OpCoalesce, 1) {
		return essence(e.Args[0])
	} else if other := comparedWith(e, true); other != nil {
		return essence(other)
	}
	return e
}

// comparedWith returns the x of x = truth, or nil.
func comparedWith(e *ast.Expr, truth bool) *ast.Expr {
	for i := 0; i < 2 && isCall(e, expr.OpEqual, 2); i++ {
		if c, ok := e.Args[i].Op.(ast.Literal); ok && expr.Literal(c.Value).Equal(expr.Int(vector.Bool, int64(vector.Bit(truth)))) {
			return e.Args[1-i]
		}
	}
	return nil
}

// negated returns what e is the negation of, or nil.
func negated(e *ast.Expr) *ast.Expr {
	if isCall(e, expr.OpNot, 1) {
		return e.Args[0].Bare()
	} else if other := comparedWith(e, false); other != nil {
		return other.Bare()
	}
	return nil
}

// isNullIn holds for NULL IN a subquery, which Spark does take to be null.
func isNullIn(e *ast.Expr) bool {
	if op, _ := e.Op.(ast.Subquery); op.Kind != ast.In || len(e.Args) != 1 {
		return false
	}
	return !e.Args[0].Any(func(part *ast.Expr) bool {
		c, isLiteral := part.Op.(ast.Literal)
		_, isCast := part.Op.(ast.Cast)
		return !isCast && (!isLiteral || !c.Value.IsNull(0))
	})
}

// nullIn is false if there are no rows, but only in ANSI mode.
func (s *scope) nullIn(q boundSubquery) function.Value {
	v := function.Value{Expr: expr.Null(vector.Bool), Nullable: true}
	if q.equalities = nil; !s.mode().Legacy {
		v.Expr = typed(expr.OpAnd, vector.Bool, s.exists(q.matching(false)), v.Expr)
	}
	return v
}

// hasIn reports whether e is IN of a subquery, or has one under nothing but AND, OR and NOT.
func hasIn(e *ast.Expr) bool {
	e = essence(e)
	if inner := negated(e); inner != nil {
		return hasIn(inner)
	}
	op, _ := e.Op.(ast.Subquery)
	return op.Kind == ast.In && !isNullIn(e) || (isCall(e, expr.OpAnd, 2) || isCall(e, expr.OpOr, 2)) && slices.ContainsFunc(e.Args, hasIn)
}

func negatesIn(_ *scope, _ any, e *ast.Expr) bool { return negated(e) != nil && hasIn(e) }

// negateIn moves NOT down to an IN, since NOT IN too is false where SQL would have it null.
func negateIn(s *scope, _ ast.Call, e *ast.Expr) (function.Value, error) {
	e = essence(negated(e))
	op, isIn := e.Op.(ast.Subquery)
	if inner := negated(e); inner != nil {
		return s.bind(inner)
	} else if !isIn {
		opposite := map[bool]string{true: expr.OpOr, false: expr.OpAnd}[isCall(e, expr.OpAnd, 2)]
		return s.bind(ast.NewCall(opposite, ast.NewCall(expr.OpNot, e.Args[0]), ast.NewCall(expr.OpNot, e.Args[1])))
	}
	q, err := s.bindSubquery(op, e)
	if err != nil {
		return function.Value{}, err
	}
	return function.Value{Expr: s.notIn(q), Nullable: q.nullable()}, nil
}

// notIn needs no comparison of all pairs if there is one column.
func (s *scope) notIn(q boundSubquery) *expr.Expr {
	if !q.mayBeNull() {
		return typed(expr.OpNot, vector.Bool, s.exists(q.matching(true)))
	}
	return typed(expr.OpCoalesce, vector.Bool, s.notInOrNull(q), expr.Int(vector.Bool, 0))
}

// mayBeNull holds for IN of one column that may meet a null.
func (q boundSubquery) mayBeNull() bool { return len(q.equalities) == 1 && q.nullable() }

func (s *scope) notInOrNull(q boundSubquery) *expr.Expr {
	result := plan.NewColumn("not in", vector.Bool)
	s.attach(q.matching(false), func(outer *plan.Node) *plan.Node { return q.NotIn(outer, q.equalities[0].Expr, result) })
	return result
}

// checkUseOfIn refuses a join's condition that tells a false IN from a null one. Spark's optimiser decides which it is.
func checkUseOfIn(on *ast.Expr) error {
	if on.Any(func(e *ast.Expr) bool { return !hasIn(e) && slices.ContainsFunc(e.Args, hasIn) }) {
		return ast.Unsupportedf("using the value of IN of a subquery in a join's condition").Instead("compute it as a column first")
	}
	return nil
}

// withPlainNotIn returns a join's condition as Spark reads it. In a term that can't become a filter of one side, NOT IN
// is just the opposite of IN, whatever the nulls.
func (s *scope) withPlainNotIn(op ast.Join) (on *ast.Expr) {
	for _, term := range terms(op.On) {
		if hasIn(term) && !s.filtersOneSide(term, op.Type) {
			term = term.Replace(func(part *ast.Expr) *ast.Expr {
				if isSubquery(part) && hasIn(part) {
					return ast.NewCall("when", part, ast.Int(vector.Bool, 1), ast.Int(vector.Bool, 0)) // which negateIn doesn't look into
				}
				return nil
			})
		}
		if on != nil {
			term = ast.NewCall(expr.OpAnd, on, term)
		}
		on = term
	}
	return on
}

func (s *scope) filtersOneSide(term *ast.Expr, how ast.JoinType) bool {
	both := s.pairs()
	condition, err := both.bindCondition(term)
	if err != nil {
		return true // It will be reported.
	}
	used := []*expr.Expr{condition}
	for _, p := range both.pending {
		compute, _ := p.op.(plan.Compute)
		used = slices.Concat(used, p.uses, compute.Exprs)
	}
	for i := range s.inputs {
		keepsUnmatched := how == ast.Full || i == 0 && (how == ast.Left || how == ast.Anti) || i == 1 && how == ast.Right
		if !keepsUnmatched && !slices.ContainsFunc(expr.Columns(used...), func(c *expr.Expr) bool { return c.Within(s.inputs[1-i].node.Columns) }) {
			return true
		}
	}
	return false
}

package plan

import (
	"slices"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
	"github.com/bobbin/bobbin/appmaster/internal/engine/expr"
)

// withoutEmpty returns a union without the inputs that can have no rows, as when a filter picks one by its label.
func withoutEmpty(op Union, made []*expr.Expr, inputs []*Node) *Node {
	var (
		kept    []*Node
		columns [][]*expr.Expr
	)
	for i, input := range inputs {
		if !input.isEmpty() || len(kept) == 0 && i == len(inputs)-1 {
			kept, columns = append(kept, input), append(columns, op.Columns[i])
		}
	}
	return New(Union{columns}, made, kept...)
}

// isEmpty reports whether a condition on nothing but constants leaves n no rows.
func (n *Node) isEmpty() bool {
	switch op := n.Op.(type) {
	case Filter:
		return slices.ContainsFunc(op.Conditions, neverHolds) || n.Inputs[0].isEmpty()
	case Join:
		return op.Type != Full && n.Inputs[0].isEmpty() || op.Type == Inner && n.Inputs[1].isEmpty()
	case Aggregate:
		return len(op.Keys) > 0 && n.Inputs[0].isEmpty()
	case Compute, Window, Sort, Explode, Expand:
		return n.Inputs[0].isEmpty()
	}
	return false
}

func neverHolds(condition *expr.Expr) bool {
	if !condition.Within(nil) || condition.Volatile() || UsesOuter(condition) {
		return false
	}
	value, err := Evaluate(condition)
	return err == nil && (!value.IsConstant() || value.Value.Ints[0] == 0)
}

// CheckCasts returns the failure of a constant's cast that every row of n would meet. Spark fails on that as it plans,
// and so even if n turns out to have no rows.
func (n *Node) CheckCasts(exprs []*expr.Expr) error {
	for _, e := range exprs {
		if cast := e.FailedCast(); cast != nil && !n.isEmpty() {
			if _, err := Evaluate(cast); err != nil {
				return err
			}
		}
	}
	return nil
}

// Evaluate returns the literal, or the failure, that an expression of constants comes to.
func Evaluate(e *expr.Expr) (*expr.Expr, error) {
	if e.Op == expr.OpLiteral {
		return e, nil
	}
	result, err := expr.NewProjector([]*expr.Expr{e}).Project(&vector.Batch{Len: 1})
	if err != nil {
		return nil, err
	}
	value := vector.New(e.Type)
	value.AppendRow(result.Columns[0], 0)
	return expr.Literal(value), nil
}

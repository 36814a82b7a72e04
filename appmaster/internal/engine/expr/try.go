package expr

import "github.com/bobbin/bobbin/appmaster/engine/vector"

const opTry = "try"

func init() { register(opTry, function{lazy: try, total: true}) }

// Try is e, or null for a row on which e fails.
func Try(e *Expr) *Expr {
	if !e.CanFail() {
		return e
	}
	call := &Expr{Op: opTry, Type: e.Type, Args: []*Expr{e}}
	if !e.Volatile() && !e.Any(func(part *Expr) bool { return part.IsColumn() || part.Op == OpOuter }) {
		return evaluated(call)
	}
	return call
}

// try computes a batch at once, and only if that fails row by row.
func try(call *Expr, args []evaluator) evaluator {
	out, one := vector.New(call.Type), make([]int32, 1)
	return func(b *vector.Batch, rows []int32) (*vector.Vector, error) {
		if all, err := args[0](b, rows); err == nil {
			return all, nil
		}
		out.Reset()
		for i := range count(b, rows) {
			if one[0] = int32(i); rows != nil {
				one[0] = rows[i]
			}
			if value, err := args[0](b, one); err == nil {
				out.AppendRow(value, 0)
			} else {
				out.AppendNull()
			}
		}
		return out, nil
	}
}
